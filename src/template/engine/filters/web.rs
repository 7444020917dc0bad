//! Filters for HTML and URLs.

use std::fmt::Write;

use minijinja::Value;

use crate::template::engine::arguments::Arguments;
use crate::template::engine::value::{self, Outcome, View, fail, view, wrong};
use crate::template::engine::{budget, methods, print};
use crate::template::python::is_space;

pub fn escape(subject: &Value) -> Outcome {
    if subject.is_safe() {
        return Ok(subject.clone());
    }
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("'", "&#39;"), ("\"", "&#34;")];
    let escaped =
        entities.into_iter().try_fold(print::text(subject)?.into_owned(), |text, pair| {
            budget::fits(text.len())?;
            methods::replace(&text, pair.0, pair.1, -1)
        })?;
    budget::spend(escaped.len())?;
    Ok(Value::from_safe_string(escaped))
}

pub fn strip_tags(text: &str) -> String {
    // A `<` with no `>` after it starts no tag.
    let (tagged, rest) = text.split_at(text.rfind('>').unwrap_or(0));
    minijinja_contrib::filters::striptags(tagged.to_owned() + &rest.replace('<', "&lt;"))
}

pub fn urlencode(subject: &Value) -> Outcome {
    if !matches!(view(subject), View::Mapping(_) | View::Items(_)) {
        return value::text(percent_encode(subject, false)?);
    }
    let fields = methods::pairs(subject)?.into_iter().map(|(key, value)| {
        value::text(format!("{}={}", percent_encode(&key, true)?, percent_encode(&value, true)?))
    });
    print::join(&fields.collect::<Outcome<Vec<_>>>()?, "&")
}

fn percent_encode(subject: &Value, in_query: bool) -> Outcome<String> {
    let mut encoded = String::new();
    for byte in print::text(subject)?.bytes() {
        budget::fits(encoded.len())?;
        match byte {
            b' ' if in_query => encoded.push('+'),
            b'/' if !in_query => encoded.push('/'),
            _ if byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) => {
                encoded.push(byte.into())
            }
            _ => write!(encoded, "%{byte:02X}")?,
        }
    }
    Ok(encoded)
}

/// The `xmlattr` filter.
pub fn attributes(subject: &Value, leading_space: bool) -> Outcome {
    let View::Mapping(mapping) = view(subject) else {
        return Err(wrong(subject, |noun| format!("`xmlattr` needs a mapping, not {noun}")));
    };
    let mut written = String::new();
    for (key, value) in mapping.pairs()? {
        if matches!(view(&value), View::None | View::Missing(_)) {
            continue;
        }
        if value::expect_text(&key, "a name")?.contains(|it| is_space(it) || "/>=".contains(it)) {
            return Err(fail(format!("{} cannot name an attribute", print::excerpt(&key))));
        }
        write!(written, " {}=\"{}\"", escape(&key)?, escape(&value)?)?;
    }
    value::text(if leading_space { &written } else { written.trim_start() })
}

pub fn urlize(subject: &Value, arguments: &Arguments) -> Outcome {
    let mut relations: Vec<_> =
        arguments.optional_text("rel")?.unwrap_or_default().split_whitespace().collect();
    relations.push("noopener");
    relations.extend(arguments.flag("nofollow", false)?.then_some("nofollow"));
    relations.sort_unstable();
    relations.dedup();
    let extras =
        [("rel".into(), relations.join(" ").into()), ("target".into(), arguments.value("target"))];
    let extras = attributes(&value::mapping(extras)?, true)?;
    let schemes = arguments.given("extra_schemes").map_or(Ok(Vec::new()), value::iterate)?;
    let limit = arguments.size("trim_url_limit", i64::MAX)?;

    let mut linked = String::new();
    for piece in escape(subject)?.to_string().split_inclusive(is_space) {
        let (before, word, after) = without_punctuation(piece);
        let has_scheme = |scheme: &str| word.len() > scheme.len() && word.starts_with(scheme);
        let address = word.strip_prefix("mailto:").unwrap_or(word);
        linked.push_str(before);
        if let Some(scheme) = web_scheme(word) {
            let shown: String = word.chars().take(limit).collect();
            let dots = if shown.len() < word.len() { "..." } else { "" };
            write!(linked, "<a href=\"{scheme}{word}\"{extras}>{shown}{dots}</a>")?;
        } else if is_mail_address(address) {
            write!(linked, "<a href=\"mailto:{address}\">{address}</a>")?;
        } else if schemes.iter().filter_map(Value::as_str).any(has_scheme) {
            write!(linked, "<a href=\"{word}\"{extras}>{word}</a>")?;
        } else {
            linked.push_str(word);
        }
        linked.push_str(after);
        budget::spend(schemes.len())?;
        budget::fits(linked.len())?;
    }
    value::text(linked)
}

/// A word, with the brackets before it and the punctuation after it.
fn without_punctuation(piece: &str) -> (&str, &str, &str) {
    let mut word = piece;
    while let Some(rest) = word.strip_prefix('(').or_else(|| word.strip_prefix("&lt;")) {
        word = rest;
    }
    let start = piece.len() - word.len();
    let mut unpaired = word.matches(')').count().saturating_sub(word.matches('(').count());
    loop {
        word = word.trim_end_matches(|it| is_space(it) || it == '.' || it == ',');
        word = match (word.strip_suffix("&gt;"), word.strip_suffix(')')) {
            (Some(rest), _) => rest,
            (_, Some(rest)) if unpaired > 0 => {
                unpaired -= 1;
                rest
            }
            _ => return (&piece[..start], word, &piece[start + word.len()..]),
        };
    }
}

/// What must be put before `word` to make a URL of it, if it is a web address.
fn web_scheme(word: &str) -> Option<&'static str> {
    let schemeless = word.strip_prefix("https://").or_else(|| word.strip_prefix("http://"));
    let host = schemeless.unwrap_or(word).split(['/', '?', '#', ':']).next()?.to_lowercase();
    let is_host = host.len() > 1
        && host.split('.').all(|label| {
            !label.is_empty()
                && label.chars().all(|it| methods::is_in_word(it) || "%-".contains(it))
        });
    let is_familiar = host.starts_with("www.")
        || [".com", ".net", ".int", ".edu", ".gov", ".org", ".info", ".mil"]
            .iter()
            .any(|ending| host.ends_with(ending));
    match schemeless {
        Some(_) => is_host.then_some(""),
        None => (is_host && is_familiar).then_some("https://"),
    }
}

fn is_mail_address(word: &str) -> bool {
    word.rsplit_once('@').is_some_and(|(user, host)| {
        !user.is_empty()
            && !word.contains(':')
            && host.contains('.')
            && host.starts_with(methods::is_in_word)
            && host.chars().all(|it| methods::is_in_word(it) || ".-".contains(it))
    })
}
