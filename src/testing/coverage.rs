//! The routes that the cases took, over all test files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::mock_host::Trace;
use crate::ir::{Exit, Step, StepId, Target, WorkflowId};
use crate::plan::Plan;
use crate::run::Options;
use crate::source::Spanned;

/// The routes of every workflow that was entered, by file, step and place in the step.
#[derive(Default)]
pub struct Coverage(BTreeMap<(PathBuf, String, Exit), Route>);

pub struct Route {
    pub file: PathBuf,
    pub line: u32,
    /// Such as `review → write, when score < 8`.
    pub description: String,
    taken: bool,
}

impl Coverage {
    pub(super) fn add(&mut self, plan: &Plan, options: &Options, trace: &Trace) {
        for &number in &trace.entered {
            let workflow = &plan.program[WorkflowId(number)];
            for (id, step) in workflow.steps() {
                for (exit, to, condition) in exits(step).chain(retries(id, step)) {
                    let key = (options.file_of(workflow), step.name.value.clone(), exit);
                    let route = self.0.entry(key).or_insert_with(|| {
                        let target = workflow.target_name(*to);
                        let file = &plan.sources[to.span.file];
                        let description = format!("{} → {target}{condition}", *step.name);
                        let line = file.position(to.span.start).line;
                        Route { file: file.path.clone(), line, description, taken: false }
                    });
                    route.taken |= trace.exits.contains(&(number, id, exit));
                }
            }
        }
    }

    pub fn total(&self) -> usize {
        self.0.len()
    }

    pub fn untaken(&self) -> Vec<&Route> {
        let mut routes: Vec<_> = self.0.values().filter(|route| !route.taken).collect();
        routes.sort_by_key(|route| (&route.file, route.line));
        routes
    }
}

/// Each retry route, as an exit that leads back to its step.
fn retries(id: StepId, step: &Step) -> impl Iterator<Item = (Exit, Spanned<Target>, String)> {
    let routes = step.error_routes.iter().enumerate().filter(|(_, route)| route.retry().is_some());
    routes.map(move |(index, route)| {
        let to = Spanned::new(Target::Step(id), route.span);
        (Exit::Error(index), to, format!(", {}", route.describe()))
    })
}

/// Each exit that a step writes, with its target and the words for when it is taken.
fn exits(step: &Step) -> impl Iterator<Item = (Exit, Spanned<Target>, String)> {
    step.exits().filter_map(|(exit, to)| {
        let condition = match exit {
            Exit::Route(index) => {
                step.routes[index].when.as_ref().map(|when| format!(", when {}", when.text.trim()))
            }
            Exit::GateOption(index) => {
                Some(format!(", by `{}`", step.kind.gate_options()[index].value.0))
            }
            Exit::Abort => Some(", by aborting".to_owned()),
            Exit::End => return None,
            Exit::Error(index) => Some(format!(", {}", step.error_routes[index].describe())),
        };
        Some((exit, to, condition.unwrap_or_default()))
    })
}
