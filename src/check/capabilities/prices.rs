//! An enforced budget stops the run at a call that has no price. This finds those calls first.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::models::place;
use crate::catalogue::{self, ModelUse, Price};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Callee, Program, StepKind, Workflow, WorkflowId};
use crate::source::{Sources, Span};

pub fn check(program: &Program, sources: &Sources, out: &mut Vec<Diagnostic>) {
    if !program.enforces_budget() {
        return;
    }
    let mut unpriced: IndexMap<&str, Vec<(WorkflowId, Span)>> = IndexMap::new();
    let mut callees = vec![FxHashSet::default(); program.workflows.len()];
    for (id, workflow) in (0..).map(WorkflowId).zip(&program.workflows) {
        for step in &workflow.steps {
            match &step.kind {
                StepKind::Model(model) if !step.gaps.provider => {
                    for used in ModelUse::all(program, model).filter(|it| lacks_price(it, workflow))
                    {
                        unpriced
                            .entry(used.name)
                            .or_default()
                            .push((id, place(used, step, sources)));
                    }
                }
                StepKind::Call(call) => {
                    if let Callee::Local(callee) = *call.callee {
                        callees[id.0 as usize].insert(callee);
                    }
                }
                _ => {}
            }
        }
    }
    for (name, places) in unpriced {
        let budgets = budgets_without_price(program, &callees, name);
        let mut exposed = places.into_iter().filter_map(|(id, at)| Some((at, *budgets.get(&id)?)));
        out.extend(exposed.next().map(|(span, budget)| {
            Diagnostic::new(rules::UNPRICED_MODEL, span, format!("`{name}` has no known price"))
                .related(budget, "this budget stops the run at a call that it cannot count")
                .help("give it a price under `cost.pricing`")
        }));
    }
}

/// A vendor's program knows its own prices, but not those of another server.
fn lacks_price(used: &ModelUse, workflow: &Workflow) -> bool {
    let is_reported = used.provider.capabilities().reports_cost && !used.has_base_url;
    !is_reported && catalogue::price(&workflow.cost, used.provider, used.name).is_none()
}

/// The workflows that some chain of calls reaches under an enforced budget, with no price for
/// `model` on the way. Callees inherit both.
fn budgets_without_price(
    program: &Program,
    callees: &[FxHashSet<WorkflowId>],
    model: &str,
) -> FxHashMap<WorkflowId, Span> {
    let (mut budgets, mut seen) = (FxHashMap::default(), FxHashSet::default());
    let mut pending = vec![(WorkflowId::ROOT, None)];
    while let Some((id, inherited)) = pending.pop() {
        let budget = program[id].limits.enforced_budget().map(|it| it.span).or(inherited);
        if Price::declared(&program[id].cost, model).is_none()
            && seen.insert((id, budget.is_some()))
        {
            budgets.extend(budget.map(|budget| (id, budget)));
            pending.extend(callees[id.0 as usize].iter().map(|&callee| (callee, budget)));
        }
    }
    budgets
}
