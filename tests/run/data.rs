//! What scripts print and workflows pass on arrives whole, or the run says why not.

use std::fs;

use serde_json::json;

use crate::support::Project;
use crate::{RESUME, RUN, data_of, project, workflow};

/// `a` prints `out.json`, and then the run waits, so that the value goes through a checkpoint.
fn printing(json: &str, output: &str) -> Project {
    let steps = format!(
        "agents:
  - {{name: a, type: script, command: cat, args: [out.json], routes: [{{to: b}}]}}
  - {{name: b, type: human_gate, prompt: Well?, options: [{{label: Go, value: go, route: $end}}]}}
output: {{it: \"{output}\"}}"
    );
    project("", &steps).file("out.json", json)
}

fn through_a_checkpoint(project: &Project) -> String {
    project.run(RUN).exits(3);
    project.call(RESUME).stdin("go\n").run().exits(0).stdout
}

#[test]
fn pythons_json_costs_a_script_no_fields() {
    let big = "1234567890".repeat(6);
    let json = format!(
        r#"{{"v": [NaN, -Infinity, {big}, 1234567890123456789012, "\ud800", "$ref", {{"$ref": "$"}}]}}"#
    );
    let printed = through_a_checkpoint(&printing(&json, "{{ a.output.v | tojson }}"));
    let expected = format!(
        r#"{{"it":[NaN,-Infinity,{big},1234567890123456789012,"\ufffd","$ref",{{"$ref":"$"}}]}}"#
    );
    assert_eq!(printed.split_whitespace().collect::<String>(), expected);
}

#[test]
fn the_deepest_json_survives_a_checkpoint_and_deeper_is_refused() {
    let nested = |levels| format!(r#"{{"v": {}{}}}"#, "[".repeat(levels), "]".repeat(levels));
    assert!(
        through_a_checkpoint(&printing(&nested(499), "{{ a.output.v | tojson | length }}"))
            .contains("998")
    );
    printing(&nested(100_000), "x").run(RUN).exits(1).says("nested more than 500 levels");
}

#[test]
fn a_version_stays_text_where_it_is_declared_as_text() {
    let child = "agents: [{name: a, type: set, value: x}]
output: {text: '{{ workflow.input.text }}', seen: 'v{{ workflow.input.text }}', number: '{{ workflow.input.number }}'}";
    let project = project(
        "input: {v: {type: string}}",
        "agents:
  - {name: a, type: workflow, workflow: child.yaml, input_mapping: {text: '{{ workflow.input.v }}', number: '{{ workflow.input.v }}'}}
output: {child: '{{ a.output | tojson }}', passed: '{{ a.output.text }}'}",
    )
    .file("child.yaml", workflow("input: {text: {type: string}, number: {type: number}}", child));
    assert_eq!(
        project.run(&[RUN, &["-i", "v=2.10"]].concat()).exits(0).json(),
        json!({"child": {"text": "2.10", "seen": "v2.10", "number": 2.1}, "passed": "2.10"})
    );
}

#[test]
fn items_with_one_key_fail_the_group_before_any_starts() {
    let project = project(
        "input: {rows: {type: array}}",
        "agents: []
for_each:
  - {name: a, type: for_each, source: workflow.input.rows, as: row, key_by: id, failure_mode: continue_on_error,
     agent: {name: one, type: set, value: x}}",
    );
    let rows = r#"rows=[{"id": 1}, {"id": 2}, {"id": "1"}]"#;
    project
        .run(&[RUN, &["-i", rows]].concat())
        .exits(1)
        .says("items 0 and 2 of `a` have the same key, `1`");
    assert!(data_of(&project, "for_each_item_started").is_empty());
}

#[test]
fn a_failed_script_has_no_tick_and_is_named_when_its_field_is_missed() {
    let project = project(
        "",
        "agents:
  - {name: a, type: script, command: sh, args: [tool.sh], routes: [{to: b}]}
  - {name: b, type: set, value: x, routes: [{to: $end, when: '{{ a.output.ready }}'}, {to: $end}]}",
    )
    .file("tool.sh", "echo 'the login has expired' >&2; exit 47");
    let run = project.run(RUN).exits(1).says("! a  exited with 47");
    assert!(!run.says("`a` exited with 47: the login has expired").stderr.contains("✓ a"));
}

#[test]
fn a_large_value_is_stored_once() {
    let child = "agents: [{name: a, type: script, command: 'true'}]";
    let project = project(
        "limits: {max_iterations: 99}",
        "agents:
  - {name: a, type: script, command: cat, args: [out.json], routes: [{to: each}]}
  - {name: again, type: script, command: 'true', routes: [{to: again, when: 'context_iteration < 20'}, {to: ok}]}
  - {name: ok, type: human_gate, prompt: Well?, options: [{label: Go, value: go, route: $end}]}
for_each:
  - {name: each, type: for_each, source: a.output.rows, as: row, routes: [{to: again}],
     agent: {name: one, type: workflow, workflow: child.yaml, input_mapping: {all: '{{ a.output.rows | tojson }}'}}}",
    )
    .file("child.yaml", workflow("", child))
    .file("out.json", json!({"rows": (0..20).map(|n| format!("{n}{}", "x".repeat(50_000))).collect::<Vec<_>>()}).to_string());
    project.call(RUN).env("CONDUCTOR_RUN_ID", "first").run().exits(3);
    let megabytes = |file| {
        fs::metadata(project.conductor_home().join("runs/first").join(file)).unwrap().len()
            / 1_000_000
    };
    // Once as the script's text, and once as data.
    assert_eq!((megabytes("work/values"), megabytes("events.jsonl")), (2, 2));
    assert!(
        crate::checkpoints(&project).iter().all(|path| fs::metadata(path).unwrap().len() < 5000)
    );
}
