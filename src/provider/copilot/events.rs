//! Reads a session's events.

use std::collections::HashMap;

use serde_json::Value;

use super::LOG_IN;
use crate::event::{Activity, Usage};
use crate::ir::TOOL_SEPARATOR;
use crate::provider::Failure;
use crate::provider::vendor::{self, items, text};

/// GitHub bills in credits of one cent, each of 10^9 "nano AI units".
const NANO_UNITS_PER_USD: f64 = 1e11;

/// What has happened in a conversation so far.
pub struct Transcript<'a> {
    /// The model that last answered.
    pub model: String,
    /// The last whole message, unless it called tools.
    text: String,
    /// What the model call under way has streamed, once it has streamed anything.
    streamed: Option<String>,
    /// The text of calls that hit the token limit. The program asks for the rest by itself,
    /// and reports only that as a message.
    earlier_pieces: String,
    finish_reason: String,
    /// The error that the turn ends with.
    error: Option<Failure>,
    turns: u32,
    calls: u32,
    max_calls: Option<u32>,
    /// The names of the tools at work, by the id of the call.
    running: HashMap<String, String>,
    subagents: usize,
    /// The session falls idle only once its background tasks have ended too.
    has_answered: bool,
    report: &'a dyn Fn(Activity),
}

#[derive(Debug)]
pub enum Next {
    Wait,
    /// The program is about to call the model again.
    CheckBudget,
    /// The program asks whether it may use a tool. It offers only those that the step may use.
    Approve(Value),
    Answer(String),
    Failed(Failure),
}

impl<'a> Transcript<'a> {
    pub fn new(model: Option<&str>, max_calls: Option<u32>, report: &'a dyn Fn(Activity)) -> Self {
        let model = model.unwrap_or_default().to_owned();
        Self {
            model,
            text: String::new(),
            streamed: None,
            earlier_pieces: String::new(),
            finish_reason: String::new(),
            error: None,
            turns: 0,
            calls: 0,
            max_calls,
            running: HashMap::new(),
            subagents: 0,
            has_answered: false,
            report,
        }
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
            "assistant.usage" => {
                report(self.spent(data));
                if own {
                    return self.call_finished(data);
                }
            }
            "session.warning" => report(Activity::Notice(text(&data["message"]).into())),
            "subagent.started" => self.subagents += 1,
            "subagent.completed" | "subagent.failed" => {
                self.subagents = self.subagents.saturating_sub(1);
            }
            _ if !own => {}
            "assistant.idle" => self.has_answered = data["aborted"] != true,
            "assistant.message_delta" => {
                self.streamed.get_or_insert_default().push_str(text(&data["deltaContent"]));
            }
            "model.call_failure" => self.abandon_call(),
            "assistant.turn_start" => {
                self.has_answered = false;
                self.text.clear();
                self.turns += 1;
                report(Activity::TurnStart { turn: self.turns });
            }
            "assistant.reasoning" if !text(&data["content"]).is_empty() => {
                report(Activity::Reasoning(text(&data["content"]).into()));
            }
            "assistant.message" => self.message(data),
            "session.error" => self.error = Some(failure(data)),
            "session.idle" => return self.end_turn(data["aborted"] == true),
            _ => {}
        }
        Ok(Next::Wait)
    }

    pub fn is_running_a_tool(&self) -> bool {
        !self.running.is_empty()
    }

    /// Whether all that is left of the turn is commands in the background.
    pub fn awaits_only_commands(&self) -> bool {
        self.has_answered && self.subagents == 0
    }

    /// Drops what a turn that we aborted had said.
    pub fn forget_turn(&mut self) {
        self.earlier_pieces.clear();
        self.finish_reason.clear();
    }

    /// Reports a call that had begun to answer and will give no usage.
    pub fn abandon_call(&mut self) {
        if self.streamed.take().is_some() {
            (self.report)(Activity::Uncounted { model: self.model.clone() });
        }
    }

    fn call_finished(&mut self, usage: &Value) -> Result<Next, Failure> {
        let streamed = self.streamed.take().unwrap_or_default();
        // The program's own calls, such as one that compacts the history, are no part of the reply.
        if !matches!(usage["initiator"].as_str(), None | Some("user" | "agent")) {
            return Ok(Next::Wait);
        }
        self.finish_reason = text(&usage["finishReason"]).into();
        if usage["contentFilterTriggered"] == true || self.finish_reason == "content_filter" {
            return Err(vendor::filtered());
        }
        if self.finish_reason != "length" {
            return Ok(Next::Wait);
        }
        self.earlier_pieces += &streamed;
        Ok(Next::CheckBudget)
    }

    fn message(&mut self, data: &Value) {
        if let Some(model) = data["model"].as_str() {
            self.model = model.into();
        }
        let mut content = text(&data["content"]).to_owned();
        if self.finish_reason != "length" {
            content.insert_str(0, &std::mem::take(&mut self.earlier_pieces));
        }
        if !content.is_empty() {
            if data["chunkIndex"].as_u64().unwrap_or(0) == 0 {
                self.text.clear();
            }
            self.text += &content;
            (self.report)(Activity::Message(content));
        }
        if items(&data["toolRequests"]).next().is_some() {
            self.text.clear();
            self.earlier_pieces.clear();
        }
    }

    pub fn end_turn(&mut self, was_aborted: bool) -> Result<Next, Failure> {
        self.has_answered = false;
        self.abandon_call();
        if let Some(failure) = self.error.take() {
            return Ok(Next::Failed(failure));
        }
        if was_aborted {
            return Ok(Next::Failed(Failure::transient("`copilot` aborted the conversation")));
        }
        vendor::check_finish(&std::mem::take(&mut self.finish_reason))?;
        let pieces = std::mem::take(&mut self.earlier_pieces);
        Ok(Next::Answer(pieces + &std::mem::take(&mut self.text)))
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
        let usage = Usage { input, output: count("outputTokens"), cache_read, cache_write };
        let model = data["model"].as_str().unwrap_or(&self.model).into();
        // The event's own `cost` counts premium requests, not dollars.
        let nano_units = data["copilotUsage"]["totalNanoAiu"].as_f64();
        match nano_units.map(|units| units / NANO_UNITS_PER_USD) {
            None if usage == Usage::default() => Activity::Uncounted { model },
            cost_usd => Activity::Spent { model, usage, cost_usd },
        }
    }
}

fn failure(error: &Value) -> Failure {
    let message = format!("`copilot` says: {}", text(&error["message"]));
    let status = error["statusCode"].as_u64().and_then(|status| u16::try_from(status).ok());
    let failure = match (text(&error["errorType"]), status) {
        ("authentication" | "authorization" | "quota" | "context_limit", _) => {
            Failure { status, ..Failure::fatal(message) }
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
            assert!(matches!(transcript.note(event), Ok(Next::Wait)));
        }
        let end = transcript.note(json!({"type": "session.idle"}));
        assert!(matches!(end, Ok(Next::Answer(text)) if text == "It is four."));
    }

    #[test]
    fn the_cost_is_in_billionths_of_a_cent() {
        let usage = json!({"inputTokens": 9, "copilotUsage": {"totalNanoAiu": 2_500_000_000u64}});
        let spent = Transcript::new(None, None, &|_| {}).spent(&usage);
        assert!(matches!(spent, Activity::Spent { cost_usd: Some(0.025), .. }), "{spent:?}");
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
