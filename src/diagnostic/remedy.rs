//! A fix as a pass can state it, without knowing how the file is laid out or quoted.

use serde_json::Value;

use crate::source::Span;

/// `analysis::remedies` turns it into a likely [`super::Fix`], or drops it if that cannot be done safely.
#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    /// Removes the entry or the list item that starts there.
    Remove(Span),
    /// Sets the value under these keys of the innermost mapping around the span.
    Set(Span, Vec<String>, Value),
    /// Adds an item to the list under this key of the innermost mapping around the span.
    Append(Span, &'static str, Value),
    /// Moves the entry whose key is at the span to the mapping under these keys of the file.
    Move(Span, &'static [&'static str]),
    /// Moves the list item around the span to the end of its list.
    MoveLast(Span),
    /// Replaces pieces of one template or text. The new pieces are escaped as their scalar needs.
    Rewrite(Vec<(Span, String)>),
    /// Passes the one expression that the template at the span prints through this filter.
    Filter(Span, &'static str),
    /// Makes a template test the value at the span before it uses it.
    Guard(Span, Guard),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    /// That the name or the field is defined.
    Defined,
    NotNone,
    /// That the value whose field this is, is not none.
    OwnerNotNone,
}

impl Remedy {
    pub fn set(beside: Span, keys: &[&str], value: impl Into<Value>) -> Self {
        Self::Set(beside, keys.iter().map(|&key| key.to_owned()).collect(), value.into())
    }

    pub fn replace(span: Span, text: impl Into<String>) -> Self {
        Self::Rewrite(vec![(span, text.into())])
    }

    pub fn surround(span: Span, before: &str, after: &str) -> Self {
        let (start, end) = (Span { end: span.start, ..span }, Span { start: span.end, ..span });
        let pieces =
            [(start, before), (end, after)].into_iter().filter(|(_, text)| !text.is_empty());
        Self::Rewrite(pieces.map(|(span, text)| (span, text.to_owned())).collect())
    }
}
