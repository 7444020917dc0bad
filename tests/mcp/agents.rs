//! What a model is offered, what it may call, and what it gets back.

use std::fs;

use serde_json::json;

use crate::support::Project;
use crate::support::model::{Model, Reply};
use crate::{
    Server, asking, events, model_calling, results, run, starts, stdio, with_model, workflow,
};

#[test]
fn compiled_plan_runs_without_its_sources() {
    let server = Server::new("stdio", &[]).with("env", json!({"KEY": "${KEY}"}));
    let mut runtime = server.runtime();
    runtime["provider"] = "claude".into();
    let steps = "agents:\n  - name: first\n    prompt: !file ask.md\noutput:\n  answer: '{{ first.output.result }}'";
    let project = Project::new(&workflow(runtime, steps)).file("ask.md", "Say hello.");
    let compile = project.call(&["compile", "workflow.yaml", "-o", "plan.json"]);
    compile.env("KEY", "key-at-compile-time").run().exits(0);
    assert!(!project.read("plan.json").contains("key-at-compile-time"));
    for source in ["workflow.yaml", "ask.md"] {
        fs::remove_file(project.path(source)).unwrap();
    }
    let model = model_calling(&[("t__echo", json!({"text": "hello"})), ("t__env", json!({}))]);
    let call =
        with_model(project.call(&["run", "plan.json"]), &model).env("KEY", "key-at-run-time");
    assert_eq!(call.run().exits(0).json()["answer"], "done");
    assert_eq!(model.requests()[0].prompt(), "Say hello.");
    assert_eq!(results(&model)[0], "echo:hello");
    assert!(results(&model)[1].contains(r#""KEY":"key-at-run-time""#));
}

#[test]
fn both_filters_hold_for_offers_and_for_calls() {
    let server = Server::new("stdio", &["--log", "log"]).with("tools", json!(["echo", "count"]));
    let project = Project::new(&asking(server.runtime(), json!({"tools": ["t__echo", "t__pid"]})));
    let model = model_calling(&[("t__count", json!({})), ("t__pid", json!({}))]);
    with_model(run(&project), &model).run().exits(0);
    assert_eq!(model.requests()[0].tools(), ["t__echo"]);
    assert!(results(&model).iter().all(|result| result.contains("is not available")));
    assert!(!project.read("log").contains("tools/call"));
}

#[test]
fn listed_tool_that_the_server_lacks_is_reported() {
    let server = Server::new("stdio", &[]);
    let project = Project::new(&asking(server.runtime(), json!({"tools": ["t__ecko"]})));
    let outcome = with_model(run(&project), &model_calling(&[])).run();
    outcome.exits(0).says("MCP server `t` has no tool `ecko`");
}

#[test]
fn names_that_an_api_would_refuse_are_mapped_and_mapped_back() {
    let long = "long".repeat(20);
    let tools = [
        "a.b/c".into(),
        "a__b".into(),
        format!("{long}1"),
        format!("{long}2"),
        "天".into(),
        "气".into(),
    ];
    let servers = json!({"mcp_servers": {"my tools": stdio(&["--tools", &tools.join(",")])}});
    let project = Project::new(&asking(servers, json!({})));
    let model = Model::answering(|request| match request.tool_results().is_empty() {
        true => {
            request.tools().iter().fold(Reply::default(), |all, name| all.and_call(name, json!({})))
        }
        false => Reply::text("done"),
    });
    with_model(run(&project), &model).run().exits(0);
    for name in model.requests()[0].tools() {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        assert!(name.len() <= 64 && name.chars().all(is_plain), "{name}");
    }
    assert_eq!(results(&model), tools.map(|tool| format!("called:{tool}")));
    assert_eq!(events(&project, "agent_tool_start")[0]["tool_name"], "my tools__a.b/c");
}

#[test]
fn names_that_collide_are_an_error() {
    let mapped = json!({"t": stdio(&["--tools", "a.b,a_b"])});
    let joined = json!({"t": stdio(&["--tools", "u__v"]), "t__u": stdio(&["--tools", "v"])});
    for (servers, name) in [(mapped, "`t__a_b`"), (joined, "`t__u__v`")] {
        let project = Project::new(&asking(json!({"mcp_servers": servers}), json!({})));
        let model = model_calling(&[]);
        with_model(run(&project), &model).run().exits(1).says("collides").says(name);
        assert!(model.requests().is_empty());
    }
}

#[test]
fn structured_image_and_error_results_reach_the_model() {
    let project = Project::new(&asking(Server::new("stdio", &[]).runtime(), json!({})));
    let tools = ["t__structured", "t__image", "t__media", "t__fail", "t__reject"];
    let model = model_calling(&tools.map(|tool| (tool, json!({}))));
    with_model(run(&project), &model).run().exits(0);
    let media = "[audio/wav content, about 6 bytes, not shown]\n\
        [image/svg+xml content, about 6 bytes, not shown]\n\
        [link: report, test://report]\n[resource test://note]\nbuy milk";
    let structured = r#"{"city":"Oslo","degrees":4}"#;
    assert_eq!(
        results(&model),
        [structured, "a red dot", media, "the disk is full", "the ledger is locked"]
    );
    let body = model.requests().pop().unwrap().body;
    let result = |call: usize| &body["messages"][2 * call + 2]["content"][0];
    assert_eq!(result(1)["content"][1]["source"]["media_type"], "image/png");
    assert_eq!([2, 3, 4].map(|call| result(call)["is_error"] == true), [false, true, true]);
}

/// Neither server answers until both have started.
#[test]
fn servers_of_a_step_start_side_by_side() {
    let server = stdio(&["--log", "log", "--await-starts", "2", "--tools", "echo"]);
    let project =
        Project::new(&asking(json!({"mcp_servers": {"t": server, "u": server}}), json!({})));
    let model = model_calling(&[]);
    with_model(run(&project), &model).run().exits(0);
    assert_eq!(model.requests()[0].tools(), ["t__echo", "u__echo"]);
}

#[test]
fn server_is_shared_by_the_steps_in_one_directory() {
    let project = Project::empty().file("own/.keep", "").file("shared/.keep", "");
    let server = stdio(&["--log", project.path("log").to_str().unwrap()]);
    let runtime =
        json!({"provider": "claude", "working_dir": "shared", "mcp_servers": {"t": server}});
    let steps = r#"
agents:
  - {name: first, type: mcp, server: t, tool: count, routes: [{to: second}]}
  - {name: second, prompt: Count., working_dir: own/../shared/, routes: [{to: third}]}
  - {name: third, prompt: Count., working_dir: own}
output:
  counts: "{{ [second.output.result, third.output.result] | tojson }}"
"#;
    project.write("workflow.yaml", workflow(runtime, steps));
    let model = Model::answering(|request| {
        request.tool_results().pop().map_or(Reply::call("t__count", json!({})), Reply::text)
    });
    assert_eq!(
        with_model(run(&project), &model).run().exits(0).json()["counts"],
        json!(["2", "1"])
    );
    assert_eq!(starts(&project.read("log")).len(), 2);
}

#[test]
fn server_crash_fails_a_model_step() {
    let project = Project::new(&asking(Server::new("stdio", &[]).runtime(), json!({})));
    let outcome = with_model(run(&project), &model_calling(&[("t__die", json!({}))])).run();
    outcome.exits(1).says("MCP server `t` exited with status 3").says("about to die");
}
