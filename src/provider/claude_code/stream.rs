//! Reads what Claude Code prints, one message at a time.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::background::Background;
use super::meter::Meter;
use super::servers::{self, Attached};
use super::{LOG_IN, invocation};
use crate::event::{Activity, Recovery};
use crate::ir::Fields;
use crate::provider::structured::{self, Rejection};
use crate::provider::vendor::{self, items, text};
use crate::provider::{Answer, Failure, FailureKind, Reply, Request};
use crate::run::Budget;

/// The tool through which the model gives a structured answer.
const OUTPUT_TOOL: &str = "StructuredOutput";
/// How often the program sends a structured answer back.
const OUTPUT_TRIES: u32 = 5;
/// The model of the messages that the program writes itself.
const NO_MODEL: &str = "<synthetic>";

pub struct Transcript<'a> {
    report: &'a dyn Fn(Activity),
    budget: &'a dyn Budget,
    meter: Meter<'a>,
    /// Whether the budget has been checked for the program's next request.
    is_cleared: bool,
    is_over_budget: bool,
    background: Background,
    model: String,
    /// The id of the message under way. Its blocks arrive one by one.
    message: Value,
    turns: u32,
    /// All that the model has said since it last called a tool.
    text: String,
    /// The names of the tools at work, by the id of the call.
    running: HashMap<String, String>,
    /// The answers that the program is checking, by the id of the call.
    answers: HashMap<String, Value>,
    recoveries: u32,
    result: Value,
}

impl<'a> Transcript<'a> {
    pub fn new(request: &Request<'a>, background: Background) -> Self {
        Self {
            report: request.report,
            budget: request.budget,
            meter: Meter::new(request.report),
            is_cleared: true,
            is_over_budget: false,
            background,
            model: String::new(),
            message: Value::Null,
            turns: 0,
            text: String::new(),
            running: HashMap::new(),
            answers: HashMap::new(),
            recoveries: 0,
            result: Value::Null,
        }
    }

    /// Gives the body of a `control_response`, if the line asks for one.
    pub async fn note(
        &mut self,
        mut line: Value,
        servers: &[Attached<'_>],
    ) -> Result<Option<Value>, Failure> {
        let report = self.report;
        self.background.note(&line);
        match (text(&line["type"]), text(&line["subtype"])) {
            ("system", "init") => {
                self.model = text(&line["model"]).into();
                check_servers(&line, servers)?;
            }
            ("system", "api_retry") => report(retry(&line)),
            ("system", "permission_denied") => {
                let tool = servers::tool_name(servers, text(&line["tool_name"]));
                report(Activity::Notice(format!("`claude` denied the model a call of `{tool}`")));
            }
            // A request that no hook announced, such as one for the rest of a cut reply.
            ("system", "status") if line["status"] == "requesting" => {
                let was_cleared = std::mem::take(&mut self.is_cleared);
                if !was_cleared && !self.budget.may_spend().await {
                    return Err(Failure::over_budget());
                }
            }
            ("control_request", _) => return Ok(Some(self.control(&line).await)),
            ("stream_event", _) if line["parent_tool_use_id"].is_null() => {
                self.stream(&line["event"])?
            }
            ("assistant", _) if line["message"]["model"] != NO_MODEL => {
                self.assistant(&line, servers)
            }
            ("user", _) => items(&line["message"]["content"]).for_each(|b| self.tool_result(b)),
            ("result", _) => {
                self.meter.settle(&line, &self.model);
                // A turn that a background task woke undoes neither a failure nor an answer.
                if line["structured_output"].is_null() {
                    line["structured_output"] = self.result["structured_output"].clone();
                }
                if !self.has_failed() {
                    self.result = line;
                }
            }
            _ => {}
        }
        Ok(None)
    }

    /// How long the next line is waited for. `None` once the step needs no more of the program.
    pub fn patience(&self) -> Option<Duration> {
        let is_busy = self.background.is_busy();
        if self.has_failed() {
            None
        } else if !self.has_result() || (is_busy && !self.running.is_empty()) {
            Some(Duration::MAX)
        } else {
            self.background.patience().filter(|_| is_busy || !self.is_over_budget)
        }
    }

    pub fn has_tasks(&self) -> bool {
        self.background.has_tasks()
    }

    /// An error from the API has the subtype `success`.
    fn has_failed(&self) -> bool {
        self.has_result()
            && (self.result["is_error"] == true || self.result["subtype"] != "success")
    }

    async fn control(&mut self, line: &Value) -> Value {
        let id = &line["request_id"];
        if line["request"]["subtype"] != "hook_callback" {
            return json!({"subtype": "error", "request_id": id, "error": "not supported"});
        }
        if line["request"]["input"]["hook_event_name"] == "UserPromptSubmit"
            && !self.text.is_empty()
        {
            self.text += "\n\n";
        }
        self.is_over_budget |= !self.budget.may_spend().await;
        self.is_cleared = !self.is_over_budget;
        json!({"subtype": "success", "request_id": id, "response": {"continue": self.is_cleared}})
    }

    fn stream(&mut self, event: &Value) -> Result<(), Failure> {
        match text(&event["type"]) {
            "message_start" => self.meter.start(&event["message"]),
            "message_delta" => {
                self.meter.end(&event["usage"]);
                // The program would tell the model to say something else, and call that a success.
                if event["delta"]["stop_reason"] == "refusal" {
                    return Err(vendor::filtered());
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn has_result(&self) -> bool {
        !self.result.is_null()
    }

    pub fn found_no_conversation(&self) -> bool {
        items(&self.result["errors"]).any(|error| text(error).starts_with("No conversation found"))
    }

    pub fn reply(self, request: &Request<'_>) -> Result<Reply, Failure> {
        if self.is_over_budget {
            return Err(Failure::over_budget());
        }
        if self.has_failed() {
            return Err(self.failure(request.max_agent_iterations));
        }
        vendor::check_finish(text(&self.result["stop_reason"]))?;
        let answer = match request.output {
            Some(fields) => self.object(fields)?,
            None if self.whole_text().trim().is_empty() => {
                return Err(Failure::fatal(vendor::EMPTY_REPLY));
            }
            None => Answer::Text(self.whole_text().into()),
        };
        let session = self.result["session_id"].as_str().filter(|_| request.keep_session);
        Ok(Reply {
            answer,
            session: session.map(str::to_owned),
            model: self.model,
            conversation: None,
        })
    }

    fn assistant(&mut self, line: &Value, servers: &[Attached]) {
        let report = self.report;
        // A subagent's tools count, but its words are not the step's.
        let (message, own) = (&line["message"], line["parent_tool_use_id"].is_null());
        if !own {
            self.meter.subagent(message);
        } else if self.message != message["id"] {
            self.message = message["id"].clone();
            self.model = text(&message["model"]).into();
            self.turns += 1;
            report(Activity::TurnStart { turn: self.turns });
        }
        for block in items(&message["content"]) {
            match text(&block["type"]) {
                "text" if own => {
                    self.text += text(&block["text"]);
                    report(Activity::Message(text(&block["text"]).into()));
                }
                "thinking" if own && !text(&block["thinking"]).is_empty() => {
                    report(Activity::Reasoning(text(&block["thinking"]).into()));
                }
                "tool_use" => {
                    if own {
                        self.text.clear();
                    }
                    let tool = servers::tool_name(servers, text(&block["name"]));
                    self.running.insert(text(&block["id"]).into(), tool.clone());
                    if tool != OUTPUT_TOOL {
                        let id = block["id"].as_str().map(str::to_owned);
                        report(Activity::ToolStart { id, tool, arguments: block["input"].clone() });
                    } else {
                        self.answers.insert(text(&block["id"]).into(), block["input"].clone());
                    }
                }
                _ => {}
            }
        }
    }

    fn tool_result(&mut self, block: &Value) {
        let report = self.report;
        let Some(tool) = self.running.remove(text(&block["tool_use_id"])) else { return };
        let parts = items(&block["content"]).filter_map(|part| part["text"].as_str());
        let result = parts.chain(block["content"].as_str()).collect::<Vec<_>>().join("\n");
        if tool != OUTPUT_TOOL {
            let id = block["tool_use_id"].as_str().map(str::to_owned);
            report(Activity::ToolComplete {
                id,
                tool,
                result,
                is_error: block["is_error"] == true,
            });
        } else if block["is_error"] == true {
            let answer = self.answers.remove(text(&block["tool_use_id"])).unwrap_or_default();
            report(Activity::Refused { answer, reason: result.clone() });
            self.recoveries += 1;
            let (attempt, max_attempts, reason) = (self.recoveries, OUTPUT_TRIES, Recovery::Schema);
            report(Activity::ParseRecovery { attempt, max_attempts, reason, error: result });
        }
    }

    /// When a reply hits the token limit the program asks for the rest, and its result is only that.
    fn whole_text(&self) -> &str {
        let last = text(&self.result["result"]);
        if self.text.trim_end().ends_with(last.trim()) { &self.text } else { last }
    }

    fn object(&self, fields: &Fields) -> Result<Answer, Failure> {
        let said = &self.result["result"];
        let (answer, checked) = match &self.result["structured_output"] {
            Value::Null => (said, structured::from_text(text(said), fields, |_, _| {})),
            object => (object, structured::accept(object.clone(), fields, |_, _| {})),
        };
        checked.map(Answer::Object).map_err(|Rejection { error, .. }| {
            (self.report)(Activity::Refused { answer: answer.clone(), reason: error.clone() });
            bad_output(&error)
        })
    }

    fn failure(&self, max_turns: Option<u32>) -> Failure {
        let said = items(&self.result["errors"]).chain([&self.result["result"]]);
        let said = said.filter_map(Value::as_str).collect::<Vec<_>>().join("; ");
        match text(&self.result["subtype"]) {
            "error_max_turns" => {
                Failure::out_of_iterations(max_turns.unwrap_or(invocation::DEFAULT_TURNS), "turn")
            }
            "error_max_structured_output_retries" => bad_output(&said),
            // The program has made its own retries.
            _ if self.result["api_error_status"] == 401 => {
                Failure::fatal(format!("`claude` says: {said}")).help(LOG_IN)
            }
            _ => Failure::fatal(format!("`claude` says: {said}")),
        }
    }
}

fn check_servers(init: &Value, servers: &[Attached]) -> Result<(), Failure> {
    for Attached { server, key, .. } in servers {
        let entry = items(&init["mcp_servers"]).find(|entry| entry["name"] == *key);
        match entry.map_or("missing", |entry| text(&entry["status"])) {
            "connected" => {}
            status => {
                let status = format!("`claude` lists it as {status}");
                return Err(vendor::server_failure(server, &status, None));
            }
        }
    }
    Ok(())
}

fn retry(line: &Value) -> Activity {
    let count = |key| line[key].as_u64().unwrap_or(0) as u32;
    Activity::Retry {
        attempt: count("attempt"),
        max_attempts: count("max_retries").saturating_add(1),
        error: text(&line["error"]).into(),
        error_type: "ProviderError".into(),
        delay_seconds: line["retry_delay_ms"].as_f64().unwrap_or(0.0) / 1000.0,
    }
}

fn bad_output(why: &str) -> Failure {
    let message = format!("the model gave no structured output that fits `output`: {why}");
    Failure { kind: FailureKind::BadOutput, ..Failure::fatal(message) }
        .help("say more in the prompt or the field's `description`")
}
