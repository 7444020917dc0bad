//! A conversation in a form that belongs to no API, and its size in tokens.

use std::mem;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tools::FINAL_RESULT;
use super::wire::{Call, Turn};
use crate::mcp::{Image, ModelResult};

/// About what the services charge for a large image.
const IMAGE_TOKENS: u64 = 1600;

/// A checkpoint may hold one. If it can no longer be read, the step starts a new conversation.
#[derive(Serialize, Deserialize)]
pub struct Transcript {
    prompt: String,
    prompt_tokens: u64,
    /// The size of the system prompt and the tools' definitions.
    pub overhead_tokens: u64,
    /// Stands for the entries that compaction has removed.
    pub summary: String,
    /// What follows the prompt.
    pub entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub message: Message,
    pub tokens: u64,
    /// Whether it asks for the answer again, after one was given.
    pub is_follow_up: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    User(String),
    Model(Turn),
    /// One for each call of the turn before.
    Results(Vec<ToolResult>),
}

#[derive(Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub tool: String,
    /// Never blank, which some servers refuse.
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

/// Four bytes to a token. [`Transcript::calibrate`] corrects it for denser text.
pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

impl Transcript {
    pub fn new(prompt: String) -> Self {
        let prompt_tokens = estimate_tokens(prompt.len());
        Self { prompt, prompt_tokens, overhead_tokens: 0, summary: String::new(), entries: vec![] }
    }

    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    pub fn first_message(&self) -> String {
        match self.summary.as_str() {
            "" => self.prompt.clone(),
            summary => format!(
                "{}\n\nYou have already done part of this work. This replaces the messages about \
                 it:\n\n<earlier_work>\n{summary}\n</earlier_work>",
                self.prompt
            ),
        }
    }

    /// The messages after the first.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.entries.iter().map(|entry| &entry.message)
    }

    pub fn message_count(&self) -> usize {
        1 + self.entries.len()
    }

    pub fn push(&mut self, message: Message) {
        let tokens = match &message {
            Message::User(text) => estimate_tokens(text.len()),
            Message::Model(turn) => {
                let calls = turn.calls.iter().map(|call| call.name.len() + call.written.len());
                estimate_tokens(turn.text.len() + calls.sum::<usize>())
            }
            Message::Results(results) => results.iter().map(ToolResult::tokens).sum(),
        };
        self.entries.push(Entry { message, tokens, is_follow_up: false });
    }

    pub fn push_follow_up(&mut self, text: &str) {
        let (message, tokens) = (Message::User(text.to_owned()), estimate_tokens(text.len()));
        self.entries.push(Entry { message, tokens, is_follow_up: true });
    }

    /// The size of what no compaction can remove.
    pub fn fixed_tokens(&self) -> u64 {
        self.overhead_tokens + self.prompt_tokens
    }

    pub fn tokens(&self) -> u64 {
        let entries: u64 = self.entries.iter().map(|entry| entry.tokens).sum();
        self.fixed_tokens() + estimate_tokens(self.summary.len()) + entries
    }

    /// Takes the server's count for the transcript as it stands. What the estimate missed is put
    /// down to the newest message, and so goes when that does. A lower count is not trusted: some
    /// servers leave out what they had cached.
    pub fn calibrate(&mut self, input_tokens: u64) {
        let missed = input_tokens.saturating_sub(self.tokens());
        *self.entries.last_mut().map_or(&mut self.prompt_tokens, |last| &mut last.tokens) += missed;
    }

    /// Goes back to the request that followed the last real tool call or follow-up, or to the first.
    pub fn rewind(&mut self) {
        let must_stay = |entry: &Entry| {
            entry.is_follow_up || entry.results().iter().any(|it| it.tool != FINAL_RESULT)
        };
        let kept = self.entries.iter().rposition(must_stay).map_or(0, |last| last + 1);
        self.entries.truncate(kept);
    }

    /// Whether an earlier turn made the same call, with success.
    pub fn has_made(&self, call: &Call) -> bool {
        self.entries.windows(2).any(|pair| match (&pair[0].message, &pair[1].message) {
            (Message::Model(turn), Message::Results(results)) => {
                let mut made =
                    turn.calls.iter().zip(results).filter(|(_, result)| !result.is_error);
                made.any(|(made, _)| made.name == call.name && made.arguments == call.arguments)
            }
            _ => false,
        })
    }

    pub fn has_images(&self) -> bool {
        self.entries.iter().flat_map(Entry::results).any(|result| !result.images.is_empty())
    }

    /// Replaces every image with a note.
    pub fn remove_images(&mut self) {
        for entry in &mut self.entries {
            if let Message::Results(results) = &mut entry.message {
                results.iter_mut().for_each(|result| result.remove_images(|_| true));
            }
        }
    }

    pub fn has_reasoning(&self) -> bool {
        self.messages().any(
            |message| matches!(message, Message::Model(turn) if turn.items.iter().any(is_reasoning)),
        )
    }

    pub fn remove_reasoning(&mut self) {
        for entry in &mut self.entries {
            if let Message::Model(turn) = &mut entry.message {
                turn.items.retain(|item| !is_reasoning(item));
            }
        }
    }
}

/// Whether a part of a turn is signed or encrypted reasoning.
fn is_reasoning(item: &Value) -> bool {
    matches!(item["type"].as_str(), Some("thinking" | "redacted_thinking" | "reasoning"))
}

impl Entry {
    pub fn results(&self) -> &[ToolResult] {
        match &self.message {
            Message::Results(results) => results,
            _ => &[],
        }
    }
}

impl ToolResult {
    pub fn new(call: &Call, ModelResult { text, images, is_error }: ModelResult) -> Self {
        let text = if text.trim().is_empty() { "(no text)".into() } else { text };
        Self { call_id: call.id.clone(), tool: call.name.clone(), text, images, is_error }
    }

    pub fn error(call: &Call, text: String) -> Self {
        Self::new(call, ModelResult { text, images: Vec::new(), is_error: true })
    }

    pub fn tokens(&self) -> u64 {
        estimate_tokens(self.text.len()) + IMAGE_TOKENS * self.images.len() as u64
    }

    /// The text for an API whose results have no mark for an error.
    pub fn marked_text(&self) -> String {
        format!("{}{}", if self.is_error { "Error: " } else { "" }, self.text)
    }

    /// Names an image in the text, in place of showing it, if `unwanted` holds for its longer side
    /// in pixels.
    pub fn remove_images(&mut self, unwanted: impl Fn(usize) -> bool) {
        for image in mem::take(&mut self.images) {
            let bytes = STANDARD.decode(&image.base64).unwrap_or_default();
            let size = imagesize::blob_size(&bytes).ok();
            if unwanted(size.map_or(0, |size| size.width.max(size.height))) {
                let size = size.map(|size| format!(" of {}x{} pixels", size.width, size.height));
                let size = size.unwrap_or_default();
                self.text += &format!("\n[{} image{size}, not shown]", image.mime_type);
            } else {
                self.images.push(image);
            }
        }
    }
}
