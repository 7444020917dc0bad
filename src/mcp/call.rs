//! One call of a tool, through any rounds of questions and any task that it becomes.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::time::sleep;

use super::client::Client;
use super::console::Console;
use super::elicitation;
use super::error::CallError;
use super::listing::Listing;
use crate::ir::shape::ToolOutput;
use crate::limits;

/// The error with which a server of revision 2025-11-25 sends the user to a web page first.
const URL_ELICITATION_REQUIRED: i64 = -32042;

/// The pause between polls, if the server names none, and its bounds.
const POLL: Duration = Duration::from_millis(500);
const SHORTEST_POLL: Duration = Duration::from_millis(50);
const LONGEST_POLL: Duration = Duration::from_secs(30);

pub enum Answer {
    /// With how it breaks the tool's output schema, if it does.
    Result(ToolOutput, Option<String>),
    /// A JSON-RPC error.
    Refusal(String),
}

pub struct Call<'a> {
    client: &'a Client,
    console: &'a Console,
    listing: &'a Listing,
    tool: &'a str,
    has_begun: Cell<bool>,
}

/// A task that is cancelled if this is dropped while it runs.
struct Task<'a> {
    client: &'a Client,
    id: Value,
    is_running: bool,
}

impl<'a> Call<'a> {
    pub fn new(
        client: &'a Client,
        console: &'a Console,
        listing: &'a Listing,
        tool: &'a str,
    ) -> Self {
        Self { client, console, listing, tool, has_begun: Cell::new(false) }
    }

    /// Whether the server has accepted any request of this call.
    pub fn has_begun(&self) -> bool {
        self.has_begun.get()
    }

    pub async fn make(&self, arguments: &Map<String, Value>) -> Result<Answer, CallError> {
        let output = match self.result(arguments).await {
            Err(CallError::Refused(error)) => {
                return Ok(Answer::Refusal(self.console.redact(&error.message)));
            }
            result => {
                let mut result = result?;
                self.console.hide_tokens(&mut result);
                output(result).ok_or_else(CallError::invalid)?
            }
        };
        let violation = match output.is_error {
            true => None,
            false => self.listing.schema_violation(self.tool, &output.structured),
        };
        Ok(Answer::Result(output, violation.map(|text| self.console.excerpt(&text))))
    }

    async fn result(&self, arguments: &Map<String, Value>) -> Result<Value, CallError> {
        let mut params = json!({"name": self.tool, "arguments": arguments});
        let is_old =
            self.client.peer.peer_info().is_some_and(|it| it.protocol_version.has_initialize());
        if is_old && self.listing.needs_task(self.tool) {
            params["task"] = json!({});
        }
        let mut rounds = 0;
        while rounds < limits::MCP_INPUT_ROUNDS {
            let result = match self.client.request("tools/call", &params).await {
                Err(CallError::Refused(error))
                    if error.code == URL_ELICITATION_REQUIRED && self.visit(&error.data).await =>
                {
                    rounds += 1;
                    continue;
                }
                result => result?,
            };
            self.has_begun.set(true);
            match result["resultType"].as_str() {
                Some("input_required") => {}
                Some("task") => return self.await_task(result).await,
                _ if result["task"]["taskId"].is_string() => {
                    return self.await_old_task(result["task"].clone()).await;
                }
                _ => return Ok(result),
            }
            let responses = self.respond(&result, &mut HashSet::new()).await?;
            match responses.is_empty() {
                true => sleep(POLL).await,
                false => rounds += 1,
            }
            params =
                json!({"name": self.tool, "arguments": arguments, "inputResponses": responses});
            if let Some(state) = result.get("requestState") {
                params["requestState"] = state.clone();
            }
        }
        Err(CallError::Other(format!("it asked for input more than {rounds} times")))
    }

    /// Whether the user has been to every page that the error lists.
    async fn visit(&self, data: &Value) -> bool {
        let Some(pages) = data["elicitations"].as_array() else { return false };
        for page in pages {
            if elicitation::answer(self.console, page).await["action"] != "accept" {
                return false;
            }
        }
        !pages.is_empty()
    }

    /// Answers those of the `inputRequests` in a result that are not `answered` yet.
    async fn respond(
        &self,
        result: &Value,
        answered: &mut HashSet<String>,
    ) -> Result<Map<String, Value>, CallError> {
        let mut responses = Map::new();
        let requests = result["inputRequests"].as_object().into_iter().flatten();
        for (key, request) in requests.filter(|(key, _)| answered.insert((*key).clone())) {
            let method = &request["method"];
            if method != "elicitation/create" {
                return Err(CallError::Other(format!("it needs {method}, which is not supported")));
            }
            let answer = elicitation::answer(self.console, &request["params"]).await;
            responses.insert(key.clone(), answer);
        }
        Ok(responses)
    }

    /// A task of revision 2026-07-28, whose state carries its questions and its result.
    async fn await_task(&self, created: Value) -> Result<Value, CallError> {
        let mut task = Task::new(self.client, &created);
        let (mut state, mut answered) = (created, HashSet::new());
        loop {
            state = task.poll(&state).await?;
            match state["status"].as_str() {
                Some("completed") => return Ok(state["result"].take()),
                Some("failed") => return Err(CallError::Refused((&state["error"]).into())),
                Some("cancelled") => return Err(CallError::Other("it cancelled the task".into())),
                _ => {}
            }
            let responses = self.respond(&state, &mut answered).await?;
            if !responses.is_empty() {
                let update = json!({"taskId": task.id, "inputResponses": responses});
                self.client.request("tasks/update", &update).await?;
            }
        }
    }

    /// A task of revision 2025-11-25, which asks its questions while `tasks/result` is open.
    async fn await_old_task(&self, mut state: Value) -> Result<Value, CallError> {
        let mut task = Task::new(self.client, &state);
        while state["status"] == "working" {
            state = task.poll(&state).await?;
        }
        let result = self.client.request("tasks/result", &json!({"taskId": task.id})).await;
        task.is_running = false;
        result
    }
}

impl<'a> Task<'a> {
    fn new(client: &'a Client, state: &Value) -> Self {
        Self { client, id: state["taskId"].clone(), is_running: true }
    }

    async fn poll(&mut self, last: &Value) -> Result<Value, CallError> {
        let interval = last["pollIntervalMs"].as_u64().or(last["pollInterval"].as_u64());
        sleep(interval.map_or(POLL, Duration::from_millis).clamp(SHORTEST_POLL, LONGEST_POLL))
            .await;
        let state = self.client.request("tasks/get", &json!({"taskId": self.id})).await?;
        let status = state["status"].as_str().ok_or_else(CallError::invalid)?;
        self.is_running = matches!(status, "working" | "input_required");
        Ok(state)
    }
}

impl Drop for Task<'_> {
    fn drop(&mut self) {
        if self.is_running {
            self.client.cancel_task(&self.id);
        }
    }
}

fn output(result: Value) -> Option<ToolOutput> {
    let Value::Object(mut result) = result else { return None };
    let mut take = |key| result.remove(key).unwrap_or_default();
    let content: Option<_> = serde_json::from_value(take("content")).ok()?;
    let is_error: Option<_> = serde_json::from_value(take("isError")).ok()?;
    Some(ToolOutput {
        is_error: is_error.unwrap_or_default(),
        content: content.unwrap_or_default(),
        structured: take("structuredContent"),
    })
}
