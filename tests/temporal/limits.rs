//! Long runs and large values.

use serde_json::json;

use crate::cluster::Cluster;
use crate::{GATE, data_of, fan_out, lines, project, script, wait_until};

#[test]
#[ignore = "needs Temporal"]
fn a_for_each_goes_on_through_new_histories_as_if_nothing_had_happened() {
    let text = "sleep 0.$((3 - @ % 3)); echo @ >> log; echo @";
    let (cluster, project) =
        (Cluster::with_short_histories(), fan_out(24, "", "max_concurrent: 3", text));
    let _worker = cluster.worker(&project);
    assert_eq!(
        cluster.run(&project, &[]).run().exits(0).json()["all"],
        json!(Vec::from_iter(0..24))
    );
    assert!(cluster.histories().len() > 1);
    assert_eq!(lines(&project, "log").len(), 24);
    let count = |kind| data_of(&project, kind).len();
    assert_eq!(
        [count("step_started"), count("step_completed"), count("workflow_started")],
        [49, 49, 25]
    );
    let took = data_of(&project, "step_completed").pop().unwrap()["elapsed"].as_f64().unwrap();
    assert!(took >= 1.6, "the items sleep for 4.8 s in three slots, and the group took {took} s");
    cluster.record("continued-as-new", 1);
}

#[test]
#[ignore = "needs Temporal"]
fn a_step_that_waits_for_a_later_one_puts_off_a_new_history() {
    let text = "touch began-@; [ @ != 0 ] || until [ -e began-7 ]; do sleep .1; done; echo @";
    let (cluster, project) =
        (Cluster::with_short_histories(), fan_out(8, "", "max_concurrent: 2", text));
    let _worker = cluster.worker(&project);
    cluster.run(&project, &["--detach"]).run().exits(0);
    wait_until(|| project.path("began-7").exists());
    assert_eq!(project.run(&["resume", "r"]).exits(0).json()["all"], json!(Vec::from_iter(0..8)));
    assert!(cluster.histories()[0].to_string().contains("timerFiredEventAttributes"));
    cluster.record("handover-put-off", 0);
}

#[test]
#[ignore = "needs Temporal"]
fn a_new_history_does_not_retry_what_has_failed() {
    let text = "echo @ >> log; [ @ != 1 ] || echo broken > $CONDUCTOR_ERROR_OUT";
    let project = fan_out(12, "", "max_concurrent: 2, failure_mode: all_or_nothing", text);
    let cluster = Cluster::with_short_histories();
    let _worker = cluster.worker(&project);
    cluster.run(&project, &[]).run().exits(1).says("1 of 12 in `a` failed").says("the error file");
    assert!(cluster.histories().len() > 1);
    assert_eq!(lines(&project, "log").len(), 12);
}

#[test]
#[ignore = "needs Temporal"]
fn a_new_history_does_not_restart_the_time_limit() {
    // The items sleep for 6 s in all, so a slow machine only reaches the limit at an earlier one.
    let limits = "limits: {timeout_seconds: 3, max_iterations: 100}";
    let project = fan_out(60, limits, "max_concurrent: 1", "sleep 0.1; echo @ >> log");
    let cluster = Cluster::with_short_histories();
    let _worker = cluster.worker(&project);
    cluster.run(&project, &[]).run().exits(1).says("still at `a` after 3 s");
    assert!(lines(&project, "log").len() < 60);
}

#[test]
#[ignore = "needs Temporal"]
fn a_question_stays_open_through_new_histories() {
    let project = fan_out(2, "", "max_concurrent: 2", "");
    let mut count = script("b", "echo ran >> log", "$end");
    count["routes"] = json!([{"to": "b", "when": "context_iteration < 9"}, {"to": "$end"}]);
    let fork = "{name: a, type: set, value: x, routes: [{to: ok, when: 'workflow.input.n == 0'}, {to: b}]}";
    let fork = fork.replace("workflow.input.n == 0", "{{ workflow.input.n == 0 }}");
    let steps = format!("agents: [{fork}, {count}, {GATE}]\noutput: {{said: x}}");
    project.write("one.yaml", crate::workflow("input: {n: {type: number}}", &steps));
    let cluster = Cluster::with_short_histories();
    let _worker = cluster.worker(&project);
    cluster.run(&project, &["--detach"]).run().exits(0);
    wait_until(|| lines(&project, "log").len() == 8);
    project.run(&["gate", "respond", "--run-id=r", "--choice=go"]).exits(0).says("a[0]/ok");
    assert_eq!(project.run(&["resume", "r"]).exits(0).json()["all"], json!(["x", "x"]));
    assert!(cluster.histories().len() > 1);
    assert_eq!(data_of(&project, "gate_presented").len(), 1);
}

#[test]
#[ignore = "needs Temporal"]
fn steps_that_never_wait_are_spread_over_workflow_tasks() {
    let project = project(
        "limits: {max_iterations: 5}",
        "agents: [{name: a, type: set, values: {all: '{{ range(2500) | list | tojson }}'}, routes: [{to: b}]}]
for_each: [{name: b, type: for_each, source: a.output.all, as: n, agent: {name: c, type: set, value: '{{ n }}'}}]
output: {sum: '{{ b.outputs | sum }}'}",
    );
    let cluster = Cluster::start();
    let _worker = cluster.worker(&project);
    assert_eq!(cluster.run(&project, &["-s"]).run().exits(0).json(), json!({"sum": 3123750}));
    assert_eq!(data_of(&project, "for_each_item_completed").len(), 2500);
    assert!(cluster.histories()[0].to_string().contains("timerFiredEventAttributes"));
}

#[test]
#[ignore = "needs Temporal"]
fn a_value_over_temporals_limit_needs_the_store() {
    let mut count = script("b", "wc -c", "$end");
    count["stdin"] = json!("{{ a.output.stdout }}");
    let steps =
        json!([script("a", "head -c 2400000 /dev/urandom | base64 | tr -d '\\n'", "b"), count]);
    let project =
        project("", &format!("agents: {steps}\noutput: {{size: '{{{{ b.output.stdout }}}}'}}"));
    let cluster = Cluster::start();
    let _worker = cluster.worker(&project);
    let refused = cluster.run(&project, &[]).run().exits(1);
    refused.says("the output of `a` takes").says("limit for a payload is 2 MB").says("--store");

    let store = project.path("store");
    let flags = ["--task-queue=large", "--store", store.to_str().unwrap()];
    let _other = cluster.worker_with(&project, &flags, |it| it);
    let resumed = cluster.call(&project, &[&["resume", "r"][..], &flags].concat()).run().exits(0);
    assert_eq!(resumed.json(), json!({"size": 3200000}));
    assert!(cluster.histories()[0].to_string().len() < 200_000);
    assert_eq!(data_of(&project, "script_completed")[0]["stdout"].as_str().unwrap().len(), 3200000);
}
