//! Jinja and bare conditions: parse, evaluate and convert as Python would.

pub mod builtins;
pub mod convert;
mod engine;
mod parse;
pub mod python;
mod text;
pub mod tree;
pub mod walk;

pub use engine::{Engine, Includes, Names, RenderError};
pub use parse::{BareMistake, bare_mistakes, parse, parse_bare, string_length, tags};
pub use text::{Reference, Text, Variables};
use tree::Extent;

/// Why a template or a condition does not parse.
#[derive(Clone, Debug, PartialEq)]
pub struct SyntaxError {
    pub message: String,
    pub at: Extent,
    /// The tag that was left open, if that is the fault.
    pub opened: Option<Extent>,
    pub help: Option<String>,
    /// What to write at `at` instead, where the meaning is certain: `and` for `&&`.
    pub replacement: Option<String>,
    /// The same, where it is only likely.
    pub guess: Option<String>,
}

impl SyntaxError {
    fn new(at: Extent, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            at,
            opened: None,
            help: None,
            replacement: None,
            guess: None,
        }
    }

    fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    fn opened(self, opened: Extent) -> Self {
        Self { opened: Some(opened), ..self }
    }
}

/// Whether a `when` is a Jinja template rather than a bare expression.
pub fn is_jinja_condition(text: &str) -> bool {
    text.contains("{{") && text.contains("}}")
}

/// Jinja reads every kind of line end in a template as `\n`.
fn unix_lines(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}
