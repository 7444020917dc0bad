//! `conductor run` and `resume`, through the real binary.

#[path = "../support/mod.rs"]
pub mod support;

mod command_line;
mod events;
mod models;
mod people;
mod scopes;
mod waiting;

// These count side effects with `sh`.
#[cfg(unix)]
mod choosing;
#[cfg(unix)]
mod data;
#[cfg(unix)]
mod environments;
#[cfg(unix)]
mod errors;
#[cfg(unix)]
mod http;
#[cfg(unix)]
mod killed;
#[cfg(unix)]
mod mcp_serve;
#[cfg(unix)]
mod operating;
#[cfg(unix)]
mod page;
#[cfg(unix)]
mod processes;
#[cfg(unix)]
mod restart;
#[cfg(unix)]
mod resume;
#[cfg(unix)]
mod secrets;
#[cfg(unix)]
mod served;
#[cfg(unix)]
mod stored;
#[cfg(unix)]
mod terminal;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;
use support::model::Model;
use support::{Call, Project};

const RUN: &[&str] = &["run", "workflow.yaml"];
const RESUME: &[&str] = &["resume", "workflow.yaml"];

/// A project whose workflow starts at `a`, with further `settings` under `workflow:`.
fn project(settings: &str, rest: &str) -> Project {
    Project::new(&workflow(settings, rest))
}

fn workflow(settings: &str, rest: &str) -> String {
    let settings: String = settings.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "workflow:\n  name: demo\n  entry_point: a\n{settings}{}\n",
        rest.trim_start_matches('\n')
    )
}

fn with_model(call: Call, model: &Model) -> Call {
    call.env("ANTHROPIC_BASE_URL", model.url()).env("ANTHROPIC_API_KEY", "test-key")
}

fn edit(project: &Project, file: &str, from: &str, to: &str) {
    let text = project.read(file);
    assert!(text.contains(from), "no {from:?} in {file}");
    project.write(file, text.replace(from, to));
}

/// In the order of their names.
fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut found: Vec<_> = all.filter(|path| path.to_string_lossy().ends_with(ending)).collect();
    found.sort();
    found
}

fn checkpoints(project: &Project) -> Vec<PathBuf> {
    files(&project.conductor_home().join("checkpoints"), ".json")
}

/// The whole lines of the project's one event log.
fn events(project: &Project) -> Vec<Value> {
    let logs = files(&project.tmp().join("conductor"), ".events.jsonl");
    assert_eq!(logs.len(), 1, "{logs:?}");
    let text = fs::read_to_string(&logs[0]).unwrap();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn data_of(project: &Project, kind: &str) -> Vec<Value> {
    let of_kind = events(project).into_iter().filter(|event| event["type"] == kind);
    of_kind.map(|event| event["data"].clone()).collect()
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}
