//! Reading what a step has after only a success, or only a failure.

use std::borrow::Cow;

use super::TemplateEval;
use crate::check::eval::value::{Case, Value};
use crate::check::facts::{AbsenceReason, Location};
use crate::check::logic::{Cond, Term, TermId};
use crate::ir::shape::{ConductorInfo, Shape};
use crate::ir::{StepId, Type, scope};

impl<'p> TemplateEval<'_, 'p> {
    /// The value of the member `term`, if that depends on whether its step failed.
    pub(super) fn by_outcome(
        &mut self,
        term: TermId,
        name: Cow<'p, str>,
        location: Location<'p>,
    ) -> Option<Value<'p>> {
        let frame = self.frame;
        let unended = self.facts.lacks_exit_code(term, frame);
        if unended != Cond::FALSE {
            let code = self.logic().applied("unended", [term], Type::INTEGER.nullable());
            return Some(Value::either(self.logic(), unended, code.into(), term.into()));
        }
        let (step, there) = self.facts.presence_by_outcome(term, frame)?;
        let reason = AbsenceReason::Outcome(step, term);
        let missing = || Case::missing(name, location, reason, frame.guard);
        Some(Value::present(self.logic(), there, term, missing))
    }

    /// `output`, in one of the step's routes.
    pub(super) fn own_output(&mut self, step: StepId, location: Location<'p>) -> Value<'p> {
        let term = self.facts.output_term(step);
        self.by_outcome(term, scope::OUTPUT.into(), location).unwrap_or(term.into())
    }

    /// Whether this is the `error` of a step whose error routes may be among those that could not be read.
    pub(super) fn is_unread_error(&self, owner: TermId, name: &str) -> bool {
        let Term::Step(step) = self.facts.flow.logic[owner].term else { return false };
        name == scope::ERROR && self.facts.workflow[step].gaps.routes
    }

    /// `conductor`. A step's routes read the execution that has ended, and its templates the next.
    pub(super) fn conductor_term(&mut self) -> TermId {
        let step = self.frame.step.map(|step| self.facts.step_term(step));
        let name = if self.frame.view.own_output { "ended" } else { scope::CONDUCTOR };
        self.logic().applied(name, Vec::from_iter(step), ConductorInfo::ty())
    }
}
