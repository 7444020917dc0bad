//! `conductor runs`, `conductor inspect` and traces, through the real binary.

#[path = "../support/mod.rs"]
pub mod support;

mod attempts;
mod collector;
mod list;
mod traces;

// These run `sh`.
#[cfg(unix)]
mod steps;

use serde_json::Value;
use support::model::Model;
use support::{Call, Project, server};

/// A project whose workflow starts at `a`. Its model `m` costs a dollar for 100 tokens of input.
fn project(steps: &str) -> Project {
    project_on("claude", steps)
}

fn project_on(provider: &str, steps: &str) -> Project {
    Project::new(&format!(
        "workflow:
  name: demo
  entry_point: a
  runtime:
    provider: {provider}
    default_model: m
    mcp_servers: {{t: {{command: {}, tools: [echo, fail]}}}}
  cost: {{pricing: {{m: {{input_per_mtok: 10000, output_per_mtok: 0}}}}}}
{steps}",
        server::command()
    ))
}

/// Runs the workflow with the id `first`.
fn start(project: &Project) -> Call {
    project.call(&["run", "workflow.yaml"]).env("CONDUCTOR_RUN_ID", "first")
}

fn with_model(call: Call, model: &Model) -> Call {
    call.env("ANTHROPIC_BASE_URL", model.url())
        .env("OPENAI_BASE_URL", model.url() + "/v1")
        .env("ANTHROPIC_API_KEY", "test-key")
        .env("OPENAI_API_KEY", "test-key")
}

fn inspect(project: &Project) -> Value {
    project.run(&["inspect", "first", "--json"]).exits(0).json()
}

fn rounds(project: &Project, step: &str) -> Value {
    project.run(&["inspect", "first", step, "--json"]).exits(0).json()["rounds"].take()
}

/// For each entry of a list, the values of these keys.
fn columns(list: &Value, keys: &[&str]) -> Value {
    let row = |entry: &Value| Value::from_iter(keys.iter().map(|key| entry[key].clone()));
    list.as_array().unwrap().iter().map(row).collect()
}
