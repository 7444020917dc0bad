//! Runs on Temporal, through the real binary. `.ci/temporal` installs the server that the ignored tests need.

#![cfg(unix)]

#[path = "../support/mod.rs"]
pub mod support;

mod cluster;
mod failures;
mod limits;
mod operating;
mod replay;
mod secrets;
mod spending;

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use support::Project;

const CLAUDE: &str = "runtime: {provider: claude, default_model: m}";

const GATE: &str = "{name: ok, type: human_gate, prompt: Ship it?, options: \
    [{label: Go, value: go, route: $end}, {label: Again, value: again, route: a}]}";

/// A project whose workflow starts at `a`, with further `settings` under `workflow:`.
fn project(settings: &str, rest: &str) -> Project {
    Project::new(&workflow(settings, rest))
}

fn workflow(settings: &str, rest: &str) -> String {
    let settings: String = settings.lines().map(|line| format!("  {line}\n")).collect();
    format!("workflow:\n  name: demo\n  entry_point: a\n{settings}{rest}\n")
}

fn script(name: &str, text: &str, to: &str) -> Value {
    json!({"name": name, "type": "script", "command": "sh", "args": ["-c", text], "routes": [{"to": to}]})
}

/// The for_each `a` over `count` numbers, each of which runs `text` with `@` as its number.
fn fan_out(count: usize, settings: &str, group: &str, text: &str) -> Project {
    let rows = json!(Vec::from_iter(0..count));
    let item = script("a", &text.replace('@', "{{ workflow.input.n }}"), "$end");
    project(
        &format!("input: {{rows: {{type: array, default: {rows}}}}}\n{settings}"),
        &format!(
            "agents: []
for_each:
  - {{name: a, type: for_each, source: workflow.input.rows, as: n, {group},
     agent: {{name: one, type: workflow, workflow: one.yaml, input_mapping: {{n: '{{{{ n }}}}'}}}}}}
output: {{all: \"{{{{ a.outputs | map(attribute='said') | list | tojson }}}}\"}}"
        ),
    )
    .file(
        "one.yaml",
        workflow(
            "input: {n: {type: number}}",
            &format!("agents: [{item}]\noutput: {{said: '{{{{ a.output.stdout }}}}'}}"),
        ),
    )
}

/// Those of a file that scripts append to, which may not be there yet.
fn lines(project: &Project, name: &str) -> Vec<String> {
    let text = std::fs::read_to_string(project.path(name)).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

/// The `data` of each event of this type in the copy of the run `r`.
fn data_of(project: &Project, kind: &str) -> Vec<Value> {
    let log = std::fs::read_to_string(project.conductor_home().join("runs/r/events.jsonl"));
    let log = log.unwrap_or_default();
    let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(|event| event["type"] == kind).map(|event| event["data"].clone()).collect()
}

fn is_alive(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap();
    state.status.success() && !state.stdout.trim_ascii().starts_with(b"Z")
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}
