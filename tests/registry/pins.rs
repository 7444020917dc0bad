//! Commits in the lock, in a plan and in a checkpoint.

use std::fs;

use serde_json::{Value, json};

use crate::shelf::{Shelf, cache};
use crate::support::Project;
use crate::{NOTHING, caller, findings, greeter, said};

fn lock(project: &Project) -> Value {
    serde_json::from_str(&project.read("workflow.lock.json")).unwrap()
}

#[test]
#[ignore = "needs git"]
fn a_pin_holds_until_it_is_updated() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    let pinned = shelf.commit();
    project.run(&["fetch", "workflow.yaml"]).exits(0).says("wrote workflow.lock.json");
    assert_eq!(
        lock(&project)["pins"],
        json!({"greet@team": {"url": shelf.url(), "commit": pinned}})
    );

    let newer = shelf.greet("hi");
    project.run(&["registry", "update"]).exits(0);
    project.run(&["fetch", "workflow.yaml"]).exits(0).says("up to date");
    assert_eq!(said(&project), "hello Ada");
    fs::remove_dir_all(cache(&project)).unwrap();
    assert_eq!(said(&project), "hello Ada");

    project.run(&["fetch", "workflow.yaml", "--update"]).exits(0).says("moved from");
    assert_eq!(lock(&project)["pins"]["greet@team"]["commit"], newer);
    let offline =
        project.call(&["--silent", "run", "workflow.yaml"]).env("PATH", "").run().exits(0);
    assert_eq!((&offline.json()["said"], &*offline.stderr), (&json!("hi Ada"), ""));

    project.write("greet.yaml", greeter("local"));
    project.write("workflow.yaml", caller("greet.yaml"));
    project.run(&["fetch", "workflow.yaml"]).exits(0);
    assert!(!project.path("workflow.lock.json").exists());
}

#[test]
#[ignore = "needs git"]
fn pins_and_servers_share_a_lock() {
    let (project, _shelf) = Shelf::with_caller("greet@team");
    let old = include_str!("../../fixtures/lock/v1.lock.json");
    project.write("workflow.lock.json", old);
    project.run(&["fetch", "workflow.yaml"]).exits(0);
    let mut kept = lock(&project);
    let pins = kept.as_object_mut().unwrap().remove("pins").unwrap();
    assert_eq!(kept, serde_json::from_str::<Value>(old).unwrap());

    project.run(&["mcp", "lock", "workflow.yaml"]).exits(0);
    assert_eq!(lock(&project), json!({"version": 2, "servers": {}, "pins": pins}));
    let runtime = "call, runtime: {mcp_servers: {notes: {command: notes}}}}";
    project.write("workflow.yaml", caller("greet@team").replacen("call}", runtime, 1));
    assert_eq!(findings(&project), NOTHING);
}

#[test]
fn a_lock_names_the_registry_to_add_and_holds_only_commits() {
    let project = Project::new(&caller("greet@team"));
    let stored = include_str!("../../fixtures/lock/v2-pins.lock.json");
    project.write("workflow.lock.json", stored);
    project.run(&["check", "workflow.yaml"]).exits(0).says("registry add team file:///srv/flows");
    project.run(&["registry", "add", "team", "file:///srv/flows"]).exits(0);
    project.write("workflow.lock.json", stored.replace("5d1c0f", "../../"));
    project.run(&["check", "workflow.yaml"]).exits(1).says("not the full id of a commit");
}

#[test]
#[ignore = "needs git"]
fn a_plan_embeds_what_was_fetched_and_names_no_home() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    let compile = |home: &str| {
        let run = |args: &[&str]| {
            project.call(args).env("CONDUCTOR_HOME", project.tmp().join(home)).run().exits(0)
        };
        run(&["registry", "add", "team", &shelf.url()]);
        run(&["fetch", "workflow.yaml"]);
        run(&["compile", "workflow.yaml"]).stdout
    };
    let plan = compile("one");
    assert_eq!(plan, compile("another/home"));

    let elsewhere = Project::empty().file("plan.json", plan);
    let run = elsewhere.call(&["--silent", "run", "plan.json"]).env("PATH", "").run().exits(0);
    assert_eq!((&run.json()["said"], &*run.stderr), (&json!("hello Ada"), ""));
}

#[cfg(unix)]
#[test]
#[ignore = "needs git"]
fn a_plan_fetches_the_scripts_beside_a_fetched_workflow() {
    use std::os::unix::fs::PermissionsExt;

    let (project, shelf) = Shelf::with_caller("greet@team");
    shelf.write("flows/say.sh", "#!/bin/sh\nprintf 'from the script'\n");
    fs::set_permissions(shelf.path.join("flows/say.sh"), fs::Permissions::from_mode(0o755))
        .unwrap();
    let script = greeter("x")
        .replace(
            "type: set, value: 'x {{ workflow.input.name }}'",
            "type: script, command: '{{ workflow.dir }}/say.sh'",
        )
        .replace("say.output", "say.output.stdout");
    shelf.write("flows/greet.yaml", &script);
    shelf.commit();
    project.run(&["fetch", "workflow.yaml"]).exits(0);
    let plan = project.run(&["compile", "workflow.yaml"]).exits(0).stdout;
    shelf.greet("later");
    Project::empty()
        .file("plan.json", plan)
        .run(&["run", "plan.json"])
        .exits(0)
        .says("from the script");
}

const GATE: &str = "  - {name: ask, type: human_gate, prompt: Go?, options: [{label: Go, value: go, route: NEXT}]}\n";

#[test]
#[ignore = "needs git"]
fn a_resumed_run_keeps_its_commits() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    let gated = caller("greet@team").replace("entry_point: call", "entry_point: ask");
    project.write(
        "workflow.yaml",
        gated.replace("agents:\n", &format!("agents:\n{}", GATE.replace("NEXT", "call"))),
    );
    project.run(&["run", "workflow.yaml"]).exits(3);
    shelf.greet("hi");
    project.run(&["fetch", "workflow.yaml", "--update"]).exits(0);
    let resumed = project.run(&["resume", "workflow.yaml", "--answer", "ask=go"]).exits(0);
    assert_eq!(resumed.json()["said"], "hello Ada");
}

#[test]
#[ignore = "needs git"]
fn a_run_of_a_reference_is_resumed_by_it_even_without_the_cache() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    let gated = greeter("gated").replace("entry_point: say", "entry_point: ask");
    shelf.write(
        "flows/greet.yaml",
        &gated.replace("agents:\n", &format!("agents:\n{}", GATE.replace("NEXT", "say"))),
    );
    shelf.commit();
    project.run(&["run", "greet@team", "-i", "name=Bo"]).exits(3);
    shelf.greet("hi");
    fs::remove_dir_all(cache(&project)).unwrap();
    let resumed = project.run(&["resume", "greet@team", "--answer", "ask=go"]).exits(0);
    assert_eq!(resumed.json()["said"], "gated Bo");
}
