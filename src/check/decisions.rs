//! Conditions that the route has already decided, and the loops that they keep from ending.

use petgraph::visit::EdgeRef;

use super::facts::{Decision, Facts, ProgramFacts};
use super::flow::graph::{Node, node};
use super::flow::{ProgramPoint, SearchResult};
use super::logic::{Cond, Term, TermId};
use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::{FailureMode, Program, StepId, StepKind, Target};

/// Edges and terms that are looked at to find one loop.
const LOOP_WORK: usize = 500;

pub fn check(_: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    for facts in facts.workflows.iter_mut().filter(|facts| facts.flow.graph.complete) {
        let mut reported: Vec<Node> = Vec::new();
        for decision in std::mem::take(&mut facts.decisions) {
            let here = node(decision.step);
            if !facts.flow.graph.is_reached(here) || reported.contains(&here) {
                continue;
            }
            let found = impossible_errors(facts, decision)
                .or_else(|| stuck_loop(facts, decision, &mut reported))
                .or_else(|| decided_earlier(facts, decision));
            reported.extend(found.as_ref().map(|_| here));
            out.extend(found);
        }
    }
}

/// A test of a group's `errors`, although a failure ends the run first.
fn impossible_errors(
    facts: &mut Facts,
    Decision { step, route, when, holds, .. }: Decision,
) -> Option<Diagnostic> {
    let (workflow, logic) = (facts.workflow, &mut facts.flow.logic);
    let strict_group = |term: TermId| {
        let counted = if let Term::Length(of) = logic[term].term { of } else { term };
        let (&Term::Step(group), keys) = logic.path(counted) else { return None };
        let mode = match &workflow[group].kind {
            StepKind::Parallel(group) => group.failure_mode,
            StepKind::ForEach(group) => group.failure_mode,
            _ => return None,
        };
        (mode != FailureMode::ContinueOnError
            && workflow[group].error_routes.is_empty()
            && keys.first() == Some(&"errors"))
        .then_some((term, group))
    };
    let errors: Vec<_> = logic.terms_in(holds).into_iter().filter_map(strict_group).collect();
    let group = &workflow[errors.first()?.1].name;
    let routes = &workflow[step].routes;
    let message =
        match logic.without_terms(holds, |term| errors.iter().any(|(error, _)| *error == term)) {
            Cond::FALSE => "this condition is never true",
            Cond::TRUE if routes.get(route + 1).is_some_and(|next| *next.to != Target::End) => {
                "this condition is always true"
            }
            _ => return None,
        };
    let found = Diagnostic::new(
        rules::CONSTANT_CONDITION,
        when,
        format!("`{}` never has errors here, so {message}", **group),
    )
    .related(group.span, "a failure in this group ends the run before any route");
    Some(found.help("give the group `failure_mode: continue_on_error`"))
}

/// A route whose condition the routes that lead here have ruled out.
fn decided_earlier(
    facts: &mut Facts,
    Decision { step, when, open, holds, .. }: Decision,
) -> Option<Diagnostic> {
    let (flow, point) = (&mut facts.flow, ProgramPoint::After(node(step)));
    // A constant is a setting that the author means to change, and a cap on rounds outside a loop is a safety net.
    let is_setting = |term| {
        flow.definitions.get(&term).is_some_and(
            |cases| matches!(cases[..], [(_, only)] if flow.logic.constant(only).is_some()),
        )
    };
    if !flow.logic.asks_only(holds, |term| {
        !is_setting(term)
            && (flow.graph.in_same_loop(node(step), node(step))
                || !flow.logic[term].term.depends_on_route())
    }) {
        return None;
    }
    let taken = flow.logic.and(open, holds);
    if !flow.rules_out(point, taken) {
        return None;
    }
    let SearchResult::Route(route) = flow.route_to(point, open) else { return None };
    let found = Diagnostic::new(rules::DEAD_ROUTE, when, "this route is never taken")
        .label("this is false on every route that leads here");
    Some(found.note(format!("one such route is {}", flow.describe(&route))))
}

/// A loop that a run can enter, and in which no step changes what its conditions read.
fn stuck_loop(
    facts: &mut Facts,
    decision: Decision,
    reported: &mut Vec<Node>,
) -> Option<Diagnostic> {
    let start = node(decision.step);
    if !facts.flow.graph.in_same_loop(start, start) {
        return None;
    }
    let mut search = LoopSearch { facts, path: vec![start], read: Vec::new(), work: LOOP_WORK };
    let route = search.close(Cond::TRUE)?;
    let LoopSearch { facts, mut path, mut read, .. } = search;
    reported.extend(&path);
    path.push(start);
    read.sort_unstable();
    read.dedup();
    let message =
        format!("nothing in the loop {} changes this condition", facts.flow.describe(&path));
    let mut found = Diagnostic::new(rules::STUCK_LOOP, decision.when, message)
        .label("so a run that goes round once never leaves");
    if route.len() > 1 {
        found = found.note(format!("a run gets there by {}", facts.flow.describe(&route)));
    }
    Some(match read.is_empty() {
        true => found.help("test something that a step in the loop gives"),
        false => found.help(format!(
            "route the loop through {}, or test a step that is in it",
            wording::or_list(read.iter().map(|&step| &*facts.workflow[step].name))
        )),
    })
}

struct LoopSearch<'f, 'p> {
    facts: &'f mut Facts<'p>,
    path: Vec<Node>,
    /// The steps on which the conditions along the path depend.
    read: Vec<StepId>,
    work: usize,
}

impl LoopSearch<'_, '_> {
    /// Extends the path, which is taken when `stays` holds, to a cycle. Gives a route into it.
    fn close(&mut self, stays: Cond) -> Option<Vec<Node>> {
        let (graph, start, here) = (self.facts.flow.graph, self.path[0], *self.path.last()?);
        for edge in graph.leaving(here).filter(|edge| graph.in_same_loop(start, edge.target())) {
            self.work = self.work.checked_sub(1)?;
            let (taken, known) = (self.facts.flow.condition(edge.id()), self.read.len());
            let stays = self.facts.flow.logic.and(stays, taken);
            let is_unchanged = stays != Cond::FALSE
                && self.add_sources(taken)
                && self.read.iter().all(|&step| !self.path.contains(&node(step)));
            if is_unchanged && edge.target() == start {
                if let SearchResult::Route(route) =
                    self.facts.flow.route_to(ProgramPoint::After(start), stays)
                {
                    return Some(route);
                }
            } else if is_unchanged && !self.path.contains(&edge.target()) {
                self.path.push(edge.target());
                if let Some(route) = self.close(stays) {
                    return Some(route);
                }
                self.path.pop();
            }
            self.read.truncate(known);
        }
        None
    }

    /// Adds the steps that `cond` depends on. False if it may change whichever steps run.
    fn add_sources(&mut self, cond: Cond) -> bool {
        let flow = &self.facts.flow;
        let mut pending = flow.logic.terms_in(cond);
        while let Some(term) = pending.pop() {
            // A value that is defined by its own last one uses up the work.
            let Some(work) = self.work.checked_sub(1) else { return false };
            self.work = work;
            match (flow.definitions.get(&term), &flow.logic[term].term) {
                (Some(cases), _) => cases.iter().for_each(|&(when, value)| {
                    pending.extend(flow.logic.terms_in(when).into_iter().chain([value]))
                }),
                (_, Term::Step(step) | Term::Runs(step)) => self.read.push(*step),
                (
                    _,
                    Term::Context
                    | Term::History
                    | Term::Iteration
                    | Term::Recent(_)
                    | Term::Item(..)
                    | Term::Unique(..),
                ) => return false,
                (_, other) => pending.extend(other.operands()),
            }
        }
        true
    }
}
