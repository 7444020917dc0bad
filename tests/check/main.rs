//! `check`, `compile`, `graph` and the small commands beside them, through the real binary.

#[path = "../support/mod.rs"]
pub mod support;

mod allow;
mod baseline;
mod capabilities;
mod commands;
mod config;
mod files;
mod fixes;
mod formats;
mod graph;
mod limits;
mod manual;
mod models;
mod plans;
mod remedies;
mod secrets;
mod skills;
#[cfg(unix)]
mod streams;
mod tools;
mod views;

use support::{Outcome, Project};

/// A workflow of one model step, `ask`. Both arguments are the entries of a flow mapping, and
/// stand on lines 4 and 6.
fn workflow(runtime: &str, step: &str) -> String {
    format!(
        "workflow:\n  name: sample\n  entry_point: ask\n  runtime: {{{runtime}}}\n\
         agents:\n  - {{name: ask, prompt: Hello., {step}}}\n"
    )
}

/// What `check` finds with these arguments, each as `FILE:LINE SEVERITY RULE`.
fn findings(project: &Project, args: &[&str]) -> Vec<String> {
    // Nearly every step on claude-agent-sdk draws this one, which has its cases in `fixtures/check`.
    let check = ["check", "--format", "json", "--allow", "implicit-native-tools"];
    listed(&project.run(&[&check, args].concat()))
}

fn listed(outcome: &Outcome) -> Vec<String> {
    let describe = |found: &serde_json::Value| {
        let text = |key: &str| found[key].as_str().unwrap().to_owned();
        format!("{}:{} {} {}", text("file"), found["line"], text("severity"), text("code"))
    };
    outcome.json()["diagnostics"].as_array().unwrap().iter().map(describe).collect()
}

/// What `check` finds in the project's `workflow.yaml`, each as `SEVERITY RULE`.
fn rules_in(project: &Project) -> Vec<String> {
    let without_place = |found: String| found.split_once(' ').unwrap().1.to_owned();
    findings(project, &["workflow.yaml"]).into_iter().map(without_place).collect()
}

fn rules(workflow: &str) -> Vec<String> {
    rules_in(&Project::new(workflow))
}

const NOTHING: [&str; 0] = [];
const STDIO: &str = "mcp_servers: {wiki: {command: wiki-server}}";
const HTTP: &str = "mcp_servers: {wiki: {type: http, url: 'https://wiki.example.com/mcp'}}";

/// Made-up, and put together here so that no scanner takes this file for a leak.
fn token() -> String {
    ["ghp", "7hQ2mX9dL4vB8nK1sT6wY3cF5"].join("_")
}
