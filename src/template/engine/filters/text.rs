//! Filters that reshape text.

use minijinja::Value;

use crate::template::engine::arguments::Arguments;
use crate::template::engine::value::{self, Outcome, fail};
use crate::template::engine::{budget, chance, format, methods, print};
use crate::template::python;

/// Unlike the method, this starts a word only after a space, a hyphen or an opening bracket.
pub fn title(text: &str) -> String {
    let ends_word = |character| python::is_space(character) || "-({[<".contains(character);
    let capitalized = |word: &str| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        first.to_uppercase() + &rest.to_lowercase()
    };
    text.split_inclusive(ends_word).map(capitalized).collect()
}

pub fn count_words(text: &str) -> usize {
    text.split(|character| !methods::is_in_word(character)).filter(|word| !word.is_empty()).count()
}

pub fn replace(text: &str, arguments: &Arguments) -> Outcome {
    let (old, new) = (arguments.value("old"), arguments.value("new"));
    let count = arguments.int("count", -1)?;
    value::text(methods::replace(text, &print::text(&old)?, &print::text(&new)?, count)?)
}

pub fn format(pattern: &str, arguments: &Arguments) -> Outcome {
    let given = match (&arguments.positional[..], &arguments.keywords[..]) {
        (positional, []) => value::tuple(positional.to_vec())?,
        ([], named) => value::mapping(named.to_vec())?,
        _ => return Err(fail("`format` takes named values or unnamed ones, but not both")),
    };
    format::percent(pattern, &given)
}

pub fn indent(subject: &Value, arguments: &Arguments) -> Outcome<String> {
    let text = format!("{}\n", value::expect_text(subject, "what `indent` is given")?);
    let margin = match arguments.get("width").and_then(Value::as_str) {
        Some(margin) => margin.to_owned(),
        None => methods::pad("", "ljust", arguments.size("width", 4)?, ' ')?,
    };
    let (first, blank) = (arguments.flag("first", false)?, arguments.flag("blank", false)?);
    let mut indented = String::new();
    for (index, line) in methods::lines(&text, false).enumerate() {
        let has_margin = if index == 0 { first } else { blank || !line.is_empty() };
        indented.extend([
            if index == 0 { "" } else { "\n" },
            if has_margin { &margin } else { "" },
            line,
        ]);
        budget::fits(indented.len())?;
    }
    Ok(indented)
}

pub fn truncate(subject: &Value, arguments: &Arguments) -> Outcome {
    let (length, end) = (arguments.size("length", 255)?, arguments.text("end", "...")?);
    let room = (length.checked_sub(end.chars().count()))
        .ok_or_else(|| fail("`length` leaves no room for the mark at the end"))?;
    if value::length(subject)? <= length.saturating_add(arguments.size("leeway", 5)?) {
        return Ok(subject.clone());
    }
    let text = value::expect_text(subject, "what `truncate` is given")?;
    let kept: String = text.chars().take(room).collect();
    let whole_words = kept.rsplit_once(' ').map_or(&*kept, |(words, _)| words);
    let kept = if arguments.flag("killwords", false)? { &kept } else { whole_words };
    value::text_like(subject, [kept, end].concat())
}

/// The `lipsum` function.
pub fn filler_text(arguments: &Arguments) -> Outcome {
    const WORDS: [&str; 12] = [
        "lorem", "ipsum", "dolor", "sit", "amet", "elit", "sed", "tempor", "labore", "magna",
        "enim", "veniam",
    ];
    let (count, is_html) = (arguments.size("n", 5)?, arguments.flag("html", true)?);
    let least = arguments.size("min", 20)?;
    let most = arguments.size("max", 100)?.max(least + 1);
    budget::fits_items(count.saturating_mul(most))?;
    let paragraph = |_| {
        let length = chance::draw(|rng| rng.usize(least..most));
        let words = (0..length).filter_map(|_| chance::draw(|rng| rng.choice(WORDS)));
        let sentence = methods::capitalize(&words.collect::<Vec<_>>().join(" "));
        if is_html { format!("<p>{sentence}.</p>") } else { sentence + "." }
    };
    value::text((0..count).map(paragraph).collect::<Vec<_>>().join(if is_html {
        "\n"
    } else {
        "\n\n"
    }))
}
