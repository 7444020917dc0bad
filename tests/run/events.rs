//! The event log.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::Project;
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
    let kinds = all.iter().map(|event| event["type"].as_str().unwrap());
    let (uniform, kinds): (Vec<_>, Vec<_>) = kinds.partition(|kind| kind.starts_with("step_"));
    let count = |kind| uniform.iter().filter(|it| **it == kind).count();
    assert_eq!(["step_started", "step_completed", "step_routed"].map(count), [5, 5, 4]);
    let expected = "workflow_started \
        agent_started agent_prompt_rendered agent_turn_start agent_request_start agent_usage \
        agent_request_complete agent_message agent_answer agent_completed route_taken \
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

/// Each field of each type of event, with the JSON type of its value, unless that is null.
fn fields(events: &[Value]) -> BTreeSet<String> {
    let fields = events.iter().flat_map(|event| {
        event["data"].as_object().unwrap().iter().map(|(name, value)| {
            let kind = (!value.is_null()).then(|| std::mem::discriminant(value));
            format!("{}.{name}: {kind:?}", event["type"])
        })
    });
    fields.collect()
}

#[cfg(unix)]
#[test]
fn every_field_of_the_first_release_is_still_sent() {
    let project = Project::new(include_str!("../../fixtures/events-v1/workflow.yaml"))
        .file("child.yaml", include_str!("../../fixtures/events-v1/child.yaml"));
    let model = Model::answering(|request| match request.mentions("Judge") {
        true => Reply::call("final_result", json!({"passed": true, "issues": []})),
        false => Reply::text("fine"),
    });
    let call = project.call(&[RUN, &["--guidance", "Calm."]].concat()).stdin("1\n1\n9\n");
    with_model(call, &model).run().exits(1).says("enough");
    let released = include_str!("../../fixtures/events-v1/events.jsonl").lines();
    let released =
        fields(&released.map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<_>>());
    assert!(released.len() > 200);
    assert_eq!(released.difference(&fields(&events(&project))).collect::<Vec<_>>(), [""; 0]);
}
