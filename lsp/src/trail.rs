//! Finding a place in YAML, even in YAML with syntax errors.

use crate::limits;
use crate::source::FileId;
use crate::yaml;
pub use crate::yaml::Trail;

pub struct Repaired {
    /// It has the same offsets and lines as the original.
    pub text: String,
    /// How many syntax errors were met; above the limit if one remains.
    pub errors: usize,
}

/// Blanks out the lines that stop the parser, but never the one that holds `kept`.
pub fn repair(text: &str, kept: Option<usize>) -> Repaired {
    let mut text = text.to_owned();
    for errors in 0..=limits::REPAIRED_LINES {
        let document = yaml::parse(FileId(0), &text);
        let Some(error) = document.diagnostics.last().filter(|_| !document.complete) else {
            return Repaired { text, errors };
        };
        let at = text.floor_char_boundary(error.span.start as usize);
        let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        let end = text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length);
        if kept.is_some_and(|kept| (start..=end).contains(&kept))
            || text[start..end].trim().is_empty()
        {
            break;
        }
        text.replace_range(start..end, &" ".repeat(end - start));
    }
    Repaired { text, errors: limits::REPAIRED_LINES + 1 }
}
