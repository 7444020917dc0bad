//! The event log.

use serde_json::json;

use crate::support::model::{Model, Reply};
use crate::{RUN, checkpoints, data_of, events, files, project, with_model, workflow};

#[test]
fn events_come_in_order_with_their_fields() {
    let project = project(
        "runtime: {provider: claude, default_model: claude-sonnet-4-5, checkpoint: {every_agent: false}}
metadata: {team: a, ticket: '1'}
input: {rows: {type: array, default: [x]}}",
        "agents:
  - {name: a, prompt: Go., routes: [{to: each}]}
  - {name: stop, type: terminate, status: success, reason: fine}
for_each:
  - {name: each, type: for_each, source: workflow.input.rows, as: row, routes: [{to: stop}],
     agent: {name: one, type: workflow, workflow: child.yaml}}",
    )
    .file("child.yaml", workflow("", "agents: [{name: a, type: set, value: '1'}]"));
    let model = Model::script([Reply::text("ok")]);
    let call = project.call(&[RUN, &["-m", "ticket=2"]].concat()).env("CONDUCTOR_RUN_ID", "my-run");
    with_model(call, &model).run().exits(0).says("-my-run.events.jsonl");

    let all = events(&project);
    let kinds: Vec<&str> = all.iter().map(|event| event["type"].as_str().unwrap()).collect();
    let expected = "workflow_started \
        agent_started agent_prompt_rendered agent_turn_start agent_message agent_completed route_taken \
        for_each_started for_each_item_started subworkflow_started \
        workflow_started agent_started set_started set_completed route_taken workflow_completed \
        subworkflow_completed for_each_item_completed for_each_completed route_taken \
        agent_started agent_completed workflow_completed";
    assert_eq!(kinds.join(" "), expected);
    assert!(all.iter().all(|event| event["timestamp"].is_f64()));

    let started = &all[0]["data"];
    assert_eq!(
        (&started["run_id"], &started["metadata"]),
        (&json!("my-run"), &json!({"team": "a", "ticket": "2"}))
    );
    assert_eq!(
        started["for_each_groups"],
        json!([{"name": "each", "source": "workflow.input.rows"}])
    );
    let answered = &data_of(&project, "agent_completed")[0];
    assert_eq!((&answered["tokens"], &answered["cost_usd"]), (&json!(110), &json!(0.00045)));
    assert_eq!(data_of(&project, "set_completed")[0]["subworkflow_path"], json!(["each[0]"]));
    assert_eq!(data_of(&project, "workflow_completed")[1]["terminated_by"], "stop");
}

#[cfg(unix)]
#[test]
fn variables_in_keys_and_environments_are_written_nowhere() {
    let project = project(
        "runtime: {provider: {name: claude, api_key: '${KEY}', base_url: '${URL}'}}",
        "agents:
  - {name: a, type: script, command: 'true', env: {TOKEN: '${TOKEN}'}, routes: [{to: b}]}
  - {name: b, prompt: Go.}",
    );
    let model = Model::answering(|_| Reply::error(401, "bad key hush-hush-key"));
    let call = project.call(&[RUN, &["-l", "log"]].concat()).env("URL", model.url());
    let run = call.env("KEY", "hush-hush-key").env("TOKEN", "hush-hush-token").run().exits(1);
    assert_eq!(model.requests().len(), 1);
    let written = [
        checkpoints(&project),
        files(&project.tmp().join("conductor"), ""),
        vec![project.path("log")],
    ]
    .concat();
    for text in
        written.iter().map(|path| std::fs::read_to_string(path).unwrap()).chain([run.stderr])
    {
        assert!(!text.contains("hush-hush"), "{text}");
    }
    let ending: Vec<_> =
        events(&project).iter().rev().take(2).map(|event| event["type"].clone()).collect();
    assert_eq!(ending, ["checkpoint_saved", "workflow_failed"]);
}

#[test]
fn a_credential_in_the_file_reaches_neither_the_log_nor_a_failure() {
    let secret = "5c0e8a17f3b94d62e7a1";
    let step = format!("{{name: a, type: script, command: absent, env: {{API_TOKEN: {secret}}}}}");
    let project = project("", &format!("agents: [{step}]"));
    let outcome = project.run(RUN).exits(1).says("command not found");
    assert!(!outcome.stderr.contains(secret), "{}", outcome.stderr);
    let source = data_of(&project, "workflow_started")[0]["yaml_source"].to_string();
    assert!(source.contains("API_TOKEN: ********************}"), "{source}");
}
