//! Evaluates every template once, on terms instead of values, and so produces the facts.
//!
//! What is wrong on every route, such as bad syntax, is reported here. The rest is left as hazards,
//! which a pass judges once the conditions of all routes are known.

mod calls;
mod conditions;
mod conversions;
mod destinations;
mod error_routes;
mod policies;
mod rendered;
mod settings;
mod spellings;
mod steps;
mod taint;
mod template;
mod tool_arguments;
mod trees;
mod value;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::facts::{Candidate, Facts, Inferred, ProgramFacts, Query, TaintGraph};
use super::flow::graph::Graph;
use crate::diagnostic::Diagnostic;
use crate::ir::{Callee, Program, StepKind, Workflow, WorkflowId};
use crate::limits;
use crate::source::Sources;
use crate::template::Engine;
use trees::Trees;

/// `graphs` has one graph for each workflow.
pub fn evaluate<'p>(
    program: &'p Program,
    graphs: &'p [Graph],
    sources: &'p Sources,
    query: &'p Query,
    out: &mut Vec<Diagnostic>,
) -> ProgramFacts<'p> {
    let mut workflows: Vec<Facts> = (0..)
        .zip(graphs)
        .map(|(index, graph)| Facts::new(program, WorkflowId(index), graph, sources))
        .collect();
    for callee in program.workflows.iter().flat_map(callees) {
        workflows[callee.0 as usize].is_called = true;
    }
    let mut state = EvalState {
        query,
        fuel: limits::CHECKED_EXPRESSIONS,
        evaluations: 0,
        taint: TaintGraph::new(program),
        diagnostics: Vec::new(),
        engine: Engine::new(Default::default()),
        candidates: IndexMap::new(),
        trees: Trees::default(),
    };
    for id in callees_first(program) {
        let contract = |callee: WorkflowId| (callee, workflows[callee.0 as usize].contract.clone());
        let contracts = callees(&program[id]).map(contract).collect();
        let facts = &mut workflows[id.0 as usize];
        facts.callees = contracts;
        WorkflowEval { facts, state: &mut state }.walk();
        WorkflowEval { facts, state: &mut state }.excuses();
        facts.is_partial = state.fuel == 0;
        facts.contract = facts.infer_contract();
    }
    out.append(&mut state.diagnostics);
    let candidates = state.candidates.into_values().collect();
    let inferred = Inferred { candidates, ..Inferred::default() };
    ProgramFacts { sources, query, workflows, taint: state.taint, inferred }
}

/// Walks one workflow's steps, and adds what it finds to that workflow's facts.
struct WorkflowEval<'e, 'p> {
    facts: &'e mut Facts<'p>,
    state: &'e mut EvalState<'p>,
}

/// What evaluation carries from one template to the next.
struct EvalState<'p> {
    query: &'p Query,
    /// How many more expressions may be evaluated.
    fuel: usize,
    /// How many templates have been.
    evaluations: u32,
    taint: TaintGraph<'p>,
    diagnostics: Vec<Diagnostic>,
    /// Fills in format strings with sample values.
    engine: Engine,
    /// By their text.
    candidates: IndexMap<String, Candidate>,
    trees: Trees<'p>,
}

impl EvalState<'_> {
    /// Counts some work, and says whether there was fuel for it.
    fn spend(&mut self, work: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(work);
        self.fuel > 0
    }
}

fn callees(workflow: &Workflow) -> impl Iterator<Item = WorkflowId> {
    workflow.steps.iter().filter_map(|step| match &step.kind {
        StepKind::Call(call) => {
            if let Callee::Local(callee) = *call.callee {
                Some(callee)
            } else {
                None
            }
        }
        _ => None,
    })
}

/// Every workflow after those that it calls, as far as recursion allows.
fn callees_first(program: &Program) -> Vec<WorkflowId> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending: Vec<_> =
        (0..program.workflows.len() as u32).rev().map(|index| (WorkflowId(index), false)).collect();
    while let Some((id, has_callees_done)) = pending.pop() {
        if has_callees_done {
            order.push(id);
        } else if seen.insert(id) {
            pending.push((id, true));
            pending.extend(callees(&program[id]).map(|callee| (callee, false)));
        }
    }
    order
}
