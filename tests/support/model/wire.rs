//! A reply as each API puts it on the wire.

use serde_json::{Value, json};

use super::{Body, Reply, Request, list};

const INPUT_TOKENS: u64 = 100;
const OUTPUT_TOKENS: u64 = 10;

/// A whole HTTP response. `serial` keeps the ids of messages and tool calls apart.
pub fn response(reply: &Reply, request: &Request, serial: usize) -> Vec<u8> {
    let (status, content_type, body) = match &reply.body {
        Body::Raw { status, content_type, text } => (*status, *content_type, text.clone()),
        _ => {
            let model = &request.body["model"];
            let (events, whole) = if request.is_anthropic() {
                let whole = message(reply, model, serial);
                (stream(message_events(&whole)), whole)
            } else if request.is_responses() {
                let whole = model_response(reply, model, serial);
                (stream(response_events(&whole)), whole)
            } else {
                let whole = completion(reply, model, serial);
                (stream(chunks(&whole)) + "data: [DONE]\n\n", whole)
            };
            if request.body["stream"] == true {
                (200, "text/event-stream", events)
            } else {
                (200, "application/json", whole.to_string())
            }
        }
    };
    let mut head = format!("HTTP/1.1 {status} Scripted\r\ncontent-type: {content_type}\r\n");
    for (name, value) in &reply.headers {
        head += &format!("{name}: {value}\r\n");
    }
    // A reply to `HEAD`, which has no body of its own either, must be empty.
    let body = if request.body.is_null() { "" } else { &body };
    format!("{head}content-length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

pub fn stream(events: impl IntoIterator<Item = Value>) -> String {
    let event = |event: Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.into_iter().map(event).collect()
}

fn message(reply: &Reply, model: &Value, serial: usize) -> Value {
    let mut content = Vec::new();
    if let Some(thinking) = &reply.thinking {
        content.push(json!({"type": "thinking", "thinking": thinking, "signature": "signed"}));
    }
    content.extend(reply.text.iter().map(|text| json!({"type": "text", "text": text})));
    for (index, (name, input)) in reply.calls.iter().enumerate() {
        let id = format!("toolu_{serial}_{index}");
        content.push(json!({"type": "tool_use", "id": id, "name": name, "input": input}));
    }
    let usual_stop = if reply.calls.is_empty() { "end_turn" } else { "tool_use" };
    json!({
        "id": format!("msg_{serial}"), "type": "message", "role": "assistant", "model": model,
        "content": content,
        "stop_reason": reply.stop.as_deref().unwrap_or(usual_stop), "stop_sequence": null,
        "usage": {
            "input_tokens": reply.input.unwrap_or(INPUT_TOKENS), "output_tokens": OUTPUT_TOKENS,
            "cache_read_input_tokens": reply.cache_read,
            "cache_creation_input_tokens": reply.cache_write,
        },
    })
}

fn message_events(message: &Value) -> Vec<Value> {
    let mut start = message.clone();
    (start["content"], start["stop_reason"]) = (json!([]), Value::Null);
    start["usage"]["output_tokens"] = json!(1);
    let mut events = vec![json!({"type": "message_start", "message": start})];
    for (index, block) in list(&message["content"]).iter().enumerate() {
        let mut empty = block.clone();
        let mut deltas = Vec::new();
        for key in ["text", "thinking", "signature"] {
            if let Some(text) = block[key].as_str() {
                empty[key] = json!("");
                // A signature comes whole.
                let parts = if key == "signature" { vec![text.into()] } else { pieces(text) };
                let kind = format!("{key}_delta");
                deltas.extend(parts.iter().map(|part| json!({"type": kind, key: part})));
            }
        }
        if let Some(input) = block.get("input") {
            empty["input"] = json!({});
            let delta = |part| json!({"type": "input_json_delta", "partial_json": part});
            deltas.extend(pieces(&input.to_string()).into_iter().map(delta));
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let (stop, usage) = (&message["stop_reason"], json!({"output_tokens": OUTPUT_TOKENS}));
    let delta = json!({"stop_reason": stop, "stop_sequence": null});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn completion(reply: &Reply, model: &Value, serial: usize) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text});
    if let Some(thinking) = &reply.thinking {
        message["reasoning_content"] = json!(thinking);
    }
    if !reply.calls.is_empty() {
        let call = |(index, (name, arguments)): (usize, &(String, Value))| {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            json!({"id": format!("call_{serial}_{index}"), "type": "function", "function": function})
        };
        message["tool_calls"] = reply.calls.iter().enumerate().map(call).collect();
    }
    let usual_stop = if reply.calls.is_empty() { "stop" } else { "tool_calls" };
    let stop = reply.stop.as_deref().unwrap_or(usual_stop);
    json!({
        "id": format!("chat_{serial}"), "object": "chat.completion", "created": 1, "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        "usage": openai_usage(reply, "prompt_tokens", "completion_tokens"),
    })
}

fn openai_usage(reply: &Reply, input_key: &str, output_key: &str) -> Value {
    let input = reply.input.unwrap_or(INPUT_TOKENS) + reply.cache_read + reply.cache_write;
    let details =
        json!({"cached_tokens": reply.cache_read, "cache_write_tokens": reply.cache_write});
    json!({
        input_key: input, format!("{input_key}_details"): details,
        output_key: OUTPUT_TOKENS, "total_tokens": input + OUTPUT_TOKENS,
    })
}

/// A stop reason makes it incomplete.
fn model_response(reply: &Reply, model: &Value, serial: usize) -> Value {
    let reasoning = reply.thinking.iter().map(|thinking| {
        let summary = json!([{"type": "summary_text", "text": thinking}]);
        let id = format!("rs_{serial}");
        json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": "signed"})
    });
    let text = reply.text.iter().map(|text| {
        let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
        let id = format!("msg_{serial}");
        json!({"type": "message", "id": id, "role": "assistant", "content": content})
    });
    let calls = reply.calls.iter().enumerate().map(|(index, (name, arguments))| {
        json!({
            "type": "function_call", "id": format!("fc_{serial}_{index}"), "name": name,
            "call_id": format!("call_{serial}_{index}"), "arguments": arguments.to_string(),
        })
    });
    json!({
        "id": format!("resp_{serial}"), "object": "response", "created_at": 1, "model": model,
        "status": if reply.stop.is_some() { "incomplete" } else { "completed" }, "error": null,
        "incomplete_details": reply.stop.as_ref().map(|reason| json!({"reason": reason})),
        "output": Vec::from_iter(reasoning.chain(text).chain(calls)),
        "usage": openai_usage(reply, "input_tokens", "output_tokens"),
    })
}

fn response_events(response: &Value) -> Vec<Value> {
    let start = json!({"id": response["id"], "model": response["model"], "status": "in_progress"});
    let mut events = vec![json!({"type": "response.created", "response": start})];
    for (index, item) in list(&response["output"]).iter().enumerate() {
        let event = |kind| json!({"type": kind, "output_index": index, "item": item});
        events.extend(["response.output_item.added", "response.output_item.done"].map(event));
    }
    let kind = format!("response.{}", response["status"].as_str().unwrap());
    events.push(json!({"type": kind, "response": response}));
    events
}

fn chunks(completion: &Value) -> Vec<Value> {
    let choice = &completion["choices"][0];
    let mut deltas = vec![json!({"role": "assistant"})];
    for key in ["reasoning_content", "content"] {
        let text = choice["message"][key].as_str();
        deltas.extend(text.into_iter().flat_map(pieces).map(|part| json!({key: part})));
    }
    for (index, call) in list(&choice["message"]["tool_calls"]).iter().enumerate() {
        let mut opening = call.clone();
        (opening["index"], opening["function"]["arguments"]) = (json!(index), json!(""));
        deltas.push(json!({"tool_calls": [opening]}));
        for part in pieces(call["function"]["arguments"].as_str().unwrap()) {
            deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": part}}]}));
        }
    }
    let chunk = |choices: Value, usage: &Value| {
        json!({
            "id": completion["id"], "object": "chat.completion.chunk", "created": 1,
            "model": completion["model"], "choices": choices, "usage": usage,
        })
    };
    let part = |delta: Value, stop: &Value| {
        chunk(json!([{"index": 0, "delta": delta, "finish_reason": stop}]), &Value::Null)
    };
    let ending =
        [part(json!({}), &choice["finish_reason"]), chunk(json!([]), &completion["usage"])];
    deltas.into_iter().map(|delta| part(delta, &Value::Null)).chain(ending).collect()
}

/// Text in about three pieces, so that a client has to join them.
fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters.chunks(characters.len() / 3 + 1).map(String::from_iter).collect()
}
