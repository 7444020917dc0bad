//! How an mcp step's failures reach its error routes.

use serde_json::{Value, json};

use crate::support::Project;
use crate::{Server, run, stdio, workflow};

/// A project whose result is all that its one step has.
fn routed(runtime: Value, keys: &str, first_route: &str) -> Project {
    let show = "to: $end, output: {all: '{{ first | tojson }}'}";
    let routes = format!("{first_route} {{{show}}}, {{on_error: true, {show}}}");
    let step =
        format!("agents: [{{name: first, type: mcp, server: t, {keys}, routes: [{routes}]}}]");
    Project::new(&workflow(runtime, &step))
}

#[track_caller]
fn result(project: &Project) -> Value {
    run(project).run().exits(0).json()["all"].take()
}

#[test]
fn each_failure_has_its_kind_and_details() {
    for (keys, kind, details) in [
        ("tool: reject", "mcp.call_failed", json!({"server": "t", "tool": "reject"})),
        ("tool: ecko", "mcp.call_failed", json!({"server": "t", "tool": "ecko"})),
        (
            "tool: slow, arguments: {ms: 60000}, timeout: 0.1",
            "step.timeout",
            json!({"seconds": 0.1}),
        ),
        ("tool: add, arguments: {a: one, b: 2}", "step.render_failed", json!({})),
    ] {
        let result = result(&routed(Server::new("stdio", &[]).runtime(), keys, ""));
        assert_eq!(
            (&result["error"]["kind"], &result["error"]["details"]),
            (&json!(kind), &details)
        );
        assert_eq!(result.get("output"), None);
    }
}

#[test]
fn a_tools_error_is_data_unless_a_route_names_it() {
    let runtime = || Server::new("stdio", &[]).runtime();
    assert_eq!(result(&routed(runtime(), "tool: fail", "")).get("error"), None);
    let named = "{on_error: mcp.tool_error, retry: {max: 1, initial_seconds: 0}},";
    let result = result(&routed(runtime(), "tool: fail", named));
    assert_eq!(result["error"]["kind"], "mcp.tool_error");
    assert_eq!(result["output"]["content"][0]["text"], "the disk is full");
}

#[cfg(unix)]
#[test]
fn a_server_that_could_not_start_is_tried_again_after_a_handler() {
    let (program, once_ready) = (stdio(&[])["command"].take(), r#"test -e ready && exec "$0""#);
    let server = json!({"command": "sh", "args": ["-c", once_ready, program]});
    let steps = "agents:
  - {name: first, type: mcp, server: t, tool: count, routes: [{to: $end}, {on_error: mcp.unavailable, to: repair}]}
  - {name: repair, type: script, command: touch, args: [ready], routes: [{to: second}]}
  - {name: second, type: mcp, server: t, tool: count}
output: {all: '{{ [first.error.details, second.output.content[0].text] | tojson if second is defined }}'}";
    let project = Project::new(&workflow(json!({"mcp_servers": {"t": server}}), steps));
    assert_eq!(result(&project), json!([{"server": "t"}, "1"]));
}
