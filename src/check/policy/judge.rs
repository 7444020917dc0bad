//! One policy while it is being judged, and what is found against it.

use super::prover::Doubt;
use super::reach::Reach;
use super::search::{Beginnings, Search, Tracker, Way, Ways};
use super::{Breach, Outcome, Prover, Verdict, joined_route};
use crate::check::flow::graph::node;
use crate::check::logic::Cond;
use crate::diagnostic::{Diagnostic, Level, rules};
use crate::ir::policy::{Clause, PerStep, Place, Policy};
use crate::ir::{Exit, Program, Status, StepKind};
use crate::limits;
use crate::source::Span;

pub struct Judge<'a> {
    pub program: &'a Program,
    pub policy: &'a Policy,
    pub selected: &'a PerStep<bool>,
    /// Those of any run that is not excused.
    pub beginnings: Beginnings,
    pub outcome: Outcome,
    pub diagnostics: Vec<Diagnostic>,
}

impl Judge<'_> {
    /// The live steps that are selected or run inside one that is, without the groups and calls themselves.
    pub fn covered(&self, reach: &Reach) -> Vec<Place> {
        let covered = reach.with_insides(self.selected);
        let is_container = |kind: &StepKind| kind.is_group() || matches!(kind, StepKind::Call(_));
        reach
            .live
            .iter()
            .copied()
            .filter(|&it| covered[it] && !is_container(&self.program[it].kind))
            .collect()
    }

    /// Whether the clause has so many findings that its other steps are left, which is then reported.
    pub fn is_full(&mut self, clause: Clause) -> bool {
        let found = self.outcome.breaches.iter().filter(|it| it.clause == clause).count();
        if found == limits::POLICY_FINDINGS {
            let message = format!("after {found} findings, its other steps were not judged");
            self.report(
                clause,
                unproved(self.policy.name.span, message).help("fix those, and check again"),
            );
        }
        found >= limits::POLICY_FINDINGS
    }

    /// Reports it, unless no run that the policy applies to comes to the step. Says whether to go on.
    pub fn report_if_run(
        &mut self,
        prover: &mut Prover,
        clause: Clause,
        place: Place,
        mut finding: Diagnostic,
    ) -> bool {
        if self.is_full(clause) {
            return false;
        }
        let mut search = Search::new(prover, true);
        search.beginnings = Some(&self.beginnings);
        prover
            .reach
            .hosts(place)
            .for_each(|host| search.add_goal((host.workflow, node(host.step), 0), 0));
        let applies = prover.applies;
        let found = search.route(prover, &mut AnyRoute, applies);
        found.iter().flatten().for_each(|route| self.beginnings.learn(route));
        let doubt = match found {
            Ok(None) if prover.reach.incomplete().is_none() => return true,
            _ if applies == Cond::TRUE => None,
            Ok(Some(route)) => {
                let steps = [route.steps(prover.reach), vec![place]].concat();
                finding = on_route(finding, self.program, &steps);
                prover
                    .doubt_of_route(&steps)
                    .or_else(|| prover.opaque_step(&route, false).map(Doubt::OpaqueCondition))
            }
            _ => Some(prover.doubt_of_search()),
        };
        if let Some(doubt) = doubt {
            finding.rule = rules::POLICY_UNPROVED;
            finding = finding
                .note("it could not be told whether only excused runs come to it")
                .note(doubt.reason(self.program));
        }
        self.report(clause, finding);
        true
    }

    pub fn report(&mut self, clause: Clause, finding: Diagnostic) {
        let asked = self.policy.clauses().find(|(it, _)| *it == clause);
        self.report_against(clause, asked.map_or(self.policy.name.span, |(_, span)| span), finding);
    }

    /// Reports a finding on the part of the clause that stands at `asked`.
    pub fn report_against(&mut self, clause: Clause, asked: Span, mut found: Diagnostic) {
        let (policy, at, is_broken) = (self.policy, found.span, found.rule == rules::POLICY_BROKEN);
        let verdict = if is_broken { Verdict::Broken } else { Verdict::Unproved };
        found.message = format!("{}: {}", policy.heading(clause), found.message);
        let is_waived = policy.is_waived && is_broken
            || policy.waivers.iter().any(|it| it.clause == clause && it.at == at);
        let is_allowed = is_waived && !policy.is_mandatory;
        self.outcome.breaches.push(Breach {
            clause,
            verdict,
            at,
            message: found.message.clone(),
            is_allowed,
        });
        if is_allowed {
            return;
        }
        found = found.related(asked, "the policy asks for this");
        if !found.route.is_empty() {
            found.notes.insert(0, format!("on the route {}", joined_route(&found.route)));
        }
        found.notes.extend(policy.excuse(self.program.root()).err());
        if policy.is_mandatory {
            found = found.note("the policy was given with `--policy`, so this cannot be allowed");
        }
        self.diagnostics.push(found);
    }

    /// Warns if the part of the policy at `span` matches nothing.
    pub fn note_match(&mut self, span: Span, part: &str, matches: bool) {
        if matches {
            return self.outcome.matched.push(span);
        }
        let message = format!("policy `{}`: {part} matches nothing", *self.policy.name);
        let found = unproved(span, message)
            .help("correct it, or limit the policy to the files that it is about with `workflows`");
        self.diagnostics.push(Diagnostic { level: Level::Warning, ..found });
    }
}

/// A finding with a witness. [`Judge::report`] puts the policy and the clause before its message.
pub fn broken(at: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(rules::POLICY_BROKEN, at, message)
}

pub fn unproved(at: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(rules::POLICY_UNPROVED, at, message)
}

pub fn on_route(finding: Diagnostic, program: &Program, steps: &[Place]) -> Diagnostic {
    let route = steps.iter().map(|&it| program[it].name.value.clone()).collect();
    Diagnostic { route, ..finding }
}

struct AnyRoute;

impl Tracker for AnyRoute {
    fn cross(&mut self, prover: &mut Prover, place: Place, _: Exit, state: u64) -> Ways {
        let fails = matches!(&prover.reach.program[place].kind, StepKind::Terminate(end) if end.status == Status::Failed);
        Ways::from_iter((!fails).then(|| Way::to(state)))
    }
}
