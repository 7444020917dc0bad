//! Builds a turn from the Responses API's events. Each item comes whole once it is done, so the
//! deltas are only measured.

use std::mem;

use serde_json::Value;

use crate::provider::api::wire::{Call, Progress, Reader, Stop, Turn, arguments_text};
use crate::provider::api::{list, text};

#[derive(Default)]
pub struct ResponseReader {
    items: Vec<Value>,
    progress: Progress,
}

impl Reader for ResponseReader {
    fn read(&mut self, event: &Value) {
        self.progress.output_bytes += text(&event["delta"]).len();
        match text(&event["type"]) {
            "response.output_item.done" => self.items.push(event["item"].clone()),
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                self.end(&event["response"], &kind["response.".len()..]);
            }
            "" if event["output"].is_array() => self.end(event, ""),
            _ => self.progress.note_model(&event["response"]),
        }
    }

    fn progress(&self) -> &Progress {
        &self.progress
    }

    fn finish(&mut self) -> Turn {
        let mut items = mem::take(&mut self.items);
        items.retain(Value::is_object);
        let mut calls = Vec::new();
        for item in items.iter_mut().filter(|item| item["type"] == "function_call") {
            let written = arguments_text(&item["arguments"]);
            let call = Call::new(text(&item["call_id"]), text(&item["name"]), written, &calls);
            item["call_id"] = call.id.clone().into();
            item["arguments"] = call.echo().to_string().into();
            calls.push(call);
        }
        let of_type = |kind: &'static str| items.iter().filter(move |item| item["type"] == kind);
        // Commentary tells of the work, and is no part of the answer.
        let mut said = join(of_type("message").filter(|it| it["phase"] != "commentary"), "text");
        if said.is_empty() && !calls.is_empty() {
            said = join(of_type("message"), "text");
        }
        let (reasoning, refusal) =
            (join(of_type("reasoning"), "text"), join(of_type("message"), "refusal"));
        let stop = match self.progress.finish_reason.as_deref() {
            _ if !refusal.is_empty() => Stop::Refused(refusal),
            Some("completed") => Stop::Finished,
            Some("max_output_tokens") => Stop::TokenLimit,
            Some("content_filter") => Stop::Refused("a content filter stopped it".into()),
            _ => Stop::Abandoned,
        };
        // Nothing is stored, so the server would not find reasoning that has only an id.
        items.retain(|item| {
            item["type"] != "reasoning"
                || item["encrypted_content"].is_string()
                || !list(&item["content"]).is_empty()
        });
        Turn { items, text: said, reasoning, calls, stop }
    }
}

impl ResponseReader {
    /// `event_status` is what the type of the event says.
    fn end(&mut self, response: &Value, event_status: &str) {
        let status = response["status"].as_str().unwrap_or(event_status);
        let reason = response["incomplete_details"]["reason"].as_str().unwrap_or(status);
        self.progress.finish_reason = Some(reason.into());
        self.progress.ended = true;
        self.progress.note_model(response);
        self.progress.note_openai_usage(&response["usage"], "input_tokens", "output_tokens");
        let output = list(&response["output"]);
        if output.len() > self.items.len() {
            self.items = output.to_vec();
        }
    }
}

/// The text under `key` in the parts of these items, with a blank line between items.
fn join<'a>(items: impl Iterator<Item = &'a Value>, key: &str) -> String {
    let of_item = |item: &Value| -> String {
        let parts = list(&item["summary"]).iter().chain(list(&item["content"]));
        parts.map(|part| text(&part[key])).collect()
    };
    items.map(of_item).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}
