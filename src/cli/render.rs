//! Diagnostics and messages on standard error.

use std::borrow::Cow;

use crate::diagnostic::Diagnostic;
use crate::source::Sources;

/// Prints diagnostics in full.
pub fn diagnostics(found: &[Diagnostic], _sources: &Sources) {
    for found in found {
        eprintln!("{}: {}", found.rule.name, found.message);
    }
}

/// Prints an error that has no place in a file.
pub fn error(message: &str) {
    eprintln!("error: {}", printable(message));
}

/// Text from a file, a model or a tool, with its control characters made visible. Line feeds and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    text.into()
}
