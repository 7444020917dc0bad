//! What templates see: context modes, trimming and groups.

use serde_json::{Value, json};

use crate::{RUN, project};

#[test]
fn a_template_gets_all_that_it_can_reach() {
    let project = project(
        "input: {x: {type: number, default: 1}, y: {type: number, default: 2}}",
        r#"agents: [{name: a, type: set, values: {p: '{q: 1, r: 2}', s: '3'}}]
output:
  fields: "{{ a.output.p.q }}{{ a.output.s }}{{ a.output.p.r }}"
  method: "{{ a.output.s }}{{ a.output.keys() | join }}"
  index: "{{ a.output.s }}{{ a.output['p'].r }}{{ a . output . p . q }}"
  alias: "{% set o = a.output %}{{ a.output.s }}{{ o.p.r }}"
  built_in: "{{ workflow.input.x }}{{ workflow.get('input').y }}{{ context.iteration }}{{ context['history'][0] }}""#,
    );
    let expected =
        json!({"fields": 132, "method": "3ps", "index": 321, "alias": 32, "built_in": "121a"});
    assert_eq!(project.run(RUN).exits(0).json(), expected);
}

#[test]
fn explicit_mode_shows_only_the_listed_parts_of_a_group() {
    let project = project(
        "context: {mode: explicit}",
        r#"agents:
  - {name: m, type: set, values: {x: '1', y: '2'}}
  - {name: n, type: set, value: '3'}
  - {name: b, type: set, input: [a.outputs.m.x, a.errors, 'workflow.input.z?'], value: '{{ [a, workflow.input] | tojson }}'}
parallel: [{name: a, agents: [m, n], routes: [{to: b}]}]
output: {seen: '{{ b.output | tojson }}'}"#,
    );
    let expected = json!([{"errors": {}, "outputs": {"m": {"x": 1}}}, {"z": null}]);
    assert_eq!(project.run(RUN).exits(0).json()["seen"], expected);
}

#[test]
fn a_listed_input_that_is_missing_fails_the_step() {
    let project = project(
        "context: {mode: explicit}\ninput: {data: {type: object}}",
        "agents:
  - {name: a, type: set, value: '{{ workflow.input.data | tojson }}', routes: [{to: b}]}
  - {name: b, type: set, input: [a.output.wanted], value: x}",
    );
    project.run(&[RUN, &["-i", r#"data={"wanted": 1}"#]].concat()).exits(0);
    let run = project.run(&[RUN, &["-i", r#"data={"other": 1}"#]].concat());
    run.exits(1).says("data-missing").says("there is no `wanted`");
}

fn trimmed(strategy: &str, report: &str) -> Value {
    let project = project(
        &format!("context: {{max_tokens: 900, trim_strategy: {strategy}}}"),
        &format!(
            r#"agents:
  - {{name: a, type: set, values: {{text: "{{{{ 'a' * 2000 }}}}"}}, routes: [{{to: b}}]}}
  - {{name: b, type: set, values: {{text: "{{{{ 'b' * 2000 }}}}"}}, routes: [{{to: c}}]}}
  - {{name: c, type: set, value: x}}
output: {{report: "{{{{ ({report}) | tojson }}}}"}}"#
        ),
    );
    project.run(RUN).exits(0).json()["report"].take()
}

#[test]
fn trimming_starts_with_the_oldest_and_stops_when_the_rest_fits() {
    assert_eq!(trimmed("drop_oldest", "a is defined, b is defined"), json!([false, true]));
    assert_eq!(
        trimmed("truncate", "a.output.text | length, b.output.text | length"),
        json!([515, 2000])
    );
    let digest = format!("a: text={}...", "a".repeat(50));
    assert_eq!(
        trimmed("summarize", "a is defined, _context_summary.output"),
        json!([false, {"summary": digest, "dropped_agents": ["a"]}])
    );
}

#[test]
fn an_absorbed_failure_has_its_class_and_its_message() {
    let project = project(
        "input: {rows: {type: array}}",
        "agents: []
for_each:
  - {name: a, type: for_each, source: workflow.input.rows, as: row, key_by: id, failure_mode: continue_on_error,
     agent: {name: one, type: set, value: '{{ 6 // row.n }}'}}
output: {a: '{{ a | tojson }}'}",
    );
    let rows = r#"rows=[{"id": true, "n": 2}, {"id": "z", "n": 0}, {"n": 3}]"#;
    let group = project.run(&[RUN, &["-i", rows]].concat()).exits(0).json()["a"].take();
    assert_eq!((&group["outputs"], &group["count"]), (&json!({"True": 3, "2": 2}), &json!(3)));
    assert_eq!(group["errors"]["z"]["exception_type"], "TemplateError");
    assert!(group["errors"]["z"]["message"].as_str().unwrap().contains("zero"));
}
