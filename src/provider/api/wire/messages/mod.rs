//! Anthropic's Messages API.

mod reader;

use serde_json::{Value, json};

use super::{CacheMarker, Payload};
use crate::provider::api::object;
use crate::provider::api::tools::Tool;
use crate::provider::api::transcript::{Message, ToolResult};
pub use reader::MessageReader;

pub fn body(payload: &Payload) -> Value {
    let (thinking, output_config) = match (payload.thinking_budget, payload.effort) {
        (Some(budget), _) => (json!({"type": "enabled", "budget_tokens": budget}), Value::Null),
        (None, Some(effort)) => (json!({"type": "adaptive"}), json!({"effort": effort.name()})),
        (None, None) => (Value::Null, Value::Null),
    };
    object([
        ("model", json!(payload.model)),
        ("stream", json!(true)),
        ("max_tokens", json!(payload.max_tokens)),
        ("temperature", json!(payload.temperature)),
        ("thinking", thinking),
        ("output_config", output_config),
        ("cache_control", payload.cache_control(CacheMarker::TopLevel)),
        ("system", json!(payload.system_prompt)),
        ("tools", payload.tools_as(tool)),
        ("tool_choice", json!(payload.force_tool.then(|| json!({"type": "any"})))),
        ("messages", messages(payload).into()),
    ])
}

fn messages(payload: &Payload) -> Vec<Value> {
    let message = |role, content: Value| json!({"role": role, "content": content});
    let mut messages = vec![message("user", payload.transcript.first_message().into())];
    messages.extend(payload.transcript.messages().map(|entry| match entry {
        Message::User(text) => message("user", json!(text)),
        Message::Model(turn) => message("assistant", json!(turn.items)),
        Message::Results(results) => message("user", results.iter().map(tool_result).collect()),
    }));
    let marker = payload.cache_control(CacheMarker::LastBlock);
    if let Some(last) = messages.last_mut().filter(|_| !marker.is_null()) {
        let content = &mut last["content"];
        if content.is_string() {
            *content = json!([{"type": "text", "text": content}]);
        }
        if let Some(block) = content.as_array_mut().and_then(|blocks| blocks.last_mut()) {
            block["cache_control"] = marker;
        }
    }
    messages
}

fn tool(tool: &Tool) -> Value {
    object([
        ("name", json!(tool.name)),
        ("description", json!(tool.description)),
        ("input_schema", tool.parameters.clone()),
    ])
}

fn tool_result(result: &ToolResult) -> Value {
    let images = result.images.iter().map(|image| {
        let source = json!({"type": "base64", "media_type": image.mime_type, "data": image.base64});
        json!({"type": "image", "source": source})
    });
    let content: Value =
        [json!({"type": "text", "text": result.text})].into_iter().chain(images).collect();
    json!({
        "type": "tool_result", "tool_use_id": result.call_id,
        "content": content, "is_error": result.is_error,
    })
}
