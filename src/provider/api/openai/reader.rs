//! Builds a message from Chat Completions chunks, in the forms that real servers give them.

use serde_json::{Value, json};

use crate::event::Usage;
use crate::provider::api::{Call, Reader, Stop, Turn, list, object, parse_arguments, text};

#[derive(Default)]
pub struct Completion {
    content: String,
    /// DeepSeek and others want this kind back with the conversation.
    reasoning_content: String,
    reasoning: String,
    refusal: String,
    calls: Vec<PartialCall>,
    finish_reason: Option<String>,
    usage: Usage,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Gemini's signature, which must go back with the call.
    extra_content: Value,
}

impl Reader for Completion {
    fn read(&mut self, chunk: Value) {
        let usage = &chunk["usage"];
        if let Some(prompt) = usage["prompt_tokens"].as_u64() {
            let cache_read = usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0);
            let output = usage["completion_tokens"].as_u64().unwrap_or(0);
            let input = prompt.saturating_sub(cache_read);
            self.usage = Usage { input, output, cache_read, cache_write: 0 };
        }
        let choice = &chunk["choices"][0];
        let (delta, whole) = match choice.get("delta") {
            Some(delta) => (delta, false),
            None => (&choice["message"], choice["message"].is_object()),
        };
        self.content += text(&delta["content"]);
        self.content.extend(list(&delta["content"]).iter().map(|part| text(&part["text"])));
        self.reasoning_content += text(&delta["reasoning_content"]);
        self.reasoning += text(&delta["reasoning"]);
        self.refusal += text(&delta["refusal"]);
        list(&delta["tool_calls"]).iter().for_each(|part| self.extend_call(part));
        let reason = text(&choice["finish_reason"]);
        if whole || !reason.is_empty() {
            self.finish_reason = Some(reason.into());
        }
    }

    fn has_stopped(&self) -> bool {
        self.finish_reason.is_some()
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(self) -> Turn {
        let stop = match self.finish_reason.as_deref() {
            _ if !self.refusal.is_empty() => Stop::Refused(self.refusal),
            Some("content_filter") => Stop::Refused("a content filter stopped it".into()),
            Some("length") => Stop::TokenLimit,
            _ => Stop::Finished,
        };
        let (inline_reasoning, said) = split_thinking(&self.content);
        let reasoning = [&self.reasoning_content, &self.reasoning, inline_reasoning];
        let reasoning = reasoning.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
        let (calls, echoes): (Vec<_>, Vec<_>) =
            self.calls.into_iter().map(PartialCall::finish).unzip();
        let message = (!said.is_empty() || !calls.is_empty()).then(|| {
            let kept = Some(&self.reasoning_content).filter(|text| !text.is_empty());
            object([
                ("role", json!("assistant")),
                ("content", json!(said)),
                ("reasoning_content", json!(kept)),
                ("tool_calls", json!((!echoes.is_empty()).then_some(echoes))),
            ])
        });
        Turn { message, text: said.into(), reasoning: reasoning.into(), calls, stop }
    }
}

impl Completion {
    /// Some servers number no call, and some give every call the number 0.
    fn extend_call(&mut self, part: &Value) {
        let (index, id) = (part["index"].as_u64(), text(&part["id"]));
        let (name, arguments) = (text(&part["function"]["name"]), &part["function"]["arguments"]);
        let continued = self.calls.iter().rposition(|call| index.is_none() || call.index == index);
        let continued =
            continued.filter(|&position| !self.calls[position].is_followed_by(id, name));
        let position = continued.unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        for (known, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if known.is_empty() {
                *known = given.into();
            }
        }
        match arguments {
            Value::Null => {}
            Value::String(more) => call.arguments += more,
            whole => call.arguments = whole.to_string(),
        }
        if let Some(extra) = part.get("extra_content") {
            call.extra_content = extra.clone();
        }
    }
}

impl PartialCall {
    /// Whether a part with this id and name opens the next call.
    fn is_followed_by(&self, id: &str, name: &str) -> bool {
        let is_whole = || serde_json::from_str::<Value>(&self.arguments).is_ok();
        match id {
            _ if name.is_empty() || self.name.is_empty() => false,
            "" => name != self.name || is_whole(),
            _ => id != self.id,
        }
    }

    /// The call, and how it is sent back.
    fn finish(self) -> (Call, Value) {
        // Mistral's chat template insists on nine letters or digits.
        let made_up = || std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        let id = if self.id.is_empty() { made_up() } else { self.id };
        let call = Call { id, name: self.name, arguments: parse_arguments(&self.arguments) };
        let echo = object([
            ("id", json!(call.id)),
            ("type", json!("function")),
            ("function", json!({"name": call.name, "arguments": call.echo().to_string()})),
            ("extra_content", self.extra_content),
        ]);
        (call, echo)
    }
}

/// A local model's reasoning and its reply, which its server may leave in one text.
fn split_thinking(content: &str) -> (&str, &str) {
    let parts =
        content.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    parts.map_or(("", content), |(thought, said)| (thought.trim(), said.trim_start()))
}
