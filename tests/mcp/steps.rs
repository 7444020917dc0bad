//! `type: mcp` steps, and how servers are started and shared.

use serde_json::{Value, json};

use crate::support::Project;
use crate::{Server, TRANSPORTS, calling, output, run, starts, stdio, text, workflow};

#[test]
fn step_calls_a_tool_over_every_transport_and_on_any_provider() {
    let ways = TRANSPORTS.map(|transport| Server::new(transport, &["--page", "1"]));
    for server in ways.into_iter().chain([Server::new("http", &["--events"])]) {
        for provider in ["claude", "hermes"] {
            let mut runtime = server.runtime();
            runtime["provider"] = provider.into();
            let project =
                Project::new(&calling(runtime, "add", json!({"a": "{{ 1 + 1 }}", "b": 0.5})));
            let content = json!([{"type": "text", "text": r#"{"sum":2.5}"#}]);
            let expected = json!({"is_error": false, "content": content, "structured": {"sum": 2.5}, "sum": 2.5});
            assert_eq!(output(run(&project)), expected);
        }
    }
}

#[test]
fn arguments_take_the_types_of_the_schema() {
    let arguments = json!({
        "string": "{{ 1234 }}",
        "integer": "{{ 6 / 2 }}",
        "number": "1e3",
        "boolean": "{{ 1 > 0 }}",
        "list": ["{{ 1 }}", 2],
        "point": "{{ {'x': '1.5', 'label': \"it's\\nhere\"} }}",
        "optional": "{{ none }}",
        "anything": "{{ 7 }}",
    });
    let project = Server::new("stdio", &[]).calling("typed", arguments);
    let expected = json!({
        "string": "1234",
        "integer": 3,
        "number": 1000.0,
        "boolean": true,
        "list": [1, 2],
        "point": {"x": 1.5, "label": "it's\nhere"},
        "optional": null,
        "anything": 7,
    });
    assert_eq!(output(run(&project))["structured"], expected);
}

#[test]
fn structured_content_never_replaces_the_steps_own_fields() {
    let given = json!({"is_error": true, "content": 1, "outputs": 2, "errors": 3, "kept": 4});
    let all = output(run(&Server::new("stdio", &[]).calling("typed", given.clone())));
    let names: Vec<_> = all.as_object().unwrap().keys().collect();
    assert_eq!(names, ["content", "is_error", "kept", "structured"]);
    assert_eq!((&all["is_error"], &all["structured"]), (&json!(false), &given));
}

#[test]
fn declared_fields_are_checked_against_the_merged_output() {
    let declaring = |tool: &str, kind: &str| {
        let rest = format!(
            "agents: [{{name: first, type: mcp, server: t, tool: {tool}, output: {{city: {{type: {kind}}}}}}}]
output: {{all: '{{{{ first.output.city }}}}'}}"
        );
        Project::new(&workflow(Server::new("stdio", &[]).runtime(), &rest))
    };
    assert_eq!(output(run(&declaring("structured", "string"))), "Oslo");
    run(&declaring("structured", "number")).run().exits(1).says("does not fit its schema");
    run(&declaring("fail", "string")).run().exits(1).says("the disk is full");
}

#[test]
fn a_plan_without_the_later_fields_keeps_its_text_and_its_three_fields() {
    let project = Server::new("stdio", &[]).calling("typed", json!({"anything": "{{ 7 }}"}));
    let mut plan = project.run(&["compile", "workflow.yaml"]).exits(0).json();
    let call = plan["program"]["workflows"][0]["steps"][0]["kind"]["tool"].as_object_mut().unwrap();
    call.retain(|key, _| key != "merges_structured" && key != "reads_untyped");
    project.write("plan.json", plan.to_string());
    let all = output(project.call(&["run", "plan.json"]));
    assert_eq!((&all["structured"], all.get("anything")), (&json!({"anything": "7"}), None));
}

#[test]
fn a_server_gets_its_secret_from_the_environment() {
    let environment = "{default: here, profiles: {here: {backend: local}}, secrets: {key: {source: {env: VAULT_7}}}}";
    for (transport, tool, delivery) in
        [("stdio", "env", "env"), ("http", "headers", "header"), ("sse", "headers", "header")]
    {
        let secrets = json!([{"ref": "key", "scope": "mcp", "delivery": {delivery: "given"}}]);
        let server = Server::new(transport, &[]).with("secrets", secrets);
        let project = server.calling(tool, json!({})).file("prod.yaml", environment);
        let in_prod = |args: &[&str]| {
            let call =
                project.call(&[args, &["workflow.yaml", "--environment", "prod.yaml"]].concat());
            call.env("VAULT_7", "swordfish")
        };
        assert_eq!(output(in_prod(&["run"]))["given"], "swordfish");
        assert!(!crate::stored(&project, ".events.jsonl").concat().contains("swordfish"));
        in_prod(&["mcp", "list"]).run().exits(0);
        project.run(&["mcp", "list", "workflow.yaml"]).exits(1).says("`key` needs an environment");
    }
}

#[test]
fn argument_of_the_wrong_type_is_named() {
    let project = Server::new("stdio", &[]).calling("typed", json!({"point": {"x": "left"}}));
    run(&project).run().exits(1).says("argument `point.x` of `t__typed` must be a number");
}

#[test]
fn tools_error_is_data_and_a_refusal_fails_the_step() {
    let server = Server::new("stdio", &[]);
    let failed = output(run(&server.calling("fail", json!({}))));
    assert_eq!((&failed["is_error"], &failed["structured"]), (&json!(true), &Value::Null));
    assert_eq!(failed["content"][0]["text"], "the disk is full");
    let refusal = "MCP server `t` refused a call to `reject`: the ledger is locked";
    run(&server.calling("reject", json!({}))).run().exits(1).says(refusal);
    run(&server.calling("ecko", json!({}))).run().exits(1).says("did you mean `echo`?");
}

#[test]
fn filter_holds_for_steps_even_when_the_check_is_overridden() {
    let project =
        Server::new("stdio", &[]).with("tools", json!(["echo"])).calling("pid", json!({}));
    let outcome = project.run(&["run", "workflow.yaml", "--allow", "filtered-tool-call"]);
    outcome.exits(1).says("MCP server `t` does not offer `pid`");
}

#[test]
fn process_gets_its_arguments_its_env_and_little_else() {
    let server = Server::new("stdio", &["two words", "${WORD}"])
        .with("env", json!({"GIVEN": "${WORD}", "REGION": "${UNSET:-eu}"}));
    let project = server.calling("env", json!({}));
    let env = output(run(&project).env("WORD", "é $HOME"))["structured"].take();
    assert_eq!((&env["GIVEN"], &env["REGION"]), (&json!("é $HOME"), &json!("eu")));
    assert!(env["PATH"].is_string() && env["WORD"].is_null() && env["CONDUCTOR_HOME"].is_null());
    let project = server.calling("args", json!({}));
    assert_eq!(text(run(&project).env("WORD", "a;b")), r#"["two words","a;b"]"#);
}

#[test]
fn remote_server_gets_its_headers() {
    for transport in ["http", "sse"] {
        let headers = json!({"X-Api-Key": "${KEY}", "Accept": "application/json"});
        let server = Server::new(transport, &[]).with("headers", headers);
        let project = server.calling("headers", json!({}));
        let seen = output(run(&project).env("KEY", "k-123\n"))["structured"].take();
        assert_eq!(seen["x-api-key"], "k-123");
    }
}

#[test]
fn step_runs_in_the_workflows_working_directory() {
    let runtime = json!({"mcp_servers": {"t": stdio(&[])}, "working_dir": "gone/../{{ 'data' }}"});
    let project = Project::empty().file("flows/w.yaml", calling(runtime, "cwd", json!({})));
    project.run(&["run", "flows/w.yaml"]).exits(1).says("data");
    project.write("flows/data/.keep", "");
    let dir = text(project.call(&["run", "flows/w.yaml"]));
    assert_eq!(dir, project.path("flows").join("data").to_str().unwrap());
}

/// Neither server answers until both have started, and no call is answered until all have been made.
#[test]
fn members_of_a_group_call_side_by_side() {
    let server = stdio(&["--log", "log", "--await-starts", "2"]);
    let project = Project::new(&workflow(
        json!({"mcp_servers": {"t": server, "u": server, "unused": {"command": "no-such-program"}}}),
        r#"
agents:
  - {name: a, type: mcp, server: t, tool: meet, arguments: {calls: 2, text: a}}
  - {name: b, type: mcp, server: t, tool: meet, arguments: {calls: 2, text: b}}
  - {name: c, type: mcp, server: u, tool: echo, arguments: {text: c}}
parallel:
  - {name: first, agents: [a, b, c], routes: [{to: $end}]}
output:
  c: "{{ first.outputs.c.content[0].text }}"
"#,
    ));
    assert_eq!(run(&project).run().exits(0).json()["c"], "echo:c");
    assert_eq!(starts(&project.read("log")).len(), 2);
}

/// The first answer comes only when a hundred calls are waiting, and then in any order.
#[test]
fn concurrent_calls_get_their_own_answers() {
    for transport in TRANSPORTS {
        let project = Project::empty();
        let server = Server::new(transport, &["--log", project.path("log").to_str().unwrap()]);
        let steps = r#"
agents:
  - {name: first, type: set, values: {items: "{{ range(1000) | list }}"}, routes: [{to: each}]}
for_each:
  - name: each
    type: for_each
    source: first.output.items
    as: n
    max_concurrent: 100
    agent: {name: call, type: mcp, server: t, tool: meet, arguments: {calls: 100, text: "{{ n }}"}}
    routes: [{to: $end}]
output:
  all: "{{ each.outputs | map(attribute='content') | map('first') | map(attribute='text') | list | tojson }}"
"#;
        project.write("workflow.yaml", workflow(server.runtime(), steps));
        let answers = output(run(&project));
        let log = project.read("log");
        let [process] = starts(&log)[..] else { panic!("{:?}", starts(&log)) };
        assert_eq!(answers, Value::from_iter((0..1000).map(|n| format!("{process}:{n}"))));
    }
}
