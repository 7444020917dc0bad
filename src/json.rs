//! JSON as servers and editors write it, which is a little more than serde_json reads.

use serde_json::Value;

/// Reads half a surrogate pair as U+FFFD, and Python's `NaN` and `Infinity` as null.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&repair(text)))
}

fn repair(text: &str) -> String {
    let mut repaired = String::with_capacity(text.len());
    let (mut rest, mut in_string) = (text, false);
    while let Some(next) = rest.chars().next() {
        let not_finite =
            || ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| rest.starts_with(word));
        let (length, replacement) = match (next, in_string) {
            ('\\', true) => escape(rest),
            (_, false) if let Some(word) = not_finite() => (word.len(), Some("null")),
            _ => (next.len_utf8(), None),
        };
        in_string ^= next == '"';
        repaired.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    repaired
}

/// The length of the escape at the start of `text`, and what must replace it.
fn escape(text: &str) -> (usize, Option<&'static str>) {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    match (unit(0), unit(6)) {
        (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
        (Some(0xD800..=0xDFFF), _) => (6, Some("\u{FFFD}")),
        _ => (text.ceil_char_boundary(2), None),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lone_surrogates_and_non_finite_numbers_are_read() {
        let text = r#"["\ud83d", "\ude00\ud83d\ude00", "\\ud83d \"NaN", NaN, -Infinity]"#;
        let expected = json!(["\u{FFFD}", "\u{FFFD}😀", "\\ud83d \"NaN", null, null]);
        assert_eq!(parse(text).unwrap(), expected);
        assert!(parse("\"\\").is_err() && parse("\"\\é").is_err());
    }
}
