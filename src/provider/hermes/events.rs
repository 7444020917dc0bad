//! Reads what the shim prints.

use serde::Deserialize;
use serde_json::Value;

use crate::event::{Activity, Usage};
use crate::provider::Failure;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    // One of these four answers the settings.
    Ready { version: String },
    NotInstalled,
    UnknownToolset { name: String, known: Vec<String> },
    NoLogin { message: String },

    Turn,
    Message { text: String },
    Reasoning { text: String },
    ToolStart { tool: String, arguments: Value },
    ToolComplete { tool: String, result: String },
    Spent { model: String, usage: Usage },

    // One of these three answers a prompt.
    Answer { text: String, model: String },
    OutOfIterations { limit: u32 },
    Failed { message: String },
}

#[derive(Default)]
pub struct Transcript {
    /// The model that last answered.
    pub model: String,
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
            Event::ToolStart { tool, arguments } => {
                Activity::ToolStart { id: None, tool, arguments }
            }
            Event::ToolComplete { tool, result } => {
                Activity::ToolComplete { id: None, tool, result, is_error: false }
            }
            Event::Spent { model, usage } => Activity::Spent { model, usage, cost_usd: None },
            Event::Answer { text, model } => {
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
