//! Builds a turn from the Messages API's events.

use std::collections::BTreeMap;
use std::mem;

use serde_json::{Map, Value};

use crate::provider::api::wire::{Call, Progress, Reader, Stop, Turn, arguments_text, count};
use crate::provider::api::{list, text};

#[derive(Default)]
pub struct MessageReader {
    blocks: BTreeMap<u64, Block>,
    /// Why the model refused.
    explanation: String,
    progress: Progress,
}

#[derive(Default)]
struct Block {
    /// Kept as they came, since thinking must go back unchanged, with its signature.
    fields: Map<String, Value>,
    partial_json: String,
}

impl Reader for MessageReader {
    fn read(&mut self, event: &Value) {
        let index = event["index"].as_u64().unwrap_or_default();
        match text(&event["type"]) {
            "message" => self.start(event),
            "message_start" => self.start(&event["message"]),
            "content_block_start" => self.open(index, &event["content_block"]),
            "content_block_delta" => self.extend(index, &event["delta"]),
            "message_delta" => self.update(&event["delta"], &event["usage"]),
            "message_stop" => self.progress.ended = true,
            _ => self.update(&Value::Null, &event["usage"]),
        }
    }

    fn progress(&self) -> &Progress {
        &self.progress
    }

    fn finish(&mut self) -> Turn {
        let (mut said, mut reasoning) = (String::new(), String::new());
        let (mut items, mut calls) = (Vec::new(), Vec::new());
        for Block { fields, partial_json } in mem::take(&mut self.blocks).into_values() {
            let mut block = Value::Object(fields);
            said += text(&block["text"]);
            reasoning += text(&block["thinking"]);
            match text(&block["type"]) {
                "tool_use" => {
                    let streamed = Some(partial_json).filter(|json| !json.is_empty());
                    let written = streamed.unwrap_or_else(|| arguments_text(&block["input"]));
                    let call = Call::new(text(&block["id"]), text(&block["name"]), written, &calls);
                    (block["id"], block["input"]) = (call.id.clone().into(), call.echo());
                    calls.push(call);
                }
                // The API sends blank text blocks, but does not take them back.
                "text" if text(&block["text"]).trim().is_empty() => continue,
                _ => {}
            }
            items.push(block);
        }
        let stop = match self.progress.finish_reason.as_deref() {
            Some("end_turn" | "stop_sequence") => Stop::Finished,
            Some("tool_use") if !calls.is_empty() => Stop::Finished,
            Some("pause_turn") => Stop::Paused,
            Some("max_tokens") => Stop::TokenLimit,
            Some("model_context_window_exceeded") => Stop::ContextFull,
            Some("refusal") => Stop::Refused(mem::take(&mut self.explanation)),
            _ => Stop::Abandoned,
        };
        Turn { items, text: said, reasoning, calls, stop }
    }
}

impl MessageReader {
    fn start(&mut self, message: &Value) {
        self.progress.note_model(message);
        (0..).zip(list(&message["content"])).for_each(|(index, block)| self.open(index, block));
        self.update(message, &message["usage"]);
    }

    fn open(&mut self, index: u64, block: &Value) {
        let fields = block.as_object().cloned().unwrap_or_default();
        self.blocks.insert(index, Block { fields, partial_json: String::new() });
    }

    fn extend(&mut self, index: u64, delta: &Value) {
        let block = self.blocks.entry(index).or_default();
        block.partial_json += text(&delta["partial_json"]);
        for key in ["text", "thinking", "signature"] {
            match (block.fields.get_mut(key), delta[key].as_str()) {
                (_, None) => {}
                (Some(Value::String(so_far)), Some(more)) => *so_far += more,
                (_, Some(first)) => _ = block.fields.insert(key.into(), first.into()),
            }
        }
        for key in ["text", "thinking", "partial_json"] {
            self.progress.output_bytes += text(&delta[key]).len();
        }
    }

    fn update(&mut self, ending: &Value, usage: &Value) {
        if let Some(reason) = ending["stop_reason"].as_str() {
            self.progress.finish_reason = Some(reason.into());
            self.explanation = text(&ending["stop_details"]["explanation"]).into();
        }
        // Each count is the total so far, and may be left out or zero once it is known.
        let known = &mut self.progress.usage;
        for (total, key) in [
            (&mut known.input, "input_tokens"),
            (&mut known.output, "output_tokens"),
            (&mut known.cache_read, "cache_read_input_tokens"),
            (&mut known.cache_write, "cache_creation_input_tokens"),
        ] {
            *total = count(&usage[key]).unwrap_or(*total);
        }
    }
}
