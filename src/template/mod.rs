//! Jinja and bare conditions: parse, evaluate and convert as Python would.

pub mod builtins;
pub mod convert;
mod engine;
pub mod python;
mod text;
pub mod tree;

pub use engine::{Engine, Includes, Names, RenderError};
pub use text::{Reference, Text, Variables};
use tree::{Expr, Extent, Node};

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
}

pub fn parse(_text: &str) -> Result<Vec<Node<'_>>, SyntaxError> {
    todo!("template")
}

/// Parses a condition in bare form, refusing all that could never be evaluated there.
pub fn parse_bare(_text: &str) -> Result<Expr<'_>, SyntaxError> {
    todo!("template")
}

/// Whether a `when` is a Jinja template rather than a bare expression.
pub fn is_jinja_condition(text: &str) -> bool {
    text.contains("{{") && text.contains("}}")
}

/// Where the `{{ }}` and `{% %}` tags are, outside comments and raw blocks. Works on broken text too.
pub fn tags(_text: &str) -> Vec<Extent> {
    todo!("template")
}
