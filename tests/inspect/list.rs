//! `conductor runs`

use std::fs;

use serde_json::{Value, json};

use crate::support::Project;
use crate::{columns, project, start};

fn listed(project: &Project, flags: &[&str]) -> Value {
    let runs = project.run(&[&["runs", "--json"], flags].concat()).exits(0).json();
    columns(&runs["runs"], &["run_id", "status"])
}

#[test]
fn runs_are_listed_newest_first_and_by_status() {
    let project = project(
        "agents: [{name: a, type: human_gate, prompt: Go?, options: [{label: Go, value: go, route: $end}]}]",
    );
    project.run(&["runs"]).exits(0).says("No runs.");
    start(&project).run().exits(3);
    start(&project).env("CONDUCTOR_RUN_ID", "a-second").stdin("go\n").run().exits(0);

    assert_eq!(listed(&project, &[]), json!([["a-second", "completed"], ["first", "waiting"]]));
    assert_eq!(listed(&project, &["--limit", "1"]), json!([["a-second", "completed"]]));
    assert_eq!(
        listed(&project, &["--limit", "1", "--status", "waiting"]),
        json!([["first", "waiting"]])
    );
    let waiting = project.run(&["runs", "--json"]).json()["runs"][1].take();
    assert_eq!(
        Vec::from_iter(waiting.as_object().unwrap().keys()),
        [
            "run_id",
            "workflow",
            "name",
            "status",
            "step",
            "started_at",
            "ended_at",
            "tokens",
            "cost_usd",
            "waiting"
        ]
    );
    assert_eq!(columns(&waiting["waiting"], &["step", "options"]), json!([["a", ["go"]]]));
    project.run(&["runs"]).says("first     demo      waiting    a");
    project.run(&["runs", "--status", "asleep"]).exits(2).says("killed");
}

#[test]
fn a_folder_that_is_copied_in_takes_its_place_by_its_start() {
    let project = project("agents: [{name: a, type: set, value: '1'}]");
    start(&project).run().exits(0);
    let runs = project.conductor_home().join("runs");
    let mut old: Value =
        serde_json::from_slice(&fs::read(runs.join("first/run.json")).unwrap()).unwrap();
    (old["started_at"], old["ended_at"]) = (json!("2001-01-01T00:00:00.000000Z"), json!(null));
    old["status"] = json!("running");
    for (id, record) in [("copy", old.to_string()), ("damaged", "{".to_owned())] {
        fs::create_dir(runs.join(id)).unwrap();
        fs::write(runs.join(id).join("run.json"), record).unwrap();
    }

    assert_eq!(listed(&project, &[]), json!([["first", "completed"], ["copy", "killed"]]));
    assert_eq!(listed(&project, &["--status", "killed"]), json!([["copy", "killed"]]));
    assert_eq!(listed(&project, &["--status", "running"]), json!([]));
    project.run(&["inspect", "copy"]).exits(0).says("Run copy  killed");
}
