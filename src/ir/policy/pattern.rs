use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A name in which `*` stands for any text, and `?` for any one character.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pattern(pub String);

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        let (pattern, bytes) = (self.0.as_bytes(), name.as_bytes());
        let (mut at, mut read) = (0, 0);
        // Only the latest `*` ever has to take more: where it is, and how far it has taken.
        let mut star = None;
        while read < bytes.len() {
            match pattern.get(at) {
                Some(b'*') if at + 1 == pattern.len() => return true,
                Some(b'*') => (star, at) = (Some((at + 1, read)), at + 1),
                Some(b'?') => (at, read) = (at + 1, name.ceil_char_boundary(read + 1)),
                Some(&byte) if byte == bytes[read] => (at, read) = (at + 1, read + 1),
                _ => {
                    let Some((after, taken)) = star else { return false };
                    (at, read) = (after, name.ceil_char_boundary(taken + 1));
                    star = Some((at, read));
                }
            }
        }
        pattern[at..].iter().all(|&byte| byte == b'*')
    }

    /// Whether it matches every name that begins with `start`.
    pub fn matches_all_from(&self, start: &str) -> bool {
        self.0.ends_with('*') && self.matches(start)
    }

    /// Whether it matches some name that begins with `start`.
    pub fn matches_some_from(&self, start: &str) -> bool {
        let mut pattern = self.0.chars();
        for wanted in start.chars() {
            match pattern.next() {
                Some('*') => return true,
                Some(found) if found == '?' || found == wanted => {}
                _ => return false,
            }
        }
        true
    }

    /// The text before its first wildcard.
    pub fn prefix(&self) -> &str {
        self.0.split(['*', '?']).next().unwrap_or_default()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn wildcards_stand_for_whole_characters() {
        let matches = |pattern: &str, name| Pattern(pattern.into()).matches(name);
        for (pattern, name) in
            [("a", "a"), ("*", ""), ("a*b*c", "abbcbc"), ("?x", "éx"), ("*?b", "ééb")]
        {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("a", "ab"), ("?", ""), ("a*b", "abc"), ("??", "é"), ("*b", "ba")]
        {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }

    #[test]
    fn a_start_is_matched_by_all_some_or_none_of_its_names() {
        let verdicts = ["git__*", "g*", "git__get_*", "*__get", "wiki__*"].map(|pattern| {
            let pattern = Pattern(pattern.into());
            (pattern.matches_all_from("git__"), pattern.matches_some_from("git__"))
        });
        assert_eq!(
            verdicts,
            [(true, true), (true, true), (false, true), (false, true), (false, false)]
        );
    }
}
