//! The methods of text. Positions count characters, not bytes.

use minijinja::Value;

use super::case;
use crate::template::engine::arguments::{Arguments, unknown};
use crate::template::engine::value::{self, Items, Outcome, Shape, View, fail, view};
use crate::template::engine::{access, budget, format, print};
use crate::template::python::is_space;

pub fn call(owner: &Value, text: &str, name: &str, arguments: &Arguments) -> Outcome {
    budget::spend(text.len())?;
    let made = |made: &str| value::text_like(owner, made);
    match name {
        "strip" | "lstrip" | "rstrip" => made(strip(text, name, arguments.optional_text("chars")?)),
        "removeprefix" => made(text.strip_prefix(arguments.text("prefix", "")?).unwrap_or(text)),
        "removesuffix" => made(text.strip_suffix(arguments.text("suffix", "")?).unwrap_or(text)),
        "replace" => {
            let (old, new) = (arguments.text("old", "")?, arguments.text("new", "")?);
            made(&replace(text, old, new, arguments.int("count", -1)?)?)
        }
        "center" | "ljust" | "rjust" => {
            let fill = arguments.text("fillchar", " ")?.parse();
            let fill = fill.map_err(|_| fail("`fillchar` must be one character"))?;
            made(&pad(text, name, arguments.size("width", 0)?, fill)?)
        }
        "zfill" => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            let width = arguments.size("width", 0)?.saturating_sub(sign.len());
            made(&(sign.to_owned() + &pad(digits, "rjust", width, '0')?))
        }
        "expandtabs" => made(&expand_tabs(text, arguments.size("tabsize", 8)?)?),
        "split" | "rsplit" => split(text, name == "rsplit", arguments),
        "splitlines" => texts(lines(text, arguments.flag("keepends", false)?)),
        "partition" | "rpartition" => partition(text, name == "rpartition", arguments),
        "join" => {
            let parts = value::iterate(&arguments.value("iterable"))?;
            parts.iter().try_for_each(|part| value::expect_text(part, "each item").map(drop))?;
            print::join(&parts, text)
        }
        "format" => format::braces(
            text,
            &arguments.positional,
            &value::mapping(arguments.keywords.clone())?,
        ),
        "format_map" => format::braces(text, &[], &arguments.value("mapping")),
        "count" | "find" | "rfind" | "index" | "rindex" => search(text, name, arguments),
        "startswith" | "endswith" => has_affix(text, name == "endswith", arguments),
        _ => match (case::changed(text, name), case::passes(text, name)) {
            (Some(changed), _) => made(&changed),
            (_, passes) => passes.map(Value::from).ok_or_else(|| unknown("method", name)),
        },
    }
}

/// `method` is `strip`, `lstrip` or `rstrip`.
pub fn strip<'a>(text: &'a str, method: &str, characters: Option<&str>) -> &'a str {
    let set: Option<rustc_hash::FxHashSet<char>> = characters.map(|set| set.chars().collect());
    let goes = |it: char| set.as_ref().map_or_else(|| is_space(it), |set| set.contains(&it));
    match method {
        "lstrip" => text.trim_start_matches(goes),
        "rstrip" => text.trim_end_matches(goes),
        _ => text.trim_matches(goes),
    }
}

pub fn replace(text: &str, old: &str, new: &str, count: i64) -> Outcome<String> {
    let count = text.matches(old).take(usize::try_from(count).unwrap_or(usize::MAX)).count();
    budget::fits(count.saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, count))
}

/// `method` is `center`, `ljust` or `rjust`.
pub fn pad(text: &str, method: &str, width: usize, fill: char) -> Outcome<String> {
    budget::fits(width.saturating_mul(fill.len_utf8()))?;
    let room = width.saturating_sub(text.chars().count());
    let before = match method {
        "ljust" => 0,
        "rjust" => room,
        // An odd space goes to the left only if the width is odd too.
        _ => room / 2 + (room & width & 1),
    };
    let fill = fill.to_string();
    Ok([&fill.repeat(before), text, &fill.repeat(room - before)].concat())
}

pub fn lines(mut text: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    let is_break =
        |it| matches!(it, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let (end, mark) = text.match_indices(is_break).next().unwrap_or((text.len(), ""));
        let next = end + if text[end..].starts_with("\r\n") { 2 } else { mark.len() };
        let line = &text[..if keep_ends { next } else { end }];
        text = &text[next..];
        (next > 0).then_some(line)
    })
}

fn texts<'a>(parts: impl Iterator<Item = &'a str>) -> Outcome {
    let mut items = Vec::new();
    for part in parts {
        budget::fits_items(items.len())?;
        items.push(value::text(part)?);
    }
    value::list(items)
}

fn split(text: &str, from_end: bool, arguments: &Arguments) -> Outcome {
    let most = usize::try_from(arguments.int("maxsplit", -1)?).map_or(usize::MAX, |most| most + 1);
    let parts = match arguments.optional_text("sep")? {
        Some("") => return Err(fail("the separator is empty")),
        Some(separator) if from_end => texts(text.rsplitn(most, separator))?,
        Some(separator) => texts(text.splitn(most, separator))?,
        None => texts(words(text, most, from_end))?,
    };
    if from_end {
        super::call(&parts, "reverse", &Arguments::default()).map(|_| parts)
    } else {
        Ok(parts)
    }
}

/// At most `most` words, of which the last is all that is left.
fn words(mut text: &str, most: usize, from_end: bool) -> impl Iterator<Item = &str> {
    (1..=most).map_while(move |count| {
        let rest = strip(text, if from_end { "rstrip" } else { "lstrip" }, None);
        let cut = match from_end {
            _ if count == most => None,
            true => rest.rsplit_once(is_space).map(|(rest, word)| (word, rest)),
            false => rest.split_once(is_space),
        };
        let (word, rest) = cut.unwrap_or((rest, ""));
        text = rest;
        (!word.is_empty()).then_some(word)
    })
}

fn partition(text: &str, from_end: bool, arguments: &Arguments) -> Outcome {
    let separator = arguments.text("sep", "")?;
    let around = |(before, after)| [before, separator, after];
    let parts = match from_end {
        _ if separator.is_empty() => return Err(fail("the separator is empty")),
        true => text.rsplit_once(separator).map_or(["", "", text], around),
        false => text.split_once(separator).map_or([text, "", ""], around),
    };
    value::tuple(parts.map(Value::from).into())
}

/// The part between `start` and `end` with its position, unless `start` is past the end.
fn window<'a>(text: &'a str, arguments: &Arguments) -> Outcome<Option<(usize, &'a str)>> {
    let length = text.chars().count();
    let (first, last) = (arguments.int("start", 0)?, arguments.int("end", i64::MAX)?);
    let (start, end) = (access::position(first, length), access::position(last, length));
    let byte = |at| text.char_indices().nth(at).map_or(text.len(), |(byte, _)| byte);
    Ok((first <= length as i64 && start <= end).then(|| (start, &text[byte(start)..byte(end)])))
}

fn search(text: &str, name: &str, arguments: &Arguments) -> Outcome {
    let (wanted, window) = (arguments.text("sub", "")?, window(text, arguments)?);
    if name == "count" {
        return Ok(window.map_or(0, |(_, part)| part.matches(wanted).count()).into());
    }
    let found = window.and_then(|(start, part)| {
        let byte = if name.starts_with('r') { part.rfind(wanted) } else { part.find(wanted) }?;
        Some(start + part[..byte].chars().count())
    });
    match found {
        Some(position) => Ok(position.into()),
        None if name.ends_with("find") => Ok((-1).into()),
        None => Err(fail(format!("{} is not in the text", print::excerpt(&wanted.into())))),
    }
}

fn has_affix(text: &str, at_end: bool, arguments: &Arguments) -> Outcome {
    let given = arguments.value(if at_end { "suffix" } else { "prefix" });
    let choices = match view(&given) {
        View::Items(Items { shape: Shape::Tuple, .. }) => value::iterate(&given)?,
        _ => vec![given],
    };
    let window = window(text, arguments)?;
    for choice in &choices {
        let affix = value::expect_text(choice, "what is looked for")?;
        let has = |part: &str| if at_end { part.ends_with(affix) } else { part.starts_with(affix) };
        if window.is_some_and(|(_, part)| has(part)) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn expand_tabs(text: &str, size: usize) -> Outcome<String> {
    budget::fits(text.matches('\t').count().saturating_mul(size))?;
    let (mut expanded, mut column) = (String::new(), 0usize);
    for character in text.chars() {
        let (shown, times) = match character {
            '\t' => (' ', column.checked_rem(size).map_or(0, |used| size - used)),
            other => (other, 1),
        };
        expanded.extend(std::iter::repeat_n(shown, times));
        column = if matches!(character, '\n' | '\r') { 0 } else { column + times };
    }
    Ok(expanded)
}
