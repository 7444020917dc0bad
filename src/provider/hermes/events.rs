//! Reads what the shim prints.

use serde::Deserialize;
use serde_json::Value;

use crate::event::{Activity, Usage};
use crate::provider::{Failure, vendor};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    // One of these four answers the settings.
    Ready {
        version: String,
    },
    NotInstalled,
    UnknownToolset {
        name: String,
        known: Vec<String>,
    },
    NoLogin {
        message: String,
    },

    Turn,
    /// The shim waits for permission to call the model.
    Request,
    Message {
        text: String,
    },
    Reasoning {
        text: String,
    },
    ToolStart {
        id: Option<String>,
        tool: String,
        arguments: Value,
    },
    ToolComplete {
        id: Option<String>,
        tool: String,
        result: String,
        is_error: bool,
    },
    Spent {
        model: String,
        usage: Option<Usage>,
    },

    /// The messages so far, if they were asked for.
    History {
        messages: Value,
    },

    // One of these three answers a prompt.
    Answer {
        text: String,
        model: String,
        finish_reason: String,
    },
    OutOfIterations {
        limit: u32,
    },
    Failed {
        message: String,
    },
}

#[derive(Default)]
pub struct Transcript {
    /// The model that last answered.
    pub model: String,
    pub history: Value,
    turns: u32,
}

impl Transcript {
    /// Reports an event, and gives its text if it answers what was sent.
    pub fn note(
        &mut self,
        event: Event,
        report: &dyn Fn(Activity),
    ) -> Result<Option<String>, Failure> {
        report(match event {
            Event::Ready { version } => return Ok(Some(version)),
            Event::NotInstalled => return Err(super::not_installed()),
            Event::UnknownToolset { name, known } => return Err(unknown_toolset(&name, &known)),
            Event::NoLogin { message } => {
                return Err(says(&message).help(
                    "run `hermes model`, or write `base_url` and `api_key` in the provider mapping",
                ));
            }
            Event::Turn => {
                self.turns += 1;
                Activity::TurnStart { turn: self.turns }
            }
            Event::Message { text } => Activity::Message(text),
            Event::Reasoning { text } => Activity::Reasoning(text),
            Event::Request => return Ok(None),
            Event::History { messages } => {
                self.history = messages;
                return Ok(None);
            }
            Event::ToolStart { id, tool, arguments } => Activity::ToolStart { id, tool, arguments },
            Event::ToolComplete { id, tool, result, is_error } => {
                Activity::ToolComplete { id, tool, result, is_error }
            }
            Event::Spent { model, usage } => match usage.filter(|it| *it != Usage::default()) {
                Some(usage) => Activity::Spent { model, usage, cost_usd: None },
                None => Activity::Uncounted { model },
            },
            Event::Answer { text, model, finish_reason } => {
                vendor::check_finish(&finish_reason)?;
                if text.trim().is_empty() {
                    return Err(Failure::fatal(vendor::EMPTY_REPLY));
                }
                self.model = model;
                report(Activity::Message(text.clone()));
                return Ok(Some(text));
            }
            Event::OutOfIterations { limit } => {
                return Err(Failure::out_of_iterations(limit, "request"));
            }
            Event::Failed { message } => return Err(says(&message)),
        });
        Ok(None)
    }
}

fn says(message: &str) -> Failure {
    Failure::fatal(format!("`hermes` says: {message}"))
}

fn unknown_toolset(name: &str, known: &[String]) -> Failure {
    // The others are bundles for chat platforms.
    let usual = known.iter().map(String::as_str).filter(|name| !name.starts_with("hermes-"));
    Failure::fatal(format!("`hermes` has no toolset `{name}`"))
        .help(format!("`hermes_toolsets` takes {}", usual.collect::<Vec<_>>().join(", ")))
}
