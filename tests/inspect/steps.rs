//! The steps of a run: their order, routes and ends, across resumes and releases.

use serde_json::json;

use crate::support::Project;
use crate::{columns, inspect, project, rounds, start};

#[test]
fn a_loop_shows_each_round_and_why_it_went_on() {
    let project = project(
        r#"agents:
  - name: a
    type: script
    command: sh
    args: [-c, 'echo x >> log; echo "{\"n\": $(wc -l < log)}"; echo "$0" | wc -c >&2', '${REGION}']
    env: {MODE: quick}
    stdin: hello
    routes: [{to: a, when: "{{ a.output.n < 2 }}"}, {to: $end}]
output: {n: "{{ a.output.n }}"}"#,
    );
    start(&project).env("REGION", "eu-west").run().exits(0);

    let run = inspect(&project);
    assert_eq!(
        columns(&json!([run]), &["status", "output", "error"]),
        json!([["completed", {"n": 2}, null]])
    );
    assert_eq!(
        columns(&run["steps"], &["step", "type", "round", "route"]),
        json!([
            ["a", "script", 1, {"target": "a", "condition": "{{ a.output.n < 2 }}"}],
            ["a", "script", 2, {"target": "$end", "condition": null}],
        ])
    );
    let rounds = rounds(&project, "a");
    assert_eq!(
        columns(&rounds, &["command", "stdin", "env", "exit_code"])[1],
        json!(["sh", "hello", ["MODE"], 0])
    );
    assert_eq!(
        [&rounds[1]["args"][2], &rounds[1]["output"]["n"]],
        [&json!("${REGION}"), &json!(2)]
    );
    assert!(!rounds.to_string().contains("eu-west"));
    project.run(&["inspect", "first"]).says("→ a, when {{ a.output.n < 2 }}");
}

#[test]
fn a_gate_that_was_put_aside_is_one_round() {
    let project = project("agents: [{name: a, type: workflow, workflow: child.yaml}]").file(
        "child.yaml",
        "workflow: {name: child, entry_point: approve}
agents:
  - {name: approve, type: human_gate, prompt: Ship it?, options: [{label: Go, value: go, route: $end, prompt_for: why}]}",
    );
    let standing = || columns(&inspect(&project)["steps"], &["step", "status"]);
    start(&project).run().exits(3);
    assert_eq!(standing(), json!([["a", "waiting"], ["a/approve", "waiting"]]));
    assert_eq!(inspect(&project)["waiting"][0]["step"], "a/approve");

    project
        .run(&["resume", "first", "--answer", "approve=go", "--answer-text", "approve=Tested."])
        .exits(0);
    assert_eq!(standing(), json!([["a", "completed"], ["a/approve", "completed"]]));
    assert_eq!(
        columns(
            &rounds(&project, "approve")[0]["questions"],
            &["prompt", "answer", "text", "answered_from"]
        ),
        json!([["Ship it?", "go", "Tested.", "command"]])
    );
}

#[test]
fn a_failure_cancels_its_neighbours_and_a_resume_repeats_them() {
    let project = project(
        "agents: [{name: a, type: set, values: {waits: '[60, 0]'}, routes: [{to: each}]}]
for_each:
  - {name: each, type: for_each, source: a.output.waits, as: wait,
     agent: {name: one, type: workflow, workflow: child.yaml, input_mapping: {wait: '{{ wait }}'}}}",
    )
    .file(
        "child.yaml",
        r#"workflow: {name: child, entry_point: count, input: {wait: {type: number}}}
agents:
  - name: count
    type: script
    command: sh
    args: [-c, 'test -e fixed && echo "{\"n\": 1}" || { sleep $0; echo oops; }', '{{ workflow.input.wait }}']
    output: {n: {type: number}}"#,
    );
    start(&project).run().exits(1);
    let failed = inspect(&project);
    assert!(failed["error"].as_str().unwrap().contains("did not print one JSON object"));
    project.run(&["inspect", "first"]).says("child.yaml:").says("first 'each[1]/count'");

    project.write("fixed", "");
    project.run(&["resume", "first"]).exits(0);
    assert_eq!(inspect(&project)["error"], json!(null));
    assert_eq!(
        columns(&rounds(&project, "each[0]/count"), &["status"]),
        json!([["cancelled"], ["completed"]])
    );
    assert_eq!(
        columns(&rounds(&project, "each[1]/count"), &["stdout", "error_type"]),
        json!([["oops\n", "ValidationError"], ["{\"n\": 1}\n", null]])
    );
}

#[test]
fn text_from_a_run_cannot_steer_the_terminal() {
    let project = project(
        r#"agents:
  - {name: a, type: script, command: printf, args: ['\033[2Jone\nExit code  7\n'], routes: [{to: b}]}
  - {name: b, type: terminate, status: failed, reason: "{{ a.output.stdout }}"}"#,
    );
    start(&project).run().exits(1);

    for args in [&["inspect", "first"][..], &["inspect", "first", "a"], &["inspect", "first", "b"]]
    {
        let shown = project.run(args).exits(0).says("[2Jone").stdout;
        assert!(!shown.contains('\x1b') && !shown.contains("\n  Exit code  7"), "{shown}");
    }
}

#[test]
fn an_output_of_any_depth_is_read() {
    let deep = "[".repeat(200) + &"]".repeat(200);
    let project = project(&format!(
        "agents: [{{name: a, type: script, command: echo, args: ['{{\"n\": {deep} }}']}}]"
    ));
    start(&project).run().exits(0);

    assert_eq!(inspect(&project)["steps"][0]["status"], "completed");
}

#[test]
fn a_file_that_is_no_log_does_not_hide_the_run_of_its_name() {
    let project = project("agents: [{name: a, type: set, value: x}]").file("first", "#!/bin/sh\n");
    start(&project).run().exits(0);

    assert_eq!(inspect(&project)["status"], "completed");
}

#[test]
fn a_log_of_the_first_release_is_read_by_its_path() {
    let lines = include_str!("../../fixtures/events-v1/events.jsonl");
    let array = format!("[\n{}\n]", Vec::from_iter(lines.lines()).join(",\n"));
    let project = Project::empty().file("first", lines).file("array.json", array);

    let run = inspect(&project);
    assert_eq!(run, project.run(&["inspect", "array.json", "--json"]).json());
    assert_eq!(
        columns(&json!([run]), &["run_id", "name", "status", "error", "tokens"]),
        json!([["62d9d451", "events", "failed", "enough", 5500]])
    );
    assert_eq!(
        columns(&run["steps"], &["step", "type", "status", "tokens"]),
        json!([
            ["draft", "agent", "completed", 2200],
            ["build", "script", "completed", 0],
            ["pause", "wait", "completed", 0],
            ["approve", "human_gate", "completed", 0],
            ["ask", "questions", "completed", 0],
            ["both", "parallel", "completed", 1100],
            ["left", "agent", "completed", 1100],
            ["right", "set", "failed", 0],
            ["calls", "for_each", "completed", 0],
            ["calls[0]", "workflow", "completed", 0],
            ["calls[0]/share", "set", "completed", 0],
            ["calls[0]/done", "terminate", "completed", 0],
            ["calls[1]", "workflow", "failed", 0],
            ["calls[1]/share", "set", "failed", 0],
            ["asks", "for_each", "completed", 2200],
            ["asks[0]", "agent", "completed", 1100],
            ["asks[1]", "agent", "completed", 1100],
            ["stop", "terminate", "completed", 0],
        ])
    );
    assert_eq!(run["steps"][3]["route"]["target"], "ask");
    assert_eq!(columns(&rounds(&project, "draft")[0]["attempts"], &["answer"]), json!([["fine"]]));
    assert_eq!(rounds(&project, "build")[0]["stdout"], "built\n");
}

#[test]
fn what_is_not_there_is_an_error() {
    let project = project(
        "agents: [{name: a, type: set, value: '1', routes: [{to: review}]}, {name: review, type: set, value: '2'}]",
    );
    start(&project).run().exits(0);

    project.run(&["inspect", "second"]).exits(1).says("there is no run or event log `second`");
    project.run(&["inspect", "first", "reveiw"]).exits(1).says("did you mean `review`?");
    project.run(&["inspect", "workflow.yaml"]).exits(1).says("is not the event log of a run");
}
