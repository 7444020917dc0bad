//! Records the uses and the candidates that an editor asked for.

use super::TemplateEval;
use crate::check::eval::value::Value;
use crate::check::facts::{Candidate, Location, PendingUse};
use crate::source::Span;

impl<'p> TemplateEval<'_, 'p> {
    pub fn note_use(&mut self, location: Location<'p>, value: &Value<'p>, declared: Option<Span>) {
        if !self.state.query.uses {
            return;
        }
        let (span, frame) = (self.facts.span(location), self.frame);
        let (ty, missing) = (value.ty(self.logic(), frame.guard), value.is_missing(self.logic()));
        if !span.is_empty() {
            self.facts.uses.push(PendingUse { span, ty, declared, frame, missing });
        }
    }

    pub(super) fn is_at_cursor(&mut self, location: Location<'p>) -> bool {
        let Some((file, offset)) = self.state.query.cursor else { return false };
        let is_elsewhere =
            matches!(location, Location::In(template, _) if !template.span.touches(file, offset));
        !is_elsewhere && self.facts.span(location).touches(file, offset)
    }

    pub(super) fn offer(&mut self, candidate: Candidate) {
        self.state.candidates.entry(candidate.text.clone()).or_insert(candidate);
    }
}
