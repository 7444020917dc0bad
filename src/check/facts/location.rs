//! Where something is written, and where in a run it is rendered.

use crate::check::flow::ProgramPoint;
use crate::check::logic::{Cond, TermId};
use crate::ir::scope::View;
use crate::ir::{Offsets, StepId, Template};
use crate::source::{Sources, Span};
use crate::template::tree::Extent;

/// Where a template is rendered.
#[derive(Clone, Copy)]
pub struct Frame<'p> {
    pub point: ProgramPoint,
    /// Absent for the workflow's `output`.
    pub step: Option<StepId>,
    pub view: View<'p>,
    /// What is known to hold here.
    pub guard: Cond,
    /// The current item of the enclosing for_each.
    pub item: Option<TermId>,
}

/// Where something is written. Finding a template's span takes a walk, so it is done on demand.
#[derive(Clone, Copy)]
pub enum Location<'p> {
    In(&'p Template, Extent),
    At(Span),
}

impl<'p> Location<'p> {
    pub fn text(self) -> Option<&'p str> {
        match self {
            Self::In(template, at) => template.text.get(at.range()),
            Self::At(_) => None,
        }
    }
}

/// Turns locations into spans. It keeps the offsets of the template that was last asked about.
#[derive(Default)]
pub struct SpanFinder<'p>(Option<(&'p Template, Offsets)>);

impl<'p> SpanFinder<'p> {
    pub fn span(&mut self, location: Location<'p>, sources: &Sources) -> Span {
        let (template, at) = match location {
            Location::At(span) => return span,
            Location::In(template, at) => (template, at),
        };
        self.0.take_if(|(known, _)| !std::ptr::eq(*known, template));
        let (_, offsets) = self.0.get_or_insert_with(|| (template, template.offsets(sources)));
        offsets.span(at.range())
    }
}

pub fn end_of(span: Span) -> Span {
    Span { start: span.end, ..span }
}
