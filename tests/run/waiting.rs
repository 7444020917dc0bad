//! A run that nobody can answer is put aside, and `resume --answer` goes on with it.

use serde_json::json;

use crate::support::{Outcome, Project};
use crate::{RUN, data_of, edit, project, workflow};

fn start(project: &Project) -> Outcome {
    let run = project.call(RUN).env("CONDUCTOR_RUN_ID", "first").run().exits(3);
    assert_eq!(run.stdout, "");
    run
}

fn resume(project: &Project, flags: &str) -> Outcome {
    project.run(&[&["resume", "first"][..], &flags.split_whitespace().collect::<Vec<_>>()].concat())
}

fn approval() -> Project {
    project(
        "",
        "agents:
  - name: a
    type: human_gate
    prompt: Ship it?
    options:
      - {label: Ship, value: go, route: $end}
      - {label: Think again, value: again, route: a, prompt_for: why}
output: {rounds: '{{ context.iteration }}'}",
    )
}

#[test]
fn a_gate_says_how_to_answer_and_takes_each_answer_once() {
    let project = approval();
    start(&project).says("Ship it?").says("conductor resume first --answer a=go");
    resume(&project, "--answer a=again --answer-text a=unsure").exits(3);
    assert_eq!(resume(&project, "--answer a=go").exits(0).json(), json!({"rounds": 2}));
    let first = &data_of(&project, "gate_resolved")[0];
    assert_eq!(
        (&first["additional_input"], &first["answered_from"]),
        (&json!({"why": "unsure"}), &json!("command"))
    );
    resume(&project, "--answer a=go").exits(1).says("has ended");
}

#[test]
#[cfg(unix)]
fn a_question_that_nobody_can_answer_is_shown_once() {
    for (answers, asked) in [("", 0), ("again\nunsure\n", 1)] {
        let project = approval().file("answers", answers);
        let mut run = project.call(RUN).command;
        let run =
            run.stdin(std::fs::File::open(project.path("answers")).unwrap()).output().unwrap();
        let stderr = String::from_utf8_lossy(&run.stderr);
        let counts = ["Choose 1-2", "Ship it?"].map(|text| stderr.matches(text).count());
        assert_eq!((run.status.code(), counts), (Some(3), [asked, asked + 1]), "{stderr}");
    }
}

#[test]
fn a_wrong_answer_changes_nothing() {
    let project = approval();
    start(&project);
    let events = crate::events(&project);
    for (flags, problem) in [
        ("--answer a=1", "it takes `go` or `again`"),
        ("--answer b=go", "what waits is `a`"),
        ("--answer a=go --answer b=go", "`b` is not waiting"),
        ("--answer a=go --answer a=again", "answered twice"),
        ("--answer a=go --answer-text a=x", "asks for no text"),
        ("--answer a=again --skip-gates", "would answer `a` in your place"),
    ] {
        resume(&project, flags).exits(1).says(problem);
    }
    edit(&project, "workflow.yaml", "Ship it?", "Delete it?");
    resume(&project, "--answer a=go").exits(1).says("has changed since it was shown");
    assert_eq!(crate::events(&project), events);
    resume(&project, "").exits(3).says("Delete it?");
    resume(&project, "--answer a=go").exits(0);
}

#[test]
fn an_item_is_answered_whatever_its_key_holds() {
    let keys = ["a=b", "x]=y", "[z", "c/d:e"];
    let child = "agents: [{name: a, type: human_gate, prompt: Well?, options: [{label: Go, value: 'go=]/=', route: $end}]}]";
    let project = project(
        &format!("input: {{rows: {{type: array, default: {}}}}}", json!(keys.map(|key| json!({"key": key})))),
        "agents: []
for_each: [{name: a, type: for_each, source: workflow.input.rows, as: row, key_by: row.key, agent: {name: one, type: workflow, workflow: child.yaml, input_mapping: {}}}]",
    )
    .file("child.yaml", workflow("", child));
    start(&project);
    let answers = keys.map(|key| format!("--answer a[{key}]/a=go=]/="));
    resume(&project, &answers.join(" ")).exits(0);
}

#[test]
fn items_wait_one_by_one_and_the_others_finish() {
    let child = "agents:
  - {name: a, type: set, value: '{{ workflow.input.row }}', routes: [{to: ok, when: 'output % 2'}, {to: $end}]}
  - {name: ok, type: human_gate, prompt: Well?, options: [{label: Go, value: go, route: $end}]}";
    let project = project(
        "input: {rows: {type: array, default: [0, 1, 2, 3, 4]}}",
        "agents: []
for_each:
  - {name: a, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 1, failure_mode: continue_on_error,
     agent: {name: one, type: workflow, workflow: child.yaml, input_mapping: {row: '{{ row }}'}}}
output: {done: '{{ a.outputs | length }}'}",
    )
    .file("child.yaml", workflow("input: {row: {type: number}}", child));
    start(&project).says("'a[1]/ok=go'").says("'a[3]/ok=go'");
    assert_eq!(data_of(&project, "for_each_item_completed").len(), 3);
    resume(&project, "--answer ok=go").exits(1).says("could be `a[1]/ok` or `a[3]/ok`");
    resume(&project, "--answer a[3]/ok=go").exits(3);
    assert_eq!(resume(&project, "--answer ok=go").exits(0).json(), json!({"done": 5}));
}

#[test]
fn questions_are_answered_one_by_one_or_together() {
    let project = project(
        "",
        "agents:
  - name: a
    type: questions
    questions:
      - {id: region, text: Region?, choices: [eu, us], allow_free_text: false}
      - {id: name, text: Name?, required: true}
      - {id: size, text: Size?}
output: {answers: '{{ a.output.answers | tojson }}'}",
    );
    start(&project).says("--answer a:region=eu");
    resume(&project, "--answer a=us").exits(3).says("--answer-text a:name=");
    resume(&project, "--answer-text a:name=").exits(1).says("needs an answer");
    let run = resume(&project, "--answer-text a:name=Ada --answer a:size=__skip__").exits(0);
    assert_eq!(run.json()["answers"], json!({"region": "us", "name": "Ada"}));
}

#[test]
fn the_iteration_limit_waits_too() {
    let project = project(
        "limits: {max_iterations: 2}\ninput: {n: {type: number, default: 5}}",
        "agents: [{name: a, type: set, value: x, routes: [{to: a, when: 'context_iteration < workflow_input.n'}, {to: $end}]}]",
    );
    start(&project).says("--answer a:iterations=");
    resume(&project, "--answer a:iterations=many").exits(1).says("takes a number");
    resume(&project, "--answer a:iterations=1").exits(3).says("3 of 3");
    resume(&project, "--answer a:iterations=2").exits(0);
}
