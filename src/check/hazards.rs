//! Reports the hazards that a run can reach: an error if it must fail there, a warning if it may.

use petgraph::visit::{Bfs, EdgeFiltered, EdgeRef, Walker};
use rustc_hash::{FxHashMap, FxHashSet};

use super::explain::Explain;
use super::facts::{AbsenceReason, Facts, Frame, Hazard, HazardKind, ProgramFacts, Witness};
use super::flow::graph::Node;
use super::logic::{Cond, Logic, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, Guard, Level, Remedy, rules};
use crate::ir::error_kind::RENDER_FAILED;
use crate::ir::{ErrorRoute, FailureMode, Program, StepId, StepKind};
use crate::limits;

/// What hazards have in common when one finding serves for them all.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause<'h> {
    /// The same absence in one template.
    Absence(u32, AbsenceReason, &'h str),
    /// A step reads members of a group that may have failed.
    Members { reader: Option<StepId>, group: StepId },
}

pub fn check(_: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    facts.workflows.iter_mut().for_each(|facts| report(facts, out));
}

fn report(facts: &mut Facts, out: &mut Vec<Diagnostic>) {
    let hazards = std::mem::take(&mut facts.hazards);
    // One cause gets one finding: its index, and whether it is certain.
    let mut reported: FxHashMap<_, (usize, bool)> = FxHashMap::default();
    let mut findings: Vec<Diagnostic> = Vec::new();
    let mut behind_undeclared = None;
    for hazard in hazards.iter().filter(|hazard| {
        hazard.absent().is_none_or(|absent| absent.reason != AbsenceReason::InputNotGiven)
    }) {
        // Wording a finding can cost a look at every step, and nobody reads this many. What always
        // fails gets a share of its own, so that warnings cannot crowd out an error.
        let is_sure = hazard.fails == Cond::TRUE && !hazard.may_pass;
        if findings.len() > limits::FLOW_FINDINGS * (1 + usize::from(is_sure)) {
            continue;
        }
        let Some(witness) = facts.witness(hazard) else { continue };
        let cause = cause_of(facts, hazard, &witness);
        // A warning must not swallow an error.
        if let Some(absent) = hazard.absent()
            && let Some(&(first, is_certain)) = cause.and_then(|cause| reported.get(&cause))
            && (is_certain || !witness.is_certain)
        {
            let (span, first) = (facts.span(absent.location), &mut findings[first]);
            if span != first.span && first.related.iter().all(|label| label.span != span) {
                first.repeat(span);
            }
            continue;
        }
        let mut found = diagnose(facts, hazard, &witness);
        if found.is_error() && !breaks_contract(&found) {
            let behind = behind_undeclared.get_or_insert_with(|| behind_undeclared_fields(facts));
            if behind.contains(&hazard.frame.point.node()) {
                found.level = Level::Warning;
            }
        }
        reported.extend(cause.map(|cause| (cause, (findings.len(), witness.is_certain))));
        findings.push(found);
    }
    out.append(&mut findings);
    facts.hazards = hazards;
}

fn cause_of<'h>(facts: &Facts, hazard: &'h Hazard, witness: &Witness) -> Option<Cause<'h>> {
    let absent = hazard.absent()?;
    if let (AbsenceReason::Optional(term), false) = (absent.reason, witness.is_certain)
        && let (&Term::Step(group), keys) = facts.flow.logic.path(term)
        && matches!(
            (&facts.workflow[group].kind, &keys[..]),
            (StepKind::Parallel(_), ["outputs", _])
        )
    {
        return Some(Cause::Members { reader: hazard.frame.step, group });
    }
    Some(Cause::Absence(hazard.evaluation, absent.reason, &absent.name))
}

fn diagnose<'p>(facts: &mut Facts<'p>, hazard: &Hazard<'p>, witness: &Witness) -> Diagnostic {
    let mut found = match &hazard.kind {
        HazardKind::Absent(absent) | HazardKind::InCollection(absent) => {
            Explain { facts }.absence(hazard, absent, witness)
        }
        HazardKind::Trap(found) => (**found).clone(),
        HazardKind::Operation { found, .. } if witness.is_certain => (**found).clone(),
        HazardKind::Operation { found, null: None } => {
            Diagnostic { rule: rules::MAYBE_MISMATCH, level: Level::Warning, ..(**found).clone() }
                .note("this happens for only some of the values that can come here")
        }
        HazardKind::Operation { found, null: Some(location) } => {
            let guard = Remedy::Guard(facts.span(*location), Guard::NotNone);
            let written = location.text().unwrap_or(facts.sources.slice(found.span));
            let help = format!(
                "test `{written} is not {}` first",
                if hazard.bare { "None" } else { "none" }
            );
            let maybe =
                Diagnostic::new(rules::MAYBE_NULL, found.span, format!("`{written}` may be null"));
            let help = if hazard.bare { help } else { help + ", or give it a `| default(…)`" };
            Diagnostic {
                related: found.related.clone(),
                help: location.text().map(|_| help),
                ..maybe.label(format!("if it is, {}", found.message)).remedy(guard)
            }
        }
    };
    if matches!(hazard.kind, HazardKind::InCollection(_))
        || (!breaks_contract(&found)
            && (is_absorbed(facts, hazard.frame)
                || is_expected(facts, hazard.frame, witness)
                || needs_undeclared_field(facts, hazard.frame)))
    {
        found.level = found.level.min(Level::Warning);
    }
    found
}

fn breaks_contract(found: &Diagnostic) -> bool {
    [rules::UNKNOWN_FIELD, rules::UNKNOWN_INPUT].contains(&found.rule)
}

/// The steps that a run comes to only after a route has found that a script printed a field that it does not declare.
fn behind_undeclared_fields(facts: &mut Facts) -> FxHashSet<Node> {
    let (graph, mut guarded) = (facts.flow.graph, FxHashSet::default());
    for edge in graph.edges.edge_indices() {
        let taken = facts.flow.condition(edge);
        let mut fields = facts.flow.logic.terms_in(taken);
        fields.retain(|&term| facts.is_undeclared_script_field(term));
        let mut absent = |_: &mut Logic, term: TermId, test: Test| {
            (test == Test::Defined && fields.contains(&term)).then_some(Cond::FALSE)
        };
        if !fields.is_empty() && facts.flow.logic.rewrite(taken, &mut absent) == Cond::FALSE {
            guarded.insert(edge);
        }
    }
    let others = EdgeFiltered::from_fn(&graph.edges, |edge| !guarded.contains(&edge.id()));
    let reached: FxHashSet<Node> = Bfs::new(&others, graph.entry).iter(&others).collect();
    graph.edges.node_indices().filter(|it| graph.is_reached(*it) && !reached.contains(it)).collect()
}

/// Whether `frame` is reached only if a script prints a field that it does not declare.
fn needs_undeclared_field(facts: &mut Facts, frame: Frame) -> bool {
    let mut terms = facts.flow.logic.terms_in(frame.guard);
    terms.retain(|&term| facts.is_undeclared_script_field(term));
    facts.flow.logic.without_terms(frame.guard, |term| terms.contains(&term)) == Cond::FALSE
}

/// Whether the step has a route that goes on from the failure of its own templates. One for any
/// error would also take a typo, so it counts only if a later pass can succeed.
fn is_expected(facts: &Facts, frame: Frame, witness: &Witness) -> bool {
    let step = frame.step.filter(|_| !frame.view.own_output);
    let mut routes = step.iter().flat_map(|&step| &facts.workflow[step].error_routes);
    let counts = if witness.is_first_pass { ErrorRoute::takes } else { ErrorRoute::names };
    routes.any(|route| counts(route, RENDER_FAILED.name) && route.target().is_some())
}

/// Whether a group may carry on past a failure in `frame`.
fn is_absorbed(facts: &Facts, frame: Frame) -> bool {
    match facts
        .flow
        .graph
        .step(frame.point.node())
        .filter(|&group| Some(group) != frame.step)
        .map(|group| &facts.workflow[group].kind)
    {
        Some(StepKind::Parallel(group)) => group.failure_mode == FailureMode::ContinueOnError,
        // If every item fails, so does the group.
        Some(StepKind::ForEach(group)) => {
            group.failure_mode == FailureMode::ContinueOnError && frame.guard != Cond::TRUE
        }
        _ => false,
    }
}
