//! The MCP runtime, through the real binary and against real server processes.

#[path = "../support/mod.rs"]
pub mod support;

mod agents;
mod azure;
mod commands;
mod conformance;
mod elicitation;
mod error_kinds;
mod failures;
mod limits;
mod lock;
mod oauth;
mod protocol;
mod recovery;
mod reference_servers;
mod steps;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use support::model::{Model, Reply};
use support::server::{self, Listening};
use support::{Call, Project};

const TRANSPORTS: [&str; 3] = ["stdio", "http", "sse"];

/// An entry of `mcp_servers`, with the process behind it if it is remote.
struct Server {
    settings: Value,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    listening: Option<Listening>,
}

impl Server {
    fn new(transport: &str, switches: &[&str]) -> Self {
        if transport == "stdio" {
            return Self { settings: stdio(switches), listening: None };
        }
        let listening = Listening::start(switches);
        let settings = json!({"type": transport, "url": listening.url(transport)});
        Self { settings, listening: Some(listening) }
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.settings[key] = value;
        self
    }

    /// A `runtime` block in which it is the server `t`.
    fn runtime(&self) -> Value {
        json!({"mcp_servers": {"t": self.settings}})
    }

    /// A project that calls one of its tools; see [`calling`].
    fn calling(&self, tool: &str, arguments: Value) -> Project {
        Project::new(&calling(self.runtime(), tool, arguments))
    }
}

fn stdio(switches: &[&str]) -> Value {
    json!({"command": server::program(), "args": switches})
}

/// A workflow that starts at the step `first`. `rest` is its other top-level keys.
fn workflow(runtime: Value, rest: &str) -> String {
    let settings =
        format!("entry_point: first\n  limits: {{max_iterations: 50}}\n  runtime: {runtime}");
    format!("workflow:\n  name: test\n  {settings}\n{}\n", rest.trim())
}

/// A workflow that calls a tool of the server `t`, and whose result is the step's output as `all`.
fn calling(runtime: Value, tool: &str, arguments: Value) -> String {
    let step = json!({"name": "first", "type": "mcp", "server": "t", "tool": tool, "arguments": arguments});
    workflow(
        runtime,
        &format!("agents: [{step}]\noutput:\n  all: '{{{{ first.output | tojson }}}}'"),
    )
}

/// A project that calls two tools of the server in turn. Its result is the second's text, as `last`.
fn in_turn(server: &Server, [first, second]: &[&str; 2]) -> Project {
    let steps = format!(
        "agents:
  - {{name: first, type: mcp, server: t, tool: {first}, routes: [{{to: second}}]}}
  - {{name: second, type: mcp, server: t, tool: {second}}}
output:
  last: '{{{{ second.output.content[0].text | tojson }}}}'"
    );
    Project::new(&workflow(server.runtime(), &steps))
}

/// How often a server's `--log`, in the project's file `log`, has this line.
fn count(project: &Project, line: &str) -> usize {
    project.read("log").lines().filter(|logged| *logged == line).count()
}

/// A workflow of one Claude step, with these further `settings`.
fn asking(mut runtime: Value, settings: Value) -> String {
    runtime["provider"] = "claude".into();
    let mut step = settings;
    step["name"] = "first".into();
    step["prompt"] = "Use the tools.".into();
    workflow(runtime, &format!("agents: [{step}]"))
}

/// A model that makes these calls, one in each turn, and then ends.
fn model_calling(calls: &[(&str, Value)]) -> Model {
    let calls = calls.iter().map(|(tool, arguments)| Reply::call(tool, arguments.clone()));
    Model::script(calls.chain([Reply::text("done")]))
}

/// Every tool result that the model was given.
fn results(model: &Model) -> Vec<String> {
    model.requests().last().unwrap().tool_results()
}

fn run(project: &Project) -> Call {
    project.call(&["run", "workflow.yaml"])
}

fn with_model(call: Call, model: &Model) -> Call {
    call.env("ANTHROPIC_API_KEY", "dummy-key").env("ANTHROPIC_BASE_URL", model.url())
}

/// The output of the step in a workflow made by [`calling`], which must succeed.
#[track_caller]
fn output(call: Call) -> Value {
    call.run().exits(0).json()["all"].take()
}

#[track_caller]
fn text(call: Call) -> String {
    output(call)["content"][0]["text"].as_str().unwrap().to_owned()
}

/// The text of every file under `folder` whose name ends so.
fn files_under(folder: &Path, ending: &str) -> Vec<String> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let texts = paths.flat_map(|path| match path.is_dir() {
        true => files_under(&path, ending),
        false if path.to_string_lossy().ends_with(ending) => {
            vec![fs::read_to_string(path).unwrap()]
        }
        false => Vec::new(),
    });
    texts.collect()
}

/// All that conductor has stored of its own accord: logs, checkpoints and spill files.
fn stored(project: &Project, ending: &str) -> Vec<String> {
    [project.tmp(), project.home()].iter().flat_map(|folder| files_under(folder, ending)).collect()
}

/// The data of the logged events of this type.
fn events(project: &Project, kind: &str) -> Vec<Value> {
    let logs = stored(project, ".events.jsonl").concat();
    let events = logs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.filter(|event| event["type"] == kind).map(|event| event["data"].clone()).collect()
}

/// The ids of the processes that a server's `--log` shows to have started.
fn starts(log: &str) -> Vec<&str> {
    log.lines().filter_map(|line| line.strip_prefix("start ")).collect()
}
