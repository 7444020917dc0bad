//! `conductor policy`, and the worst case in `conductor show`.

use serde_json::json;

use crate::support::Project;
use crate::{APPROVAL, APPROVE, SHIP, SHORTCUT, project, workflow};

#[test]
fn the_report_gives_each_verdict_and_what_each_step_can_do_and_see() {
    let sort = "{name: sort, prompt: 'Sort {{ workflow.input.body }}', provider: copilot, \
        builtin_tools: [write], routes: [{to: build}]}";
    let project =
        project(&format!("{APPROVAL}\nat_most = {{ runs = 3 }}"), &[sort, SHORTCUT, APPROVE, SHIP]);

    let report = project.run(&["policy", "workflow.yaml", "--json"]).exits(1).json();

    let (policy, steps) = (&report["policies"][0], &report["steps"]);
    assert_eq!([&policy["verdict"], &policy["selects"]], [&json!("broken"), &json!(["ship"])]);
    assert_eq!(
        policy["clauses"][1],
        json!({"clause": "at_most.runs", "verdict": "proved", "bound": 1.0, "findings": []})
    );
    assert_eq!(policy["assumptions"][0], "whoever answers a gate is a person");
    assert_eq!(
        [&steps[0]["can"], &steps[0]["sees"]],
        [&json!(["write"]), &json!(["workflow.input.body"])]
    );
    assert_eq!(
        [&steps[3]["sees"], &steps[3]["may_see"]],
        [&json!([]), &json!(["workflow.input.body"])]
    );
    project
        .run(&["policy", "workflow.yaml", "--allow", "policy-broken"])
        .exits(0)
        .says("(allowed)");
}

#[test]
fn show_bounds_the_calls_by_the_count_that_ends_a_loop() {
    let draft = "{name: draft, prompt: Draft., model: claude-haiku-4-5, max_agent_iterations: 1, \
        retry: {max_attempts: 1}, validator: {criteria: Short.}, \
        routes: [{to: draft, when: '{{ context.iteration < 3 }}'}, {to: $end}]}";
    let project = Project::new(&workflow(&[draft]));

    // Nine times 200,000 tokens written to a cache at $1.25 a million, and 64,000 of output at $5.
    project
        .run(&["show", "workflow.yaml"])
        .says("model calls  at most 9\n")
        .says("at most $5.13\n");
    project
        .run(&["show", "workflow.yaml", "--provider", "copilot"])
        .says("no bound: `draft` runs on `copilot`");
}
