//! When each of a step's error routes is taken.

use super::WorkflowEval;
use crate::check::facts::Frame;
use crate::check::logic::Cond;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Exit, StepId, Target};

impl<'p> WorkflowEval<'_, 'p> {
    /// Checks the step's error routes in `frame`, and gives when each is taken.
    pub(super) fn error_routes(&mut self, id: StepId, frame: Frame<'p>) -> Vec<Cond> {
        let (step, failed) = (&self.facts.workflow[id], self.facts.failed(id));
        let frame = Frame { step: Some(id), ..frame };
        let (mut open, mut taken) = (self.facts.flow.logic.and(frame.guard, failed), Vec::new());
        for (at, route) in step.error_routes.iter().enumerate() {
            let of_kind = match route.kinds.is_empty() {
                true => Cond::TRUE,
                false => self.facts.has_kind(id, route.kinds.iter().map(|kind| kind.as_str())),
            };
            let mut here = self.facts.flow.logic.and(open, of_kind);
            if let Some(when) = &route.when {
                let before = (self.state.diagnostics.len(), self.facts.hazards.len());
                let holds = self.condition(Frame { guard: here, ..frame }, when);
                let is_clean = before == (self.state.diagnostics.len(), self.facts.hazards.len());
                let logic = &mut self.facts.flow.logic;
                let (tried, holds) = (here, holds.unwrap_or_else(|| logic.undecided()));
                here = logic.and(tried, holds);
                if is_clean && logic.is_possible(tried) && !logic.is_possible(here) {
                    let message = "this condition is never true for an error that gets here";
                    let found = Diagnostic::new(rules::CONSTANT_CONDITION, when.span, message);
                    self.state.diagnostics.push(found);
                }
            }
            taken.push(here);
            // A retry runs out, so it keeps no error from the routes after it.
            let Some(to) = route.target() else { continue };
            let (entries, frame) =
                (step.exit_output(Exit::Error(at)), Frame { guard: here, ..frame });
            match *to {
                Target::End => self.result_entries(entries, frame),
                Target::Step(_) => self.check_all(frame, entries.iter().map(|entry| &entry.value)),
            }
            open = self.facts.flow.logic.without(open, here);
        }
        taken
    }
}
