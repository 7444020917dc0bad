//! Policies through the real binary: settings, findings, reports, plans and runs.
//!
//! What each clause proves is in `fixtures/check/policies.yaml`.

#[path = "../support/mod.rs"]
pub mod support;

mod findings;
mod reports;
// These count side effects with `sh`.
#[cfg(unix)]
mod runs;

use support::Project;

const CHECK: &[&str] = &["check", "workflow.yaml"];
const APPROVAL: &str = "steps = ['ship']\nafter = [\"approve == 'go'\"]";
const APPROVE: &str = "{name: approve, type: human_gate, prompt: Ship?, options: \
    [{label: Go, value: go, route: ship}, {label: Stop, value: stop, route: $end}]}";
const SHIP: &str = "{name: ship, type: script, command: sh, args: [-c, 'echo >> shipped']}";
/// Goes round the approval when `urgent`.
const SHORTCUT: &str = "{name: build, type: set, value: built, routes: \
    [{to: ship, when: '{{ workflow.input.urgent }}'}, {to: approve}]}";

/// It starts at the first step, and its steps stand on the lines from 3.
fn workflow(steps: &[&str]) -> String {
    let first = steps[0].trim_start_matches("{name: ").split(',').next().unwrap();
    let inputs =
        "{urgent: {type: boolean, default: false}, body: {type: string, default: private}}";
    let settings =
        format!("name: demo, entry_point: {first}, input: {inputs}, runtime: {{provider: claude}}");
    format!("workflow: {{{settings}}}\nagents:\n  - {}\n", steps.join("\n  - "))
}

fn policy(clauses: &str) -> String {
    format!("[[policy]]\nname = 'rule'\n{clauses}\n")
}

fn project(clauses: &str, steps: &[&str]) -> Project {
    Project::new(&workflow(steps)).file("conductor.toml", policy(clauses))
}

/// What `check` finds, each as `FILE:LINE SEVERITY RULE`.
fn findings(project: &Project, args: &[&str]) -> Vec<String> {
    let report = project.run(&[&["check", "--format", "json"], args].concat()).json();
    let describe = |found: &serde_json::Value| {
        let text = |key: &str| found[key].as_str().unwrap().to_owned();
        format!("{}:{} {} {}", text("file"), found["line"], text("severity"), text("code"))
    };
    report["diagnostics"].as_array().unwrap().iter().map(describe).collect()
}

const NOTHING: [&str; 0] = [];
