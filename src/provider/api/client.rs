//! Gets one turn from the model: within the budget, counting what it costs, and repeating the
//! request when that can help.

use serde_json::Value;

use super::Api;
use super::endpoint::{Refusal, RequestError};
use super::profile::{Profile, Query};
use super::quirks::{self, Quirk};
use super::transcript::{Message, estimate_tokens};
use super::wire::{Reader, Stop, Turn, Wire};
use crate::catalogue::Vendor;
use crate::event::{Activity, Usage};
use crate::ir::Provider;
use crate::provider::retry::Attempts;
use crate::provider::{Failure, FailureKind, Request};

/// The most tools that OpenAI takes in one request.
const OPENAI_TOOLS: usize = 128;

pub struct Client<'a> {
    pub api: &'a Api,
    pub request: &'a Request<'a>,
    pub profile: Profile<'a>,
}

pub struct Exchange {
    pub turn: Turn,
    /// The size of the request as the server counted it; zero if it did not.
    pub input_tokens: u64,
}

impl Client<'_> {
    /// Sends the same request again after a transient failure, and without an option that the
    /// server refuses. A refusal that only a change to the transcript can cure comes back at once.
    pub async fn send(&mut self, query: &Query<'_>) -> Result<Exchange, RequestError> {
        let mut attempts = Attempts::new(self.api.provider, self.request);
        let mut profile = self.profile.clone();
        // What is given up to fit this one request says nothing about the server.
        let mut learnt = profile.quirks.clone();
        self.check_tool_count(query)?;
        loop {
            self.request.check_budget().await?;
            let (wire, body) = encode(&profile, query);
            let RequestError { failure, refusal } = match self.post(wire, &body, query).await {
                Ok(exchange) => {
                    let mut known = self.api.quirks.borrow_mut();
                    known.entry(profile.model.into()).or_default().merge(&learnt);
                    self.profile.quirks = learnt;
                    return Ok(exchange);
                }
                Err(error) => error,
            };
            if let Some(refusal) = refusal {
                if let Some(quirk) = explain(&refusal, &profile, query, (wire, body)) {
                    profile.quirks = profile.quirks.with(quirk);
                    if !refusal.is_overflow() {
                        learnt = learnt.with(quirk);
                    }
                    continue;
                }
                if refusal.is_overflow() || refusal.objects_to(query.transcript).is_some() {
                    return Err(RequestError { failure, refusal: Some(refusal) });
                }
                if refusal.status == 400 && tool_count(query) > OPENAI_TOOLS {
                    return Err(failure.help(fewer_tools(query)).into());
                }
            }
            attempts.wait_after(failure).await?;
        }
    }

    fn check_tool_count(&self, query: &Query) -> Result<(), Failure> {
        let is_openai = self.api.provider == Provider::Openai
            && (self.api.endpoint.is_vendor() || self.profile.is_from(Vendor::Openai));
        if is_openai && tool_count(query) > OPENAI_TOOLS {
            let message = format!("OpenAI takes at most {OPENAI_TOOLS} tools in a request");
            return Err(Failure::fatal(message).help(fewer_tools(query)));
        }
        Ok(())
    }

    /// One HTTP request.
    async fn post(
        &self,
        wire: Wire,
        body: &Value,
        query: &Query<'_>,
    ) -> Result<Exchange, RequestError> {
        let mut meter = Meter::start(self.request, self.profile.model, wire, query);
        let sent = self.api.endpoint.post(wire.path(), body, &mut *meter.reader).await;
        let outcome = sent.and_then(|()| {
            let turn = meter.reader.finish();
            let progress = meter.reader.progress();
            self.check_turn(&turn, progress.finish_reason.as_deref(), query)?;
            let Usage { input, cache_read, cache_write, .. } = progress.usage;
            Ok(Exchange { turn, input_tokens: input + cache_read + cache_write })
        });
        let failure = outcome.as_ref().err().map(|error| &error.failure);
        meter.error = failure.map(|failure| failure.message.clone());
        meter.is_given_up = failure.is_some_and(is_silence);
        outcome
    }

    /// Fails on a turn of which nothing can be used.
    fn check_turn(&self, turn: &Turn, reason: Option<&str>, query: &Query) -> Result<(), Failure> {
        let (model, endpoint) = (self.profile.model, &self.api.endpoint);
        let service = endpoint.service();
        // The conversation asks in other words for a structured answer, and for one after tools.
        let can_be_prompted = query.answer.is_some()
            || matches!(query.transcript.messages().next_back(), Some(Message::Results(_)));
        match &turn.stop {
            Stop::Refused(why) => Err(Failure::fatal(format!(
                "`{model}` at {service} refused to answer{}",
                endpoint.quote(why)
            ))),
            Stop::Abandoned => Err(Failure::transient(format!(
                "{service} ended the reply before the model had finished{}",
                endpoint.quote(reason.unwrap_or_default())
            ))),
            Stop::Finished if turn.is_empty() && !can_be_prompted => {
                Err(Failure::transient(format!("{service} sent an empty reply from `{model}`")))
            }
            _ => Ok(()),
        }
    }
}

fn encode(profile: &Profile, query: &Query) -> (Wire, Value) {
    let wire = profile.wire();
    (wire, wire.body(&profile.payload(query)))
}

/// A quirk that the refusal points at, and that would change the request that was `sent`.
fn explain(
    refusal: &Refusal,
    profile: &Profile,
    query: &Query,
    sent: (Wire, Value),
) -> Option<Quirk> {
    // Turns go back in the format that they came in.
    let can_change_wire =
        query.transcript.entries.is_empty() && query.transcript.summary.is_empty();
    quirks::suspects(refusal).into_iter().find(|&quirk| {
        let mut changed = profile.clone();
        changed.quirks = profile.quirks.with(quirk);
        let next = encode(&changed, query);
        next != sent && (next.0 == sent.0 || can_change_wire)
    })
}

fn tool_count(query: &Query) -> usize {
    query.tools.len() + usize::from(query.answer.is_some())
}

fn fewer_tools(query: &Query) -> String {
    let count = tool_count(query);
    format!("this step offers {count} tools; list those that it needs in its `tools` or a server's")
}

/// Whether we stopped waiting, as opposed to the server reporting a timeout of its own.
fn is_silence(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Transient { timed_out: true, .. })
        && failure.status.is_none()
}

/// Reports a request's start, and when dropped its cost and its end. So a request that fails, or
/// that a timeout cancels, still counts.
struct Meter<'a> {
    report: &'a dyn Fn(Activity),
    model: &'a str,
    reader: Box<dyn Reader>,
    error: Option<String>,
    /// Whether it was cancelled or timed out. The service bills its input all the same.
    is_given_up: bool,
    /// A guess goes into the totals only where a budget must hold.
    estimated_input: Option<u64>,
}

impl<'a> Meter<'a> {
    fn start(request: &Request<'a>, model: &'a str, wire: Wire, query: &Query) -> Self {
        (request.report)(Activity::RequestStart { model: model.into() });
        Self {
            report: request.report,
            model,
            reader: wire.reader(),
            error: Some("the request was cancelled".into()),
            is_given_up: true,
            estimated_input: request.enforces_budget.then(|| query.transcript.tokens()),
        }
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        let (progress, model) = (self.reader.progress(), self.model.to_owned());
        let mut usage = progress.usage;
        let has_stopped =
            !matches!(progress.finish_reason.as_deref(), None | Some("failed" | "error"));
        if usage != Usage::default() {
            if progress.finish_reason.is_none() {
                // The count of the output comes last, but what was written is charged for.
                usage.output = usage.output.max(estimate_tokens(progress.output_bytes));
            }
            (self.report)(Activity::Spent { model: model.clone(), usage, cost_usd: None });
        } else if self.error.is_none() || progress.output_bytes > 0 || has_stopped {
            (self.report)(Activity::Uncounted { model: model.clone() });
        } else if let Some(input) = self.estimated_input.filter(|_| self.is_given_up) {
            let usage = Usage { input, ..usage };
            (self.report)(Activity::Spent { model: model.clone(), usage, cost_usd: None });
        }
        (self.report)(Activity::RequestEnd {
            model: progress.model.clone().unwrap_or(model),
            finish_reason: progress.finish_reason.clone(),
            error: self.error.take(),
        });
    }
}
