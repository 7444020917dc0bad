//! What `ui` and `replay` serve. The page itself is tested in a browser, by `.ci/page`.

use std::io::{BufRead, BufReader};
use std::process::Child;

use serde_json::{Value, json};

use crate::project;
use crate::served::{ID, Operated, Server, approval};

/// A command that serves until it is dropped.
struct Serving(Child, Server);

impl Serving {
    fn start(project: &Operated, line: &str) -> Self {
        let mut child = project.command(line).command.spawn().unwrap();
        let mut announcement = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut announcement).unwrap();
        let server = Server::announced(&announcement.replace("Replay dashboard", "Dashboard"));
        Self(child, server)
    }

    fn get(&self, path: &str) -> Value {
        self.1.get(path).is(200).json()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn the_list_has_waiting_runs_first_and_can_be_narrowed() {
    let project = approval();
    project.first_run("").run().exits(3);
    for id in ["second", "third"] {
        let run = project.command("run workflow.yaml --skip-gates");
        run.env("CONDUCTOR_RUN_ID", id).run().exits(0);
    }
    let ui = Serving::start(&project, "ui");
    let list = |query: &str| {
        let listing = ui.get(&format!("/api/runs?{query}"));
        let ids = listing["runs"].as_array().unwrap().iter().map(|run| &run["run_id"]);
        json!([Vec::from_iter(ids), listing["has_more"]])
    };
    assert_eq!(list("limit=9"), json!([[ID, "third", "second"], false]));
    assert_eq!(list("limit=2"), json!([[ID, "third"], true]));
    assert_eq!(list("limit=1&search=SEC"), json!([["second"], false]));
    assert_eq!(list("limit=9&status=completed"), json!([["third", "second"], false]));
}

#[test]
fn a_replay_serves_the_page_and_changes_nothing() {
    let project = approval();
    project.first_run("").run().exits(3);
    let replay = Serving::start(&project, "replay first");
    let page = replay.1.get("/").is(200);
    assert!(page.head.contains("default-src 'none'; script-src 'sha256-"), "{}", page.head);
    assert!(page.body.starts_with("<!doctype html>"));
    assert_eq!(replay.get("/api/page"), json!({"view": "replay"}));
    replay.1.answer("approve", "go").is(409);
    assert_eq!(project.record()["status"], "waiting");

    project.conductor("replay nothing").exits(1).says("there is no run or event log `nothing`");
    project.conductor("replay workflow.yaml").exits(1).says("is not the event log of a run");
    project.conductor("ui first").exits(1).says("open it with `conductor replay first`");
}

#[test]
fn a_finding_comes_with_its_step_its_route_and_its_lines() {
    let project = Operated(project(
        "input: {quick: {type: boolean}}",
        "agents:
  - {name: a, type: set, value: '1', routes: [{to: c, when: '{{ workflow.input.quick }}'}, to: b]}
  - {name: b, type: set, value: '2', routes: [to: c]}
  - {name: c, type: set, value: '{{ b.output }}'}",
    ));
    let ui = Serving::start(&project, "ui workflow.yaml");
    let checked = ui.get("/api/workflow");
    let finding = &checked["findings"][0];
    assert_eq!(finding["diagnostic"]["rule"], "maybe-not-run");
    assert_eq!(finding["route"], json!(["a", "c"]));
    assert_eq!(
        finding["diagnostic"]["places"][0]["excerpt"]["lines"][1],
        "  - {name: c, type: set, value: '{{ b.output }}'}"
    );
    assert_eq!(checked["workflows"][0]["steps"][2]["findings"], json!([0]));
    ui.1.get("/api/state?run=first").is(404);
}
