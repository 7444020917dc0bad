//! The shape of the route graph: what is never reached, and what never ends.

use petgraph::visit::{Bfs, Reversed, Walker};

use super::facts::ProgramFacts;
use super::flow::graph::{Graph, Node, node};
use crate::diagnostic::{Diagnostic, Remedy, rules, wording};
use crate::ir::{Program, Route, Step, StepId, StepKind, Target, Workflow};

pub fn check(_: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    facts.workflows.iter().for_each(|facts| check_workflow(facts.workflow, facts.flow.graph, out));
}

fn check_workflow(workflow: &Workflow, graph: &Graph, out: &mut Vec<Diagnostic>) {
    let mut cut_off = Vec::new();
    for (_, step) in workflow.named_steps().filter(|(_, step)| !step.gaps.routes) {
        cut_off.extend(dead_routes(step, graph, out));
        ignored_outputs(step, out);
    }
    if graph.complete {
        unreachable_steps(workflow, graph, &cut_off, out);
        endless_loops(workflow, graph, out);
    }
}

/// Reports the routes after a catch-all, and gives the steps that they lead to.
fn dead_routes(step: &Step, graph: &Graph, out: &mut Vec<Diagnostic>) -> Vec<StepId> {
    let Some(last) = step.routes.iter().position(|route| route.when.is_none()) else {
        return Vec::new();
    };
    let leads_to =
        |route: &Route| if let Target::Step(next) = *route.to { Some(next) } else { None };
    let is_only_catch_all = step.routes[last + 1..].iter().all(|route| route.when.is_some());
    for route in &step.routes[last + 1..] {
        let is_spare =
            route.when.is_none() && leads_to(route).is_none_or(|next| graph.is_reached(node(next)));
        let rule = if is_spare { rules::SPARE_ROUTE } else { rules::DEAD_ROUTE };
        let found = Diagnostic::new(rule, route.to.span, "this route is never taken").related(
            step.routes[last].to.span,
            "this earlier route has no `when`, so it always wins",
        );
        out.push(
            found
                .help(
                    "a step takes only its first route that holds; put the one without `when` last",
                )
                .remedy(is_only_catch_all.then(|| Remedy::MoveLast(step.routes[last].to.span))),
        );
    }
    step.routes[last + 1..].iter().filter_map(leads_to).collect()
}

fn ignored_outputs(step: &Step, out: &mut Vec<Diagnostic>) {
    for (exit, to) in step.exits().filter(|(_, to)| **to != Target::End) {
        if let Some(first) = step.exit_output(exit).first() {
            let found = Diagnostic::new(
                rules::IGNORED_ROUTE_OUTPUT,
                first.name.span,
                "this route's `output` is thrown away",
            )
            .related(to.span, "only a route to `$end` adds to the result");
            out.push(found.help("to pass values on, keep them in a `set` step"));
        }
    }
}

/// Reports the first step of each part that no run reaches.
fn unreachable_steps(
    workflow: &Workflow,
    graph: &Graph,
    cut_off: &[StepId],
    out: &mut Vec<Diagnostic>,
) {
    let mut lost: Vec<_> = workflow
        .named_steps()
        .filter(|&(id, _)| !graph.is_reached(node(id)) && graph.groups_of(id).is_empty())
        .collect();
    let has_incoming = |id| {
        graph
            .edges
            .neighbors_directed(node(id), petgraph::Incoming)
            .any(|from| !graph.in_same_loop(from, node(id)))
    };
    lost.sort_by_key(|&(id, _)| has_incoming(id));
    let mut is_explained = vec![false; graph.edges.node_count()];
    let mut is_first_of_name = rustc_hash::FxHashMap::default();
    workflow
        .named_steps()
        .take_while(|_| !lost.is_empty())
        .for_each(|(id, step)| _ = is_first_of_name.entry(&*step.name).or_insert(id));
    for (id, step) in lost {
        let (mut pending, mut followers) = (vec![node(id)], Vec::new());
        while let Some(next) = pending.pop() {
            if !graph.is_reached(next) && !std::mem::replace(&mut is_explained[next.index()], true)
            {
                followers.extend(graph.step(next).map(|step| workflow[step].name.as_str()));
                pending.extend(graph.edges.neighbors(next));
            }
        }
        // A dead route or a repeated name has been reported as the cause.
        if followers.is_empty() || cut_off.contains(&id) || is_first_of_name[&*step.name] != id {
            continue;
        }
        let mut found = Diagnostic::new(
            rules::UNREACHABLE_STEP,
            step.name.span,
            format!("no route leads to `{}`", *step.name),
        );
        if followers.len() > 1 {
            found = found
                .note(format!("so no run reaches {} either", wording::or_list(&followers[1..])));
        }
        let before =
            id.0.checked_sub(1)
                .map(StepId)
                .filter(|&before| graph.is_reached(node(before)))
                .map(|before| &workflow[before]);
        let stops_early = |step: &&Step| {
            step.routes.is_empty()
                && !matches!(step.kind, StepKind::Gate(_) | StepKind::Terminate(_))
        };
        out.push(match before.filter(stops_early) {
            Some(before) => found
                .related(before.name.span, "this step has no `routes`, so the run ends after it")
                .help("steps do not run in the order in which they are written; add a route")
                .remedy(Remedy::Append(
                    before.name.span,
                    "routes",
                    serde_json::json!({"to": *step.name}),
                )),
            None => found.help("route to it, or remove it"),
        });
    }
}

/// Reports each loop that a run can enter but never leave.
fn endless_loops(workflow: &Workflow, graph: &Graph, out: &mut Vec<Diagnostic>) {
    let backwards = Reversed(&graph.edges);
    let mut is_settled = vec![false; graph.edges.node_count()];
    Bfs::new(backwards, graph.done)
        .iter(backwards)
        .for_each(|can_end| is_settled[can_end.index()] = true);
    let mut stuck: Vec<Node> = graph
        .edges
        .node_indices()
        .filter(|&at| graph.is_reached(at) && !is_settled[at.index()])
        .collect();
    stuck.sort_by_key(|&at| graph.order(at));
    for &first in &stuck {
        if is_settled[first.index()] || !graph.in_same_loop(first, first) {
            continue;
        }
        let members: Vec<Node> =
            stuck.iter().copied().filter(|&other| graph.in_same_loop(first, other)).collect();
        members.iter().for_each(|member| is_settled[member.index()] = true);
        if members.iter().any(|&member| {
            graph.edges.neighbors(member).any(|next| !graph.in_same_loop(member, next))
        }) {
            continue;
        }
        let names: Vec<_> = members
            .iter()
            .filter_map(|&member| graph.step(member))
            .map(|step| &workflow[step].name)
            .collect();
        let found = Diagnostic::new(
            rules::ENDLESS_LOOP,
            names[0].span,
            format!("a run that reaches `{}` can never end", **names[0]),
        )
        .note(format!(
            "every route from {} stays in the loop, until `max_iterations` stops it",
            wording::and_list(names.iter().map(|name| &name.value))
        ));
        out.push(found.help("add a route to `$end`"));
    }
}
