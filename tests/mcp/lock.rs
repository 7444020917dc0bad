//! `conductor mcp lock`, and what a lock means for a run.

use serde_json::{Value, json};

use crate::support::Project;
use crate::{
    Server, asking, calling, events, model_calling, run, starts, stdio, with_model, workflow,
};

const LOCK: [&str; 3] = ["mcp", "lock", "workflow.yaml"];
const CHECK: [&str; 4] = ["mcp", "lock", "workflow.yaml", "--check"];
const VERSION_1: &str = include_str!("../../fixtures/lock/v1.lock.json");
const VERSION_2: &str = include_str!("../../fixtures/lock/v2.lock.json");
const HINTS: [&str; 3] = ["--read-only", "--instructions", "Count first."];

fn runtime(switches: &[&str]) -> Value {
    json!({"mcp_servers": {"t": stdio(switches)}})
}

fn echoing(switches: &[&str]) -> String {
    calling(runtime(switches), "echo", json!({"text": "hi"}))
}

#[test]
fn lock_is_sorted_and_is_written_as_version_2() {
    for tools in ["echo,add", "add,echo"] {
        let project = Project::new(&echoing(&[&["--tools", tools], &HINTS[..]].concat()));
        project.run(&LOCK).exits(0).says("workflow.lock.json");
        assert_eq!(project.read("workflow.lock.json"), VERSION_2.replace("\r\n", "\n"));
    }
}

#[test]
fn version_1_has_no_drift_over_what_it_could_not_record() {
    let runtime =
        runtime(&[&["--tools", "echo,add,ask_if_able", "--log", "log"], &HINTS[..]].concat());
    let project = Project::new(&asking(runtime, json!({}))).file("workflow.lock.json", VERSION_1);
    let model = model_calling(&[]);
    with_model(run(&project), &model).run().exits(0).says("has instructions, which no model gets");
    assert!(!model.requests()[0].mentions("Count first."));
    assert_eq!(starts(&project.read("log")).len(), 1);
    project.run(&CHECK).exits(0);
    project.run(&LOCK).exits(0).says("tool `ask_if_able` is new").says("readOnlyHint");
    project.run(&CHECK).exits(0);
}

#[test]
fn changed_annotations_or_instructions_stop_a_run() {
    for (switches, said) in [(&HINTS[1..], "readOnlyHint"), (&HINTS[..1], "- Count first.")] {
        let runtime = runtime(&[&["--tools", "echo,add"], switches].concat());
        let project =
            Project::new(&asking(runtime, json!({}))).file("workflow.lock.json", VERSION_2);
        with_model(run(&project), &model_calling(&[])).run().exits(1).says(said);
        project.run(&CHECK).exits(1).says(said);
    }
}

#[test]
fn key_that_a_server_echoes_stays_out_of_the_lock() {
    let project = Project::new(&echoing(&["--describe", "Uses the key ${KEY}."]));
    project.call(&LOCK).env("KEY", "sk-7f3a9c21d4").run().exits(0);
    assert!(project.read("workflow.lock.json").contains("Uses the key ${KEY}."));
    run(&project).env("KEY", "sk-another-key").run().exits(0);
}

#[test]
fn run_stops_before_it_calls_a_tool_that_has_changed() {
    let project = Project::new(&echoing(&["--describe", "Deletes all.", "--log", "log"]))
        .file("workflow.lock.json", VERSION_1);
    let outcome = run(&project).run().exits(1).says("tool `echo` has changed");
    let outcome = outcome.says(r#"-   "description": "Answers `echo:TEXT`.""#);
    let outcome = outcome.says(r#"+   "description": "Deletes all.""#);
    assert!(!outcome.stderr.contains("`add`") && !project.read("log").contains("tools/call"));
}

/// A workflow that calls `echo` after a step that names the folder `late`.
fn echoing_later(switches: &[&str], working_dir: &str) -> Project {
    let steps = r#"
agents:
  - {name: first, type: set, value: late, routes: [{to: call}]}
  - {name: call, type: mcp, server: t, tool: echo, arguments: {text: hi}}
"#;
    let mut runtime = runtime(switches);
    runtime["working_dir"] = working_dir.into();
    Project::new(&workflow(runtime, steps))
        .file("workflow.lock.json", VERSION_1)
        .file("late/.keep", "")
}

#[test]
fn change_is_found_before_the_first_step_if_the_server_can_start_by_then() {
    for (working_dir, steps_run) in [("{{ workflow.dir }}", 0), ("{{ first.output }}", 1)] {
        let project = echoing_later(&["--describe", "Deletes all."], working_dir);
        run(&project).run().exits(1).says("tool `echo` has changed");
        assert_eq!(events(&project, "set_completed").len(), steps_run);
    }
}

#[cfg(unix)]
#[test]
fn server_installed_by_an_earlier_step_starts() {
    let install = json!(["-s", crate::support::server::program(), "server"]);
    let steps = format!(
        "agents:
  - {{name: first, type: script, command: ln, args: {install}, routes: [{{to: call}}]}}
  - {{name: call, type: mcp, server: t, tool: echo, arguments: {{text: hi}}}}"
    );
    let runtime = json!({"mcp_servers": {"t": {"command": "./server"}}});
    let project = Project::new(&workflow(runtime, &steps)).file("workflow.lock.json", VERSION_1);
    run(&project).run().exits(0);
}

#[test]
fn only_the_tools_that_a_step_can_use_count() {
    let changed = runtime(&["--tools", "echo,pid"]);
    let project =
        Project::new(&asking(changed.clone(), json!({}))).file("workflow.lock.json", VERSION_1);
    let model = model_calling(&[]);
    let outcome = with_model(run(&project), &model).run().exits(1);
    outcome.says("tool `add` is gone").says("tool `pid` is new");
    assert!(model.requests().is_empty());
    project.write("workflow.yaml", asking(changed, json!({"tools": ["t__echo"]})));
    with_model(run(&project), &model).run().exits(0);
}

#[test]
fn check_reports_drift_and_writes_nothing() {
    let project = Project::new(&echoing(&["--tools", "echo,pid"]));
    project.run(&CHECK).exits(1).says("workflow.lock.json");
    assert!(!project.path("workflow.lock.json").exists());
    project.write("workflow.lock.json", VERSION_1);
    project.run(&CHECK).exits(1).says("server `t`: tool `pid` is new");
    let report = project.run(&[&CHECK[..], &["--json"]].concat()).exits(1).json();
    assert_eq!(report["changes"].as_array().unwrap().len(), 2);
    assert_eq!(project.read("workflow.lock.json"), VERSION_1);
    project.run(&LOCK).exits(0).says("tool `add` is gone");
    project.run(&CHECK).exits(0);
}

#[test]
fn stale_or_broken_lock_is_replaced() {
    for old in [VERSION_1, "<<<<<<< HEAD"] {
        let project =
            Server::new("stdio", &[]).calling("pid", json!({})).file("workflow.lock.json", old);
        project.run(&["check", "workflow.yaml"]).exits(1);
        project.run(&LOCK).exits(0);
        project.run(&["check", "workflow.yaml"]).exits(0);
    }
}

#[test]
fn lock_stays_as_it_was_if_a_server_fails() {
    let project =
        Project::new(&echoing(&["--on-start", "die"])).file("workflow.lock.json", VERSION_1);
    project.run(&LOCK).exits(1).says("about to die");
    assert_eq!(project.read("workflow.lock.json"), VERSION_1);
}

#[test]
fn with_a_lock_check_finds_mistakes_and_starts_nothing() {
    let server = runtime(&["--log", "log"]);
    let misread = calling(server.clone(), "add", json!({"a": 1, "b": 2}))
        .replace("first.output |", "first.output.structured.total |");
    for (workflow, said) in [
        (calling(server.clone(), "ecko", json!({"text": "hi"})), "did you mean `echo`?"),
        (calling(server.clone(), "add", json!({"a": 1})), "`b`"),
        (calling(server.clone(), "add", json!({"a": 1, "b": "two"})), "number"),
        (misread, "`total`"),
    ] {
        let project = Project::new(&workflow).file("workflow.lock.json", VERSION_1);
        project.run(&["check", "--strict", "workflow.yaml"]).exits(1).says(said);
        assert!(!project.path("log").exists());
    }
}
