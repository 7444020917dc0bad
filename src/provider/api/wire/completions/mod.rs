//! OpenAI's Chat Completions API, which many other servers speak too.

mod reader;

use serde_json::{Value, json};

use super::{CacheMarker, Payload, data_url};
use crate::ir::Effort;
use crate::provider::api::object;
use crate::provider::api::tools::Tool;
use crate::provider::api::transcript::{Message, ToolResult};
pub use reader::CompletionReader;

pub fn body(payload: &Payload) -> Value {
    let response_format = payload.response_schema.map(
        |schema| json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}),
    );
    object([
        ("model", json!(payload.model)),
        ("stream", json!(true)),
        ("stream_options", json!(payload.stream_usage.then(|| json!({"include_usage": true})))),
        (payload.max_tokens_key, json!(payload.max_tokens)),
        ("temperature", json!(payload.temperature)),
        ("reasoning_effort", json!(payload.effort.map(Effort::name))),
        ("cache_control", payload.cache_control(CacheMarker::TopLevel)),
        ("tools", payload.tools_as(tool)),
        ("tool_choice", json!(payload.force_tool.then_some("required"))),
        ("response_format", json!(response_format)),
        ("messages", messages(payload).into()),
    ])
}

fn messages(payload: &Payload) -> Vec<Value> {
    let system =
        payload.system_prompt.iter().map(|text| json!({"role": "system", "content": text}));
    let mut messages: Vec<_> = system.collect();
    push_user(&mut messages, &payload.transcript.first_message());
    // Servers refuse calls and results in a request that offers no tools, so they go as text.
    let as_text = payload.tools.is_empty();
    for message in payload.transcript.messages() {
        match message {
            Message::User(text) => push_user(&mut messages, text),
            Message::Model(turn) if as_text && !turn.calls.is_empty() => {
                let arguments = turn.calls.iter().map(|call| call.written.as_str());
                let parts: Vec<_> = [turn.text.as_str()].into_iter().chain(arguments).collect();
                let content = Some(parts.join("\n")).filter(|text| !text.trim().is_empty());
                let content = content.as_deref().map_or("{}", str::trim);
                messages.push(json!({"role": "assistant", "content": content}));
            }
            Message::Model(turn) => messages.extend_from_slice(&turn.items),
            Message::Results(results) if as_text => {
                results.iter().for_each(|result| push_user(&mut messages, &result.text));
            }
            Message::Results(results) => push_results(&mut messages, results),
        }
    }
    messages
}

/// Many chat templates refuse two messages from the user in a row.
fn push_user(messages: &mut Vec<Value>, text: &str) {
    let last = messages.last_mut().filter(|last| last["role"] == "user");
    match last.map(|last| &mut last["content"]) {
        Some(Value::String(content)) => *content += &format!("\n\n{text}"),
        _ => messages.push(json!({"role": "user", "content": text})),
    }
}

fn push_results(messages: &mut Vec<Value>, results: &[ToolResult]) {
    // A tool's message holds only text, so images follow in one from the user.
    let mut images = Vec::new();
    for result in results {
        let content = result.marked_text();
        messages.push(json!({"role": "tool", "tool_call_id": result.call_id, "content": content}));
        for image in &result.images {
            images.push(json!({"type": "text", "text": format!("From `{}`:", result.tool)}));
            images.push(json!({"type": "image_url", "image_url": {"url": data_url(image)}}));
        }
    }
    messages.extend((!images.is_empty()).then(|| json!({"role": "user", "content": images})));
}

fn tool(tool: &Tool) -> Value {
    let function = object([
        ("name", json!(tool.name)),
        ("description", json!(tool.description)),
        ("parameters", tool.parameters.clone()),
    ]);
    json!({"type": "function", "function": function})
}
