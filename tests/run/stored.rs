//! A run may wait over an upgrade. `fixtures/waiting` holds all that one left, and is never made again.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::Project;

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => _ = fs::copy(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

/// The run began in `/release-project`, which does not exist.
fn waiting() -> Project {
    let (project, fixture) =
        (Project::empty(), Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/waiting"));
    copy(&fixture.join("project"), &project.dir());
    copy(&fixture.join("home"), &project.conductor_home());
    project
}

fn json_of(project: &Project, command: &str) -> Value {
    project.run(&Vec::from_iter(command.split(' ').chain(["--json"]))).exits(0).json()
}

#[test]
fn its_record_and_its_events_stay_readable() {
    let project = waiting();
    let aside = &json_of(&project, "status")["put_aside"][0];
    assert_eq!(aside["waiting"][0]["prompt"], "Ship 2.10 after script.exit?");
    let run = &json_of(&project, "runs")["runs"][0];
    assert_eq!(
        json!(["run_id", "workflow", "status", "step", "tokens"].map(|key| &run[key])),
        json!(["first", "release.yaml", "waiting", "approve", 1100])
    );

    let run = json_of(&project, "inspect first");
    let steps = run["steps"].as_array().unwrap().iter().map(|it| json!([it["step"], it["status"]]));
    assert_eq!(
        Value::from_iter(steps),
        json!([
            ["notes", "completed"],
            ["build", "failed"],
            ["build", "failed"],
            ["approve", "waiting"]
        ])
    );
    let notes = &json_of(&project, "inspect first notes")["rounds"][0];
    assert_eq!(notes["system_prompt"], "Be exact.");
    assert_eq!(notes["attempts"][0]["answer"], "Faster.");
    let build = &json_of(&project, "inspect first build")["rounds"][1];
    assert_eq!(json!([build["command"], build["exit_code"]]), json!(["sh", 2]));
}

#[test]
fn it_goes_on_with_its_environment_its_registry_and_its_policy() {
    let project = waiting();
    let resume = |flags: &[&str]| {
        let call = project.call(&[&["resume", "first"][..], flags].concat());
        call.env("RELEASE_TOKEN", "new-token").env("ANTHROPIC_API_KEY", "test-key").run()
    };
    resume(&["--skip-gates"]).exits(3).says("a policy asks for it");
    assert_eq!(
        resume(&["--answer", "approve=ship"]).exits(0).json(),
        json!({"said": "Out now. Faster.", "token": "new-token"})
    );
    assert!(!project.path("log").exists());
    assert_eq!(json_of(&project, "runs")["runs"][0]["tokens"], 1100);
}
