//! Gates, questions and the iteration limit, answered from a pipe.

use serde_json::{Value, json};

use crate::support::Project;
use crate::{RESUME, RUN, data_of, edit, project};

#[test]
fn a_gate_asks_again_until_the_answer_names_one_option() {
    let project = project(
        "input: {text: {type: string}}",
        "agents:
  - name: a
    type: human_gate
    prompt: 'Ship {{ workflow.input.text }}?'
    options:
      - {label: Now, value: same, route: $end}
      - {label: Later, value: same, route: b, prompt_for: why}
  - {name: b, type: set, value: x}
output: {gate: '{{ a.output | tojson }}', last: '{{ context.history[-1] }}'}",
    );
    let args = [RUN, &["-s", "-i", "text=\x1b[2J"]].concat();
    let run = project.call(&args).stdin("0\nyes\nsame\n3\n 2\r\nnot yet\r\n").run().exits(0);
    let gate = json!({"selected": "same", "additional_input": {"why": "not yet"}});
    assert_eq!(run.json(), json!({"gate": gate, "last": "b"}));
    assert!(run.stderr.contains("2. Later") && !run.stderr.contains('\x1b'), "{}", run.stderr);
    project.run(&args).exits(3).says("--answer a=same");
}

fn interview() -> Project {
    project(
        "",
        "agents:
  - name: a
    type: questions
    allow_abort: true
    abort_route: b
    questions:
      - {id: region, text: Region?, choices: [eu, us], allow_free_text: false}
      - {id: name, text: Name?, required: true}
      - {id: size, text: Size?, default: small}
  - {name: b, type: set, value: x}
output: {answers: '{{ a.output.answers | tojson }}', outcome: '{{ a.output.outcome }}', last: '{{ context.history[-1] }}'}",
    )
}

fn answer(project: &Project, args: &[&str], replies: &str) -> Value {
    project.call(args).stdin(replies.replace(' ', "\n") + "\n").run().exits(0).json()
}

#[test]
fn questions_can_be_revisited_but_a_required_one_cannot_be_left() {
    let project = interview();
    // eu; back; us; skip, skip all and a blank are refused; Ada; skip; finish.
    let result = answer(&project, RUN, "1 2 2 3 4 1  1 Ada 3 1");
    assert_eq!(result["answers"], json!({"region": "us", "name": "Ada", "size": "small"}));
    assert_eq!((&result["outcome"], &result["last"]), (&json!("completed"), &json!("a")));
    assert_eq!(data_of(&project, "questions_answer_rejected").len(), 3);
}

#[test]
fn an_option_can_be_chosen_by_its_value() {
    let result = answer(&interview(), RUN, "US 1 Ada 3 1");
    assert_eq!(result["answers"]["region"], "us");
}

#[test]
fn an_abort_keeps_the_answers_and_takes_its_own_route() {
    let expected = json!({"answers": {"region": "eu"}, "outcome": "aborted", "last": "b"});
    assert_eq!(answer(&interview(), RUN, "1 5"), expected);
}

#[test]
fn a_resume_keeps_the_answers_to_unchanged_questions() {
    let project = interview();
    project.call(RUN).stdin("2\n1\nAda\n").run().exits(3);
    edit(&project, "workflow.yaml", "Name?", "Full name?");
    let result = answer(&project, RESUME, "1 Lovelace 4");
    assert_eq!(result["answers"], json!({"region": "us", "name": "Lovelace", "size": "small"}));
}

#[test]
fn questions_from_data_are_never_rendered() {
    let project = project(
        "input: {open: {type: array}}",
        "agents: [{name: a, type: questions, source: workflow.input.open, allow_back: false}]
output: {transcript: '{{ a.output.transcript }}'}",
    );
    let open = r#"open=["{{ 1 + 1 }}?", {"question": "Which?", "choices": ["x"]}]"#;
    let result = answer(&project, &[RUN, &["-i", open]].concat(), "1 two 1");
    assert_eq!(result["transcript"], "Q1. {{ 1 + 1 }}?\nA: two\n\nQ2. Which?\nA: x");
    project.run(&[RUN, &["-i", "open=[7]"]].concat()).exits(1).says("entry 1 is not a question");
}

#[test]
fn the_user_may_allow_more_iterations() {
    let project = project(
        "limits: {max_iterations: 2}\ninput: {n: {type: number, default: 5}}",
        "agents: [{name: a, type: set, value: x, routes: [{to: a, when: 'context_iteration < workflow_input.n'}, {to: $end}]}]
output: {steps: '{{ context.iteration }}'}",
    );
    assert_eq!(answer(&project, RUN, "2 what 1")["steps"], 5);
    project.call(RUN).stdin("2\n0\n").run().exits(1).says("4 of 4 iterations are used");
    let skipping = project.call(&[RUN, &["--skip-gates"]].concat());
    skipping.stdin("9\n").run().exits(1).says("2 of 2 iterations are used");
}
