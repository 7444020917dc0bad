//! The efforts that Claude Code passes on. It drops any other in silence.

use crate::ir::Effort::{self, High, Low, Max, Medium, Xhigh};

/// Every effort, for a model that is not known to lack one.
pub fn claude_code_efforts(model: &str) -> &'static [Effort] {
    let model = model.to_ascii_lowercase();
    // A cloud's name has more around it, as in `us.anthropic.claude-opus-4-1-20250805-v1:0`.
    let name = model.split_once("claude-").map_or("", |(_, name)| name);
    let is_date = |part: &&str| part.len() == 8 && part.starts_with("20");
    let parts = name.split(|it: char| !it.is_ascii_alphanumeric());
    let parts: Vec<&str> = parts.take_while(|part| !is_date(part)).collect();
    match parts[..] {
        ["3", ..] | ["opus" | "sonnet", "4"] => &[],
        ["opus", "4", "0" | "1", ..] | ["sonnet", "4", "0" | "5", ..] => &[],
        ["haiku", "4", "5", ..] => &[],
        ["opus", "4", "5", ..] => &[Low, Medium, High],
        [_, "4", "6", ..] => &[Low, Medium, High, Max],
        _ => &[Low, Medium, High, Xhigh, Max],
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_model_is_known_under_any_of_its_names() {
        for (name, levels) in [
            ("claude-3-7-sonnet-latest", 0),
            ("claude-sonnet-4-20250514", 0),
            ("us.anthropic.claude-opus-4-1-20250805-v1:0", 0),
            ("claude-sonnet-4.5", 0),
            ("claude-opus-4-5@20251101", 3),
            ("claude-sonnet-4-6[1m]", 4),
            ("claude-opus-4-7", 5),
            ("opus", 5),
        ] {
            assert_eq!(super::claude_code_efforts(name).len(), levels, "{name}");
        }
    }
}
