//! The formats on the wire. Each turns a [`Payload`] into a request's body, and a reply into a [`Turn`].

mod completions;
mod messages;
mod responses;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::tools::Tool;
use super::transcript::Transcript;
use crate::event::Usage;
use crate::ir::Effort;
use crate::mcp::Image;
use crate::provider::structured;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    /// Anthropic's Messages API.
    Messages,
    /// OpenAI's Responses API.
    Responses,
    /// OpenAI's Chat Completions API, which many other servers speak too.
    Completions,
}

impl Wire {
    /// Below the API's root.
    pub fn path(self) -> &'static str {
        match self {
            Self::Messages => "/messages",
            Self::Responses => "/responses",
            Self::Completions => "/chat/completions",
        }
    }

    pub fn body(self, payload: &Payload) -> Value {
        match self {
            Self::Messages => messages::body(payload),
            Self::Responses => responses::body(payload),
            Self::Completions => completions::body(payload),
        }
    }

    pub fn reader(self) -> Box<dyn Reader> {
        match self {
            Self::Messages => Box::<messages::MessageReader>::default(),
            Self::Responses => Box::<responses::ResponseReader>::default(),
            Self::Completions => Box::<completions::CompletionReader>::default(),
        }
    }
}

/// All that one request says. A format leaves out the options that it lacks.
pub struct Payload<'a> {
    pub model: &'a str,
    pub system_prompt: Option<String>,
    pub transcript: &'a Transcript,
    pub tools: Vec<&'a Tool>,
    /// Whether the model must call one of the tools.
    pub force_tool: bool,
    /// A JSON Schema that the server is to hold the reply's text to.
    pub response_schema: Option<&'a Value>,
    pub max_tokens: Option<u32>,
    /// Chat Completions has two names for `max_tokens`.
    pub max_tokens_key: &'static str,
    pub temperature: Option<f64>,
    pub effort: Option<Effort>,
    /// Given in place of the effort, to a Claude that takes no effort.
    pub thinking_budget: Option<u32>,
    pub cache: Option<CacheMarker>,
    /// Whether to ask for the usage at the end of the stream.
    pub stream_usage: bool,
    /// Whether to ask for the reasoning in a form that can be sent back.
    pub encrypted_reasoning: bool,
}

/// Where Anthropic's `cache_control` goes. Either caches the whole request.
#[derive(Clone, Copy, PartialEq)]
pub enum CacheMarker {
    TopLevel,
    LastBlock,
}

impl Payload<'_> {
    /// `cache_control`, if this is its place.
    fn cache_control(&self, place: CacheMarker) -> Value {
        json!((self.cache == Some(place)).then(|| json!({"type": "ephemeral"})))
    }

    /// The tools in a format's own shape; null if there are none, as an empty list is refused.
    fn tools_as(&self, shape: fn(&Tool) -> Value) -> Value {
        match &self.tools[..] {
            [] => Value::Null,
            tools => tools.iter().copied().map(shape).collect(),
        }
    }
}

/// Puts a turn together from the events of a stream, or from the one document of a server that
/// does not stream.
pub trait Reader {
    fn read(&mut self, event: &Value);

    fn progress(&self) -> &Progress;

    fn finish(&mut self) -> Turn;
}

/// What is known of a reply, even if it breaks off.
#[derive(Default)]
pub struct Progress {
    /// The model that is answering.
    pub model: Option<String>,
    /// Why it stopped, in the service's words.
    pub finish_reason: Option<String>,
    /// Whether the last event of the stream has come.
    pub ended: bool,
    /// Zero until the server says otherwise.
    pub usage: Usage,
    /// How much the model has written.
    pub output_bytes: usize,
}

impl Progress {
    fn note_model(&mut self, reply: &Value) {
        if self.model.is_none() {
            self.model = reply["model"].as_str().filter(|name| !name.is_empty()).map(str::to_owned);
        }
    }

    /// Both of OpenAI's formats count cached tokens as part of the input.
    fn note_openai_usage(&mut self, usage: &Value, input_key: &str, output_key: &str) {
        let Some(all_input) = count(&usage[input_key]) else { return };
        let details = &usage[format!("{input_key}_details")];
        let [cache_read, cache_write, output, total] = [
            &details["cached_tokens"],
            &details["cache_write_tokens"],
            &usage[output_key],
            &usage["total_tokens"],
        ]
        .map(|value| count(value).unwrap_or(0));
        self.usage = Usage {
            input: all_input.saturating_sub(cache_read + cache_write),
            // Some servers count reasoning only in the total.
            output: output.max(total.saturating_sub(all_input)),
            cache_read,
            cache_write,
        };
    }
}

/// A number of tokens above zero, capped so that no sum of them overflows.
fn count(value: &Value) -> Option<u64> {
    value.as_u64().filter(|count| *count > 0).map(|count| count.min(u32::MAX.into()))
}

/// One message from the model.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    /// Its parts as they are sent back, in the format that they came in.
    pub items: Vec<Value>,
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    pub stop: Stop,
}

impl Turn {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.text.trim().is_empty()
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Stop {
    Finished,
    /// The server wants the conversation back, to go on with the same turn.
    Paused,
    TokenLimit,
    ContextFull,
    /// With the reason, if one was given.
    Refused(String),
    /// An error, or a reason that we do not know. Nothing of the turn may be used.
    Abandoned,
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    /// Unique within its turn.
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them.
    pub written: String,
    /// The error says what is wrong with them.
    pub arguments: Result<Value, String>,
}

impl Call {
    /// Some servers give a call no id, or that of an `earlier` one in the turn.
    fn new(id: &str, name: &str, written: String, earlier: &[Call]) -> Self {
        let id = if id.is_empty() || earlier.iter().any(|call| call.id == id) {
            // Mistral's chat template insists on nine letters or digits.
            std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
        } else {
            id.to_owned()
        };
        // A tool without parameters may be called with no text at all.
        let parsed = serde_json::from_str(if written.trim().is_empty() { "{}" } else { &written });
        let arguments = parsed.map_err(|error| structured::json_problem(&error));
        Self { id, name: name.to_owned(), written, arguments }
    }

    /// The arguments to send back. Servers refuse a conversation that holds faulty ones.
    fn echo(&self) -> Value {
        let object = self.arguments.as_ref().ok().filter(|arguments| arguments.is_object());
        object.cloned().unwrap_or_else(|| json!({}))
    }
}

/// Arguments belong in a string, but some servers give the object itself.
fn arguments_text(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        object => object.to_string(),
    }
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.mime_type, image.base64)
}
