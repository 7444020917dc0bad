//! The claude and openai providers, through the binary and against a scripted model.

#[path = "../support/mod.rs"]
pub mod support;

mod claude;
mod failures;
mod keys;
mod openai;
mod structured;
mod tools;

use std::fs;

use serde_json::{Value, json};
use support::model::{Model, Reply, Request};
use support::{Call, Outcome, Project, server};

const BOTH: [&str; 2] = ["claude", "openai"];
const KEY: &str = "sk-test-0123456789";

/// A workflow of one model step, and the model that it asks.
struct Ask {
    model: Model,
    runtime: Value,
    step: Value,
    project: Project,
}

impl Ask {
    fn new(provider: &str, replies: impl IntoIterator<Item = Reply>) -> Self {
        let model = Model::script(replies);
        let provider =
            json!({"name": provider, "base_url": model.url(), "api_key": "${MODEL_KEY}"});
        Self {
            model,
            runtime: json!({"provider": provider, "default_model": "claude-sonnet-4-5"}),
            step: json!({"name": "ask", "prompt": "Say something.", "retry": {"max_attempts": 1}}),
            project: Project::empty(),
        }
    }

    fn runtime(mut self, key: &str, value: Value) -> Self {
        self.runtime[key] = value;
        self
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
            "workflow": {"name": "ask", "entry_point": "ask", "runtime": self.runtime},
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
        let stderr = self.run().exits(1).stderr.replace('│', "");
        assert!(Vec::from_iter(stderr.split_whitespace()).join(" ").contains(words), "{stderr}");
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

#[test]
fn a_streamed_reply_is_joined_and_counted() {
    for provider in BOTH {
        let reply = Reply::text("Grüße, 世界!").thinking("Be brief.").cached(1000);
        let ask = Ask::new(provider, [reply]).step("system_prompt", json!("You greet."));
        assert_eq!(ask.answer(), json!({"result": "Grüße, 世界!"}));
        let request = ask.request(0);
        assert_eq!([request.system(), request.prompt()], ["You greet.", "Say something."]);
        assert_eq!((&request.body["stream"], request.body.get("tools")), (&json!(true), None));
        assert_eq!(ask.events("agent_reasoning")[0]["content"], "Be brief.");

        // 100 tokens at $3 a million, 10 at $15, and 1000 from the cache at $0.30.
        let cost = ask.events("agent_completed")[0]["cost_usd"].as_f64().unwrap();
        assert!((cost - 0.00075).abs() < 1e-9, "{provider}: {cost}");
    }
}

#[test]
fn requests_share_a_connection() {
    for provider in BOTH {
        let replies = ["one", "two", r#"{"n": 3}"#].map(Reply::text);
        let ask = Ask::new(provider, replies).with_number();
        assert_eq!(ask.answer(), json!({"n": 3}));
        assert!(ask.model.requests().iter().all(|request| request.connection == 0));
    }
}
