//! `--dry-run`: the steps that a run could reach, with their routes.

use indexmap::IndexSet;

use crate::check::secrets;
use crate::cli::render;
use crate::ir::{Call, Callee, Exit, Step, StepId, StepKind, Target, Workflow};
use crate::plan::Plan;
use crate::source::Spanned;

pub fn describe(plan: &Plan) -> String {
    let workflows = plan.program.workflows.iter().map(|workflow| {
        let mut lines = vec![heading(workflow)];
        let order = reachable(workflow);
        for (number, id) in (1..).zip(&order) {
            let step = &workflow[*id];
            lines.push(format!("{number:>3}. {}: {}", *step.name, work(plan, workflow, step)));
            // A terminate step is itself the end.
            for (exit, to) in step.exits().filter(|_| !matches!(step.kind, StepKind::Terminate(_)))
            {
                lines.push(format!(
                    "       → {}{}",
                    workflow.target_name(*to),
                    condition(step, exit)
                ));
            }
            let retries = step.error_routes.iter().filter(|route| route.retry().is_some());
            lines.extend(retries.map(|route| format!("       ↻ {}", route.describe())));
        }
        let tidy = |line: &String| render::one_line(line.replace('\n', " ").trim_end()) + "\n";
        lines.iter().map(tidy).collect::<String>()
    });
    secrets::masked(&plan.program, workflows.collect::<Vec<_>>().join("\n"))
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
        found.extend(workflow[id].exits().filter_map(|(_, to)| match *to {
            Target::Step(id) => Some(id),
            Target::End => None,
        }));
        visited += 1;
    }
    found
}

fn condition(step: &Step, exit: Exit) -> String {
    match exit {
        Exit::Route(at) => {
            let when = step.routes[at].when.as_ref();
            when.map(|when| format!(" when {}", when.text)).unwrap_or_default()
        }
        Exit::GateOption(at) => format!(" on \"{}\"", step.kind.gate_options()[at].label.0),
        Exit::Abort => " on abort".to_owned(),
        Exit::End => String::new(),
        Exit::Error(at) => format!(" {}", step.error_routes[at].describe()),
    }
}

fn work(plan: &Plan, workflow: &Workflow, step: &Step) -> String {
    let runtime = &plan.program.runtime;
    let detail = match &step.kind {
        StepKind::Model(model) => {
            let name = runtime.model_name(model);
            format!("on {} with {}", model.provider.name, name.unwrap_or("its default model"))
        }
        StepKind::Wait(wait) => wait.duration.text.clone(),
        StepKind::Call(Call { callee: Spanned { value: Callee::Local(id), .. }, .. }) => {
            plan.program[*id].path.display().to_string()
        }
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
        kind => match kind.label(runtime) {
            Some((_, text)) => text,
            None => return kind.name().to_owned(),
        },
    };
    format!("{} {detail}", step.kind.name())
}
