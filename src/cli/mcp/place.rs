//! Where to start a server when no step is running.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Bench;
use crate::ir::{ServerId, StepKind, Template, Workflow, shape};
use crate::run::locate;
use crate::template::{Engine, Names};

/// The working directory of the first step that uses the server, if it can be known before a run.
pub fn of(bench: &Bench, id: ServerId) -> PathBuf {
    let Bench { program, options, .. } = bench;
    if program.runtime.server(id).transport.remote().is_some() {
        return options.directory.clone();
    }
    if let Some(chosen) = &bench.args.working_dir {
        return options.directory.join(chosen);
    }
    let mut users = program.steps().filter_map(|(workflow, step)| match &step.kind {
        StepKind::Tool(call) if *call.server == id => Some((workflow, &call.working_dir)),
        StepKind::Model(model) if program.servers_of(model).any(|(used, _)| used == id) => {
            Some((workflow, &model.working_dir))
        }
        _ => None,
    });
    let known = users.find_map(|(workflow, dir)| match dir {
        Some(template) => render(bench, workflow, template),
        None => Some(options.directory.clone()),
    });
    known.unwrap_or_else(|| options.directory.clone())
}

fn render(bench: &Bench, workflow: &Workflow, template: &Template) -> Option<PathBuf> {
    let options = &bench.options;
    let defaults =
        workflow.inputs.iter().map(|input| Some((input.name.to_string(), input.default.clone()?)));
    let names = BeforeRun(Value::from(shape::WorkflowInfo {
        input: defaults.flatten().collect(),
        name: workflow.name.resolve(&options.variables),
        dir: options.folder_of(workflow).to_string_lossy().into_owned(),
        file: options.file_of(workflow).to_string_lossy().into_owned(),
    }));
    let engine = Engine::new(options.variables.clone());
    let text = engine.render(&template.text, &template.include_texts(), &names).ok()?;
    Some(locate(Path::new(&text), &options.folder_of(workflow)))
}

/// `workflow`, and no step's output.
struct BeforeRun(Value);

impl Names for BeforeRun {
    fn get(&self, name: &str) -> Option<Value> {
        (name == "workflow").then(|| self.0.clone())
    }
}
