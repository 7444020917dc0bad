//! What a model step was sent, each answer that it gave, and what each cost.

use serde_json::json;

use crate::support::model::{Model, Reply};
use crate::{columns, inspect, project, project_on, rounds, start, with_model};

const COUNT: &str = "agents:
  - name: a
    system_prompt: Be exact.
    prompt: Count the sheep.
    output: {n: {type: number}}
    retry: {max_attempts: 2, delay_seconds: 0, max_parse_recovery_attempts: 1}";

fn answer(n: impl Into<serde_json::Value>) -> Reply {
    Reply::call("final_result", json!({"n": n.into()}))
}

#[test]
fn each_try_has_its_answer_reason_tools_and_cost() {
    for provider in ["claude", "openai"] {
        let model = Model::script([
            Reply::error(503, "busy"),
            Reply::call("t__echo", json!({"text": "baa"})),
            answer("plenty").input(200),
            answer(3).input(400),
        ]);
        let project = project_on(provider, COUNT);
        with_model(start(&project), &model).run().exits(0);

        let rounds = rounds(&project, "a");
        assert_eq!(
            columns(
                &rounds,
                &["provider", "model", "system_prompt", "prompt", "output", "cost_usd"]
            ),
            json!([[provider, "m", "Be exact.", "Count the sheep.", {"n": 3}, 7.0]])
        );
        let attempts = &rounds[0]["attempts"];
        assert_eq!(
            columns(attempts, &["answer", "input_tokens", "output_tokens", "cost_usd"]),
            json!([[null, 0, 0, null], [{"n": "plenty"}, 300, 20, 3.0], [{"n": 3}, 400, 10, 4.0]])
        );
        assert!(attempts[0]["refused"].as_str().unwrap().contains("busy"));
        assert!(attempts[1]["refused"].as_str().unwrap().contains("number"));
        assert_eq!(attempts[2]["refused"], json!(null));
        assert_eq!(
            columns(&attempts[1]["tool_calls"], &["name", "arguments", "result"]),
            json!([["t__echo", {"text": "baa"}, "echo:baa"]])
        );
        project
            .run(&["inspect", "first", "a"])
            .says("Attempt 2  refused  300 tokens in, 20 out, $3.0000");
    }
}

#[test]
fn a_step_that_fails_keeps_every_refused_answer_and_its_cost() {
    let model = Model::script([answer("w"), Reply::text("x"), answer("y"), answer("z")]);
    let project = project(COUNT);
    with_model(start(&project), &model).run().exits(1);

    let attempts = &rounds(&project, "a")[0]["attempts"];
    assert_eq!(
        columns(attempts, &["answer", "cost_usd"]),
        json!([[{"n": "w"}, 1.0], ["x", 1.0], [{"n": "y"}, 1.0], [{"n": "z"}, 1.0]])
    );
    assert!(attempts.as_array().unwrap().iter().all(|attempt| attempt["refused"].is_string()));
    for runs in [json!([inspect(&project)]), project.run(&["runs", "--json"]).json()["runs"].take()]
    {
        assert_eq!(
            columns(&runs, &["status", "tokens", "cost_usd"]),
            json!([["failed", 440, 4.0]])
        );
    }
}

#[test]
fn an_answer_beside_a_failed_call_is_refused() {
    let model = Model::script([answer(1).and_call("t__fail", json!({})), answer(2)]);
    let project = project(COUNT);
    with_model(start(&project), &model).run().exits(0);

    let attempts = &rounds(&project, "a")[0]["attempts"];
    assert_eq!(
        columns(attempts, &["answer", "refused"]),
        json!([[{"n": 1}, "a tool call beside it failed"], [{"n": 2}, null]])
    );
    assert_eq!(
        columns(&attempts[0]["tool_calls"], &["name", "is_error"]),
        json!([["t__fail", true]])
    );
}

#[test]
fn a_validator_and_a_dialog_have_their_own_costs() {
    let verdict = |fields| Reply::call("final_result", fields);
    let model = Model::script([
        Reply::text("Long."),
        verdict(json!({"trigger": false})).input(200),
        verdict(json!({"passed": "perhaps"})).input(400),
        verdict(json!({"passed": false, "issues": ["too long"]})).input(400),
        Reply::text("Short.").input(1600),
    ]);
    let project = project(
        "agents: [{name: a, prompt: Write., validator: {criteria: Be brief.}, dialog: {trigger_prompt: If unsure.}}]",
    );
    with_model(start(&project), &model).run().exits(0);

    let round = &rounds(&project, "a")[0];
    assert_eq!(
        columns(&round["attempts"], &["answer", "refused", "cost_usd"]),
        json!([["Long.", "the validator objects: too long", 1.0], ["Short.", null, 16.0]])
    );
    assert!(round["attempts"][1]["prompt"].as_str().unwrap().ends_with("- too long"));
    let costs =
        [&round["dialog"], &round["validator"], round].map(|part| part["cost_usd"].as_f64());
    assert_eq!(costs, [2.0, 8.0, 27.0].map(Some));
}

#[test]
fn a_live_run_is_read_and_a_killed_one_keeps_its_cost() {
    let model = Model::script([answer("w"), Reply::hang(), answer(3)]);
    let project = project(COUNT);
    let mut child = with_model(start(&project), &model).command.spawn().unwrap();
    model.wait_for_requests(2);
    let standing =
        || columns(&inspect(&project)["steps"], &["step", "round", "status", "cost_usd"]);
    assert_eq!(standing(), json!([["a", 1, "running", 1.0]]));

    child.kill().unwrap();
    child.wait().unwrap();
    let log = project.conductor_home().join("runs/first/events.jsonl");
    std::fs::write(&log, std::fs::read_to_string(&log).unwrap() + r#"{"type":"agent_us"#).unwrap();
    let listed =
        || columns(&project.run(&["runs", "--json"]).json()["runs"], &["status", "cost_usd"]);
    assert_eq!(standing(), json!([["a", 1, "killed", 1.0]]));
    assert_eq!(listed(), json!([["killed", 1.0]]));

    with_model(project.call(&["resume", "first"]), &model).run().exits(0);
    assert_eq!(standing(), json!([["a", 1, "killed", 1.0], ["a", 1, "completed", 1.0]]));
    assert_eq!(listed(), json!([["completed", 2.0]]));
}

#[test]
fn a_cost_counts_for_every_group_and_call_above_it() {
    let model = Model::answering(|_| Reply::text("Fine."));
    let project = project(
        "agents: [{name: a, type: set, values: {all: '[1, 2]'}, routes: [{to: each}]}]
for_each:
  - {name: each, type: for_each, source: a.output.all, as: row, max_concurrent: 1, agent: {name: call, type: workflow, workflow: child.yaml}}",
    )
    .file("child.yaml", "workflow: {name: child, entry_point: ask}\nagents: [{name: ask, prompt: Hello., model: m}]");
    with_model(start(&project), &model).run().exits(0);

    assert_eq!(
        columns(&inspect(&project)["steps"], &["step", "parent", "cost_usd"]),
        json!([
            ["a", null, null],
            ["each", null, 2.0],
            ["each[0]", "each", 1.0],
            ["each[0]/ask", "each[0]", 1.0],
            ["each[1]", "each", 1.0],
            ["each[1]/ask", "each[1]", 1.0],
        ])
    );
    assert_eq!(
        columns(&rounds(&project, "each"), &["parts", "cost_usd"]),
        json!([[["each[0]", "each[1]"], 2.0]])
    );
    assert_eq!(rounds(&project, "each[1]/ask")[0]["attempts"][0]["answer"], "Fine.");
    project.run(&["inspect", "first", "ask"]).exits(1).says("say `each[0]/ask` or `each[1]/ask`");
}

#[test]
fn an_mcp_step_shows_its_call() {
    let project = project(
        "agents: [{name: a, type: mcp, server: t, tool: echo, arguments: {text: '{{ 1 + 1 }}'}}]",
    );
    start(&project).run().exits(0);

    let rounds = rounds(&project, "a");
    assert_eq!(
        columns(&rounds, &["server", "tool", "arguments"]),
        json!([["t", "echo", {"text": "2"}]])
    );
    assert!(rounds[0]["output"].to_string().contains("echo:2"));
}
