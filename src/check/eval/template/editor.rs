//! Records the uses and the candidates that an editor asked for.

use super::TemplateEval;
use super::signatures::kinds_of;
use crate::check::eval::value::Value;
use crate::check::facts::{Candidate, CandidateKind, Location, PendingUse};
use crate::check::logic::Cond;
use crate::ir::Type;
use crate::source::Span;
use crate::template::builtins::Builtin;
use crate::template::tree::Name;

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

    /// Offers the filters or tests that take `subject`, if the cursor is in `name`.
    pub(super) fn offer_builtins(
        &mut self,
        table: &[Builtin],
        name: Name<'p>,
        subject: &Value<'p>,
    ) {
        if self.is_at_cursor(self.location(name.at)) {
            let kinds = kinds_of(&subject.ty(self.logic(), Cond::TRUE).without_null());
            for builtin in table.iter().filter(|builtin| builtin.subject.overlaps(kinds)) {
                self.offer(Candidate {
                    text: builtin.name.to_owned(),
                    ty: Type::Unknown,
                    kind: CandidateKind::Function,
                });
            }
        }
    }

    pub(super) fn offer(&mut self, candidate: Candidate) {
        self.state.candidates.entry(candidate.text.clone()).or_insert(candidate);
    }
}
