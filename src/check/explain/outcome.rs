//! An `output` after a failure, and an `error` after a success.

use super::{Explain, related};
use crate::check::facts::{Absent, Hazard, Witness};
use crate::check::logic::TermId;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{StepId, StepKind, scope};

impl<'p> Explain<'_, 'p> {
    /// `term` is the part of the step that is missing.
    pub(super) fn wrong_outcome(
        &mut self,
        hazard: &Hazard<'p>,
        absent: &Absent<'p>,
        (id, term): (StepId, TermId),
        witness: &Witness,
    ) -> Diagnostic {
        let (span, step) = (self.facts.span(absent.location), &self.facts.workflow[id]);
        let (name, part) = (step.name.as_str(), &*absent.name);
        let keys = self.facts.flow.logic.path(term).1;
        let (is_error, path) = (keys == [scope::ERROR], format!("{name}.{}", keys.join(".")));
        let outcome = if is_error { "succeeded" } else { "failed" };
        let found = match witness.is_certain {
            true => {
                let message = format!("`{name}` has {outcome} here, so it has no `{part}`");
                Diagnostic::new(rules::WRONG_OUTCOME, span, message)
            }
            false => {
                let message = match (&step.kind, is_error) {
                    (StepKind::Script(_), false) => {
                        format!("`{name}` may have failed before it printed `{part}`")
                    }
                    (StepKind::Parallel(_), false) => {
                        format!("`{name}` may have failed without an output of `{part}`")
                    }
                    _ => format!("`{name}` may have {outcome}, and then has no `{part}`"),
                };
                Diagnostic::new(rules::MAYBE_WRONG_OUTCOME, span, message)
            }
        };
        let leads_on = step.error_routes.iter().filter(|route| route.target().is_some());
        let found = match Vec::from_iter(leads_on)[..] {
            [] if is_error => {
                return found.help("give it an error route with `to`; a retry leaves no error");
            }
            [only] if !is_error && !hazard.frame.view.own_error => {
                related(found, Some(only.span), "the run goes on from its failure here")
            }
            _ => found,
        };
        found.help(match (witness.is_certain, is_error) {
            (true, false) if hazard.frame.view.own_error => "read `error` instead".to_owned(),
            (true, false) => format!("read `{name}.error` instead"),
            (true, true) => "only a step that an error route leads to can read it".to_owned(),
            (false, _) if hazard.frame.view.own_error => format!("test `{path} is defined` first"),
            (false, _) => {
                format!("test `{path} is defined` first; `{name} is defined` is true either way")
            }
        })
    }
}
