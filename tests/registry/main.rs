//! Registries, fetching and plugins, through the real binary. Those that need git are ignored by default.

#[path = "../support/mod.rs"]
pub mod support;

mod commands;
mod fetching;
mod folders;
mod pins;
mod plugins;
mod shelf;
mod skill;

use support::Project;

/// A workflow that gives `{"said": "TEXT NAME"}`.
fn greeter(text: &str) -> String {
    format!(
        "workflow:\n  name: greet\n  entry_point: say\n  input: {{name: {{type: string}}}}\n\
         agents:\n  - {{name: say, type: set, value: '{text} {{{{ workflow.input.name }}}}'}}\n\
         output: {{said: '{{{{ say.output }}}}'}}\n"
    )
}

/// A workflow that calls a greeter on line 3, and passes on what it said.
fn caller(reference: &str) -> String {
    format!(
        "workflow: {{name: caller, entry_point: call}}\nagents:\n\
         \x20 - {{name: call, type: workflow, workflow: '{reference}', input_mapping: {{name: Ada}}}}\n\
         output: {{said: '{{{{ call.output.said }}}}'}}\n"
    )
}

const INDEX: &str = "workflows:\n  greet: {path: flows/greet.yaml, description: Says hello.}\n";

/// What a run of `workflow.yaml` says.
#[track_caller]
fn said(project: &Project) -> String {
    let result = project.run(&["run", "workflow.yaml"]).exits(0).json();
    result["said"].as_str().unwrap().to_owned()
}

/// What `check` finds in `workflow.yaml`, each as `SEVERITY RULE`, with no program on the PATH.
fn findings(project: &Project) -> Vec<String> {
    let call = project.call(&["check", "workflow.yaml", "--format", "concise"]).env("PATH", "");
    let found = |line: &str| {
        let (before, after) = line.split_once('[')?;
        Some(format!("{} {}", before.rsplit(' ').next()?, after.split_once(']')?.0))
    };
    call.run().stdout.lines().filter_map(found).collect()
}

const NOTHING: [&str; 0] = [];
