//! The routes that the cases took, over all test files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::stage::Trace;
use crate::ir::{Exit, Step, StepKind, Target, WorkflowId};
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
            for (id, step) in workflow.named_steps() {
                for (way, to, condition) in ways(step) {
                    let key = (options.file_of(workflow), step.name.value.clone(), way);
                    let route = self.0.entry(key).or_insert_with(|| {
                        let target = match *to {
                            Target::Step(id) => &workflow[id].name,
                            Target::End => "$end",
                        };
                        let file = &plan.sources[to.span.file];
                        let description = format!("{} → {target}{condition}", *step.name);
                        let line = file.position(to.span.start).line;
                        Route { file: file.path.clone(), line, description, taken: false }
                    });
                    route.taken |= trace.ways.contains(&(number, id, way));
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

/// Each way out of a step, with its target and the words for when it is taken.
fn ways(step: &Step) -> Vec<(Exit, Spanned<Target>, String)> {
    let routes = step.routes.iter().enumerate().map(|(index, route)| {
        let when = route.when.as_ref().map(|when| format!(", when {}", when.text.trim()));
        (Exit::Route(index), route.to, when.unwrap_or_default())
    });
    let others = match &step.kind {
        StepKind::Gate(gate) => (gate.options.iter().enumerate())
            .map(|(index, it)| {
                (Exit::GateOption(index), it.route, format!(", by `{}`", it.value.0))
            })
            .collect(),
        StepKind::Questions(questions) => {
            Vec::from_iter(questions.abort.map(|to| (Exit::Abort, to, ", by aborting".to_owned())))
        }
        _ => Vec::new(),
    };
    routes.chain(others).collect()
}
