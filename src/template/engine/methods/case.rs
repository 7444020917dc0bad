//! Upper and lower case, and the kinds of characters, as Python's `str` has them.

use crate::template::python;

/// The `is…` method of that name.
pub fn passes(text: &str, name: &str) -> Option<bool> {
    let all = |test: fn(char) -> bool| !text.is_empty() && text.chars().all(test);
    Some(match name {
        "isalnum" => all(char::is_alphanumeric),
        "isalpha" => all(char::is_alphabetic),
        "isascii" => text.is_ascii(),
        "isdecimal" => all(is_decimal),
        "isdigit" => all(|character| is_decimal(character) || "⁰¹²³⁴⁵⁶⁷⁸⁹".contains(character)),
        "isnumeric" => all(char::is_numeric),
        "isidentifier" => all(is_in_word) && !text.starts_with(char::is_numeric),
        "islower" => is_all_in_case(text, false),
        "isupper" => is_all_in_case(text, true),
        "isprintable" => text.chars().all(python::is_printable),
        "isspace" => all(python::is_space),
        "istitle" => text.contains(is_cased) && title(text) == text,
        _ => return None,
    })
}

/// The method of that name that changes case.
pub fn changed(text: &str, name: &str) -> Option<String> {
    let swapped = |character: char| match character.is_uppercase() {
        true => character.to_lowercase().to_string(),
        false => character.to_uppercase().to_string(),
    };
    Some(match name {
        "lower" => text.to_lowercase(),
        "upper" => text.to_uppercase(),
        "casefold" => text.to_uppercase().chars().flat_map(char::to_lowercase).collect(),
        "swapcase" => text.chars().map(swapped).collect(),
        "capitalize" => capitalize(text),
        "title" => title(text),
        _ => return None,
    })
}

pub fn capitalize(text: &str) -> String {
    let Some(first) = text.chars().next() else { return String::new() };
    // The capital of `ß` is `Ss`.
    let mut capitals = first.to_uppercase();
    let capital = capitals.next().into_iter().chain(capitals.flat_map(char::to_lowercase));
    capital.chain(text.to_lowercase().chars().skip(first.to_lowercase().count())).collect()
}

pub fn is_all_in_case(text: &str, upper: bool) -> bool {
    text.contains(is_cased)
        && text.chars().filter(|&it| is_cased(it)).all(|letter| letter.is_uppercase() == upper)
}

pub fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn title(text: &str) -> String {
    text.split_inclusive(|character| !is_cased(character)).map(capitalize).collect()
}

fn is_cased(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase()
}

/// ASCII, Arabic, Devanagari or full-width digits.
fn is_decimal(character: char) -> bool {
    matches!(character, '0'..='9' | '٠'..='٩' | '۰'..='۹' | '०'..='९' | '０'..='９')
}
