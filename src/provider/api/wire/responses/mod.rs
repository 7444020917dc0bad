//! OpenAI's Responses API.

mod reader;

use serde_json::{Value, json};

use super::{Payload, data_url};
use crate::provider::api::object;
use crate::provider::api::tools::Tool;
use crate::provider::api::transcript::{Message, ToolResult};
pub use reader::ResponseReader;

pub fn body(payload: &Payload) -> Value {
    let user = |text: &str| json!({"role": "user", "content": text});
    let mut input = vec![user(&payload.transcript.first_message())];
    for message in payload.transcript.messages() {
        match message {
            Message::User(text) => input.push(user(text)),
            Message::Model(turn) => input.extend_from_slice(&turn.items),
            Message::Results(results) => input.extend(results.iter().map(tool_result)),
        }
    }
    let format = payload.response_schema.map(|schema| {
        let format =
            json!({"type": "json_schema", "name": "answer", "schema": schema, "strict": false});
        json!({"format": format})
    });
    object([
        ("model", json!(payload.model)),
        ("stream", json!(true)),
        // By default OpenAI keeps every response for 30 days or more.
        ("store", json!(false)),
        ("include", json!(payload.encrypted_reasoning.then_some(["reasoning.encrypted_content"]))),
        ("max_output_tokens", json!(payload.max_tokens)),
        ("temperature", json!(payload.temperature)),
        ("reasoning", json!(payload.effort.map(|effort| json!({"effort": effort.name()})))),
        ("instructions", json!(payload.system_prompt)),
        ("tools", payload.tools_as(tool)),
        ("tool_choice", json!(payload.force_tool.then_some("required"))),
        ("text", json!(format)),
        ("input", input.into()),
    ])
}

fn tool(tool: &Tool) -> Value {
    object([
        ("type", json!("function")),
        ("name", json!(tool.name)),
        ("description", json!(tool.description)),
        ("parameters", tool.parameters.clone()),
        // Strict mode would make every optional parameter required.
        ("strict", json!(false)),
    ])
}

fn tool_result(result: &ToolResult) -> Value {
    let mut output = json!(result.marked_text());
    if !result.images.is_empty() {
        let image = |image| json!({"type": "input_image", "image_url": data_url(image)});
        let text = json!({"type": "input_text", "text": output});
        output = [text].into_iter().chain(result.images.iter().map(image)).collect();
    }
    json!({"type": "function_call_output", "call_id": result.call_id, "output": output})
}
