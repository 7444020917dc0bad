//! Events and questions on their way into the history, from which they can be read without a worker.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use serde_json::Value;

use crate::event::{Event, EventKind, Observer, OpenQuestion};
use crate::temporal::message::Report;
use crate::temporal::payload::{self, MAX_BYTES, Payload};

/// What is kept of each field of an event that Temporal would refuse.
const FIELD_BYTES: usize = 16 << 10;

pub struct Outbox {
    has_store: bool,
    /// After a handover the open steps are entered again, which they have reported already.
    pub is_reentering: Cell<bool>,
    lines: RefCell<Vec<String>>,
    sealed: RefCell<VecDeque<Payload>>,
}

impl Outbox {
    pub fn new(has_store: bool) -> Self {
        let (is_reentering, lines, sealed) = Default::default();
        Self { has_store, is_reentering, lines, sealed }
    }

    /// Turns the events so far into reports.
    pub fn seal(&self, questions: Option<Vec<(String, OpenQuestion)>>) {
        let events = self.lines.take();
        if !events.is_empty() || questions.is_some() {
            self.seal_report(Report { events, questions });
        }
    }

    pub fn push(&self, payload: Payload) {
        self.sealed.borrow_mut().push_back(payload);
    }

    pub fn is_empty(&self) -> bool {
        self.lines.borrow().is_empty() && self.sealed.borrow().is_empty()
    }

    /// The oldest reports that weigh no more than `room` together.
    pub fn take(&self, mut room: usize) -> Vec<Payload> {
        let mut sealed = self.sealed.borrow_mut();
        let fits = |report: &&Payload| {
            let left = room.checked_sub(payload::weight([*report], self.has_store));
            left.map(|left| room = left).is_some()
        };
        let count = sealed.iter().take_while(fits).count();
        sealed.drain(..count).collect()
    }

    fn seal_report(&self, mut report: Report) {
        let packed = payload::pack(&report);
        if payload::weight([&packed], self.has_store) <= MAX_BYTES {
            return self.push(packed);
        }
        let Report { events, questions } = &mut report;
        if events.len() + usize::from(questions.is_some()) > 1 {
            let earlier = events.drain(..events.len().div_ceil(2)).collect();
            self.seal_report(Report { events: earlier, questions: None });
            return self.seal_report(report);
        }
        *events = events.iter().map(|line| shortened(line)).collect();
        let count = questions.as_ref().map_or(1, Vec::len).max(1);
        for (_, question) in questions.iter_mut().flatten() {
            let kept = question.prompt.floor_char_boundary(MAX_BYTES / 2 / count);
            if kept < question.prompt.len() {
                question.prompt.replace_range(kept.., LEFT_OUT);
            }
        }
        let packed = payload::pack(&report);
        if payload::weight([&packed], self.has_store) <= MAX_BYTES {
            self.push(packed);
        }
    }
}

const LEFT_OUT: &str = "… [the rest is too large for Temporal without `--store`]";

/// Long texts are cut, and other large fields left out, which a reader takes for their defaults.
fn shortened(line: &str) -> String {
    let mut event: Value = serde_json::from_str(line).unwrap_or_default();
    if let Some(fields) = event.get_mut("data").and_then(Value::as_object_mut) {
        fields.retain(|_, value| match value {
            Value::String(text) if text.len() > FIELD_BYTES => {
                text.replace_range(text.floor_char_boundary(FIELD_BYTES).., LEFT_OUT);
                true
            }
            _ => value.to_string().len() <= FIELD_BYTES,
        });
    }
    event.to_string()
}

impl Observer for Outbox {
    fn on_event(&self, event: &Event) {
        let is_an_entry = match &event.kind {
            EventKind::IterationLimitReached(_) | EventKind::GuidanceApplied(_) => true,
            kind => kind.name().ends_with("_started") || kind.name().ends_with("_presented"),
        };
        if !(is_an_entry && self.is_reentering.get()) {
            self.lines.borrow_mut().extend(serde_json::to_string(event));
        }
    }
}
