//! Reads a session's events.

use std::collections::HashMap;

use serde_json::Value;

use super::LOG_IN;
use crate::event::{Activity, Usage};
use crate::ir::TOOL_SEPARATOR;
use crate::provider::Failure;
use crate::provider::vendor::text;

/// What has happened in a conversation so far.
pub struct Transcript<'a> {
    /// The model that last answered.
    pub model: String,
    text: String,
    turns: u32,
    calls: u32,
    max_calls: Option<u32>,
    /// The names of the tools at work, by the id of the call.
    running: HashMap<String, String>,
    report: &'a dyn Fn(Activity),
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Wait,
    /// The program asks whether it may use a tool. It offers only those that the step may use.
    Approve(Value),
    Answer(String),
}

impl<'a> Transcript<'a> {
    pub fn new(model: Option<&str>, max_calls: Option<u32>, report: &'a dyn Fn(Activity)) -> Self {
        let model = model.unwrap_or_default().to_owned();
        let (text, running) = Default::default();
        Self { model, text, turns: 0, calls: 0, max_calls, running, report }
    }

    pub fn note(&mut self, event: Value) -> Result<Next, Failure> {
        let (report, data) = (self.report, &event["data"]);
        // A subagent's tools and tokens count, but its words are not the step's.
        let own = event["agentId"].is_null() && data["parentToolCallId"].is_null();
        match text(&event["type"]) {
            "permission.requested" if data["resolvedByHook"] != true => {
                return Ok(Next::Approve(data["requestId"].clone()));
            }
            "tool.execution_start" => self.tool_start(data)?,
            "tool.execution_complete" => self.tool_complete(data),
            "assistant.usage" => report(self.spent(data)),
            "session.warning" => report(Activity::Notice(text(&data["message"]).into())),
            _ if !own => {}
            "assistant.turn_start" => {
                self.turns += 1;
                report(Activity::TurnStart { turn: self.turns });
            }
            "assistant.reasoning" if !text(&data["content"]).is_empty() => {
                report(Activity::Reasoning(text(&data["content"]).into()));
            }
            "assistant.message" => self.message(data),
            "session.error" => return Err(failure(data)),
            "session.idle" if data["aborted"] == true => {
                return Err(Failure::transient("`copilot` broke off the conversation"));
            }
            "session.idle" => return Ok(Next::Answer(std::mem::take(&mut self.text))),
            _ => {}
        }
        Ok(Next::Wait)
    }

    fn message(&mut self, data: &Value) {
        if let Some(model) = data["model"].as_str() {
            self.model = model.into();
        }
        let content = text(&data["content"]);
        if content.is_empty() {
            return;
        }
        if data["chunkIndex"].as_u64().unwrap_or(0) == 0 {
            self.text.clear();
        }
        self.text += content;
        (self.report)(Activity::Message(content.into()));
    }

    fn tool_start(&mut self, data: &Value) -> Result<(), Failure> {
        self.calls += 1;
        if let Some(limit) = self.max_calls.filter(|&limit| self.calls > limit) {
            return Err(Failure::out_of_iterations(limit, "tool call"));
        }
        let tool = match (data["mcpServerName"].as_str(), data["mcpToolName"].as_str()) {
            (Some(server), Some(tool)) => format!("{server}{TOOL_SEPARATOR}{tool}"),
            _ => text(&data["toolName"]).into(),
        };
        self.running.insert(text(&data["toolCallId"]).into(), tool.clone());
        let id = data["toolCallId"].as_str().map(str::to_owned);
        (self.report)(Activity::ToolStart { id, tool, arguments: data["arguments"].clone() });
        Ok(())
    }

    fn tool_complete(&mut self, data: &Value) {
        if let Some(tool) = self.running.remove(text(&data["toolCallId"])) {
            let result = data["result"]["content"].as_str();
            let result = result.unwrap_or(text(&data["error"]["message"])).into();
            let id = data["toolCallId"].as_str().map(str::to_owned);
            let is_error = data["success"] == false;
            (self.report)(Activity::ToolComplete { id, tool, result, is_error });
        }
    }

    fn spent(&self, data: &Value) -> Activity {
        let count = |key| data[key].as_u64().unwrap_or(0);
        let (cache_read, cache_write) = (count("cacheReadTokens"), count("cacheWriteTokens"));
        let input = count("inputTokens").saturating_sub(cache_read).saturating_sub(cache_write);
        Activity::Spent {
            model: data["model"].as_str().unwrap_or(&self.model).into(),
            usage: Usage { input, output: count("outputTokens"), cache_read, cache_write },
            // The event's `cost` counts premium requests, not dollars.
            cost_usd: None,
        }
    }
}

fn failure(error: &Value) -> Failure {
    let message = format!("`copilot` says: {}", text(&error["message"]));
    let status = error["statusCode"].as_u64().and_then(|status| u16::try_from(status).ok());
    let failure = match (text(&error["errorType"]), status) {
        ("authentication" | "authorization" | "quota" | "context_limit", _) => {
            Failure::fatal(message)
        }
        (_, Some(status)) => Failure::of_status(status, message),
        (_, None) => Failure::transient(message),
    };
    if error["remediation"] == "sign_in" { failure.help(LOG_IN) } else { failure }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::provider::FailureKind;

    #[test]
    fn the_answer_is_the_last_whole_message_of_the_main_agent() {
        let mut transcript = Transcript::new(None, None, &|_| {});
        let said = |data| json!({"type": "assistant.message", "data": data});
        for event in [
            said(json!({"content": "Let me look."})),
            said(json!({"content": "It is ", "chunkIndex": 0})),
            said(json!({"content": "four.", "chunkIndex": 1})),
            said(json!({"content": "a subagent's report", "parentToolCallId": "1"})),
            said(json!({"content": ""})),
            json!({"type": "session.error", "agentId": "helper", "data": {}}),
        ] {
            assert_eq!(transcript.note(event).unwrap(), Next::Wait);
        }
        let end = transcript.note(json!({"type": "session.idle"}));
        assert_eq!(end.unwrap(), Next::Answer("It is four.".into()));
    }

    #[test]
    fn only_errors_that_may_pass_are_transient() {
        for (kind, status, transient) in [
            ("query", Some(503), true),
            ("query", None, true),
            ("rate_limit", Some(429), true),
            ("query", Some(400), false),
            ("quota", Some(429), false),
            ("authentication", None, false),
        ] {
            let found = failure(&json!({"errorType": kind, "statusCode": status})).kind;
            assert_eq!(matches!(found, FailureKind::Transient { .. }), transient, "{kind}");
        }
    }
}
