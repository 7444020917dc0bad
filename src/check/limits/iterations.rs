//! Runs that cannot fit `limits.max_iterations`.

use petgraph::algo::dijkstra;
use petgraph::visit::{EdgeRef, Reversed};
use rustc_hash::FxHashMap;

use super::counted::{Meter, Overrun, overrun};
use crate::check::facts::Facts;
use crate::check::flow::graph::{Edge, node};
use crate::check::logic::{Term, TermId};
use crate::diagnostic::{Diagnostic, Fix, Rule, rules, wording};
use crate::ir::{Exit, MaxIterations, StepId, StepKind, Workflow};

const MOST: u64 = MaxIterations::MAX as u64;
/// How many `set` values and operators are followed to a list that is written out.
const MOST_HOPS: u32 = 6;

/// The most certain finding, since raising the limit answers them all.
pub fn check(facts: &mut Facts) -> Option<Diagnostic> {
    let (workflow, graph) = (facts.workflow, facts.flow.graph);
    let limit = u64::from(workflow.limits.max_iterations.get());
    let written: FxHashMap<StepId, u64> = facts
        .types
        .sources
        .iter()
        .filter_map(|(&group, &list)| {
            Some((group, least_length(facts, list, MOST_HOPS)?.min(u32::MAX as usize) as u64))
        })
        .collect();
    let cost = |edge: Edge| {
        let edge = &graph.edges.raw_edges()[edge.index()];
        match graph.step(edge.source()).map(|id| (id, &workflow[id].kind)) {
            Some(_) if matches!(edge.weight, Exit::Error(_)) => 1,
            Some((_, StepKind::Parallel(group))) => group.members.len() as u64,
            // It needs room only to start, and its items are counted when the next step does.
            Some((_, StepKind::ForEach(_))) if graph.step(edge.target()).is_none() => 1,
            Some((id, StepKind::ForEach(_))) => written.get(&id).copied().unwrap_or(0),
            Some(_) => 1,
            None => 0,
        }
    };
    let from_entry = dijkstra(&graph.edges, graph.entry, None, |edge| cost(edge.id()));
    let shortest = *from_entry.get(&graph.done)?;
    let allowed = format!("but only {limit} {} allowed", if limit == 1 { "is" } else { "are" });
    if shortest > limit {
        let message =
            format!("the shortest route to the end takes {shortest} iterations, {allowed}");
        let mut groups = Vec::from_iter(written.iter().filter(|(_, items)| **items > 1));
        groups.sort_unstable();
        let found = finding(workflow, rules::ITERATION_LIMIT, message, shortest);
        return Some(groups.into_iter().fold(found, |found, (&id, items)| {
            found.related(workflow[id].name.span, format!("this has {items} items"))
        }));
    }
    let to_end = std::cell::LazyCell::new(|| {
        dijkstra(Reversed(&graph.edges), graph.done, None, |edge| cost(edge.id()))
    });
    if let Some(Overrun { needed, when, is_certain, bound }) =
        overrun(facts, &Meter { limit, cost: &cost, to_end: &|node| to_end.get(&node).copied() })
    {
        let mut found = if is_certain {
            let message = format!("no run can end in fewer than {needed} iterations, {allowed}");
            finding(workflow, rules::ITERATION_LIMIT, message, needed)
                .related(when, "this counts the rounds")
        } else {
            let message =
                format!("a run that counts this far takes at least {needed} iterations, {allowed}");
            let found = finding(workflow, rules::TIGHT_ITERATION_LIMIT, message, needed);
            let found = Diagnostic { span: when, ..found };
            workflow
                .limits
                .max_iterations_span
                .into_iter()
                .fold(found, |found, span| found.related(span, "the run fails at this limit first"))
        };
        if let Some(bound) = bound {
            found = found.related(bound, "the count is compared with this");
        }
        return Some(found);
    }
    if limit < MOST {
        let through = |(id, _)| Some((from_entry.get(&node(id))? + to_end.get(&node(id))?, id));
        let longest = workflow.named_steps().filter_map(through).max_by_key(|(needed, ..)| *needed);
        if let Some((needed, id)) =
            longest.filter(|(needed, ..)| (limit + 1..=MOST).contains(needed))
        {
            let name = &workflow[id].name;
            let message =
                format!("a run through `{}` takes at least {needed} iterations, {allowed}", **name);
            return Some(
                finding(workflow, rules::TIGHT_ITERATION_LIMIT, message, needed)
                    .related(name.span, "no run that comes here can end"),
            );
        }
    }
    let mut open_groups = workflow.named_steps().filter(|(id, step)| {
        matches!(step.kind, StepKind::ForEach(_)) && !written.contains_key(id)
    });
    open_groups.find_map(|(id, step)| {
        let mut next_steps = graph.edges.neighbors(node(id)).filter(|&next| graph.step(next).is_some()).peekable();
        let used = next_steps.peek().and(from_entry.get(&node(id)))?;
        let input = facts.types.sources.get(&id).and_then(|&list| facts.input_of(list));
        let by_default = input.and_then(|input| Some((input, input.default.as_ref()?.as_array()?.len() as u64)));
        let rest = next_steps.filter_map(|next| to_end.get(&next)).min()?;
        if let Some((input, items)) = by_default.filter(|(_, items)| used + items + rest > limit) {
            let needed = used + items + rest;
            let message = format!("with the default of `{}`, a run takes at least {needed} iterations, {allowed}", *input.name);
            let found = finding(workflow, rules::TIGHT_ITERATION_LIMIT, message, needed);
            return Some(Diagnostic { span: workflow.limits.max_iterations_span.unwrap_or(step.name.span), ..found }.related(input.name.span, format!("this has {items} items")));
        }
        workflow.limits.max_iterations_span.is_none().then(|| {
            let items = wording::count(limit.saturating_sub(*used) as usize, "item");
            let message = format!("with {items} or more, the step after `{}` passes the default iteration limit", *step.name);
            Diagnostic::new(rules::TIGHT_ITERATION_LIMIT, step.name.span, message)
                .note(format!("each item counts as an iteration, and `limits.max_iterations` is {limit} unless it is set"))
                .help("set `limits.max_iterations` to fit the longest list")
        })
    })
}

fn finding(workflow: &Workflow, rule: &'static Rule, message: String, needed: u64) -> Diagnostic {
    let (limit, span) = (workflow.limits.max_iterations, workflow.limits.max_iterations_span);
    let found = match span {
        Some(span) => Diagnostic::new(rule, span, message),
        None => Diagnostic::new(rule, workflow.entry.span, message)
            .note(format!("`limits.max_iterations` is {limit} unless it is set")),
    };
    let found = found.note("every step counts, and so does each member or item of a group");
    if needed > MOST {
        return found.help(format!(
            "the limit can be {MOST} at most, but a sub-workflow has a limit of its own"
        ));
    }
    Diagnostic {
        fix: span.map(|span| Fix::suggested(span, format!("max_iterations: {needed}"))),
        ..found.help(format!("set `limits.max_iterations` to at least {needed}"))
    }
}

/// The fewest items that `list` can have, if every value of it is written out.
fn least_length(facts: &Facts, list: TermId, hops: u32) -> Option<usize> {
    let (logic, hops) = (&facts.flow.logic, hops.checked_sub(1)?);
    let inner = |list| least_length(facts, list, hops);
    let count = |term| usize::try_from(logic.constant(term)?.as_u64()?).ok();
    let text = |term| logic.constant(term)?.as_str();
    logic.length(list).or_else(|| {
        let Term::Applied(name, operands) = &logic[list].term else {
            let cases = facts.flow.definitions.get(&list)?;
            return cases.iter().map(|&(_, case)| inner(case)).min()?;
        };
        match (*name, &operands[..]) {
            ("list" | "sort", &[list, ..]) => inner(list),
            ("+", &[first, second]) => inner(first)?.checked_add(inner(second)?),
            ("*", &[list, times]) => inner(list)?.checked_mul(count(times)?),
            ("split", &[whole]) => Some(text(whole)?.split_whitespace().count()),
            ("split", &[whole, separator]) => {
                Some(text(whole)?.split(text(separator).filter(|it| !it.is_empty())?).count())
            }
            ("range", &[start, end, step]) => {
                let step = count(step).filter(|step| *step > 0)?;
                Some(count(end)?.saturating_sub(count(start)?).div_ceil(step))
            }
            _ => None,
        }
    })
}
