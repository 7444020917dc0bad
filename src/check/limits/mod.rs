//! Limits that a workflow is written to pass: on iterations, on time, and on the depth of calls.

mod counted;
mod iterations;
mod time;

use petgraph::visit::{Bfs, EdgeFiltered, EdgeRef, Walker};

use super::facts::{Facts, ProgramFacts};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Call, Callee, Exit, Program, StepKind};
use crate::limits;
pub use time::too_late;

pub fn check(program: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    for facts in facts
        .workflows
        .iter_mut()
        .filter(|facts| facts.flow.graph.complete && !facts.workflow.gaps.limits)
    {
        out.extend(iterations::check(facts));
    }
    time::check(program, facts, out);
    endless_recursion(&facts.workflows, out);
}

/// Reports a call that comes back to its own workflow on every route.
fn endless_recursion(workflows: &[Facts], out: &mut Vec<Diagnostic>) {
    let index =
        |call: &Call| if let Callee::Local(id) = *call.callee { Some(id.0 as usize) } else { None };
    let mut returns: Vec<bool> = workflows
        .iter()
        .map(|it| {
            it.callees.is_empty()
                || !it.flow.graph.is_reached(it.flow.graph.done)
                || !it.flow.graph.complete
        })
        .collect();
    let can_return = |facts: &Facts, returns: &[bool]| {
        let graph = facts.flow.graph;
        let passable = EdgeFiltered::from_fn(&graph.edges, |edge| {
            match graph.step(edge.source()).map(|step| &facts.workflow[step].kind) {
                Some(StepKind::Call(call)) if !matches!(edge.weight(), Exit::Error(_)) => {
                    index(call).is_none_or(|callee| returns[callee])
                }
                _ => true,
            }
        });
        Bfs::new(&passable, graph.entry).iter(&passable).any(|node| node == graph.done)
    };
    // No run goes deeper, so more rounds would find nothing that could.
    for _ in 0..=limits::CALL_DEPTH {
        for (at, facts) in workflows.iter().enumerate().rev() {
            returns[at] = returns[at] || can_return(facts, &returns);
        }
    }
    for (at, facts) in workflows.iter().enumerate().filter(|(at, _)| !returns[*at]) {
        for (id, step) in facts.workflow.named_steps() {
            // Files are numbered as they are met, so each cycle has a call that does not go forward.
            if let StepKind::Call(call) = &step.kind
                && index(call).is_some_and(|callee| callee <= at && !returns[callee])
                && facts.flow.graph.is_reached(super::flow::graph::node(id))
            {
                let message = format!(
                    "every route through `{}` calls it again, so it never returns",
                    call.written
                );
                let found = Diagnostic::new(rules::ENDLESS_LOOP, call.callee.span, message);
                out.push(found.help("add a route that ends without the call"));
            }
        }
    }
}
