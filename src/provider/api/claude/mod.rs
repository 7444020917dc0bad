//! Anthropic's Messages API.

mod reader;
mod thinking;

use reqwest::header::HeaderValue;
use serde_json::{Value, json};

use super::endpoint::{Endpoint, Settings};
use super::tools::{FINAL_RESULT, Tool, is_viewable};
use super::{Call, Dialect, Opening, object};
use crate::ir::Provider;
use crate::mcp::ModelResult;
use crate::provider::{Failure, Setup};
use thinking::{Generation, Thinking};

const DEFAULT_MAX_TOKENS: u32 = 8192;

pub struct Claude;

impl Dialect for Claude {
    const PROVIDER: Provider = Provider::Claude;
    type Reader = reader::Message;

    fn endpoint(setup: &Setup) -> Result<Endpoint, Failure> {
        let mut settings = Settings::new(setup, Self::PROVIDER);
        let base = settings.base_url("ANTHROPIC_BASE_URL", "https://api.anthropic.com")?;
        let mut key = settings.written("api_key", |mapping| &mapping.api_key);
        let mut token = settings.written("auth_token", |mapping| &mapping.bearer_token);
        if key.is_none() && token.is_none() {
            key = settings.variable("ANTHROPIC_API_KEY");
            token = settings.variable("ANTHROPIC_AUTH_TOKEN");
        }
        if key.is_none() && token.is_none() {
            return Err(Failure::fatal("the claude provider has no API key").help(
                "set `ANTHROPIC_API_KEY` in the environment, or `api_key` under `runtime.provider`",
            ));
        }
        if let Some(key) = key {
            settings.key("x-api-key", "", key)?;
        }
        if let Some(token) = token {
            settings.key("authorization", "Bearer ", token)?;
        }
        settings.headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        let versioned = base.path().trim_end_matches('/').ends_with("/v1");
        settings.finish(base, if versioned { "/messages" } else { "/v1/messages" })
    }

    fn opening(opening: &Opening) -> Result<Value, Failure> {
        let Opening { request, model, runtime, .. } = *opening;
        let generation = Generation::of(model);
        let thinking = request.effort.map(|effort| Thinking::new(model, effort)).transpose()?;
        let max_tokens = runtime.max_tokens.as_ref().map_or(DEFAULT_MAX_TOKENS, |set| set.value);
        let room = thinking.as_ref().map_or(0, |thinking| thinking.least_max_tokens);
        let temperature =
            opening.temperature(thinking.is_some() || generation == Generation::Adaptive);

        // A model that cannot be forced to call a tool is asked to.
        let structured = request.output.is_some();
        let forced = structured && thinking.is_none() && generation.can_be_forced();
        let plea = format!("Give your final answer by calling the `{FINAL_RESULT}` tool.");
        let plea = (structured && !forced).then_some(plea.as_str());
        let system = Vec::from_iter(opening.system_prompt().into_iter().chain(plea)).join("\n\n");

        let tools: Vec<_> = opening.tools.iter().map(tool).collect();
        Ok(object([
            ("model", json!(model)),
            ("stream", json!(true)),
            ("max_tokens", json!(max_tokens.max(room))),
            ("temperature", json!(temperature)),
            ("thinking", json!(thinking.as_ref().map(|thinking| &thinking.mode))),
            ("output_config", json!(thinking.map(|thinking| thinking.output_config))),
            ("system", json!((!system.is_empty()).then_some(system))),
            ("tools", json!((!tools.is_empty()).then_some(tools))),
            ("tool_choice", json!(forced.then(|| json!({"type": "any"})))),
            ("messages", json!([{"role": "user", "content": request.prompt}])),
        ]))
    }

    fn results(results: Vec<(&Call, ModelResult)>) -> Vec<Value> {
        let blocks: Vec<_> =
            results.iter().map(|(call, result)| tool_result(call, result)).collect();
        vec![json!({"role": "user", "content": blocks})]
    }
}

fn tool(tool: &Tool) -> Value {
    object([
        ("name", json!(tool.name)),
        ("description", json!(tool.description)),
        ("input_schema", tool.parameters.clone()),
    ])
}

fn tool_result(call: &Call, result: &ModelResult) -> Value {
    // The API refuses a blank text block.
    let text = if result.text.trim().is_empty() { "(no text)" } else { &result.text };
    let images = result.images.iter().filter(is_viewable).map(|image| {
        let source = json!({"type": "base64", "media_type": image.mime_type, "data": image.base64});
        json!({"type": "image", "source": source})
    });
    let content: Vec<_> =
        [json!({"type": "text", "text": text})].into_iter().chain(images).collect();
    json!({
        "type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": result.is_error,
    })
}
