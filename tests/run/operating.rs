//! `--web-bg`, `status`, `stop`, `gate respond` and `guide`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::served::{ID, Operated, Server, approval};
use crate::support::Outcome;
use crate::support::model::{Model, Reply};
use crate::{data_of, edit, project, wait_until, with_model, workflow};

fn signal(pid: &Value, number: libc::c_int) -> bool {
    // SAFETY: it takes no pointers.
    unsafe { libc::kill(pid.as_i64().unwrap() as libc::pid_t, number) == 0 }
}

/// The approval, with a first script that is `script`.
fn approval_after(script: &str) -> Operated {
    let project = approval();
    let script = script.replace("conductor", env!("CARGO_BIN_EXE_conductor"));
    edit(&project, "workflow.yaml", "'echo built >> log'", &json!(script).to_string());
    project
}

fn kill_run(project: &Operated) {
    assert!(signal(&project.record()["pid"], libc::SIGKILL));
    wait_until(|| project.status()["running"] == json!([]));
}

#[test]
fn a_background_run_is_listed_answered_and_leaves_its_result_in_a_log() {
    let project = approval();
    let started =
        project.command("--silent run workflow.yaml --web-bg").env("CONDUCTOR_RUN_ID", ID);
    let started = started.run().exits(0).says("gate respond --run-id first");
    let (server, run) = (Server::announced(&started.stderr), &project.status()["running"][0]);
    assert_eq!(
        ["run_id", "workflow", "mode", "port", "token"].map(|key| run[key].clone()),
        [json!(ID), json!("workflow.yaml"), json!("bg"), json!(server.port), json!(server.token)]
    );
    let log = |key: &str| run[key].as_str().unwrap();
    started.says(log("url")).says(&format!("\nChild stderr log: {}\n", log("stderr_log")));
    assert_eq!(fs::metadata(log("stdout_log")).unwrap().permissions().mode() & 0o777, 0o600);

    project.wait_for("waiting");
    project.conductor("status").exits(0).says("--run-id first --agent approve --choice");
    let respond = format!("gate respond --port {}", server.port);
    project.conductor(&format!("{respond} -c sail")).exits(1).says("it takes `go` or `again`");
    project.conductor(&format!("{respond} -c go --token wrong")).exits(1).says("token");
    project.conductor(&format!("{respond} -c again --input unsure")).exits(0);
    let taken = project.conductor(&format!("{respond} -c go")).exits(0);
    assert_eq!(taken.stderr, "Gate resolved: agent=approve choice=go\n");
    project.wait_for("completed");
    let result: Value = fs::read_to_string(log("stdout_log")).unwrap().parse().unwrap();
    assert_eq!(result, json!({"choice": "go"}));
    let first = &data_of(&project, "gate_resolved")[0];
    assert_eq!(first["additional_input"], json!({"why": "unsure"}));
    assert_eq!(first["answered_from"], "command");
    project.conductor("gate respond --run-id first -c go").exits(1).says("has ended");
}

#[test]
fn a_background_run_is_refused_in_the_foreground() {
    let project = approval();
    edit(
        &project,
        "workflow.yaml",
        "  entry_point",
        "  input: {who: {type: string}}\n  entry_point",
    );
    project.first_run("--web-bg").run().exits(1).says("the required input `who`");
    edit(&project, "workflow.yaml", "route: ship", "route: shop");
    project.first_run("--web-bg -i who=me").run().exits(1).says("`shop`");
    assert_eq!(project.status(), json!({"running": [], "put_aside": []}));
}

#[test]
fn of_several_commands_that_answer_a_run_that_is_put_aside_one_counts() {
    let project = approval();
    project.first_run("").run().exits(3);
    let aside = &project.status()["put_aside"][0];
    assert_eq!((&aside["pid"], &aside["waiting"][0]["step"]), (&Value::Null, &json!("approve")));
    project.conductor("gate respond --run-id first -c sail").exits(1).says("no option `sail`");
    let respond = || project.conductor("gate respond --run-id first -c go");
    let outcomes =
        thread::scope(|scope| [(); 4].map(|()| scope.spawn(respond)).map(|it| it.join().unwrap()));
    let mut codes = outcomes.each_ref().map(|outcome| outcome.code);
    codes.sort();
    assert_eq!(codes, [0, 1, 1, 1], "{outcomes:#?}");
    project.wait_for("completed");
    assert_eq!(project.read("log"), "built\nshipped\n");
}

#[test]
fn an_answer_reaches_a_late_item_through_a_narrow_window() {
    let project = project(
        "input: {rows: {type: array, default: [0, 1, 2]}}",
        "agents: []
for_each: [{name: a, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 1, agent: {name: one, type: workflow, workflow: child.yaml, input_mapping: {}}}]",
    );
    let child = "agents: [{name: a, type: human_gate, prompt: Well?, options: [{label: Go, value: go, route: $end}]}]";
    let project = Operated(project.file("child.yaml", workflow("", child)));
    project.first_run("").run().exits(3);
    project.conductor("gate respond --run-id first -c go").exits(1).says("name one with `--agent`");
    for item in [2, 0, 1] {
        project.conductor(&format!("gate respond --run-id first -a a[{item}]/a -c go")).exits(0);
    }
    project.wait_for("completed");
}

#[test]
fn an_answer_that_was_confirmed_survives_a_kill() {
    let project = approval();
    edit(&project, "workflow.yaml", "echo shipped", "test -e again || sleep 60; echo shipped");
    project.start().questions(1);
    project.conductor("gate respond --run-id first -c go").exits(0);
    kill_run(&project);
    project.write("again", "");
    assert_eq!(project.conductor("resume first").exits(0).json(), json!({"choice": "go"}));
}

#[test]
fn a_step_may_not_answer_its_own_run_and_stops_it_only_when_it_says_so() {
    let project = approval_after(
        "conductor gate respond --run-id first -c go 2> log; conductor stop --run-id first --yes 2>> log
conductor stop --all --yes 2>> log; conductor stop --run-id $CONDUCTOR_SELF_RUN_ID --allow-self --yes; sleep 60",
    );
    project.start();
    project.wait_for("stopped");
    for refusal in ["may not answer", "add `--allow-self`", "There is no run to stop"] {
        assert!(project.read("log").contains(refusal), "{}", project.read("log"));
    }
}

#[test]
fn stop_ends_a_background_run_and_its_question_can_still_be_answered() {
    let project = approval();
    let server = project.start();
    server.questions(1);
    let (_page, pid) = (server.follow(0), project.record()["pid"].take());
    assert_eq!(
        project.conductor("stop --json").exits(0).json(),
        json!({"failed": [], "stopped": [{"pid": pid, "port": server.port, "workflow": "workflow", "run_id": ID, "outcome": "stopped", "rung": "api-kill"}]})
    );
    assert_eq!(
        (&project.record()["status"], &project.record()["token"]),
        (&json!("stopped"), &Value::Null)
    );
    project.conductor("resume first --answer approve=go").exits(0);
    assert_eq!(project.read("log"), "built\nshipped\n");
}

#[test]
fn stop_needs_a_yes_for_a_foreground_run_and_a_name_among_several() {
    let project = approval();
    let mut run = project.first_run("").command.spawn().unwrap();
    let _input = run.stdin.take();
    project.wait_for("waiting");
    project.conductor("gate respond --run-id first -c go").exits(1).says("without `--web`");
    project.conductor("stop").exits(1).says("add `--yes`");
    project.conductor("run workflow.yaml --web-bg").exits(0);
    assert!(project.conductor("stop --yes --json").exits(1).json()["error"].is_string());
    project.conductor("stop --run-id other").exits(1).says("there is no run `other`");

    let stopped = project.conductor("stop --run-id first --yes --json").exits(0).json();
    assert_eq!(stopped["stopped"][0]["rung"], "signal");
    Outcome::from(run.wait_with_output().unwrap()).exits(143).says("conductor resume first");
    assert_eq!(project.status()["running"].as_array().unwrap().len(), 1);
}

#[test]
fn stop_marks_a_run_that_is_put_aside_only_by_its_id() {
    let project = approval();
    project.first_run("").run().exits(3);
    project.conductor("stop --all").exits(0);
    assert_eq!(project.record()["status"], "waiting");
    project.conductor("stop --run-id first").exits(0).says("conductor resume first");
    assert_eq!(project.status()["put_aside"], json!([]));
    project.conductor("gate respond --run-id first -c go").exits(1).says("`stopped`");
}

#[test]
fn the_record_of_a_killed_run_misleads_nobody() {
    let project = approval();
    let port = project.start().port;
    project.wait_for("waiting");
    kill_run(&project);
    // As if its pid had been given to another process.
    let mut bystander = Command::new("sleep").arg("60").spawn().unwrap();
    let mut record = project.record();
    record["pid"] = bystander.id().into();
    fs::write(project.conductor_home().join("runs/first/run.json"), record.to_string()).unwrap();

    assert_eq!(project.status(), json!({"running": [], "put_aside": []}));
    let stopped = project.conductor("stop --run-id first --yes --force --json").exits(0).json();
    assert_eq!(stopped["stopped"][0]["outcome"], "already-exited");
    project
        .conductor(&format!("gate respond --port {port} -c go"))
        .exits(1)
        .says("no run is served");
    project.conductor("guide --run-id first -t x").exits(1).says("`killed`");
    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    project.conductor("resume first --answer approve=go").exits(0);
}

#[test]
fn a_service_outlives_a_run_that_is_put_aside() {
    let project = approval_after(
        "(while sleep 0.05 && test -e workflow.yaml; do touch beat; done) > /dev/null 2>&1 &",
    );
    let beats = || {
        let _ = fs::remove_file(project.path("beat"));
        wait_until(|| project.path("beat").exists());
    };
    project.first_run("").run().exits(3);
    beats();
    project.conductor("resume first --answer approve=again").exits(3);
    beats();
    project.conductor("gate respond --run-id first -c go").exits(0);
    project.wait_for("completed");
    beats();
}

#[test]
fn stop_ends_the_services_that_earlier_processes_of_the_run_left() {
    for is_resumed in [false, true] {
        let project = approval_after(
            "(trap 'touch ended; exit' TERM; touch up; while test -e up; do sleep 0.05; done) > /dev/null 2>&1 &",
        );
        project.first_run("").run().exits(3);
        wait_until(|| project.path("up").exists());
        if is_resumed {
            project.conductor("resume first --web-bg").exits(0);
        }
        project.conductor("stop --run-id first").exits(0);
        assert!(project.path("ended").exists());
    }
}

#[test]
fn guidance_reaches_later_prompts_even_after_a_kill() {
    let project = approval();
    edit(
        &project,
        "workflow.yaml",
        "  entry_point",
        "  runtime: {provider: claude, default_model: m}\n  entry_point",
    );
    edit(
        &project,
        "workflow.yaml",
        "type: script, command: sh, args: [-c, 'echo shipped >> log']",
        "prompt: Ship.",
    );
    let model = Model::script([Reply::text("ok")]);
    project.conductor("guide -t early").exits(1).says("no run is going");
    with_model(project.first_run("--web-bg"), &model).run().exits(0);
    project.wait_for("waiting");
    assert_eq!(project.conductor("guide -t BE-BRIEF").exits(0).stderr, "Guidance sent\n");
    kill_run(&project);
    with_model(project.command("resume first --answer approve=go"), &model).run().exits(0);
    assert!(model.requests()[0].prompt().contains("BE-BRIEF"));
}
