//! OpenAI's Chat Completions API, which many other servers speak too.

mod reader;

use serde_json::{Value, json};

use super::endpoint::{Endpoint, Settings};
use super::tools::{Tool, is_viewable};
use super::{Call, Dialect, Opening, object};
use crate::ir::{Effort, Provider};
use crate::mcp::ModelResult;
use crate::provider::{Failure, Setup};

const OPENAI: &str = "https://api.openai.com";

pub struct Openai;

impl Dialect for Openai {
    const PROVIDER: Provider = Provider::Openai;
    type Reader = reader::Completion;

    fn endpoint(setup: &Setup) -> Result<Endpoint, Failure> {
        let mut settings = Settings::new(setup, Self::PROVIDER);
        let base = settings.base_url("OPENAI_BASE_URL", OPENAI)?;
        let key = match settings.written("api_key", |mapping| &mapping.api_key) {
            Some(key) => key,
            None if base.origin().ascii_serialization() != OPENAI => {
                let message = "the openai provider needs `api_key` for a server other than OpenAI's";
                return Err(Failure::fatal(message).help(
                    "under `runtime.provider`, write `api_key: \"${OPENAI_API_KEY}\"` to send that \
                     key there, or `api_key: none` if the server needs none",
                ));
            }
            None => settings.variable("OPENAI_API_KEY").ok_or_else(|| {
                Failure::fatal("the openai provider has no API key").help(
                    "set `OPENAI_API_KEY` in the environment, or `api_key` under `runtime.provider`",
                )
            })?,
        };
        settings.key("authorization", "Bearer ", key)?;
        let path = if base.path() == "/" { "/v1/chat/completions" } else { "/chat/completions" };
        settings.finish(base, path)
    }

    fn opening(opening: &Opening) -> Result<Value, Failure> {
        let Opening { request, model, runtime, .. } = *opening;
        let reasoning = Reasoning::of(model);
        let reasons = reasoning == Reasoning::Always
            || (reasoning == Reasoning::WhenAsked && request.effort.is_some());
        // OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
        let limit = match reasoning {
            Reasoning::Always | Reasoning::WhenAsked => "max_completion_tokens",
            Reasoning::Unknown => "max_tokens",
        };
        let system = opening.system_prompt().map(|text| json!({"role": "system", "content": text}));
        let prompt = json!({"role": "user", "content": request.prompt});
        let tools: Vec<_> = opening.tools.iter().map(tool).collect();
        Ok(object([
            ("model", json!(model)),
            ("stream", json!(true)),
            ("stream_options", json!({"include_usage": true})),
            (limit, json!(runtime.max_tokens.as_ref().map(|set| set.value))),
            ("temperature", json!(opening.temperature(reasons))),
            ("reasoning_effort", json!(request.effort.map(Effort::name))),
            ("tools", json!((!tools.is_empty()).then_some(tools))),
            ("tool_choice", json!(request.output.map(|_| "required"))),
            ("messages", system.into_iter().chain([prompt]).collect()),
        ]))
    }

    fn results(results: Vec<(&Call, ModelResult)>) -> Vec<Value> {
        let mut messages = Vec::new();
        // A tool's message holds only text, so images follow in one from the user.
        let mut shown = Vec::new();
        for (call, result) in results {
            let mark = if result.is_error { "Error: " } else { "" };
            let content = format!("{mark}{}", result.text);
            messages.push(json!({"role": "tool", "tool_call_id": call.id, "content": content}));
            for image in result.images.iter().filter(is_viewable) {
                let url = format!("data:{};base64,{}", image.mime_type, image.base64);
                shown.push(json!({"type": "text", "text": format!("From `{}`:", call.name)}));
                shown.push(json!({"type": "image_url", "image_url": {"url": url}}));
            }
        }
        messages.extend((!shown.is_empty()).then(|| json!({"role": "user", "content": shown})));
        messages
    }

    fn drop_images(messages: &mut [Value]) -> bool {
        let mut any = false;
        for message in messages.iter_mut().filter(|message| message["content"].is_array()) {
            message["content"] = json!("The tools also returned images, which cannot be shown.");
            any = true;
        }
        any
    }
}

fn tool(tool: &Tool) -> Value {
    let function = object([
        ("name", json!(tool.name)),
        ("description", json!(tool.description)),
        ("parameters", tool.parameters.clone()),
    ]);
    json!({"type": "function", "function": function})
}

/// When one of OpenAI's models reasons. While it does, it takes no temperature.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Reasoning {
    Always,
    WhenAsked,
    /// An older model, or another vendor's.
    Unknown,
}

impl Reasoning {
    fn of(model: &str) -> Self {
        match model.rsplit('/').next().unwrap_or(model).as_bytes() {
            [b'o', b'1'..=b'9', ..] => Self::Always,
            [b'g', b'p', b't', b'-', b'5'..=b'9', rest @ ..] => {
                let optional = rest.starts_with(b".") || rest.starts_with(b"-chat");
                if optional { Self::WhenAsked } else { Self::Always }
            }
            _ => Self::Unknown,
        }
    }
}
