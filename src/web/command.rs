//! What can be asked of a live run.

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::Refusal;
use crate::event::AnswerOrigin;
use crate::host::answers::Reply;

pub struct Command {
    pub action: Action,
    pub responder: Responder,
}

/// Told once the action has been carried out. Dropping it says that the run has ended.
pub type Responder = oneshot::Sender<Result<(), Refusal>>;

pub enum Action {
    Answer(Answer),
    Guide(String),
    /// With `close`, the process also stops serving.
    Stop {
        close: bool,
    },
    Resume,
}

/// The body of `/api/gate-respond`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    /// The question's address, or its step's name.
    pub agent_name: String,
    pub selected_value: Option<Text>,
    pub additional_input: Option<Text>,
    /// Keeps an answer from going to a later round of the same question.
    pub prompt_id: Option<String>,
    /// By default the page.
    pub source: Option<AnswerOrigin>,
}

/// Text, which may also come as a number, or under the name of its `prompt_for`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Text(pub String);

impl Answer {
    pub fn from_command(
        name: String,
        Reply { value, text }: Reply,
        prompt_id: Option<String>,
    ) -> Self {
        Self {
            agent_name: name,
            selected_value: value.map(Text),
            additional_input: text.map(Text),
            prompt_id,
            source: Some(AnswerOrigin::Command),
        }
    }

    pub fn reply(&self) -> Reply {
        let text = |text: &Option<Text>| text.clone().map(|text| text.0);
        let value = text(&self.selected_value);
        let is_needed = |text: &String| !text.is_empty() || value.is_none();
        Reply { text: text(&self.additional_input).filter(is_needed), value }
    }
}

impl TryFrom<serde_json::Value> for Text {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        use serde_json::Value;
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) => Ok(Self(number.to_string())),
            Value::Object(fields) if fields.len() <= 1 => {
                fields.into_values().next().map_or(Ok(Self(String::new())), Self::try_from)
            }
            _ => Err("expected text"),
        }
    }
}
