//! JSON values, text and numbers as Python sees them.

use std::fmt::{self, Write};

use serde_json::Value;

use crate::data::Data;

/// `str(value)`
pub fn to_text(value: &Value) -> String {
    value.as_str().map_or_else(|| repr(value), str::to_owned)
}

/// `repr(value)`
pub fn repr(value: &Value) -> String {
    Data::from(value.clone()).repr()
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
pub fn quote(text: &str) -> String {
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
    fmt::from_fn(|out| write_json_string(out, text)).to_string()
}

pub fn write_json_string(out: &mut dyn Write, mut text: &str) -> fmt::Result {
    out.write_char('"')?;
    while let Some(at) =
        text.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20 | 0x7f..))
    {
        out.write_str(&text[..at])?;
        let mut rest = text[at..].chars();
        match rest.next().unwrap_or_default() {
            mark @ ('"' | '\\') => write!(out, "\\{mark}")?,
            '\n' => out.write_str("\\n")?,
            '\r' => out.write_str("\\r")?,
            '\t' => out.write_str("\\t")?,
            '\x08' => out.write_str("\\b")?,
            '\x0c' => out.write_str("\\f")?,
            other => (other.encode_utf16(&mut [0; 2]).iter())
                .try_for_each(|unit| write!(out, "\\u{unit:04x}"))?,
        }
        text = rest.as_str();
    }
    out.write_str(text)?;
    out.write_char('"')
}

/// `json.dumps(number)`
pub fn json_float(number: f64) -> String {
    float_text(number).replace("nan", "NaN").replace("inf", "Infinity")
}

/// `repr(number)`
pub fn float_text(number: f64) -> String {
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
pub fn excerpt(text: &str) -> String {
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
