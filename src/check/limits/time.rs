//! Waits that outlast a timeout, and timeouts in the wrong unit.

use petgraph::algo::dijkstra;
use petgraph::visit::{EdgeRef, Reversed};

use super::counted::{Meter, overrun};
use crate::check::facts::{Facts, ProgramFacts};
use crate::check::flow::graph::{Edge, node};
use crate::diagnostic::{Diagnostic, Fix, Level, rules};
use crate::ir::{Callee, Model, Program, StepKind};
use crate::source::Span;
use crate::template::convert;

/// A server's `timeout` below this was surely meant as seconds.
const SHORTEST_TIMEOUT_MS: u64 = 1000;

pub fn check(program: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    for server in &program.runtime.servers {
        if let Some(timeout) =
            server.timeout_ms.filter(|it| (1..SHORTEST_TIMEOUT_MS).contains(&it.value))
        {
            let message =
                format!("`timeout` is in milliseconds, so a call has {} s", seconds(*timeout));
            let meant = format!("timeout: {}", *timeout * 1000);
            let found = Diagnostic::new(rules::SHORT_TIMEOUT, timeout.span, message);
            out.push(
                found
                    .help(format!("for {} s, write `{meant}`", *timeout))
                    .fix(Fix::suggested(timeout.span, meant)),
            );
        }
    }
    for (_, step) in program.steps() {
        if let StepKind::Model(model) = &step.kind {
            out.extend(late_retry(model));
        }
    }
    if program.workflows.iter().all(|workflow| workflow.limits.timeout_seconds.is_none()) {
        return;
    }
    // The least that each workflow waits. A callee mostly comes after its caller, and counts as 0 if not.
    let mut waits = vec![0; facts.workflows.len()];
    for (at, facts) in
        facts.workflows.iter_mut().enumerate().rev().filter(|(_, it)| it.flow.graph.complete)
    {
        waits[at] = check_waits(facts, &waits, out);
    }
}

/// Gives the least that a run waits, in milliseconds.
fn check_waits(facts: &mut Facts, callees: &[u64], out: &mut Vec<Diagnostic>) -> u64 {
    let (workflow, graph) = (facts.workflow, facts.flow.graph);
    let wait_of = |kind: &StepKind| match kind {
        StepKind::Wait(wait) => {
            convert::duration(&wait.duration.text).map_or(0, |seconds| (seconds * 1000.0) as u64)
        }
        StepKind::Call(call) if let Callee::Local(callee) = *call.callee => {
            callees[callee.0 as usize]
        }
        _ => 0,
    };
    // A step that an error route leaves may have failed before it waited.
    let waits: Vec<u64> = workflow
        .steps
        .iter()
        .map(|step| if step.error_routes.is_empty() { wait_of(&step.kind) } else { 0 })
        .collect();
    let cost = |edge: Edge| {
        waits.get(graph.edges.raw_edges()[edge.index()].source().index()).copied().unwrap_or(0)
    };
    if let Some(timeout) = workflow.limits.timeout_seconds {
        for &(id, seconds) in
            facts.types.default_waits.iter().filter(|(_, seconds)| *seconds >= *timeout as f64)
        {
            let StepKind::Wait(wait) = &workflow[id].kind else { continue };
            let message = format!(
                "by default this waits {seconds} s, but the workflow may take only {} s",
                *timeout
            );
            out.push(Diagnostic {
                level: Level::Warning,
                ..too_late(wait.duration.span, message, timeout.span)
            });
        }
    }
    if waits.iter().all(|&wait| wait == 0) {
        return 0;
    }
    let to_end = dijkstra(Reversed(&graph.edges), graph.done, None, |edge| cost(edge.id()));
    let least = to_end.get(&graph.entry).copied().unwrap_or(0);
    let Some(timeout) = workflow.limits.timeout_seconds else { return least };
    let limit = timeout.saturating_mul(1000).saturating_sub(1);
    let from_entry = dijkstra(&graph.edges, graph.entry, None, |edge| cost(edge.id()));
    let finding = |span, subject: &str, needed| {
        let message = format!(
            "{subject} waits at least {} s, but the workflow may take only {} s",
            seconds(needed),
            *timeout
        );
        too_late(span, message, timeout.span)
    };
    let late = workflow.named_steps().filter_map(|(id, step)| {
        let (needed, wait) = (from_entry.get(&node(id))? + waits[id.index()], waits[id.index()]);
        let span = match &step.kind {
            StepKind::Wait(wait) => wait.duration.span,
            StepKind::Call(call) => call.callee.span,
            _ => return None,
        };
        (wait > 0 && needed > limit).then_some((needed, span))
    });
    if let Some((needed, span)) = late.min() {
        out.push(finding(span, "a run that comes here", needed));
    } else if let Some(over) =
        overrun(facts, &Meter { limit, cost: &cost, to_end: &|node| to_end.get(&node).copied() })
    {
        let found = finding(over.when, "a run that counts this far", over.needed);
        out.push(match over.is_certain {
            true => Diagnostic { span: timeout.span, related: Vec::new(), ..found }
                .related(over.when, "this counts the rounds"),
            false => Diagnostic { level: Level::Warning, ..found },
        });
    }
    least
}

pub fn too_late(span: Span, message: String, timeout: Span) -> Diagnostic {
    Diagnostic::new(rules::TIME_LIMIT, span, message)
        .related(timeout, "the run fails at this limit")
        .help("wait less, or raise `limits.timeout_seconds`")
}

fn late_retry(model: &Model) -> Option<Diagnostic> {
    let (retry, timeout) = (model.retry.as_ref()?, model.timeout_seconds?);
    (retry.max_attempts.get() > 1 && retry.delay_seconds >= *timeout).then(|| {
        let message = format!(
            "the first retry comes after {} s, but the step may take only {} s",
            retry.delay_seconds, *timeout
        );
        Diagnostic::new(rules::SHORT_TIMEOUT, timeout.span, message)
            .related(retry.span, "so no retry is ever made")
            .help("`timeout_seconds` covers all attempts and the delays between them")
    })
}

fn seconds(milliseconds: u64) -> f64 {
    milliseconds as f64 / 1000.0
}
