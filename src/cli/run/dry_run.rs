//! `--dry-run`: the steps that a run could reach, with their routes.

use indexmap::IndexSet;

use crate::cli::render;
use crate::ir::{Callee, Plan, Step, StepId, StepKind, Target, Workflow};

pub fn describe(plan: &Plan) -> String {
    let workflows = plan.program.workflows.iter().map(|workflow| {
        let mut lines = vec![heading(workflow)];
        let order = reachable(workflow);
        for (number, id) in (1..).zip(&order) {
            let step = &workflow[*id];
            lines.push(format!("{number:>3}. {}: {}", *step.name, work(plan, workflow, step)));
            for (to, why) in exits(step) {
                let name = match to {
                    Target::Step(id) => workflow[id].name.as_str(),
                    Target::End => "$end",
                };
                lines.push(format!("       → {name}{why}"));
            }
        }
        let tidy = |line: &String| render::one_line(line.replace('\n', " ").trim_end()) + "\n";
        lines.iter().map(tidy).collect::<String>()
    });
    workflows.collect::<Vec<_>>().join("\n")
}

fn heading(workflow: &Workflow) -> String {
    let limits = &workflow.limits;
    let time =
        limits.timeout_seconds.map(|seconds| format!(", {} s", *seconds)).unwrap_or_default();
    let budget = limits.budget_usd.map(|dollars| format!(", ${}", *dollars)).unwrap_or_default();
    let (name, path) = (&workflow.name.0, workflow.path.display());
    format!("{name} ({path}), limited to {} iterations{time}{budget}", limits.max_iterations)
}

/// Breadth first from the entry point.
fn reachable(workflow: &Workflow) -> IndexSet<StepId> {
    let mut found = IndexSet::from([*workflow.entry]);
    let mut visited = 0;
    while let Some(&id) = found.get_index(visited) {
        found.extend(exits(&workflow[id]).into_iter().filter_map(|(to, _)| match to {
            Target::Step(id) => Some(id),
            Target::End => None,
        }));
        visited += 1;
    }
    found
}

fn exits(step: &Step) -> Vec<(Target, String)> {
    let routes = step.routes.iter().map(|route| {
        (
            *route.to,
            route.when.as_ref().map(|when| format!(" when {}", when.text)).unwrap_or_default(),
        )
    });
    let routes = routes.chain(step.routes.is_empty().then_some((Target::End, String::new())));
    match &step.kind {
        StepKind::Gate(gate) => {
            gate.options.iter().map(|it| (*it.route, format!(" on \"{}\"", it.label.0))).collect()
        }
        StepKind::Questions(it) => {
            routes.chain(it.abort.map(|to| (*to, " on abort".to_owned()))).collect()
        }
        StepKind::Terminate(_) => Vec::new(),
        _ => routes.collect(),
    }
}

fn work(plan: &Plan, workflow: &Workflow, step: &Step) -> String {
    let runtime = &plan.program.runtime;
    let detail = match &step.kind {
        StepKind::Model(model) => {
            let own = model.model.as_ref().map(|name| name.text.as_str());
            let shared = runtime.default_model.as_ref().map(|name| name.0.as_str());
            let name = own.or(shared).or(model.provider.name.capabilities().default_model);
            format!("on {} with {}", model.provider.name, name.unwrap_or("its default model"))
        }
        StepKind::Script(script) => script.command.text.clone(),
        StepKind::Wait(wait) => wait.duration.text.clone(),
        StepKind::Tool(call) => format!("{}__{}", *runtime.server(*call.server).name, *call.tool),
        StepKind::Call(call) => match *call.callee {
            Callee::Local(id) => plan.program[id].path.display().to_string(),
            Callee::Registry => call.written.clone(),
        },
        StepKind::Parallel(group) => {
            let members = group.members.iter().map(|id| &workflow[**id]);
            let members = members
                .map(|member| format!("{} ({})", *member.name, work(plan, workflow, member)));
            members.collect::<Vec<_>>().join(", ")
        }
        StepKind::ForEach(group) => {
            let (source, body) = (
                plan.sources.slice(group.source.span),
                work(plan, workflow, &workflow[group.body]),
            );
            format!("{} in {source}, {} at a time: {body}", *group.variable, group.max_concurrent)
        }
        StepKind::Set(_) | StepKind::Gate(_) | StepKind::Questions(_) | StepKind::Terminate(_) => {
            return step.kind.name().to_owned();
        }
    };
    format!("{} {detail}", step.kind.name())
}
