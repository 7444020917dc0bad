//! Between a template's text and the file in which it was written.

use std::ops::Range;

use super::Template;
use crate::source::{Sources, Span};

/// A template's offsets, both ways. It takes a walk over the text to build, so ask only when needed.
pub struct Offsets {}

impl Template {
    pub fn offsets(&self, _sources: &Sources) -> Offsets {
        todo!("front")
    }
}

impl Offsets {
    /// Where these bytes of the template's text were written.
    pub fn span(&self, _range: Range<usize>) -> Span {
        todo!("front")
    }
}
