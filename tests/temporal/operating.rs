//! Starting, watching, answering, stopping and resuming a run.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::cluster::{Cluster, Process};
use crate::support::model::{Model, Reply};
use crate::support::{Outcome, Project};
use crate::{CLAUDE, GATE, data_of, fan_out, is_alive, lines, project, script, wait_until};

fn gated() -> Project {
    let (step, output) =
        (script("a", "echo ran $TRACEPARENT >> log", "ok"), "{choice: '{{ ok.output.selected }}'}");
    project("", &format!("agents: [{step}, {GATE}]\noutput: {output}"))
}

#[test]
#[ignore = "needs Temporal"]
fn a_plan_runs_as_it_does_locally() {
    let (cluster, project) = (Cluster::start(), gated());
    let _worker = cluster.worker(&project);
    project.run(&["compile", "workflow.yaml", "-o", "plan.json"]).exits(0);
    let call = cluster.call(&project, &["run", "plan.json"]).env("CONDUCTOR_RUN_ID", "r");
    let span = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    let call = call.env("TRACEPARENT", span).stdin("again\ngo\n");
    let run = call.run().exits(0).says("✓ a").says("Ship it?");
    assert_eq!(run.json(), json!({"choice": "go"}));
    assert_eq!(lines(&project, "log"), vec![format!("ran {span}"); 2]);
    cluster.record("loop-and-gate", 0);

    let steps = |id| {
        let steps = project.run(&["inspect", id, "--json"]).exits(0).json()["steps"].take();
        let brief = |step: &Value| json!([step["address"], step["round"], step["status"]]);
        Vec::from_iter(steps.as_array().unwrap().iter().map(brief))
    };
    let local = project.call(&["run", "plan.json"]).env("CONDUCTOR_RUN_ID", "local");
    assert_eq!(local.stdin("again\ngo\n").run().exits(0).stdout, run.stdout);
    assert_eq!((steps("r"), steps("r").len()), (steps("local"), 4));
}

#[test]
#[ignore = "needs Temporal"]
fn another_machine_sees_guides_and_answers_a_detached_run() {
    let project = project(
        CLAUDE,
        &format!("agents: [{{name: a, prompt: Draft., routes: [{{to: ok}}]}}, {GATE}]"),
    );
    let (cluster, elsewhere) = (Cluster::start(), Project::empty());
    let model = Model::answering(|_| Reply::text("A draft."));
    let worker = cluster.worker_for(&project, &model, "1");
    assert_eq!(cluster.run(&project, &["--detach"]).run().exits(0).stdout, "r\n");
    let status = || cluster.call(&elsewhere, &["status"]).run().exits(0);
    wait_until(|| status().stdout.contains("gate respond --run-id r --agent ok"));

    // A gate needs no worker while it waits, and neither does a look at the run.
    cluster.wait_until_idle("r");
    worker.stop();
    project.run(&["status"]).exits(0).says("waiting");
    cluster.call(&Project::empty(), &["inspect", "r", "a"]).run().exits(0).says("A draft.");
    elsewhere.run(&["guide", "--run-id=r", "--text=Be brief."]).exits(0);
    cluster.call(&elsewhere, &["worker", "--replay"]).run().exits(0).says("1 of 1 run");
    elsewhere.run(&["stop"]).exits(0).says("no run to stop");

    let _worker = cluster.worker_for(&project, &model, "1");
    let answer = |choice| elsewhere.run(&["gate", "respond", "--run-id=r", "--choice", choice]);
    answer("maybe").exits(1).says("`ok` has no option `maybe`");
    answer("again").exits(0);
    wait_until(|| model.requests().len() == 2 && status().stdout.contains("waiting"));
    assert!(model.requests()[1].prompt().contains("Be brief."));
    project.run(&["resume", "r"]).exits(3).says("Run r waits in Temporal");
    answer("go").exits(0);
    answer("go").exits(1);
    project.run(&["resume", "r"]).exits(0);
    status().says("No run is going");
}

/// The body of the response to a request for the page at `url`.
fn request(url: &str, line: &str, body: Value) -> Value {
    let (host, token) = url.trim().trim_start_matches("http://").split_once("/?token=").unwrap();
    let (mut stream, body, mut response) =
        (TcpStream::connect(host).unwrap(), body.to_string(), String::new());
    write!(
        stream,
        "{line} HTTP/1.0\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    stream.read_to_string(&mut response).unwrap();
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
#[ignore = "needs Temporal"]
fn the_page_of_a_run_and_that_of_all_runs_answer_its_gates() {
    let (cluster, project, elsewhere) = (Cluster::start(), gated(), Project::empty());
    let _worker = cluster.worker(&project);
    let started = cluster.run(&project, &["--web-bg"]).run().exits(0);
    let own = started.stderr.lines().find_map(|line| line.strip_prefix("Dashboard: ")).unwrap();
    let question =
        |url: &str| request(url, "GET /api/run?run=r", json!({}))["questions"][0].clone();
    let answer = |url: &str, id: &Value, value: &str| {
        let body = json!({"agent_name": "ok", "selected_value": value, "prompt_id": id});
        request(url, "POST /api/gate-respond?run=r", body)
    };
    wait_until(|| !question(own).is_null());
    let first = question(own)["prompt_id"].take();
    assert_eq!(answer(own, &first, "again")["status"], "accepted");

    let mut ui = Process(cluster.call(&elsewhere, &["ui"]).command.spawn().unwrap());
    let announced = BufReader::new(ui.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let all = announced.strip_prefix("Dashboard: ").unwrap();
    wait_until(|| ![&first, &Value::Null].contains(&&question(all)["prompt_id"]));
    assert_eq!(answer(all, &first, "go")["error"], "that question has been answered already");
    assert_eq!(answer(all, &question(all)["prompt_id"], "go")["status"], "accepted");
    wait_until(|| request(all, "GET /api/run?run=r", json!({}))["status"] == "completed");
    let events = request(all, "GET /api/state?run=r", json!({}));
    assert_eq!(
        events.as_array().unwrap().last().unwrap()["data"]["output"],
        json!({"choice": "go"})
    );
}

fn slow() -> Project {
    let steps =
        [script("a", "echo a >> log", "b"), script("b", "echo $$ >> pids; sleep 600", "$end")];
    project("", &format!("agents: {}", json!(steps)))
}

#[test]
#[ignore = "needs Temporal"]
fn a_stopped_run_has_ended_its_script_and_resumes_after_an_edit() {
    let (cluster, project) = (Cluster::start(), slow());
    let _worker = cluster.worker(&project);
    cluster.run(&project, &["--detach"]).run().exits(0);
    wait_until(|| lines(&project, "pids").len() == 1);
    cluster
        .call(&Project::empty(), &["stop", "--run-id=r"])
        .run()
        .exits(0)
        .says("conductor resume r");
    assert!(!is_alive(&lines(&project, "pids")[0]));
    cluster.record("cancelled", 0);

    let follower = project.call(&["resume", "r"]).command.spawn().unwrap();
    wait_until(|| lines(&project, "pids").len() == 2);
    std::process::Command::new("kill").args(["-INT", &follower.id().to_string()]).status().unwrap();
    Outcome::from(follower.wait_with_output().unwrap()).exits(130).says("stopped at `b`");
    assert!(!is_alive(&lines(&project, "pids")[1]));

    project.write(
        "workflow.yaml",
        project.read("workflow.yaml").replace("sleep 600", "echo b >> log"),
    );
    project.run(&["resume", "r"]).exits(0).says("the workflow has changed");
    assert_eq!(lines(&project, "log"), ["a", "b"]);
}

#[test]
#[ignore = "needs Temporal"]
fn a_hang_up_leaves_the_run_going_and_force_ends_it_without_a_worker() {
    let (cluster, project) = (Cluster::start(), gated());
    let worker = cluster.worker(&project);
    let mut follower = Process(cluster.run(&project, &[]).command.spawn().unwrap());
    wait_until(|| !data_of(&project, "gate_presented").is_empty());
    let _input = follower.0.stdin.take();
    follower.signal("HUP");
    assert_eq!(follower.0.wait().unwrap().code(), Some(129));
    project.run(&["status"]).exits(0).says("waiting");
    drop(worker);
    project.run(&["stop", "--force"]).exits(0).says("Stopped run r");
    project.run(&["resume", "r"]).exits(1).says("Temporal has terminated the run");
}

#[test]
#[ignore = "needs Temporal"]
fn items_spread_over_the_workers_unless_the_run_is_pinned() {
    let cluster = Cluster::start();
    // The first run's items wait for each other, so they need all nine slots.
    let text = "echo >> began; until [ $(wc -l < began) -ge 9 ]; do sleep .1; done; echo $WORKER";
    let project = fan_out(9, "", "max_concurrent: 9", text);
    let start = |name| cluster.worker_with(&project, &["--slots=3"], |it| it.env("WORKER", name));
    let _workers = ["x", "y", "z"].map(start);
    let workers_used = |flags: &[&str]| {
        let run = cluster.call(&project, &[&["run", "workflow.yaml"], flags].concat()).run();
        let all: Vec<String> = serde_json::from_value(run.exits(0).json()["all"].take()).unwrap();
        std::collections::BTreeSet::from_iter(all).len()
    };
    assert_eq!((workers_used(&[]), workers_used(&["--pin"])), (3, 1));
}

#[test]
#[ignore = "needs Temporal"]
fn what_would_stop_a_run_refuses_it_at_the_start() {
    let steps = [script("a", "echo ran > log", "b"), script("b", "echo ${REGION}", "$end")];
    let (cluster, project) = (Cluster::start(), project("", &format!("agents: {}", json!(steps))));
    let refusal = |flags: &[&str], text| {
        let call = cluster.call(&project, &[&["run", "workflow.yaml"], flags].concat());
        call.env("REGION", "only-here").run().exits(1).says(text);
    };
    refusal(&[], "no worker serves the queue `conductor`");
    refusal(&["--namespace=nowhere"], "nowhere is not found");
    let _worker = cluster.worker(&project);
    refusal(&["--detach"], "the variable `REGION` is not set");
    refusal(&["--store=store"], "the run has a `--store`, and the worker has none");
    // It does not matter which of the two is asked first.
    let _other = cluster.worker_with(&project, &[], |call| call.env("REGION", "there"));
    (0..3).for_each(|_| refusal(&[], "the variable `REGION` is not set"));
    assert_eq!(lines(&project, "log"), [""; 0]);
    project.run(&["runs"]).exits(0).says("No runs");
    cluster.call(&project, &["inspect", "lost"]).run().exits(1).says("has no run `lost`");
}

#[test]
#[ignore = "needs Temporal"]
#[cfg(target_os = "linux")]
fn a_worker_that_sees_other_files_takes_no_step_unless_it_is_meant_to() {
    let mut last = script("b", "echo ran >> log", "$end");
    last["restart"] = json!({"mode": "fail"});
    let (first, gate) = (script("a", "true", "ok"), GATE.replace("$end", "b"));
    let project = project("", &format!("agents: [{first}, {gate}, {last}]"));
    // This file system is local wherever the tests run.
    let (cluster, disk) = (Cluster::start(), tempfile::tempdir_in("/dev/shm").unwrap());
    let (directory, workflow) = (disk.path().join("work"), project.path("workflow.yaml"));
    std::fs::create_dir(&directory).unwrap();
    let worker = cluster.worker(&project);
    for id in ["r", "s"] {
        let call = cluster.call(&project, &["run", workflow.to_str().unwrap()]);
        call.dir(&directory).env("CONDUCTOR_RUN_ID", id).run().exits(3);
        cluster.wait_until_idle(id);
    }
    worker.stop();
    std::fs::rename(&directory, disk.path().join("earlier")).unwrap();
    std::fs::create_dir(&directory).unwrap();

    let go_on = |id| project.call(&["resume", id]).stdin("go\n").run();
    let worker = cluster.worker(&project);
    go_on("r").exits(1).says("steps would miss each other's files");
    assert!(!directory.join("log").exists());
    worker.stop();
    let _worker = cluster.worker_with(&project, &["--own-copy"], |it| it);
    go_on("s").exits(0);
    assert!(directory.join("log").exists());
}

#[test]
#[ignore = "needs Temporal"]
fn the_server_may_be_named_as_for_temporals_own_tools() {
    let (cluster, project) = (Cluster::start(), Project::empty());
    let status = || project.call(&["status", "--temporal"]);
    status().env("TEMPORAL_ADDRESS", &cluster.address).run().exits(0);
    let profile = format!("[profile.team]\naddress = '{}'\nnamespace = 'teams'\n", cluster.address);
    project.write("temporal.toml", profile);
    let by_file =
        || status().env("TEMPORAL_CONFIG_FILE", "temporal.toml").env("TEMPORAL_PROFILE", "team");
    by_file().run().exits(1).says("teams is not found");
    by_file().env("TEMPORAL_NAMESPACE", "default").run().exits(0);
    // A key turns TLS on, which this server does not speak. So the key is not sent in the clear.
    let keyed =
        by_file().env("TEMPORAL_NAMESPACE", "default").env("TEMPORAL_API_KEY", "k7Qp2mXw9z");
    keyed.run().exits(1).says("cannot reach Temporal");
}
