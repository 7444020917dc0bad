//! `restart`: what `resume` does with a step that began and has no result.

use crate::support::Project;
use crate::{RESUME, RUN, edit, project, workflow};

const FAIL: &str = "restart: {mode: fail}";

/// A script that counts its runs, and the first time sends this signal to the run that started it.
fn pay(signal: &str) -> String {
    format!(
        "type: script, command: sh, args: [-c, 'echo paid >> log; test -e again || {{ touch again; kill -{signal} $PPID; sleep 5; }}']"
    )
}

#[test]
fn an_interrupted_step_runs_again_only_under_rerun() {
    for (signal, settings) in
        [("KILL", ""), ("TERM", ""), ("KILL", "runtime: {checkpoint: {every_agent: false}}")]
    {
        let project = project(settings, &format!("agents: [{{name: a, {}, {FAIL}}}]", pay(signal)));
        assert_ne!(project.run(RUN).code, 0);
        for _ in 0..2 {
            project.run(RESUME).exits(1).says("restart-refused").says("`a` began");
        }
        assert_eq!(project.read("log"), "paid\n");
        edit(&project, "workflow.yaml", "mode: fail", "mode: rerun");
        project.run(RESUME).exits(0);
        assert_eq!(project.read("log"), "paid\npaid\n");
    }
}

#[test]
fn a_step_is_found_inside_groups_and_calls_and_takes_its_workflows_default() {
    let root = "agents: []
for_each:
  - {name: a, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 1,
     agent: {name: one, type: workflow, workflow: child.yaml}}";
    let child = format!(
        "agents: [{{name: a, type: set, value: '1', routes: [to: pay]}}, {{name: pay, {}}}]",
        pay("KILL")
    );
    let project = project("input: {rows: {type: array, default: [1, 2]}}", root)
        .file("child.yaml", workflow(&format!("defaults: {{{FAIL}}}"), &child));
    project.run(RUN);
    project.run(RESUME).exits(1).says("`pay` began");
    assert_eq!(project.read("log"), "paid\n");
}

#[test]
fn a_step_that_finished_or_has_not_begun_is_no_obstacle() {
    let steps = format!(
        "agents:
  - {{name: a, type: script, command: 'true', {FAIL}, routes: [to: b]}}
  - {{name: b, {}, routes: [to: c]}}
  - {{name: c, type: script, command: 'true', {FAIL}}}",
        pay("KILL")
    );
    let project = project("runtime: {checkpoint: {every_agent: false}}", &steps);
    project.run(RUN);
    project.run(RESUME).exits(0);
}

fn calling(child: &str) -> Project {
    project("", &format!("agents: [{{name: a, type: workflow, workflow: child.yaml, {FAIL}}}]"))
        .file("child.yaml", workflow("", &format!("agents: [{{name: a, {child}}}]")))
}

#[test]
fn a_call_that_waits_for_an_answer_was_not_interrupted() {
    let project =
        calling("type: human_gate, prompt: Go?, options: [{label: Go, value: go, route: $end}]");
    project.run(RUN).exits(3);
    project.run(&[RESUME, &["--answer", "a/a=go"]].concat()).exits(0);
}

#[test]
fn a_call_that_failed_is_not_started_afresh() {
    let project = calling("type: terminate, status: failed, reason: No.");
    project.run(RUN).exits(1);
    project.run(RESUME).exits(1).says("restart-refused");
}

#[test]
fn a_failure_that_a_route_took_is_a_result() {
    let steps = format!(
        "agents:
  - {{name: a, type: script, command: missing-program, {FAIL},
     routes: [{{to: $end}}, {{on_error: true, retry: {{max: 1, initial_seconds: 0}}}}, {{to: b, on_error: true}}]}}
  - {{name: b, {}}}",
        pay("KILL")
    );
    let project = project("", &steps);
    project.run(RUN);
    project.run(RESUME).exits(0);
}

#[test]
fn a_failed_item_is_not_tried_again_after_a_kill() {
    let call = "type: workflow, workflow: child.yaml, input_mapping: {row: '{{ row }}'}";
    let root = format!(
        "agents: []
for_each:
  - {{name: a, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 1,
     failure_mode: all_or_nothing, agent: {{name: one, {call}}}}}"
    );
    let child = format!(
        "agents:
  - {{name: a, type: set, value: '1', routes: [{{to: broken, when: '{{{{ workflow.input.row == 1 }}}}'}}, {{to: pay}}]}}
  - {{name: broken, type: script, command: missing-program, {FAIL}}}
  - {{name: pay, {}}}",
        pay("KILL")
    );
    let project = project("input: {rows: {type: array, default: [1, 2]}}", &root)
        .file("child.yaml", workflow("input: {row: {type: number}}", &child));
    project.run(RUN);
    project.run(RESUME).exits(1).says("`broken` began");
}
