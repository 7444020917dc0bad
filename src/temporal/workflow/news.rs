//! What a worker has said of one activity, until its step has been told.

use std::collections::HashMap;

use crate::event::{Activity, StepRef, Timestamp};
use crate::temporal::message::News;

pub struct Unread {
    /// The checks before the run have none.
    pub step: Option<StepRef>,
    pub reports: Vec<(Timestamp, Activity)>,
    /// The names of its questions about the budget.
    pub asks: Vec<String>,
    /// By attempt: how many of its reports have come.
    received: HashMap<u32, usize>,
}

impl Unread {
    pub fn of(step: Option<StepRef>) -> Self {
        Self { step, reports: Vec::new(), asks: Vec::new(), received: HashMap::new() }
    }

    pub fn add(&mut self, News { attempt, from, reports, asks, .. }: News) {
        // News is sent again if its worker cannot tell whether it arrived.
        let (received, end) = (self.received.entry(attempt).or_default(), from + reports.len());
        self.reports.extend(reports.into_iter().skip(received.saturating_sub(from)));
        *received = end.max(*received);
        self.asks.extend(asks);
    }
}
