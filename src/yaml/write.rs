//! Data as YAML that reads back the same.

use std::fmt::Write;

use serde_json::Value;

use super::scalar::{Type, type_of};

/// Characters up to which a list of scalars stays on one line.
const SHORT_LIST: usize = 80;

/// `key: value` in block style. Its further lines are indented as for a key in `column`.
pub fn entry(key: &str, value: &Value, column: usize) -> String {
    let (key, inner) = (scalar(key, false), column + 2);
    match one_line(value) {
        Some(line) => format!("{key}: {line}"),
        None if value.is_string() => format!("{key}: {}", lines(value, inner)),
        None => format!("{key}:\n{:inner$}{}", "", lines(value, inner)),
    }
}

/// `- value`, for a dash in `column`.
pub fn item(value: &Value, column: usize) -> String {
    format!("- {}", one_line(value).unwrap_or_else(|| lines(value, column + 2)))
}

/// On one line, in a form that may stand between brackets.
pub fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text, true),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        Value::Object(map) => {
            let entries =
                map.iter().map(|(key, value)| format!("{}: {}", scalar(key, true), flow(value)));
            format!("{{{}}}", Vec::from_iter(entries).join(", "))
        }
        _ => value.to_string(),
    }
}

/// Text on one line, in quotes only if it needs them.
pub fn scalar(text: &str, in_flow: bool) -> String {
    let is_safe = |c: char| {
        c.is_alphanumeric() || " _-./$'()!;=+".contains(c) || (!in_flow && ",?".contains(c))
    };
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || "_$/".contains(c))
        && !text.ends_with(' ')
        && text.chars().all(is_safe)
        && [false, true].iter().all(|&legacy| type_of(text, legacy) == Type::Text);
    if is_plain {
        return text.to_owned();
    }
    if !text.contains(needs_escape) {
        return super::quoted(text);
    }
    let mut quoted = String::new();
    for c in Value::from(text).to_string().chars() {
        let _ = if needs_escape(c) {
            write!(quoted, "\\u{:04x}", c as u32)
        } else {
            write!(quoted, "{c}")
        };
    }
    quoted
}

fn one_line(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => (!fits_a_block(text)).then(|| scalar(text, false)),
        Value::Array(items) if items.iter().any(|it| it.is_array() || it.is_object()) => None,
        Value::Array(_) => Some(flow(value)).filter(|line| line.len() <= SHORT_LIST),
        Value::Object(map) if !map.is_empty() => None,
        _ => Some(flow(value)),
    }
}

/// What does not go on one line. The first line has no indentation of its own.
fn lines(value: &Value, column: usize) -> String {
    let next_line = format!("\n{:column$}", "");
    match value {
        Value::String(text) => {
            let header = if text.ends_with('\n') { "|" } else { "|-" };
            let lines = text
                .lines()
                .flat_map(|line| [if line.is_empty() { "\n" } else { &next_line }, line]);
            header.to_owned() + &lines.collect::<String>()
        }
        Value::Array(items) => {
            Vec::from_iter(items.iter().map(|it| item(it, column))).join(&next_line)
        }
        Value::Object(map) => {
            Vec::from_iter(map.iter().map(|(key, value)| entry(key, value, column)))
                .join(&next_line)
        }
        _ => flow(value),
    }
}

/// Whether a `|` block holds it exactly, also after an editor has trimmed the lines.
fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && !text.contains(|c| c != '\n' && needs_escape(c))
        && text.lines().all(|line| !line.ends_with(' '))
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_written_reads_back_the_same() {
        let pieces = [
            "",
            "a",
            " ",
            "\n",
            "\r\n",
            "\t",
            ": ",
            " #",
            "- ",
            "'",
            "\"",
            "\\",
            "{{ x }}",
            "[",
            ",",
            "?",
            "no",
            "1.0",
            "null",
            "2026-01-02",
            "<<",
            "*a",
            "---",
            "é",
            "\u{85}",
            "\u{feff}",
            "\u{0}",
            "|",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut text = || {
                String::from_iter(
                    (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]),
                )
            };
            let value = json!([text(), {text(): text(), "in": [[text(), 1.5], [], {}, {"n": null}]}, text()]);
            for written in [entry("key", &value, 0) + "\n", format!("key: {}", flow(&value))] {
                assert_eq!(crate::yaml::to_json(&written), Ok(json!({"key": value})), "{written}");
            }
        }
    }
}
