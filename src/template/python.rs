//! JSON values, text and numbers as Python sees them.

use std::fmt::Write;

use serde_json::Value;

/// `str(value)`
pub fn to_text(value: &Value) -> String {
    value.as_str().map_or_else(|| repr(value), str::to_owned)
}

/// `repr(value)`
pub fn repr(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Null => "None".into(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.into(),
        Value::Number(_) => to_json(value, None),
        Value::String(text) => quote(text),
        Value::Array(items) => format!("[{}]", join(items.iter().map(repr).collect())),
        Value::Object(fields) => {
            let entry = |(key, value): (&String, _)| format!("{}: {}", quote(key), repr(value));
            format!("{{{}}}", join(fields.iter().map(entry).collect()))
        }
    }
}

/// `json.dumps(value, indent=indent)`: keys in order, and only ASCII.
pub fn to_json(value: &Value, indent: Option<usize>) -> String {
    let enclose = |open: char, parts: Vec<String>, close: char| match indent {
        Some(width) if !parts.is_empty() => {
            let line = format!("\n{}", " ".repeat(width));
            format!("{open}{line}{}\n{close}", parts.join(",\n").replace('\n', &line))
        }
        _ => format!("{open}{}{close}", parts.join(", ")),
    };
    match value {
        Value::String(text) => json_string(text),
        Value::Number(number) if number.is_f64() => float_text(number.as_f64().unwrap_or_default()),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(items) => {
            enclose('[', items.iter().map(|item| to_json(item, indent)).collect(), ']')
        }
        Value::Object(fields) => {
            let entry = |(key, value): (&String, _)| {
                format!("{}: {}", json_string(key), to_json(value, indent))
            };
            enclose('{', fields.iter().map(entry).collect(), '}')
        }
    }
}

/// `bool(value)`
pub fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// `text.strip()`
pub fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

pub(super) fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

pub(super) fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    // Rust escapes the same characters as Python does, and a combining mark at the very start.
    String::from_iter([' ', character]).escape_debug().count() == 2
}

/// `repr(text)`
pub(super) fn quote(text: &str) -> String {
    let mark = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut quoted = String::from(mark);
    for character in text.chars() {
        match character {
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            _ if character == '\\' || character == mark => quoted.extend(['\\', character]),
            _ if is_printable(character) => quoted.push(character),
            _ => quoted.push_str(&escape(character)),
        }
    }
    quoted.push(mark);
    quoted
}

pub(super) fn escape(character: char) -> String {
    match u32::from(character) {
        code @ ..=0xff => format!("\\x{code:02x}"),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

/// `json.dumps(text)`
pub(super) fn json_string(text: &str) -> String {
    let mut ascii = String::with_capacity(text.len() + 2);
    for character in Value::from(text).to_string().chars() {
        if character < '\x7f' {
            ascii.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            _ = write!(ascii, "\\u{unit:04x}");
        }
    }
    ascii
}

/// `repr(number)`
pub(super) fn float_text(number: f64) -> String {
    // Rust turns to exponents at the same sizes as Python, but spells them more briefly.
    let text = format!("{number:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => {
            format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
        }
        None if number.is_nan() => "nan".into(),
        None => text,
    }
}

/// `int(text, base)`, where a base of 0 means the one that the prefix gives.
pub(super) fn parse_int(text: &str, base: u32) -> Option<i128> {
    let text = trim(text);
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let prefix = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 0,
    };
    let (digits, base) = match base {
        _ if prefix != 0 && (base == 0 || base == prefix) => {
            (digits[2..].strip_prefix('_').unwrap_or(&digits[2..]), prefix)
        }
        0 if digits.starts_with('0') && digits.contains(|digit| !"0_".contains(digit)) => {
            return None;
        }
        0 => (digits, 10),
        2..=36 => (digits, base),
        _ => return None,
    };
    let is_group = |group: &str| !group.is_empty() && group.chars().all(|c| c.is_digit(base));
    if !digits.split('_').all(is_group) {
        return None;
    }
    let size = i128::from_str_radix(&digits.replace('_', ""), base).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

/// `float(text)`
pub(super) fn parse_float(text: &str) -> Option<f64> {
    let text = trim(text);
    let is_digit = |character: char| character.is_ascii_digit();
    let joins_digits = |(index, _): (usize, _)| {
        text[..index].ends_with(is_digit) && text[index + 1..].starts_with(is_digit)
    };
    text.match_indices('_').all(joins_digits).then(|| text.replace('_', "").parse().ok())?
}

/// The start of `text` in backticks, on one line, for a message.
pub(super) fn excerpt(text: &str) -> String {
    const SHOWN: usize = 60;
    if text.is_empty() {
        return "empty text".into();
    }
    let mut shown = String::from('`');
    for (count, character) in text.chars().take(SHOWN + 1).enumerate() {
        match character {
            _ if count == SHOWN => shown.push('…'),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown + "`"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_print_as_in_python() {
        let value = json!({"b": [true, null, 1e16, 1e-5, 2.0], "a": "it's\u{a0}é", "c": {}});
        assert_eq!(
            to_text(&value),
            r#"{'b': [True, None, 1e+16, 1e-05, 2.0], 'a': "it's\xa0é", 'c': {}}"#
        );
        assert_eq!(
            to_json(&value, None),
            r#"{"b": [true, null, 1e+16, 1e-05, 2.0], "a": "it's\u00a0\u00e9", "c": {}}"#
        );
        assert_eq!(to_json(&json!({"a": [1]}), Some(1)), "{\n \"a\": [\n  1\n ]\n}");
    }
}
