//! Keeps a conversation within the model's context window. Each loss is reported to the user, and
//! leaves a note for the model.

use super::client::Client;
use super::profile::Query;
use super::tools::FINAL_RESULT;
use super::transcript::{Entry, Message, ToolResult, Transcript, estimate_tokens};
use super::truncate;
use super::wire::Stop;
use crate::event::{Activity, Compaction};
use crate::provider::{Failure, FailureKind};

/// The newest tool results, and messages, that the first two strategies leave alone.
const KEPT_RESULTS: usize = 3;
const KEPT_MESSAGES: usize = 20;

/// In a window that leaves less room than this, only a refusal leads to compaction.
const LEAST_TRIGGER: u64 = 4096;

const CLEARED: &str = "[This call was made. Its result was removed to fit the context window.]";

const SUMMARISE: &str = "\
Below are a task and the first part of the work on it. Write a summary from which the work can go \
on without those messages. Keep every finding and decision, with exact names and numbers. List \
each tool call that changed anything, so that it is not made again. Reply with the summary only.";

#[derive(Clone, Copy)]
enum Strategy {
    ClearToolResults,
    Summarize,
    DropOldest,
}

impl Strategy {
    fn name(self) -> &'static str {
        match self {
            Self::ClearToolResults => "clear_tool_results",
            Self::Summarize => "summarize",
            Self::DropOldest => "drop_oldest",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::ClearToolResults => "its oldest tool results were removed",
            Self::Summarize => "its older messages were summarised",
            Self::DropOldest => "its oldest messages were dropped",
        }
    }
}

/// Sizes are in tokens.
pub struct Compactor {
    window: u64,
    reply: u64,
    /// The size past which a conversation is compacted, and the size to aim for.
    trigger: u64,
    target: u64,
    has_skipped: bool,
}

impl Compactor {
    pub fn new(client: &Client) -> Self {
        let window = u64::from(client.profile.window());
        let reply = u64::from(client.profile.reply_tokens());
        // Room for two tool results of the largest size, and for the estimate to be wrong.
        let largest_result = client.api.setup.runtime.tool_output.max_chars.div_ceil(4);
        let margin = (2 * largest_result).saturating_add(15_000).min(window / 4);
        let trigger = window.saturating_sub(reply + margin);
        let target = (window * 55 / 100).min(trigger.saturating_sub(window / 20));
        Self { window, reply, trigger, target, has_skipped: false }
    }

    pub fn report_config(&self, client: &Client) {
        let config = Compaction::Config {
            model: client.profile.model.into(),
            enabled: self.trigger >= LEAST_TRIGGER,
            context_window: self.window,
            output_limit: self.reply,
            trigger_tokens: self.trigger,
            target_tokens: self.target,
        };
        (client.request.report)(Activity::Compaction(config));
    }

    /// Shortens a transcript that has passed the trigger. A summary is asked for only if
    /// `may_ask`; the result says whether it was.
    pub async fn before_request(
        &mut self,
        client: &mut Client<'_>,
        transcript: &mut Transcript,
        may_ask: bool,
    ) -> Result<bool, Failure> {
        let fixed = transcript.fixed_tokens();
        if self.trigger < LEAST_TRIGGER || transcript.tokens() <= self.trigger {
            return Ok(false);
        }
        if fixed >= self.trigger || next_turn(transcript, 1).is_none() {
            self.skip(client, "only the prompt, the tools and the newest turn fill the window");
            return Ok(false);
        }
        // Beside a long prompt, the usual target would leave the model none of its own work.
        let target = if fixed < self.target { self.target } else { fixed.midpoint(self.trigger) };
        let mut attempt = self.start(client, transcript);
        // The model has not seen the newest turn's results yet.
        let unseen = transcript.entries.last().map_or(0, |last| last.results().len());
        if clear_results(transcript, KEPT_RESULTS.max(unseen), 0) {
            attempt.strategies.push(Strategy::ClearToolResults);
        }
        let older = transcript.entries.len().saturating_sub(KEPT_MESSAGES);
        let split = next_turn(transcript, older).filter(|_| older > 0 && may_ask);
        let split = split.filter(|_| transcript.tokens() > target);
        if let Some(split) = split
            && summarise(client, transcript, split).await?
        {
            attempt.strategies.push(Strategy::Summarize);
        }
        if drop_oldest(transcript, target) {
            attempt.strategies.push(Strategy::DropOldest);
        }
        attempt.finish(client, transcript, "neared");
        Ok(split.is_some())
    }

    /// Shortens a transcript that the server found too long, and says whether it could. The newest
    /// result goes only when no other is left.
    pub fn after_overflow(&self, client: &Client, transcript: &mut Transcript) -> bool {
        if transcript.entries.is_empty() {
            return false;
        }
        let mut attempt = self.start(client, transcript);
        let half = transcript.fixed_tokens().midpoint(transcript.tokens());
        if clear_results(transcript, 1, half) || clear_results(transcript, 0, half) {
            attempt.strategies.push(Strategy::ClearToolResults);
        } else if drop_oldest(transcript, half) {
            attempt.strategies.push(Strategy::DropOldest);
        }
        attempt.finish(client, transcript, "outgrew")
    }

    fn start(&self, client: &Client, transcript: &Transcript) -> Attempt {
        let (messages_before, tokens_before) = (transcript.message_count(), transcript.tokens());
        (client.request.report)(Activity::Compaction(Compaction::Start {
            model: client.profile.model.into(),
            context_window: self.window,
            messages_before,
            tokens_before,
        }));
        Attempt { messages_before, tokens_before, strategies: Vec::new() }
    }

    fn skip(&mut self, client: &Client, reason: &str) {
        if !std::mem::replace(&mut self.has_skipped, true) {
            report_skipped(client, reason);
        }
    }
}

/// One compaction under way.
struct Attempt {
    messages_before: usize,
    tokens_before: u64,
    strategies: Vec<Strategy>,
}

impl Attempt {
    /// Reports what was done, and says whether anything was.
    fn finish(self, client: &Client, transcript: &Transcript, verb: &str) -> bool {
        let (model, report) = (client.profile.model, client.request.report);
        if self.strategies.is_empty() {
            report_skipped(client, "nothing is left to remove");
            return false;
        }
        report(Activity::Compaction(Compaction::Complete {
            model: model.into(),
            strategies: self.strategies.iter().map(|it| it.name().into()).collect(),
            messages_before: self.messages_before,
            messages_after: transcript.message_count(),
            tokens_before: self.tokens_before,
            tokens_after: transcript.tokens(),
        }));
        let done = Vec::from_iter(self.strategies.iter().map(|it| it.description())).join(", and ");
        report(Activity::Warning(format!(
            "the conversation {verb} the context window of `{model}` and was compacted: {done}"
        )));
        true
    }
}

fn report_skipped(client: &Client, reason: &str) {
    let skipped = Compaction::Skipped { model: client.profile.model.into(), reason: reason.into() };
    (client.request.report)(Activity::Compaction(skipped));
}

/// The index of the model's first turn at or after `from`. The transcript can be cut only there,
/// since a call and its result must stay together.
fn next_turn(transcript: &Transcript, from: usize) -> Option<usize> {
    let is_turn = |entry: &Entry| matches!(entry.message, Message::Model(_));
    Some(from + transcript.entries.get(from..)?.iter().position(is_turn)?)
}

/// Replaces tool results with a note, oldest first, until the transcript has no more than `target`
/// tokens. It spares the newest `kept`, and says whether it replaced any.
fn clear_results(transcript: &mut Transcript, kept: usize, target: u64) -> bool {
    let note_tokens = estimate_tokens(CLEARED.len());
    let all: usize = transcript.entries.iter().map(|entry| entry.results().len()).sum();
    let (mut candidates, mut size, mut any) =
        (all.saturating_sub(kept), transcript.tokens(), false);
    for Entry { message, tokens, .. } in &mut transcript.entries {
        let Message::Results(results) = message else { continue };
        for index in 0..results.len().min(candidates) {
            candidates -= 1;
            if size <= target || results[index].tokens() <= note_tokens {
                continue;
            }
            // The entry's size may have been calibrated, so it shrinks in proportion.
            let before: u64 = results.iter().map(ToolResult::tokens).sum();
            let share = (results[index].tokens() - note_tokens) as f64 / before as f64;
            let freed = (*tokens as f64 * share) as u64;
            (results[index].text, results[index].images) = (CLEARED.into(), Vec::new());
            (*tokens, size, any) = (*tokens - freed, size - freed, true);
        }
    }
    any
}

/// Replaces the entries before `split` with the model's summary, and says whether it gave one.
async fn summarise(
    client: &mut Client<'_>,
    transcript: &mut Transcript,
    split: usize,
) -> Result<bool, Failure> {
    let work: String = transcript.messages().take(split).map(as_text).collect();
    let (task, earlier) = (transcript.prompt(), &transcript.summary);
    let prompt =
        format!("{SUMMARISE}\n\n<task>\n{task}\n</task>\n\n<work>\n{earlier}\n{work}</work>");
    let query = Query {
        system_prompt: None,
        transcript: &Transcript::new(prompt),
        tools: &[],
        answer: None,
        correcting: false,
    };
    match client.send(&query).await {
        Ok(exchange) if exchange.turn.stop == Stop::Finished && exchange.turn.calls.is_empty() => {
            transcript.summary = exchange.turn.text;
            transcript.entries.drain(..split);
            Ok(true)
        }
        Err(error) if matches!(error.failure.kind, FailureKind::OverBudget) => Err(error.failure),
        // Dropping the oldest messages will make the room.
        _ => Ok(false),
    }
}

fn as_text(message: &Message) -> String {
    match message {
        Message::User(text) => format!("User: {text}\n"),
        Message::Model(turn) => {
            let calls =
                turn.calls.iter().map(|call| format!("Call: {} {}\n", call.name, call.written));
            format!("Assistant: {}\n{}", turn.text, calls.collect::<String>())
        }
        Message::Results(results) => {
            let line = |it: &ToolResult| format!("Result of {}: {}\n", it.tool, it.marked_text());
            results.iter().map(line).collect()
        }
    }
}

/// Drops whole turns, but never the newest, until the transcript has no more than `target` tokens.
/// Their calls stay on record, so that the model does not make them again.
fn drop_oldest(transcript: &mut Transcript, target: u64) -> bool {
    const SHOWN_ARGUMENTS: usize = 200;
    let mut any = false;
    while transcript.tokens() > target
        && let Some(next) = next_turn(transcript, 1)
    {
        for entry in transcript.entries.drain(..next) {
            let Message::Model(turn) = entry.message else { continue };
            for call in turn.calls.iter().filter(|call| call.name != FINAL_RESULT) {
                let arguments = truncate(&call.written, SHOWN_ARGUMENTS);
                transcript.summary += &format!("\nYou called {} {arguments}", call.name);
            }
        }
        any = true;
    }
    any
}
