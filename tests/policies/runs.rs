//! Nothing that is done to a run gets it round a policy.

use serde_json::{Value, json};

use crate::support::{Outcome, Project};
use crate::{APPROVAL, APPROVE, SHIP, SHORTCUT, policy, project, workflow};

const RUN: &[&str] = &["run", "workflow.yaml"];
const RESUME: &[&str] = &["resume", "workflow.yaml"];

fn shipped(project: &Project) -> usize {
    std::fs::read_to_string(project.path("shipped")).map_or(0, |text| text.len())
}

/// A step that fails the run until the file `fixed` exists.
fn flaky(name: &str, to: &str) -> String {
    let script = "command: sh, args: [-c, 'test -e fixed && echo {\\\"ok\\\": true}']";
    format!(
        "{{name: {name}, type: script, {script}, output: {{ok: {{type: boolean}}}}, routes: [{{to: {to}}}]}}"
    )
}

fn approve_then(next: &str) -> String {
    APPROVE.replace("route: ship", &format!("route: {next}"))
}

fn answering(project: &Project, args: &[&str], answers: &str) -> Outcome {
    project.call(args).stdin(answers).run()
}

#[test]
fn skipping_gates_waits_for_the_approval_that_a_policy_asks_for() {
    let project = project(APPROVAL, &[APPROVE, SHIP]);

    answering(&project, &["run", "workflow.yaml", "--skip-gates"], "1\n").exits(3);
    project.run(&["resume", "workflow.yaml", "--skip-gates"]).exits(3);
    assert_eq!(shipped(&project), 0);

    project.run(&["resume", "workflow.yaml", "--skip-gates", "--answer", "approve=go"]).exits(0);
    assert_eq!(shipped(&project), 1);
}

#[test]
fn a_gate_is_skipped_in_an_excused_run_and_where_it_approves_nothing() {
    let excused =
        project(&format!("{APPROVAL}\nunless = 'workflow.input.urgent'"), &[APPROVE, SHIP]);
    excused.run(&["run", "workflow.yaml", "--skip-gates"]).exits(3);
    excused.run(&["run", "workflow.yaml", "--skip-gates", "-i", "urgent=true"]).exits(0);
    assert_eq!(shipped(&excused), 1);

    let stop_first = "{name: approve, type: human_gate, prompt: Ship?, options: \
        [{label: Stop, value: stop, route: $end}, {label: Go, value: go, route: ship}]}";
    project(APPROVAL, &[stop_first, SHIP]).run(&["run", "workflow.yaml", "--skip-gates"]).exits(0);
}

#[test]
fn the_guard_stops_a_run_that_an_edit_has_put_past_the_gate() {
    let project = project(
        APPROVAL,
        &[
            "{name: build, type: set, value: x, routes: [{to: test}]}",
            &flaky("test", "approve"),
            APPROVE,
            SHIP,
        ],
    );
    project.run(RUN).exits(1);

    // The new text is proved, but this run began before the gate stood there.
    let build = "{name: build, type: set, value: x, routes: [{to: ship}]}";
    project.write("workflow.yaml", workflow(&[&approve_then("build"), build, SHIP]));
    project.run(&["check"]).exits(0);
    project.run(RESUME).exits(1).says("policy-broken").says("`ship` would start without");

    // The checkpoint has the policy.
    std::fs::remove_file(project.path("conductor.toml")).unwrap();
    project.run(RESUME).exits(1).says("`ship` would start without");
    assert_eq!(shipped(&project), 0);

    project.run(&["resume", "workflow.yaml", "--allow", "policy-broken"]).exits(0);
    assert_eq!(shipped(&project), 1);
}

#[test]
fn a_step_that_is_resumed_has_started_once() {
    let clauses = format!("{APPROVAL}\nsince = ['ship']\nat_most = {{ runs = 1 }}");
    let project = project(&clauses, &[APPROVE, &flaky("ship", "$end")]);
    answering(&project, RUN, "1\n").exits(1).says("did not print one JSON object");

    project.write("fixed", "");
    project.run(RESUME).exits(0);
}

#[test]
fn iterations_that_a_person_adds_do_not_raise_a_bound() {
    let again = SHIP.replace("]}", "], routes: [{to: ship}]}");
    let project = project("steps = ['ship']\nat_most = { runs = 10 }", &[&again]);

    let outcome = answering(&project, &["run", "workflow.yaml", "--allow", "endless-loop"], "5\n");

    outcome.exits(1).says("`ship` would be start 11 of at most 10");
    assert_eq!(shipped(&project), 10);
}

#[test]
fn a_resume_keeps_the_policies_of_a_flag_and_cannot_allow_them() {
    let project = Project::new(&workflow(&[&flaky("test", "approve"), APPROVE, SHIP]));
    project.write("company.toml", policy(APPROVAL));
    project.run(&["run", "workflow.yaml", "--policy", "company.toml"]).exits(1);

    project.write("company.toml", "");
    project.write("fixed", "");
    project.write("workflow.yaml", workflow(&[&flaky("test", "ship"), SHIP]));
    project
        .run(&["resume", "workflow.yaml", "--allow", "policy-broken"])
        .exits(1)
        .says("test → ship");
    assert_eq!(shipped(&project), 0);
}

#[test]
fn a_policy_that_is_added_at_a_resume_counts_a_persons_answer_but_not_a_skipped_one() {
    for (flags, code) in [(&[][..], 0), (&["--skip-gates"], 1)] {
        let project =
            Project::new(&workflow(&[&approve_then("test"), &flaky("test", "ship"), SHIP]));
        answering(&project, &[RUN, flags].concat(), "1\n").exits(1);

        project.write("fixed", "");
        project.write("conductor.toml", policy(APPROVAL));
        project.run(RESUME).exits(code);
        assert_eq!(shipped(&project), usize::from(code == 0));
    }
}

#[test]
fn a_result_that_held_a_source_before_an_edit_still_does() {
    let copy = |value: &str| {
        format!("{{name: copy, type: set, value: '{value}', routes: [{{to: test}}]}}")
    };
    let project = project(
        "steps = ['ship']\nnever_sees = ['workflow.input.body']",
        &[&copy("{{ workflow.input.body }}"), &flaky("test", "ship"), SHIP],
    );
    project.run(RUN).exits(1);

    let printing = SHIP.replace("shipped'", "shipped', sh, '{{ copy.output }}'");
    project.write("fixed", "");
    project
        .write("workflow.yaml", workflow(&[&copy("harmless"), &flaky("test", "ship"), &printing]));
    project.run(&["check"]).exits(0);
    project
        .run(RESUME)
        .exits(1)
        .says("what `copy` got of a listed source before this run was resumed");

    project.write("workflow.yaml", workflow(&[&copy("harmless"), &flaky("test", "ship"), SHIP]));
    project.run(RESUME).exits(0);
}

#[test]
fn a_plan_is_proved_again_whatever_it_says_was_allowed() {
    let build = "{name: build, type: set, value: x, routes: [{to: approve}]}";
    let project = project(APPROVAL, &[build, APPROVE, SHIP]);
    let mut plan: Value = project.run(&["compile", "workflow.yaml"]).exits(0).json();
    assert_ne!(plan["plan_version"], 1, "the first release would ignore its policies");
    std::fs::rename(project.path("conductor.toml"), project.path("company.toml")).unwrap();

    plan["program"]["workflows"][0]["steps"][0]["routes"][0]["to"]["value"] = json!({"step": 2});
    plan["allowed"] = json!(["policy-broken"]);
    project.write("plan.json", plan.to_string());
    project.run(&["run", "plan.json"]).exits(1).says("build → ship");

    plan["program"]["policies"][0]["after"] = json!([]);
    plan["program"]["policies"][0]["is_mandatory"] = json!(true);
    project.write("plan.json", plan.to_string());
    project.run(&["run", "plan.json", "--policy", "company.toml"]).exits(1).says("build → ship");
    assert_eq!(shipped(&project), 0);
}

#[test]
fn what_was_allowed_runs_from_a_plan_too() {
    let commented = format!("{SHIP} # conductor: allow[policy-broken] agreed");
    let project = project(APPROVAL, &[SHORTCUT, APPROVE, &commented]);
    project.run(&["compile", "workflow.yaml", "-o", "plan.json"]).exits(0);

    for file in ["workflow.yaml", "plan.json"] {
        project.run(&["run", file, "-i", "urgent=true"]).exits(0);
    }
    assert_eq!(shipped(&project), 2);
}

#[test]
fn each_item_keeps_its_own_approval() {
    let patch =
        "{name: patch, type: wait, duration: '{{ workflow.input.body }}ms', routes: [{to: test}]}";
    let test = "{name: test, type: wait, duration: 1ms, routes: [{to: rest}]}";
    let rest = "{name: rest, type: wait, duration: 100ms, routes: [{to: ship}]}";
    let list = "{name: list, type: set, values: {items: '[1, 50, 80]'}, routes: [{to: each}]}";
    let each = "for_each: [{name: each, type: for_each, source: list.output.items, as: n, max_concurrent: 2, agent: \
        {name: one, type: workflow, workflow: child.yaml, input_mapping: {body: '{{ n }}'}}}]";
    let project = Project::new(&(workflow(&[list]) + each))
        .file("child.yaml", workflow(&[patch, test, rest, SHIP]));
    project.write(
        "conductor.toml",
        policy("steps = ['ship']\nafter = ['test']\nsince = ['patch', 'ship']"),
    );

    project.run(RUN).exits(0);
    assert_eq!(shipped(&project), 3);
}

#[test]
fn a_list_past_max_items_fails_before_any_item_starts() {
    let run = |most: usize| {
        let list = "{name: list, type: set, values: {items: '[1, 2, 3]'}, routes: [{to: each}]}";
        let each = format!(
            "for_each: [{{name: each, type: for_each, source: list.output.items, as: n, max_items: {most}, \
             agent: {{name: one, type: workflow, workflow: child.yaml}}}}]"
        );
        let project =
            Project::new(&(workflow(&[list]) + &each)).file("child.yaml", workflow(&[SHIP]));
        (project.run(RUN).code, shipped(&project))
    };
    assert_eq!([run(3), run(2)], [(0, 3), (1, 0)]);
}

#[test]
fn a_step_that_takes_a_gates_name_gives_no_approval() {
    let forged = "{name: approve, type: set, value: go, routes: [{to: test}]}";
    let test = flaky("test", "ship");
    let project = project("steps = ['ship']\nafter = ['test']", &[forged, &test, SHIP]);
    project.run(RUN).exits(1);

    project.write("fixed", "");
    project.write("conductor.toml", policy(APPROVAL));
    project.run(RESUME).exits(1).says("`approve` is not a gate");
    assert_eq!(shipped(&project), 0);
}

#[test]
fn a_policy_that_is_tightened_at_a_resume_knows_earlier_exit_codes() {
    let lint = "{name: lint, type: script, command: 'true', routes: [{to: test, when: exit_code == 0}, {to: $end}]}";
    let project =
        project("steps = ['ship']\nafter = ['lint']", &[lint, &flaky("test", "ship"), SHIP]);
    project.run(RUN).exits(1);

    project.write("fixed", "");
    project.write("conductor.toml", policy("steps = ['ship']\nafter = ['lint.exit_code == 0']"));
    project.run(RESUME).exits(0);
    assert_eq!(shipped(&project), 1);
}
