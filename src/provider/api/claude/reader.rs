//! Builds a message from the Messages API's events.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::event::Usage;
use crate::provider::api::{Call, Reader, Stop, Turn, list, parse_arguments, text};

#[derive(Default)]
pub struct Message {
    blocks: BTreeMap<u64, Block>,
    stop_reason: Option<String>,
    /// Why the model refused.
    explanation: String,
    usage: Usage,
}

#[derive(Default)]
struct Block {
    /// Kept as they came, since thinking must go back unchanged, with its signature.
    fields: Map<String, Value>,
    partial_json: String,
}

impl Reader for Message {
    fn read(&mut self, event: Value) {
        let index = event["index"].as_u64().unwrap_or_default();
        match text(&event["type"]) {
            "message" => self.start(&event),
            "message_start" => self.start(&event["message"]),
            "content_block_start" => self.open(index, &event["content_block"]),
            "content_block_delta" => self.blocks.entry(index).or_default().extend(&event["delta"]),
            "message_delta" => self.update(&event["delta"], &event["usage"]),
            _ => {}
        }
    }

    fn has_stopped(&self) -> bool {
        self.stop_reason.is_some()
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(self) -> Turn {
        let stop = match self.stop_reason.as_deref() {
            Some("pause_turn") => Stop::Paused,
            Some("max_tokens") => Stop::TokenLimit,
            Some("model_context_window_exceeded") => Stop::ContextFull,
            Some("refusal") => Stop::Refused(self.explanation),
            _ => Stop::Finished,
        };
        let (mut said, mut reasoning, mut calls) = (String::new(), String::new(), Vec::new());
        let mut content = Vec::new();
        for Block { fields, partial_json } in self.blocks.into_values() {
            let mut block = Value::Object(fields);
            said += text(&block["text"]);
            reasoning += text(&block["thinking"]);
            match text(&block["type"]) {
                "tool_use" => {
                    let arguments = match &block["input"] {
                        whole @ Value::Object(_) if partial_json.is_empty() => Ok(whole.clone()),
                        _ => parse_arguments(&partial_json),
                    };
                    let (id, name) = (text(&block["id"]).into(), text(&block["name"]).into());
                    let call = Call { id, name, arguments };
                    block["input"] = call.echo();
                    calls.push(call);
                }
                // The API sends blank text blocks, but does not take them back.
                "text" if text(&block["text"]).trim().is_empty() => continue,
                _ => {}
            }
            content.push(block);
        }
        let message =
            (!content.is_empty()).then(|| json!({"role": "assistant", "content": content}));
        Turn { message, text: said, reasoning, calls, stop }
    }
}

impl Message {
    fn start(&mut self, message: &Value) {
        (0..).zip(list(&message["content"])).for_each(|(index, block)| self.open(index, block));
        self.update(message, &message["usage"]);
    }

    fn open(&mut self, index: u64, block: &Value) {
        let fields = block.as_object().cloned().unwrap_or_default();
        self.blocks.insert(index, Block { fields, partial_json: String::new() });
    }

    fn update(&mut self, ending: &Value, usage: &Value) {
        if let Some(reason) = ending["stop_reason"].as_str() {
            self.stop_reason = Some(reason.into());
            self.explanation = text(&ending["stop_details"]["explanation"]).into();
        }
        // Each count is the total so far, and may be left out or zero once it is known.
        for (count, key) in [
            (&mut self.usage.input, "input_tokens"),
            (&mut self.usage.output, "output_tokens"),
            (&mut self.usage.cache_read, "cache_read_input_tokens"),
            (&mut self.usage.cache_write, "cache_creation_input_tokens"),
        ] {
            *count = usage[key].as_u64().filter(|total| *total > 0).unwrap_or(*count);
        }
    }
}

impl Block {
    fn extend(&mut self, delta: &Value) {
        self.partial_json += text(&delta["partial_json"]);
        for key in ["text", "thinking", "signature"] {
            match (self.fields.get_mut(key), delta[key].as_str()) {
                (_, None) => {}
                (Some(Value::String(so_far)), Some(more)) => *so_far += more,
                (_, Some(first)) => _ = self.fields.insert(key.into(), first.into()),
            }
        }
    }
}
