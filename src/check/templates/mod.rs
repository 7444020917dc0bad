//! Types and flow: every template, along every path.
//!
//! Each template is evaluated once, on terms instead of values. That leaves hazards: conditions under
//! which it would fail. When all routes are known, a search tells which of them a run can meet.

mod absence;
mod conditions;
mod contracts;
mod coverage;
mod destinations;
mod eval;
mod hazard;
mod index;
mod injection;
mod interpreters;
mod rendered;
mod shapes;
mod steps;
mod tool_arguments;
mod value;

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Flow;
use super::flow::graph::Graph;
use super::logic::{Cond, TermId};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Callee, Offsets, Program, StepId, StepKind, Template, Type, Workflow, WorkflowId};
use crate::limits;
use crate::source::{Sources, Span};
use contracts::Contract;
use hazard::Hazard;
pub use index::{Candidate, CandidateKind, Inferred, Presence, Query, Signature, Use};
use injection::Leaks;
use value::{Place, Value};

pub fn check(
    program: &Program,
    graphs: &[Graph],
    sources: &Sources,
    query: &Query,
    out: &mut Vec<Diagnostic>,
) -> Inferred {
    let mut contracts: Vec<_> = program
        .workflows
        .iter()
        .zip(graphs)
        .map(|(workflow, graph)| Contract::declared(workflow, graph))
        .collect();
    let called: FxHashSet<_> = program.workflows.iter().flat_map(callees).collect();
    let mut inferred = Inferred::default();
    inferred.workflows.resize_with(program.workflows.len(), Signature::default);
    let (mut leaks, mut fuel) = (Leaks::new(program), limits::CHECKED_EXPRESSIONS);
    for id in callees_first(program) {
        let index = id.0 as usize;
        let mut checker = Checker::new(program, id, &graphs[index], sources, query);
        checker.is_called = called.contains(&id);
        checker.callees = callees(&program[id])
            .map(|callee| (callee, contracts[callee.0 as usize].clone()))
            .collect();
        (checker.leaks, checker.fuel) = (leaks, fuel);
        checker.walk();
        checker.report_hazards();
        checker.report_uncovered();
        contracts[index] = checker.contract();
        checker.admit_giving_up();
        let steps = program[id].steps().map(|(step, _)| checker.output_type(step)).collect();
        inferred.workflows[index] = Signature { steps, result: contracts[index].result.clone() };
        inferred.uses.extend(checker.finish_uses());
        inferred.candidates.append(&mut checker.candidates);
        out.append(&mut checker.diagnostics);
        (leaks, fuel) = (checker.leaks, checker.fuel);
    }
    contracts::check_calls(program, &contracts, out);
    leaks.report(program, sources, out);
    inferred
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

/// All that is known while one workflow is checked.
struct Checker<'p> {
    program: &'p Program,
    id: WorkflowId,
    workflow: &'p Workflow,
    sources: &'p Sources,
    query: &'p Query,
    /// Whether a step calls this workflow, and so may leave a required input out.
    is_called: bool,
    callees: FxHashMap<WorkflowId, Contract>,
    flow: Flow<'p>,
    steps_by_name: FxHashMap<&'p str, StepId>,
    /// What each step's name stands for, once it is asked.
    step_terms: Vec<Option<TermId>>,
    /// The types of `set` values and of the result's entries, by the span of their template.
    converted: FxHashMap<Span, Type>,
    /// Lists that hold one entry for each time that a step ran.
    passes: FxHashMap<TermId, StepId>,
    imported_macros: Vec<(&'p str, Value<'p>)>,
    inputs_read: FxHashSet<Cow<'p, str>>,
    /// How many templates have been evaluated.
    evaluations: u32,
    /// How many more expressions may be.
    fuel: usize,
    hazards: Vec<Hazard<'p>>,
    /// For each step whose routes may all be false, when they are.
    uncovered: Vec<(StepId, Cond)>,
    leaks: Leaks<'p>,
    diagnostics: Vec<Diagnostic>,
    uses: Vec<index::PendingUse<'p>>,
    candidates: Vec<Candidate>,
    offered: FxHashSet<String>,
    /// Those of the template that was last asked about.
    offsets: Option<(&'p Template, Offsets)>,
}

impl<'p> Checker<'p> {
    fn new(
        program: &'p Program,
        id: WorkflowId,
        graph: &'p Graph,
        sources: &'p Sources,
        query: &'p Query,
    ) -> Self {
        let workflow = &program[id];
        let mut steps_by_name =
            FxHashMap::with_capacity_and_hasher(workflow.steps.len(), Default::default());
        for (step, named) in workflow.named_steps() {
            steps_by_name.entry(named.name.as_str()).or_insert(step);
        }
        Self {
            program,
            id,
            workflow,
            sources,
            query,
            is_called: false,
            callees: FxHashMap::default(),
            flow: Flow::new(workflow, graph),
            steps_by_name,
            step_terms: vec![None; workflow.steps.len()],
            converted: FxHashMap::default(),
            passes: FxHashMap::default(),
            imported_macros: Vec::new(),
            inputs_read: FxHashSet::default(),
            evaluations: 0,
            fuel: 0,
            hazards: Vec::new(),
            uncovered: Vec::new(),
            leaks: Leaks::default(),
            diagnostics: Vec::new(),
            uses: Vec::new(),
            candidates: Vec::new(),
            offered: FxHashSet::default(),
            offsets: None,
        }
    }

    /// Counts some work, and says whether there was fuel for it.
    fn spend(&mut self, work: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(work);
        self.fuel > 0
    }

    fn admit_giving_up(&mut self) {
        if self.flow.gave_up() || self.fuel == 0 {
            let message = "this workflow has too many conditions or expressions to follow, so some faults in its templates may be missed";
            let found = Diagnostic::new(rules::TOO_COMPLEX, self.workflow.name.span, message);
            self.diagnostics.push(found.help("move part of it into a sub-workflow"));
        }
    }

    fn span(&mut self, place: Place<'p>) -> Span {
        let (template, at) = match place {
            Place::At(span) => return span,
            Place::In(template, at) => (template, at),
        };
        self.offsets.take_if(|(known, _)| !std::ptr::eq(*known, template));
        self.offsets
            .get_or_insert_with(|| (template, template.offsets(self.sources)))
            .1
            .span(at.range())
    }
}
