//! The parts of the protocol beyond a plain call: the newest revision, questions, tasks and notices.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::tools::{structured, text};
use crate::{option, switch, wait_until};

const NEWEST: &str = "2026-07-28";

/// The client's answers to our requests, by id.
static ANSWERS: Mutex<BTreeMap<String, Value>> = Mutex::new(BTreeMap::new());
static CLIENT_CAPABILITIES: Mutex<Value> = Mutex::new(Value::Null);
static SUBSCRIPTION: Mutex<Option<Value>> = Mutex::new(None);

pub fn initialize(params: &Value) -> Value {
    *CLIENT_CAPABILITIES.lock().unwrap() = params["capabilities"].clone();
    let mut result = json!({
        "protocolVersion": params["protocolVersion"],
        "capabilities": {"tools": {"listChanged": true}},
        "serverInfo": {"name": "test", "version": "1"},
    });
    // Claude Code refuses a null here.
    if let Some(text) = option("--instructions") {
        result["instructions"] = json!(text);
    }
    result
}

pub fn discover() -> Value {
    json!({
        "supportedVersions": [NEWEST],
        "capabilities": {"tools": {"listChanged": true}},
        "instructions": option("--instructions"),
        "ttlMs": 0,
        "cacheScope": "private",
    })
}

/// The error for a request of an older revision.
pub fn version_error(params: &Value) -> Option<Value> {
    let is_newest = params["_meta"]["io.modelcontextprotocol/protocolVersion"] == NEWEST;
    let error =
        json!({"code": -32022, "message": "unsupported version", "data": {"supported": [NEWEST]}});
    (switch("--newest") && !is_newest).then_some(error)
}

pub fn client_can_answer() -> bool {
    CLIENT_CAPABILITIES.lock().unwrap().get("elicitation").is_some()
}

pub fn subscribe(id: &Value, params: &Value) {
    *SUBSCRIPTION.lock().unwrap() = Some(id.clone());
    notify(
        "notifications/subscriptions/acknowledged",
        json!({"notifications": params["notifications"]}),
    );
}

/// In the newest revision it waits for a subscription.
pub fn notify(method: &str, mut params: Value) {
    if switch("--newest") {
        wait_until(|| SUBSCRIPTION.lock().unwrap().is_some());
        params["_meta"] =
            json!({"io.modelcontextprotocol/subscriptionId": *SUBSCRIPTION.lock().unwrap()});
    }
    send(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
}

pub fn take_answer(message: &Value) {
    ANSWERS.lock().unwrap().insert(message["id"].to_string(), message["result"].clone());
}

/// Puts the call's arguments to the client as an elicitation, and gives its answer.
pub fn ask(params: &Value) -> Value {
    let mut question = json!({"method": "elicitation/create", "params": params["arguments"]});
    if switch("--newest") {
        return match params["requestState"] == "asked" {
            true => structured(params["inputResponses"]["q"].clone()),
            false => {
                json!({"resultType": "input_required", "inputRequests": {"q": question}, "requestState": "asked"})
            }
        };
    }
    (question["jsonrpc"], question["id"]) = ("2.0".into(), 7.into());
    send(&question);
    wait_until(|| ANSWERS.lock().unwrap().contains_key("7"));
    structured(ANSWERS.lock().unwrap().remove("7").unwrap())
}

/// Starts a task, which is done after the number of `polls` in its arguments.
pub fn start_task(params: &Value) -> Result<Value, Value> {
    let mut task = task_state(&params["arguments"]["polls"].to_string(), "working");
    if switch("--newest") {
        task["resultType"] = "task".into();
        return Ok(task);
    }
    params.get("task").ok_or(json!({"code": -32601, "message": "this tool needs a task"}))?;
    Ok(json!({"task": task}))
}

pub fn poll_task(params: &Value) -> Value {
    static POLLS: AtomicUsize = AtomicUsize::new(0);
    let id = params["taskId"].as_str().unwrap();
    if POLLS.fetch_add(1, SeqCst) + 1 < id.parse().unwrap() {
        return task_state(id, "working");
    }
    let mut task = task_state(id, "completed");
    if switch("--newest") {
        task["result"] = task_result();
    }
    task
}

pub fn task_result() -> Value {
    text("task done")
}

fn task_state(id: &str, status: &str) -> Value {
    let interval = if switch("--newest") { "pollIntervalMs" } else { "pollInterval" };
    json!({"taskId": id, "status": status, interval: 10})
}

fn send(message: &Value) {
    let _ = io::stdout().write_all(format!("{message}\n").as_bytes());
}
