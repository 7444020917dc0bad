//! YAML with spans. The only module that knows the parser.

mod build;
mod data;
mod edit;
mod errors;
mod halves;
mod scalar;
#[cfg(test)]
mod tests;
mod trail;
pub mod write;

use std::borrow::Cow;

use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::{FileId, Span};
use build::Input;

pub use data::{DataError, to_data_refusing_tabs, to_json};
pub use edit::Editor;
pub use errors::{quoted, too_deep};
pub use scalar::{Type, number};
pub use trail::Trail;

/// Reads `text` as one YAML document, with aliases and merge keys expanded.
pub fn parse(file: FileId, text: &str) -> Document<'_> {
    halves::parse(file, text).unwrap_or_else(|| parse_whole(file, text))
}

/// The same, on one thread.
pub fn parse_whole(file: FileId, text: &str) -> Document<'_> {
    let whole = Input { text, ..Input::default() };
    let (mut document, mut error) = build::build(file, text, whole, |value| value);

    // A value that only lacks its quotes is hidden from the parser, so that the rest is still read.
    let mut unquoted: Vec<Diagnostic> = Vec::new();
    let mut masked = Cow::Borrowed(text);
    while let Some(found) = error.as_ref().and_then(|error| errors::unquoted(file, &masked, error))
        && unquoted.len() * text.len() < limits::YAML_REREAD_BYTES
    {
        let range = found.span.range();
        masked.to_mut().replace_range(range.clone(), &"x".repeat(range.len()));
        unquoted.push(found);
        let hidden: Vec<Span> = unquoted.iter().map(|found| found.span).collect();
        let input = Input { text: &masked, hidden: &hidden, ..whole };
        (document, error) = build::build(file, text, input, |value| value.into_owned().into());
    }

    document.diagnostics.extend(unquoted);
    if let Some(error) = error {
        document.diagnostics.push(errors::describe(file, text, &error));
        document.complete = false;
    }
    document
}

/// What could be read of a file.
#[derive(Debug, Default)]
pub struct Document<'a> {
    /// `None` if the file holds nothing but blanks and comments, or is past a limit.
    pub root: Option<Node<'a>>,
    /// Each comment, from its `#` to the end of its line.
    pub comments: Vec<Span>,
    pub diagnostics: Vec<Diagnostic>,
    /// False if an error stopped the reading, so that `root` holds only what came before it.
    pub complete: bool,
    /// Roughly how much memory the tree takes.
    pub bytes: usize,
    /// How many documents began, empty ones included.
    documents: usize,
}

#[derive(Clone, Debug)]
pub struct Node<'a> {
    /// A quoted scalar's span has its quotes, and a block scalar's starts after its header.
    /// What an alias gives has the spans of its anchor.
    pub span: Span,
    pub kind: Kind<'a>,
}

#[derive(Clone, Debug)]
pub enum Kind<'a> {
    Scalar(Scalar<'a>),
    List(Vec<Node<'a>>),
    /// Without repeated keys.
    Map(Vec<Entry<'a>>),
    /// A node with a tag, such as `!file`.
    Tagged(Box<str>, Box<Node<'a>>),
    /// An error that has been reported.
    Invalid,
}

#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub key: Node<'a>,
    pub value: Node<'a>,
}

#[derive(Clone, Debug)]
pub struct Scalar<'a> {
    /// Decoded: without quotes, escapes or indentation.
    pub text: Cow<'a, str>,
    pub ty: Type,
    pub style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

impl<'a> Node<'a> {
    pub fn null(span: Span) -> Self {
        let nothing = Scalar { text: "".into(), ty: Type::Null, style: Style::Plain };
        Self { span, kind: Kind::Scalar(nothing) }
    }

    pub fn scalar(&self) -> Option<&Scalar<'a>> {
        match &self.kind {
            Kind::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// A scalar as it was written, whatever its type.
    pub fn text(&self) -> Option<&str> {
        self.scalar().map(|scalar| &*scalar.text)
    }

    pub fn is_null(&self) -> bool {
        self.scalar().is_some_and(|scalar| scalar.ty == Type::Null)
    }

    /// A mapping's entries; none for any other node.
    pub fn entries(&self) -> &[Entry<'a>] {
        match &self.kind {
            Kind::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry<'a>> {
        self.entries().iter().find(|entry| entry.key.text() == Some(key))
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The span without a scalar's quotes.
    pub fn inner_span(&self) -> Span {
        match self.scalar().map(|scalar| scalar.style) {
            Some(Style::SingleQuoted | Style::DoubleQuoted) if self.span.range().len() > 2 => {
                Span { start: self.span.start + 1, end: self.span.end - 1, ..self.span }
            }
            _ => self.span,
        }
    }
}
