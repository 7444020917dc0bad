//! One policy while it is being judged, and what is found against it.

use super::reach::Reach;
use super::search::{Beginnings, Search, Tracker, Way};
use super::{Breach, Outcome, Prover, Verdict, joined_route};
use crate::check::flow::graph::node;
use crate::check::logic::Cond;
use crate::diagnostic::{Diagnostic, Label, Level, rules};
use crate::ir::policy::{Clause, PerStep, Place, Policy};
use crate::ir::{Exit, Program, Status, StepKind};
use crate::limits;
use crate::source::Span;

/// What is wrong with one step under one clause.
pub struct Finding {
    pub verdict: Verdict,
    pub message: String,
    /// The part of the clause that it is about, if not the whole.
    pub against: Option<Span>,
    pub route: Vec<String>,
    pub related: Vec<Label>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

impl Finding {
    pub fn unproved(message: impl Into<String>) -> Self {
        let (route, related, notes) = Default::default();
        Self {
            verdict: Verdict::Unproved,
            message: message.into(),
            against: None,
            route,
            related,
            notes,
            help: None,
        }
    }

    pub fn broken(message: String) -> Self {
        Self { verdict: Verdict::Broken, ..Self::unproved(message) }
    }

    pub fn against(self, entry: Span) -> Self {
        Self { against: Some(entry), ..self }
    }

    pub fn route(self, program: &Program, steps: &[Place]) -> Self {
        Self { route: steps.iter().map(|&it| program[it].name.value.clone()).collect(), ..self }
    }

    pub fn related(mut self, span: Span, text: impl Into<String>) -> Self {
        self.related.push(Label { span, text: text.into() });
        self
    }

    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(text.into());
        self
    }

    pub fn help(self, text: impl Into<String>) -> Self {
        Self { help: Some(text.into()), ..self }
    }
}

pub struct Judge<'a> {
    pub program: &'a Program,
    pub policy: &'a Policy,
    pub selected: &'a PerStep<bool>,
    /// The runs that are not excused, as a condition at their start.
    pub applies: Cond,
    /// Those of any such run.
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
            self.report_at(
                clause,
                self.policy.name.span,
                Finding::unproved(message).help("fix those, and check again"),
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
        mut finding: Finding,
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
        let found = search.route(prover, &mut AnyRoute, self.applies);
        found.iter().flatten().for_each(|route| self.beginnings.learn(route));
        match found {
            Ok(None) if prover.reach.incomplete().is_none() => return true,
            _ if self.applies == Cond::TRUE => {}
            Ok(Some(mut route)) => {
                route.steps.push(place);
                finding = finding.route(self.program, &route.steps);
            }
            _ => {
                finding.verdict = Verdict::Unproved;
                finding = finding.note("it could not be told whether only excused runs come to it");
            }
        }
        self.report(clause, place, finding);
        true
    }

    pub fn report(&mut self, clause: Clause, place: Place, finding: Finding) {
        self.report_at(clause, self.program[place].name.span, finding);
    }

    pub fn report_at(&mut self, clause: Clause, at: Span, finding: Finding) {
        let Finding { verdict, message, against, route, related, notes, help } = finding;
        let (policy, is_broken) = (self.policy, verdict == Verdict::Broken);
        let message = format!("{}: {message}", policy.heading(clause));
        let is_waived = policy.is_waived && is_broken
            || policy.waivers.iter().any(|it| it.clause == clause && it.at == at);
        let is_allowed = is_waived && !policy.is_mandatory;
        self.outcome.breaches.push(Breach {
            clause,
            verdict,
            at,
            message: message.clone(),
            is_allowed,
        });
        if is_allowed {
            return;
        }
        let rule = if is_broken { rules::POLICY_BROKEN } else { rules::POLICY_UNPROVED };
        let mut found = Diagnostic { related, help, ..Diagnostic::new(rule, at, message) };
        if let Some(clause) =
            against.or(policy.clauses().find(|(it, _)| *it == clause).map(|(_, span)| span))
        {
            found = found.related(clause, "the policy asks for this");
        }
        found.notes.extend(
            (!route.is_empty()).then(|| format!("on the route {}", joined_route(route.clone()))),
        );
        found.route = route;
        found.notes.extend(notes);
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
        let found = Diagnostic::new(rules::POLICY_UNPROVED, span, message)
            .help("correct it, or limit the policy to the files that it is about with `workflows`");
        self.diagnostics.push(Diagnostic { level: Level::Warning, ..found });
    }
}

struct AnyRoute;

impl Tracker for AnyRoute {
    fn cross(&mut self, prover: &mut Prover, place: Place, _: Exit, state: u64) -> Vec<Way> {
        let fails = matches!(&prover.reach.program[place].kind, StepKind::Terminate(end) if end.status == Status::Failed);
        Vec::from_iter((!fails).then(|| Way::to(state)))
    }
}
