//! The claude and openai providers, through the binary and against a scripted model.

#[path = "../support/mod.rs"]
pub mod support;

mod caching;
mod claude;
mod compaction;
mod completions;
mod endings;
mod error_kinds;
mod failures;
mod keys;
mod money;
mod network;
mod quirks;
mod rerun;
mod responses;
mod structured;
mod tools;

use std::fs;

use serde_json::{Value, json};
use support::model::{Model, Reply, Request};
use support::{Call, Outcome, Project, server};

/// Messages, Chat Completions and Responses.
const WIRES: [&str; 3] = ["claude", "openai", "responses"];
const KEY: &str = "sk-test-0123456789";

/// A workflow of one model step, and the model that it asks.
struct Ask {
    model: Model,
    workflow: Value,
    step: Value,
    project: Project,
}

impl Ask {
    fn new(wire: &str, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::of(wire, Model::script(replies))
    }

    fn answering(wire: &str, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::of(wire, Model::answering(answer))
    }

    fn of(wire: &str, model: Model) -> Self {
        let (name, default_model) =
            if wire == "claude" { (wire, "claude-sonnet-4-6") } else { ("openai", "local-model") };
        let mut provider =
            json!({"name": name, "base_url": model.url(), "api_key": "${MODEL_KEY}"});
        if wire == "responses" {
            provider["wire_api"] = json!(wire);
        }
        let runtime = json!({"provider": provider, "default_model": default_model});
        Self {
            model,
            workflow: json!({"name": "ask", "entry_point": "ask", "runtime": runtime}),
            step: json!({"name": "ask", "prompt": "Say something.", "retry": {"max_attempts": 1}}),
            project: Project::empty(),
        }
    }

    fn workflow(mut self, key: &str, value: Value) -> Self {
        self.workflow[key] = value;
        self
    }

    fn runtime(mut self, key: &str, value: Value) -> Self {
        self.workflow["runtime"][key] = value;
        self
    }

    fn provider(mut self, key: &str, value: Value) -> Self {
        self.workflow["runtime"]["provider"][key] = value;
        self
    }

    fn effort(self, effort: Option<&str>) -> Self {
        self.step("reasoning", json!(effort.map(|effort| json!({"effort": effort}))))
    }

    /// The step runs twice.
    fn twice(self) -> Self {
        let again = json!({"to": "ask", "when": "{{ context.iteration < 2 }}"});
        self.step("routes", json!([again, {"to": "$end"}]))
    }

    fn step(mut self, key: &str, value: Value) -> Self {
        self.step[key] = value;
        self
    }

    /// With the test server, under the name `t`.
    fn with_tools(self, tools: &str) -> Self {
        let server = json!({"command": server::program(), "args": ["--tools", tools]});
        self.runtime("mcp_servers", json!({"t": server}))
    }

    fn with_number(self) -> Self {
        self.step("output", json!({"n": {"type": "number", "minimum": 1}}))
    }

    fn attempts(self, count: u32) -> Self {
        self.step("retry", json!({"max_attempts": count, "delay_seconds": 0}))
    }

    fn call(&self) -> Call {
        let workflow = json!({
            "workflow": self.workflow,
            "agents": [self.step],
            "output": {"answer": "{{ ask.output | tojson }}"},
        });
        self.project.write("workflow.yaml", format!("{workflow:#}"));
        self.project.call(&["run", "workflow.yaml"]).env("MODEL_KEY", KEY)
    }

    fn run(&self) -> Outcome {
        self.call().run()
    }

    /// Runs, and gives the step's output.
    #[track_caller]
    fn answer(&self) -> Value {
        self.run().exits(0).json()["answer"].take()
    }

    /// Runs, and expects a failure with these words, wherever its lines were broken.
    #[track_caller]
    fn fails(&self, words: &str) {
        assert_says(&self.run().exits(1), words);
    }

    fn request(&self, index: usize) -> Request {
        self.model.requests().swap_remove(index)
    }

    /// The data of each event of this type in the run's log.
    fn events(&self, kind: &str) -> Vec<Value> {
        let files = fs::read_dir(self.project.tmp().join("conductor")).unwrap();
        let mut paths = files.map(|file| file.unwrap().path());
        let log = paths.find(|path| path.extension().is_some_and(|end| end == "jsonl")).unwrap();
        let log = fs::read_to_string(log).unwrap();
        let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["type"] == kind).map(|mut event| event["data"].take()).collect()
    }
}

/// Asserts that stderr has these words, wherever its lines were broken.
#[track_caller]
fn assert_says(outcome: &Outcome, words: &str) {
    let stderr = outcome.stderr.replace('│', "");
    assert!(Vec::from_iter(stderr.split_whitespace()).join(" ").contains(words), "{stderr}");
}

/// A Chat Completions stream of these deltas, without usage.
fn deltas(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    Reply::events(chunks.chain([json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})]))
}

fn json_reply(status: u16, body: Value) -> Reply {
    Reply::raw(status, "application/json", body.to_string())
}

fn count() -> Reply {
    Reply::call("t__count", json!({}))
}

fn final_result(n: i32) -> Reply {
    Reply::call("final_result", json!({"n": n}))
}

#[test]
fn a_streamed_reply_is_joined() {
    for wire in WIRES {
        let reply = Reply::text("Grüße, 世界!").thinking("Be brief.");
        let ask = Ask::new(wire, [reply]).step("system_prompt", json!("You greet."));
        assert_eq!(ask.answer(), json!({"result": "Grüße, 世界!"}));
        let request = ask.request(0);
        assert_eq!([request.system(), request.prompt()], ["You greet.", "Say something."]);
        assert_eq!((&request.body["stream"], request.body.get("tools")), (&json!(true), None));
        assert_eq!(ask.events("agent_reasoning")[0]["content"], "Be brief.");
    }
}

#[test]
fn requests_share_a_connection() {
    for wire in WIRES {
        let replies = ["one", "two", r#"{"n": 3}"#].map(Reply::text);
        let ask = Ask::new(wire, replies).with_number();
        assert_eq!(ask.answer(), json!({"n": 3}));
        assert!(ask.model.requests().iter().all(|request| request.connection == 0));
    }
}
