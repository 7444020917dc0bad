//! Builds a turn from Chat Completions chunks, in the forms that real servers give them.

use std::mem;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::provider::api::wire::{Call, Progress, Reader, Stop, Turn, arguments_text};
use crate::provider::api::{list, object, text};
use crate::provider::structured;

#[derive(Default)]
pub struct CompletionReader {
    content: String,
    /// DeepSeek and others want this kind back with the conversation.
    reasoning_content: String,
    reasoning: String,
    /// OpenRouter's signed reasoning, which also goes back.
    reasoning_details: Vec<Value>,
    refusal: String,
    calls: Vec<PartialCall>,
    progress: Progress,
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

impl Reader for CompletionReader {
    fn read(&mut self, chunk: &Value) {
        let choice = &chunk["choices"][0];
        self.progress.note_model(chunk);
        for usage in [&choice["usage"], &chunk["usage"]] {
            self.progress.note_openai_usage(usage, "prompt_tokens", "completion_tokens");
        }
        let whole = !choice["delta"].is_object() && choice["message"].is_object();
        let delta = &choice[if whole { "message" } else { "delta" }];
        for (so_far, key) in [
            (&mut self.content, "content"),
            (&mut self.reasoning_content, "reasoning_content"),
            (&mut self.reasoning, "reasoning"),
            (&mut self.refusal, "refusal"),
        ] {
            let parts = list(&delta[key]).iter().map(|part| text(&part["text"]));
            for part in parts.chain([text(&delta[key])]) {
                *so_far += part;
                self.progress.output_bytes += part.len();
            }
        }
        list(&delta["reasoning_details"]).iter().for_each(|part| self.extend_details(part, whole));
        list(&delta["tool_calls"]).iter().for_each(|part| self.extend_call(part, whole));
        if delta["function_call"].is_object() && !delta["tool_calls"].is_array() {
            self.extend_call(&json!({"function": delta["function_call"]}), whole);
        }
        let reason = text(&choice["finish_reason"]);
        if whole || !reason.is_empty() {
            self.progress.finish_reason = Some(reason.into());
        }
    }

    fn progress(&self) -> &Progress {
        &self.progress
    }

    fn finish(&mut self) -> Turn {
        let (mut calls, mut echoes) = (Vec::new(), Vec::new());
        for partial in mem::take(&mut self.calls) {
            let call = Call::new(&partial.id, &partial.name, partial.arguments, &calls);
            echoes.push(object([
                ("id", json!(call.id)),
                ("type", json!("function")),
                ("function", json!({"name": call.name, "arguments": call.echo().to_string()})),
                ("extra_content", partial.extra_content),
            ]));
            calls.push(call);
        }
        let stop = match self.refusal.as_str() {
            "" => stop(self.progress.finish_reason.as_deref(), !calls.is_empty()),
            refusal => Stop::Refused(refusal.into()),
        };
        let (inline_reasoning, said) = structured::split_reasoning(&self.content);
        let reasoning = [&self.reasoning_content, &self.reasoning, inline_reasoning];
        let reasoning = reasoning.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
        let details = &self.reasoning_details;
        let mut message = object([
            ("role", json!("assistant")),
            ("reasoning_content", json!(Some(&self.reasoning_content).filter(|it| !it.is_empty()))),
            ("reasoning_details", json!(Some(details).filter(|it| !it.is_empty()))),
            ("tool_calls", json!(Some(echoes).filter(|it| !it.is_empty()))),
        ]);
        // Strict gateways refuse blank text, but take null.
        message["content"] = json!(Some(said).filter(|text| !text.trim().is_empty()));
        Turn { items: vec![message], text: said.into(), reasoning: reasoning.into(), calls, stop }
    }
}

/// Gateways pass on the words of the vendor behind them. Some servers give no reason at all, and
/// only end the stream.
fn stop(finish_reason: Option<&str>, has_calls: bool) -> Stop {
    match finish_reason.unwrap_or_default().to_ascii_lowercase().as_str() {
        "" | "stop" | "eos" | "eos_token" | "end_turn" | "stop_sequence" | "complete" => {
            Stop::Finished
        }
        "tool_calls" | "tool_call" | "tool_use" | "function_call" if has_calls => Stop::Finished,
        "length" | "max_tokens" => Stop::TokenLimit,
        "model_length" | "model_context_window_exceeded" => Stop::ContextFull,
        reason @ ("content_filter"
        | "content_filtered"
        | "refusal"
        | "sensitive"
        | "safety"
        | "recitation"
        | "blocklist"
        | "prohibited_content"
        | "spii"
        | "error_toxic"
        | "guardrail_intervened") => {
            Stop::Refused(format!("a content filter stopped it (`{reason}`)"))
        }
        _ => Stop::Abandoned,
    }
}

impl CompletionReader {
    /// A stream cuts the text of one detail into pieces, and signs it in the last.
    fn extend_details(&mut self, part: &Value, whole: bool) {
        let open = self.reasoning_details.last_mut().filter(|last| {
            !whole
                && matches!(text(&part["type"]), "reasoning.text" | "reasoning.summary")
                && (&last["type"], &last["index"]) == (&part["type"], &part["index"])
                && text(&last["signature"]).is_empty()
        });
        let Some(detail) = open else { return self.reasoning_details.push(part.clone()) };
        for (key, value) in part.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null()) {
            match (key.as_str(), &mut detail[key]) {
                ("text" | "summary", Value::String(so_far)) => *so_far += text(value),
                (_, place) => *place = value.clone(),
            }
        }
    }

    /// Some servers number no call, some give every call the number 0, and some the same id.
    fn extend_call(&mut self, part: &Value, whole: bool) {
        let (index, id) = (part["index"].as_u64(), text(&part["id"]));
        let name = text(&part["function"]["name"]);
        let arguments = arguments_text(&part["function"]["arguments"]);
        self.progress.output_bytes += name.len() + arguments.len();
        let open = self.calls.iter().rposition(|call| index.is_none() || call.index == index);
        let open = open.filter(|_| !whole);
        if let Some(call) = open.map(|position| &mut self.calls[position])
            && call.is_replaced_by(id, name, &arguments)
        {
            call.arguments.clear();
        }
        let position = match open.map(|position| (position, &self.calls[position])) {
            // The server repeats the finished call, which must not be made twice.
            Some((_, call)) if call.is_repeated_by(id, name, &arguments) => return,
            Some((position, call)) if !call.is_followed_by(id, name, &arguments) => position,
            before => {
                let inherited = before.filter(|_| name.is_empty()).map(|(_, call)| &call.name);
                let name = inherited.cloned().unwrap_or_default();
                self.calls.push(PartialCall { index, name, ..PartialCall::default() });
                self.calls.len() - 1
            }
        };
        let call = &mut self.calls[position];
        for (known, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if known.is_empty() {
                *known = given.into();
            }
        }
        call.arguments += &arguments;
        if let Some(extra) = part.get("extra_content") {
            call.extra_content = extra.clone();
        }
    }
}

impl PartialCall {
    fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }

    /// Some gateways open a call with `{}`, and send its real arguments afterwards.
    fn is_replaced_by(&self, id: &str, name: &str, arguments: &str) -> bool {
        self.arguments == "{}"
            && name.is_empty()
            && (id.is_empty() || id == self.id)
            && arguments.trim_start().starts_with('{')
    }

    fn is_repeated_by(&self, id: &str, name: &str, arguments: &str) -> bool {
        !id.is_empty()
            && id == self.id
            && (name.is_empty() || name == self.name)
            && arguments == self.arguments
            && self.is_whole()
    }

    /// Whether this part opens the next call.
    fn is_followed_by(&self, id: &str, name: &str, arguments: &str) -> bool {
        let differs = |given: &str, known: &str| !given.is_empty() && given != known;
        let names_another = !name.is_empty()
            && !self.name.is_empty()
            && (differs(id, &self.id) || differs(name, &self.name));
        names_another || (arguments.trim_start().starts_with('{') && self.is_whole())
    }
}
