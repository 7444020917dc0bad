//! `conductor mcp serve`

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command};

use serde_json::{Value, json};

use crate::served::{Operated, approval};
use crate::support::{Call, Outcome};
use crate::{edit, wait_until};

const HELLO: &str = "workflow:
  name: Say Hello
  description: Greets someone.
  entry_point: a
  mcp: {mode: sync, read_only: true, estimated_minutes: 2}
  input:
    who: {type: string, description: Whom to greet}
    times: {type: number, default: 1}
    home: {type: string, default: '${HOME}'}
agents:
  - name: a
    type: script
    command: sh
    args: [-c, 'while test -e hold; do sleep 0.01; done; printf %s \"$SHOP_TOKEN\"']
    routes: [{to: refuse, when: \"{{ workflow.input.who == 'nobody' }}\"}, {to: $end}]
  - {name: refuse, type: terminate, status: failed, reason: Nobody is there., output_template: {why: empty}}
output:
  who: '{{ workflow.input.who }}'
  times: '{{ workflow.input.times }}'
  said: '{{ a.output.stdout }}'
";

struct Client {
    server: Child,
    lines: Lines<BufReader<ChildStdout>>,
    last_id: u64,
    notifications: Vec<Value>,
}

fn workflows() -> Operated {
    let project = approval();
    project.write("hello.yaml", HELLO);
    project
}

fn serve(project: &Operated, flags: &str) -> Call {
    project.command(format!("mcp serve --workflow-dir . {flags}").trim())
}

impl Client {
    /// Without a handshake, as from protocol 2026-07-28 on.
    fn start(mut call: Call) -> Self {
        let mut server = call.command.spawn().unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        Self { server, lines, last_id: 0, notifications: Vec::new() }
    }

    fn connect(call: Call, capabilities: Value) -> Self {
        let mut client = Self::start(call);
        let info = json!({"name": "test", "version": "1"});
        client.request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": info}));
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    fn plain(project: &Operated, flags: &str) -> Self {
        Self::connect(serve(project, flags), json!({}))
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn begin(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
    }

    /// The next request or response.
    fn receive(&mut self) -> Value {
        loop {
            let message: Value = self.lines.next().unwrap().unwrap().parse().unwrap();
            if !message["id"].is_null() {
                return message;
            }
            self.notifications.push(message);
        }
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        let mut response = self.receive();
        assert!(response["id"] == self.last_id && response["result"].is_object(), "{response}");
        response["result"].take()
    }

    fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))
    }

    #[track_caller]
    fn report(&mut self, name: &str, arguments: Value) -> Value {
        let result = self.call(name, arguments);
        let text = result["content"][0]["text"].as_str().unwrap();
        assert_eq!(text.parse::<Value>().expect(text), result["structuredContent"]);
        result["structuredContent"].clone()
    }

    #[track_caller]
    fn refusal(&mut self, name: &str, arguments: Value) -> String {
        let result = self.call(name, arguments);
        assert_eq!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    fn close(self) -> Outcome {
        Outcome::from(self.server.wait_with_output().unwrap()).exits(0)
    }
}

/// The names of the workflows' tools.
fn offered(project: &Operated, flags: &str) -> Vec<String> {
    let names = Client::plain(project, flags).tools().into_iter();
    let names = names.map(|tool| tool["name"].as_str().unwrap().to_owned());
    names.filter(|name| !name.starts_with("conductor_")).collect()
}

#[test]
fn a_tool_has_the_workflows_types_and_hints() {
    let tools = Client::plain(&workflows(), "").tools();
    let (hello, demo) = (&tools[0], &tools[1]);
    assert_eq!(hello["description"], "Greets someone.\n\nA run takes about 2 minutes.");
    assert_eq!(hello["annotations"], json!({"readOnlyHint": true, "destructiveHint": false}));
    assert_eq!(demo["annotations"], json!({"readOnlyHint": false}));
    let inputs = &hello["inputSchema"];
    assert_eq!(inputs["required"], json!(["who"]));
    assert_eq!(
        ["who", "times", "home"].map(|name| inputs["properties"][name].clone()),
        [
            json!({"type": "string", "description": "Whom to greet"}),
            json!({"type": "number", "default": 1}),
            json!({"type": "string"})
        ]
    );
    let output = &hello["outputSchema"]["properties"]["output"]["properties"];
    assert_eq!([&output["who"]["type"][0], &output["times"]["type"]], ["string", "number"]);
    assert_eq!(tools.len(), 6);
}

#[test]
fn deny_outranks_allow_which_outranks_the_workflow() {
    let project = workflows();
    edit(&project, "hello.yaml", "mode: sync", "expose: false");
    project.write("parts/child.yaml", HELLO);
    assert_eq!(offered(&project, ""), ["demo"]);
    assert_eq!(offered(&project, "--allow say_*"), ["say_hello"]);
    assert_eq!(offered(&project, "--allow * --deny demo --tool-prefix acme"), ["acme_say_hello"]);
}

#[test]
fn registries_are_offered_by_name_or_when_no_folder_is_given() {
    let project = approval();
    project.write("shelf/hello.yaml", HELLO);
    project.write(
        "shelf/index.yaml",
        "workflows: {greet: {path: hello.yaml}, lost: {path: lost.yaml}}",
    );
    project.conductor("registry add team shelf").exits(0);
    assert_eq!(offered(&project, ""), ["demo"]);
    assert_eq!(offered(&project, "--registry t*"), ["demo", "say_hello"]);
    let mut client = Client::connect(project.command("mcp serve"), json!({}));
    assert_eq!(client.report("say_hello", json!({"who": "me"}))["output"]["who"], "me");
    client.close().says("`lost@team` is not offered");
}

#[test]
fn what_cannot_be_offered_is_named() {
    let project = workflows();
    project.write("broken.yaml", HELLO.replace("to: refuse", "to: refuze"));
    project.write("reserved.yaml", HELLO.replace("home:", "_wait_seconds:"));
    let mut client = Client::plain(&project, "");
    assert_eq!(client.tools().len(), 6);
    client.close().says("`broken.yaml` is not offered").says("`reserved.yaml` is not offered");

    project.write("twin.yaml", HELLO.replace("Say Hello", "say-hello"));
    serve(&project, "").run().exits(1).says("`hello.yaml` and `twin.yaml` would both be");
    serve(&project, "--deny twin").run().exits(0);
    serve(&project, "--workflow-dir absent").run().exits(1).says("no folder `absent`");
}

#[test]
fn a_call_gives_the_output_without_secrets_or_says_why_the_run_failed() {
    let project = workflows();
    let call = serve(&project, "").env("SHOP_TOKEN", "s3cr3t-0f-the-shop");
    let mut client = Client::connect(call, json!({}));
    let done = client.report("say_hello", json!({"who": "007", "times": 2, "home": null}));
    assert_eq!(done["output"], json!({"who": "007", "times": 2, "said": "${SHOP_TOKEN}"}));

    let failed: Value = client.refusal("say_hello", json!({"who": "nobody"})).parse().unwrap();
    assert_eq!((&failed["status"], &failed["output"]), (&json!("failed"), &Value::Null));
    assert!(failed["error"].as_str().unwrap().contains("Nobody is there."), "{failed}");
    let again = client.report("conductor_run_status", json!({"run_id": failed["run_id"]}));
    assert_eq!(again["output"], json!({"why": "empty"}));
}

#[test]
fn a_bad_call_is_named_and_starts_nothing() {
    let project = workflows();
    let mut client = Client::plain(&project, "");
    for (tool, arguments, problem) in [
        ("say_hello", json!({}), "`who` was not given"),
        ("say_hello", json!({"who": "me", "times": "2"}), "`times` must have the type `number`"),
        ("say_hello", json!({"who": "me", "time": 2}), "did you mean `times`?"),
        ("say_hello", json!({"who": "me", "_wait_seconds": -1}), "`_wait_seconds` must be"),
        ("conductor_run_status", json!({"run_id": "../x"}), "there is no run"),
        ("conductor_await_run", json!({"run_id": "absent"}), "there is no run"),
        ("conductor_cancel_run", json!({}), "run_id"),
    ] {
        let refusal = client.refusal(tool, arguments);
        assert!(refusal.contains(problem), "{refusal}");
    }
    edit(&project, "hello.yaml", "who: '{{", "who: '${UNSET} {{");
    assert!(client.refusal("say_hello", json!({"who": "me"})).contains("UNSET"));
    assert!(client.refusal("conductor_list_runs", json!({"state": "failed"})).contains("`state`"));
    assert_eq!(client.report("conductor_list_runs", json!({})), json!({"runs": []}));
}

#[test]
fn a_waiting_call_reports_progress_and_blocks_no_other() {
    let project = workflows();
    project.write("hold", "");
    let mut client = Client::plain(&project, "--max-concurrent-runs 1");
    let params =
        json!({"name": "say_hello", "arguments": {"who": "me"}, "_meta": {"progressToken": "p"}});
    client.begin("tools/call", params);
    wait_until(|| {
        client.report("conductor_list_runs", json!({"workflow": "say_hello"}));
        client.notifications.iter().any(|it| it["params"]["message"].to_string().contains("at `a`"))
    });
    assert!(client.refusal("demo", json!({})).contains("allows 1 run at a time"));
    std::fs::remove_file(project.path("hold")).unwrap();
    assert_eq!(client.receive()["result"]["structuredContent"]["status"], "completed");
    assert!(client.report("demo", json!({}))["run_id"].is_string());
}

#[test]
fn a_run_outlives_its_server_and_a_later_one_cancels_it() {
    let project = workflows();
    project.write("hold", "");
    let mut first = Client::plain(&project, "--max-wait-seconds 1");
    let started = first.report("say_hello", json!({"who": "me", "_wait_seconds": 1e9}));
    assert_eq!(started["status"], "running");
    first.close();
    let (mut later, run) = (Client::plain(&project, ""), json!({"run_id": started["run_id"]}));
    assert_eq!(later.report("conductor_run_status", run.clone()), started);
    for _ in 0..2 {
        assert_eq!(later.report("conductor_cancel_run", run.clone())["status"], "stopped");
    }
}

#[test]
fn a_gate_waits_for_a_person_and_no_result_has_the_token() {
    let project = workflows();
    let mut client = Client::plain(&project, "");
    let waiting = client.report("demo", json!({"_wait_seconds": 60}));
    let question = json!({"step": "approve", "kind": "gate", "prompt": "Ship it?", "options": ["go", "again"]});
    assert_eq!((&waiting["status"], &waiting["waiting"]), (&json!("at-gate"), &json!([question])));
    let listed = client.report("conductor_list_runs", json!({"status": "at-gate"}));
    assert_eq!(listed["runs"][0]["run_id"], waiting["run_id"]);
    let token = project.status()["running"][0]["token"].take();
    assert!(!format!("{waiting}{listed}").contains(token.as_str().unwrap()));

    let respond =
        format!("gate respond --run-id {} --agent approve", waiting["run_id"].as_str().unwrap());
    assert!(waiting["next"].as_str().unwrap().contains(&respond), "{waiting}");
    project.conductor(&format!("{respond} --choice go")).exits(0);
    let done = client.report("conductor_await_run", json!({"run_id": waiting["run_id"]}));
    assert_eq!(done["output"], json!({"choice": "go"}));
}

#[test]
fn the_person_is_asked_through_the_client_until_someone_answers() {
    let project = workflows();
    let call = serve(&project, "").env("CONDUCTOR_RUN_ID", "first");
    let mut client = Client::connect(call, json!({"elicitation": {}}));
    client.begin("tools/call", json!({"name": "demo", "arguments": {"_wait_seconds": 60}}));
    let form = client.receive();
    let fields = &form["params"]["requestedSchema"]["properties"];
    assert_eq!(fields["choice"]["enumNames"], json!(["Ship", "Think again"]), "{form}");
    assert_eq!(fields["text"]["title"], "why");
    let content = json!({"choice": "again", "text": "unsure"});
    client.send(json!({"id": form["id"], "result": {"action": "accept", "content": content}}));

    let second = client.receive();
    project.conductor("gate respond --run-id first -c go").exits(0);
    assert_eq!(client.receive()["result"]["structuredContent"]["status"], "completed");
    assert_eq!(client.notifications[0]["params"]["requestId"], second["id"]);
    assert_eq!(crate::data_of(&project, "gate_resolved")[0]["additional_input"]["why"], "unsure");
}

#[test]
fn under_the_newest_protocol_the_call_is_repeated_with_the_answer() {
    let project = workflows();
    let mut client = Client::start(serve(&project, ""));
    let mut params = json!({"name": "demo", "arguments": {"_wait_seconds": 60}, "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
    }});
    let asked = client.request("tools/call", params.clone());
    assert_eq!(asked["inputRequests"]["question"]["method"], "elicitation/create", "{asked}");
    params["requestState"] = asked["requestState"].clone();
    let mut answer = |choice: &str| {
        params["inputResponses"] =
            json!({"question": {"action": "accept", "content": {"choice": choice}}});
        client.request("tools/call", params.clone())
    };
    assert!(answer("sail")["structuredContent"]["error"].to_string().contains("no option `sail`"));
    assert_eq!(answer("again")["resultType"], "input_required");
    // This state belongs to the round before.
    assert!(answer("go")["structuredContent"]["error"].to_string().contains("answered already"));
    assert_eq!(project.read("log"), "built\n");
}

#[test]
#[ignore = "needs .ci/install-mcp"]
fn the_official_typescript_client_accepts_every_result() {
    let project = workflows();
    let tools = std::env::var_os("CONDUCTOR_CI_TOOLS").expect("CONDUCTOR_CI_TOOLS is not set");
    let modules = PathBuf::from(tools).join("mcp/node_modules");
    let own = project.command("").command;
    let mut node = Command::new(modules.join(".bin/node"));
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/run/sdk_client.mjs"));
    node.arg(modules.join("@modelcontextprotocol/sdk")).arg(own.get_program());
    node.env_clear().envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let seen = Outcome::from(node.current_dir(project.dir()).output().unwrap()).exits(0).json();

    assert_eq!(seen["tools"][0], "say_hello");
    assert_eq!(seen["greeted"]["output"]["who"], "you");
    let statuses = ["failed", "declined", "approved"].map(|call| seen[call]["status"].clone());
    assert_eq!(statuses, ["failed", "at-gate", "completed"]);
    assert_eq!(seen["forms"], json!(["demo: approve\n\nShip it?", "demo: approve\n\nShip it?"]));
    assert_eq!(seen["listed"]["runs"].as_array().unwrap().len(), 3);
}
