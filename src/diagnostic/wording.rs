//! Phrases that many diagnostics share.

use std::borrow::Cow;
use std::fmt::Display;

/// How many names a list shows before it counts the rest.
const LISTED: usize = 12;

/// Comparing names is slow, so only this many are compared, and none longer than this.
const COMPARED: usize = 10_000;
const LONGEST_NAME: usize = 100;

/// The choice that `written` is most likely a typo for.
pub fn closest<'a>(written: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if written.len() > LONGEST_NAME {
        return None;
    }
    let tolerance = written.len().div_ceil(3);
    (choices.into_iter())
        .filter(|choice| *choice != written && choice.len().abs_diff(written.len()) <= tolerance)
        .take(COMPARED)
        .map(|choice| (distance(written, choice), choice))
        .filter(|&(distance, choice)| {
            distance <= tolerance && distance * 2 <= choice.len().min(written.len())
        })
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, choice)| choice)
}

/// Whether `written` is one keystroke from `meant` and far from every other choice.
/// Names that differ in a digit, such as `step1` and `step2`, are different things.
pub fn is_sure_typo(written: &str, meant: &str, choices: &[&str]) -> bool {
    let digits = |name: &str| name.matches(char::is_numeric).collect::<String>();
    written.len() >= 4
        && distance(written, meant) <= 1
        && digits(written) == digits(meant)
        && choices.len() <= COMPARED
        && choices.iter().all(|&other| {
            other == meant || other.len() > 2 * LONGEST_NAME || distance(written, other) > 2
        })
}

fn distance(a: &str, b: &str) -> usize {
    strsim::osa_distance(&a.to_lowercase(), &b.to_lowercase())
}

/// "`a`, `b` and `c`"
pub fn and_list(names: impl IntoIterator<Item = impl Display>) -> String {
    list(names, "and")
}

/// "`a`, `b` or `c`"
pub fn or_list(names: impl IntoIterator<Item = impl Display>) -> String {
    list(names, "or")
}

fn list(names: impl IntoIterator<Item = impl Display>, last_word: &str) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<String> =
        names.by_ref().take(LISTED).map(|name| format!("`{name}`")).collect();
    match names.count() {
        0 => {}
        rest => shown.push(format!("{rest} more")),
    }
    match shown.split_last() {
        None => String::new(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} {last_word} {last}", others.join(", ")),
    }
}

/// "1 step", "2 steps"
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `text`, or its first `characters` and an ellipsis.
pub fn truncate(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// `text`, or an ellipsis and its last `characters`.
pub fn tail(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth_back(characters) {
        Some((before, last)) => format!("…{}", &text[before + last.len_utf8()..]).into(),
        None => text.into(),
    }
}
