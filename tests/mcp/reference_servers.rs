//! The protocol's own servers. `.ci/install-mcp` installs them.
#![cfg(unix)]

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::model::{Model, Reply};
use crate::{TRANSPORTS, asking, calling, model_calling, output, results, run, text, with_model};

/// The server would listen on every interface, and cannot say which free port it got.
const ON_LOOPBACK: &str = "data:text/javascript,\
    import net from 'node:net'; import fs from 'node:fs';\
    const listen = net.Server.prototype.listen;\
    net.Server.prototype.listen = function () {\
        return listen.call(this, 0, '127.0.0.1', () => fs.writeFileSync('port', this.address().port + ';'));\
    };";

pub fn installed(program: &str) -> PathBuf {
    let tools = env::var_os("CONDUCTOR_CI_TOOLS").expect("CONDUCTOR_CI_TOOLS is not set");
    let path = Path::new(&tools).join("mcp/node_modules/.bin").join(program);
    assert!(path.exists(), "{} is missing: run .ci/install-mcp", path.display());
    path
}

fn node_server(program: &str, argument: &str) -> Value {
    json!({"command": installed("node"), "args": [installed(program), argument]})
}

/// `server-everything` on a loopback port.
struct Everything(Child);

impl Everything {
    fn start(transport: &str) -> (Value, Option<Self>) {
        let (mode, path) = match transport {
            "stdio" => return (node_server("mcp-server-everything", "stdio"), None),
            "http" => ("streamableHttp", "mcp"),
            _ => ("sse", "sse"),
        };
        let folder = Project::empty().file("port", "");
        let mut node = Command::new(installed("node"));
        node.args(["--import", ON_LOOPBACK]).arg(installed("mcp-server-everything")).arg(mode);
        node.env_clear().current_dir(folder.dir()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut server = Self(node.spawn().unwrap());
        while !folder.read("port").ends_with(';') {
            assert!(server.0.try_wait().unwrap().is_none(), "server-everything has ended");
            thread::sleep(Duration::from_millis(50));
        }
        let url = format!("http://127.0.0.1:{}/{path}", folder.read("port").trim_end_matches(';'));
        (json!({"type": transport, "url": url}), Some(server))
    }
}

impl Drop for Everything {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn project(server: &Value, tool: &str, arguments: Value) -> Project {
    let runtime = json!({"mcp_servers": {"t": server}, "tool_output": {"max_chars": 1000, "spill_dir": "spills"}});
    Project::new(&calling(runtime, tool, arguments))
}

fn listed(project: &Project) -> Vec<String> {
    let listed = project.run(&["mcp", "list", "workflow.yaml", "--json"]).exits(0).json();
    let tools = listed["servers"][0]["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_filters(server: &Value, kept: &str, left_out: &str) {
    let mut server = server.clone();
    server["tools"] = json!([kept]);
    let project = project(&server, kept, json!({}));
    assert_eq!(listed(&project), [format!("t__{kept}")]);
    let call = project.run(&["mcp", "call", "workflow.yaml", &format!("t__{left_out}")]);
    call.exits(1).says("does not offer");
}

#[track_caller]
fn assert_truncates(project: &Project, whole: &str) {
    let block = output(run(project))["content"][0].take();
    let kept =
        format!("{}\n\n[output truncated: {} chars -> 1000 kept", &whole[..1000], whole.len());
    assert!(block["text"].as_str().unwrap().starts_with(&kept), "{block}");
    assert_eq!(fs::read_to_string(block["spill_path"].as_str().unwrap()).unwrap(), whole);
}

/// The step's `timeout`, unlike the server's, leaves Node all the time that it needs to start.
#[track_caller]
fn assert_times_out(project: &Project) {
    let workflow = project.read("workflow.yaml").replace(r#""tool":"#, r#""timeout":1,"tool":"#);
    project.write("workflow.yaml", workflow);
    run(project).run().exits(1).says("MCP server `t` timed out after 1s during a call");
}

#[test]
#[ignore = "needs .ci/install-mcp"]
fn server_everything_over_every_transport() {
    const SLOW: &str = "trigger-long-running-operation";
    for transport in TRANSPORTS {
        let (mut server, process) = Everything::start(transport);
        let sum = project(&server, "get-sum", json!({"a": "{{ 1 + 1 }}", "b": 3}));
        assert!(listed(&sum).len() >= 13 && listed(&sum).contains(&"t__echo".to_owned()));
        sum.run(&["mcp", "lock", "workflow.yaml"]).exits(0);
        assert_eq!(text(run(&sum)), "The sum of 2 and 3 is 5.");
        let weather = project(&server, "get-structured-content", json!({"location": "Chicago"}));
        assert!(output(run(&weather))["structured"]["temperature"].is_number());
        let research = project(&server, "simulate-research-query", json!({"topic": "tides"}));
        assert!(text(run(&research)).contains("Research Report: tides"));
        assert_filters(&server, "get-tiny-image", "echo");
        let long = "x".repeat(5000);
        assert_truncates(
            &project(&server, "echo", json!({"message": long})),
            &format!("Echo: {long}"),
        );
        assert_times_out(&project(&server, SLOW, json!({"duration": 600})));
        if process.is_some() {
            server["timeout"] = 500.into();
            let slow = project(&server, SLOW, json!({"duration": 600}));
            run(&slow).run().exits(1).says("timed out after 0.5s");
        }
    }
}

#[test]
#[ignore = "needs .ci/install-mcp"]
fn server_filesystem() {
    let server = node_server("mcp-server-filesystem", ".");
    let reading = || project(&server, "read_text_file", json!({"path": "notes.txt"}));
    assert_eq!(listed(&reading()).len(), 14);
    assert_eq!(output(run(&reading()))["is_error"], true);
    assert_eq!(text(run(&reading().file("notes.txt", "héllo"))), "héllo");
    assert_filters(&server, "list_allowed_directories", "write_file");
    let long = "0123456789".repeat(500);
    assert_truncates(&reading().file("notes.txt", &long), &long);
    // A pipe that nobody writes to is a file that takes for ever to read.
    let blocked = reading();
    assert!(Command::new("mkfifo").arg(blocked.path("notes.txt")).status().unwrap().success());
    assert_times_out(&blocked);
}

#[test]
#[ignore = "needs .ci/install-mcp"]
fn compiled_agent_uses_server_everything() {
    let runtime = json!({"mcp_servers": {"t": node_server("mcp-server-everything", "stdio")}});
    let project = Project::new(&asking(runtime, json!({})));
    project.run(&["compile", "workflow.yaml", "-o", "plan.json"]).exits(0);
    fs::remove_file(project.path("workflow.yaml")).unwrap();
    let model =
        model_calling(&[("t__echo", json!({"message": "hi"})), ("t__get-tiny-image", json!({}))]);
    with_model(project.call(&["run", "plan.json"]), &model).run().exits(0);
    assert_eq!(results(&model)[0], "Echo: hi");
    assert!(model.requests()[2].mentions("image/png"));
}

/// A project with an example and its lock, in which `npx` runs the installed `server-filesystem`.
fn example(name: &str) -> (Project, String) {
    let project = Project::empty();
    for file in [format!("{name}.yaml"), format!("{name}.lock.json")] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(&file);
        project.write(&file, fs::read(source).unwrap());
    }
    let server = installed("mcp-server-filesystem");
    project.write("bin/npx", format!("#!/bin/sh\nshift 2\nexec '{}' \"$@\"", server.display()));
    fs::set_permissions(project.path("bin/npx"), PermissionsExt::from_mode(0o755)).unwrap();
    symlink(installed("node"), project.path("bin/node")).unwrap();
    let path = project.path("bin").display().to_string();
    let check = project.call(&["mcp", "lock", &format!("{name}.yaml"), "--check"]);
    check.env("PATH", &path).run().exits(0);
    (project, path)
}

#[test]
#[ignore = "needs .ci/install-mcp"]
fn example_without_a_model_finds_todos() {
    let (project, path) = example("find-todos");
    let find =
        || project.call(&["run", "find-todos.yaml"]).env("PATH", &path).run().exits(0).json();
    assert_eq!(find(), json!({"files_read": 0, "found": []}));
    project.write("a.md", "Done.\n");
    project.write("docs/b.md", "# Plan\n  TODO: say \"why\"\n");
    let found =
        json!([{"file": project.path("docs/b.md"), "line": 2, "text": "TODO: say \"why\""}]);
    assert_eq!(find(), json!({"files_read": 2, "found": found}));
}

#[test]
#[ignore = "needs .ci/install-mcp"]
fn example_with_an_agent_reads_files() {
    let (project, path) = example("ask-the-repo");
    project.write("NOTES", "The port is 8080.");
    let answer = json!({"answer": "8080", "sources": ["NOTES"]});
    let read = ("files__read_text_file", json!({"path": "NOTES"}));
    let model = Model::answering({
        let answer = answer.clone();
        move |request| {
            let output_tool = request.tools().into_iter().find(|name| !name.starts_with("files__"));
            match request.tool_results().is_empty() {
                true => Reply::call(read.0, read.1.clone()),
                false => Reply::call(&output_tool.unwrap(), answer.clone()),
            }
        }
    });
    let ask = project.call(&["run", "ask-the-repo.yaml", "-i", "question=Which port?"]);
    assert_eq!(with_model(ask, &model).env("PATH", path).run().exits(0).json(), answer);
    assert_eq!(results(&model), ["The port is 8080."]);
}
