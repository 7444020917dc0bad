//! The finding for a route on which a step starts while an entry of `after` does not hold.

use super::{Effect, Order};
use crate::check::policy::Prover;
use crate::check::policy::judge::{broken, on_route, unproved};
use crate::check::policy::prover::Doubt;
use crate::check::policy::reach::callee;
use crate::check::policy::search::Route;
use crate::diagnostic::Diagnostic;
use crate::diagnostic::wording::closest;
use crate::ir::Step;
use crate::ir::policy::{Milestone, Place};
use crate::source::Span;

impl Order<'_, '_> {
    pub fn witness(&self, prover: &mut Prover, place: Place, route: &Route) -> Diagnostic {
        let program = self.reach.program;
        let host =
            self.reach.graph(place.workflow).step(route.goal).map_or(place, |it| place.with(it));
        let mut steps = route.steps(self.reach);
        let cause = self.cause_at_start(place, host).or_else(|| self.cause_on_route(route, &steps));
        steps.extend([host].into_iter().chain((host != place).then_some(place)));
        let mut finding = self.verdict(prover, place, route, &steps);
        if let Some((span, why)) = cause {
            finding = finding.related(span, why);
        }
        for (bit, milestone) in self.milestones(self.all) {
            finding.notes.extend(self.mistake_in(bit, milestone, &steps));
        }
        on_route(finding, program, &steps)
    }

    pub fn undecided(&self, place: Place) -> Diagnostic {
        let (name, wanted) = (&self.reach.program[place].name, &*self.entry.written);
        unproved(
            name.span,
            format!("cannot tell whether `{wanted}` holds whenever `{}` starts", **name),
        )
    }

    /// Broken, if a run can surely take the route.
    fn verdict(
        &self,
        prover: &mut Prover,
        place: Place,
        route: &Route,
        steps: &[Place],
    ) -> Diagnostic {
        let program = self.reach.program;
        let has_variable = |&&it: &&Place| {
            self.effects[it].named & self.valued != 0
                && program[it].kind.gate_options().iter().any(|it| it.value.literal().is_none())
        };
        if let Some(&gate) = steps.iter().find(has_variable) {
            let help = format!("write the values of `{}` without `${{VAR}}`", *program[gate].name);
            return self.undecided(place).help(help);
        }
        let doubt = (prover.doubt_of_route(steps))
            .or_else(|| prover.opaque_step(route, false).map(Doubt::OpaqueCondition));
        let (name, wanted) = (&program[place].name, &*self.entry.written);
        match doubt {
            Some(doubt) => doubt.explain(program, self.undecided(place)),
            None => broken(name.span, format!("`{}` can start without `{wanted}`", **name)),
        }
    }

    /// What may undo the entry after the route has come to `host`.
    fn cause_at_start(&self, place: Place, host: Place) -> Option<(Span, &'static str)> {
        let (step, host_name) = (&self.reach.program[place], &self.reach.program[host].name);
        if self.within(place, host, self.all) == self.all {
            None
        } else if host != place && self.disturbed_by_retries(place) == 0 {
            Some((host_name.span, "another part of this group may undo it first"))
        } else {
            let span = step.error_routes.first().map_or(step.name.span, |it| it.span);
            Some((span, "a retry is another start"))
        }
    }

    /// The last of `steps` that bears on the entry, and how.
    fn cause_on_route(&self, route: &Route, steps: &[Place]) -> Option<(Span, &'static str)> {
        let program = self.reach.program;
        // What was never met is not voided.
        let may_meet =
            |&&it: &&Place| self.effects[it].named != 0 || self.effects[it].matters_inside;
        steps.iter().find(may_meet)?;
        let last =
            *steps.iter().rfind(|&&it| self.matters(it) && callee(&program[it]).is_none())?;
        let why = match self.effects[last] {
            Effect { voids: true, named: 0, .. } => "this voids it when it starts",
            Effect { named: 0, .. } => "the steps in here may leave it unmet",
            _ if route.leaves_by_error(self.reach, last) => "this fails, and takes an error route",
            _ => "this can end without meeting it",
        };
        Some((program[last].name.span, why))
    }

    /// Why the milestone, as it is written, can never be met.
    fn mistake_in(&self, bit: u64, milestone: &Milestone, steps: &[Place]) -> Option<String> {
        let (program, Milestone { step, value, field }) = (self.reach.program, milestone);
        if self.existing & bit == 0 {
            let names = program.steps().map(|(_, step)| step.name.as_str());
            let hint = closest(&step.0, names).map(|meant| format!("; did you mean `{meant}`?"));
            return Some(format!("no step is named `{step}`{}", hint.unwrap_or_default()));
        } else if value.is_none() || !field.is_empty() {
            return None;
        }
        let lacks_answer =
            |it: &&Step| step.matches(&it.name) && milestone.keys(&it.kind).is_none();
        let name = &*steps.iter().map(|&it| &program[it]).find(lacks_answer)?.name;
        Some(format!(
            "`{name}` is not a gate; to ask for its value, write `{name}.FIELD` or `{name}.output`"
        ))
    }
}
