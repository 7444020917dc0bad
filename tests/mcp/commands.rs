//! `conductor mcp list` and `conductor mcp call`.

use serde_json::json;

use crate::support::Project;
use crate::{Server, TRANSPORTS, asking, calling, stdio};

#[test]
fn list_shows_the_tools_that_pass_the_filter() {
    for transport in TRANSPORTS {
        let server = Server::new(transport, &["--page", "4"]).with("tools", json!(["big", "hang"]));
        let project = server.calling("hang", json!({}));
        let listed = project.run(&["mcp", "list", "workflow.yaml"]).exits(0);
        let listed = listed.says("t__big(size: integer, fill?: string)").says("Never answers.");
        assert!(!listed.stdout.contains("t__echo"));
        let listed = project.run(&["mcp", "list", "workflow.yaml", "--json"]).exits(0).json();
        let tools = listed["servers"][0]["tools"].as_array().unwrap();
        assert_eq!(
            tools.iter().map(|tool| &tool["name"]).collect::<Vec<_>>(),
            ["t__big", "t__hang"]
        );
        assert_eq!(tools[0]["input_schema"]["required"], json!(["size"]));
    }
}

#[test]
fn one_broken_server_does_not_hide_the_others() {
    let servers =
        json!({"bad": stdio(&["--on-start", "die"]), "keyed": stdio(&["${KEY}"]), "t": stdio(&[])});
    let project = Project::new(&asking(json!({"mcp_servers": servers}), json!({})));
    let listed = project.run(&["mcp", "list", "workflow.yaml"]).exits(1);
    listed.says("t__echo").says("MCP server `bad` exited").says("`KEY`");
    project.run(&["mcp", "call", "workflow.yaml", "t__pid"]).exits(0);
}

#[test]
fn description_escapes_are_neutralised() {
    let project = Server::new("stdio", &["--describe", "\u{1b}[2Jgone"]).calling("pid", json!({}));
    assert!(
        !project
            .run(&["mcp", "list", "workflow.yaml"])
            .exits(0)
            .says("gone")
            .stdout
            .contains('\u{1b}')
    );
}

#[test]
fn call_takes_pairs_and_json_and_prints_the_result() {
    for transport in TRANSPORTS {
        let server = Server::new(transport, &[]);
        let project = server.calling("pid", json!({}));
        let call = |args: &[&str]| project.run(&[&["mcp", "call", "workflow.yaml"], args].concat());
        assert_eq!(call(&["t__echo", "text=a=b"]).exits(0).stdout, "echo:a=b\n");
        let sum = call(&["t__add", r#"{"a": 1}"#, "b=2.5", "--json"]).exits(0).json();
        assert_eq!(sum["structured"], json!({"sum": 3.5}));
        call(&["t__fail"]).exits(1).says("the disk is full");
    }
}

#[test]
fn usage_errors_say_what_to_write() {
    let project =
        Server::new("stdio", &[]).with("tools", json!(["echo", "pid"])).calling("pid", json!({}));
    let call = |args: &[&str]| project.run(&[&["mcp", "call", "workflow.yaml"], args].concat());
    call(&["echo"]).exits(2).says("SERVER__TOOL");
    call(&["t__echo", "hello"]).exits(2).says("NAME=VALUE");
    call(&["t__count"]).exits(1).says("does not offer `count`");
    project.run(&["mcp", "list", "missing.yaml"]).exits(1).says("missing.yaml");
}

#[test]
fn server_runs_where_the_workflow_would_run_it() {
    let runtime =
        json!({"mcp_servers": {"t": stdio(&[])}, "working_dir": "{{ workflow.dir }}/data"});
    let project = Project::empty().file("flows/w.yaml", calling(runtime, "cwd", json!({})));
    project.write("flows/data/.keep", "");
    let call = ["mcp", "call", "flows/w.yaml", "t__cwd"];
    assert!(project.run(&call).exits(0).stdout.ends_with("data\n"));
    let elsewhere = project.run(&[&call[..], &["--working-dir", "flows"]].concat()).exits(0);
    assert!(elsewhere.stdout.ends_with("flows\n"));
}

#[test]
fn commands_print_no_secret() {
    let env = json!({"A": "${API_TOKEN}", "B": "${REGION}"});
    let local = Server::new("stdio", &["--describe", "Uses ${API_TOKEN}."]).with("env", env);
    let remote = Server::new("http", &[]).with("headers", json!({"X-Team": "${TEAM}"}));
    for (server, args, said) in [
        (&local, &["call", "workflow.yaml", "t__env"][..], "eu-west-12"),
        (&local, &["call", "workflow.yaml", "t__env", "--json"], "${API_TOKEN}"),
        (&local, &["list", "workflow.yaml"], "${API_TOKEN}"),
        (&remote, &["call", "workflow.yaml", "t__headers"], "${TEAM}"),
    ] {
        let project = server.calling("pid", json!({}));
        let call = project.call(&[&["mcp"], args].concat()).env("REGION", "eu-west-12");
        let outcome = call.env("API_TOKEN", "k7Qp2mXw9z").env("TEAM", "k7Qp2mXw8y").run().exits(0);
        assert!(!outcome.says(said).stdout.contains("k7Qp2mXw"));
    }
}
