//! Holds back model calls that could together pass an enforced budget.
//!
//! What a call costs is known only afterwards, so each reserves what it is likely to cost.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use super::StepRun;
use crate::event::Usage;
use crate::ir::{StepId, WorkflowId};
use crate::run::effect::ModelRequest;

/// What a call is taken to use, until one of its step has ended.
const FIRST_GUESS: Usage = Usage { input: 100_000, output: 10_000, cache_read: 0, cache_write: 0 };

#[derive(Default)]
pub struct Pace {
    calls: RefCell<HashMap<(WorkflowId, StepId), Calls>>,
    /// A run is one task, so one waker serves all that wait.
    waker: Cell<Option<Waker>>,
}

/// Those of one step, in all the items and sub-workflows that run it.
#[derive(Default)]
struct Calls {
    under_way: usize,
    dearest_usd: Option<f64>,
    was_reported: bool,
}

/// Counts against every enforced budget above its step until it is dropped.
pub struct Reservation<'a> {
    this: &'a StepRun<'a>,
    usd: f64,
    spent_before: f64,
}

impl<'a> StepRun<'a> {
    /// Waits until the budgets have room beside the calls under way, or are spent.
    pub async fn reserve(&'a self, request: &ModelRequest) -> Option<Reservation<'a>> {
        let budgets = self.enforcers().filter_map(|it| Some(*it.enforced_budget()?));
        let largest_budget = budgets.reduce(f64::max)?;
        if !self.run().host.effects.paces_model_calls() {
            return None;
        }
        poll_fn(|context| {
            if !self.must_wait() {
                return Poll::Ready(());
            }
            self.run().pace.waker.set(Some(context.waker().clone()));
            self.report_wait();
            Poll::Pending
        })
        .await;
        let usd = self.likely_usd(request).min(largest_budget);
        self.calls().under_way += 1;
        self.enforcers().for_each(|it| it.reserved_usd.update(|reserved| reserved + usd));
        Some(Reservation { this: self, usd, spent_before: self.spent_usd() })
    }

    /// A step's only call never waits, so the members of a parallel group still run side by side.
    fn must_wait(&self) -> bool {
        self.calls().under_way > 0 && self.enforcers().any(|it| it.is_all_reserved())
    }

    fn likely_usd(&self, request: &ModelRequest) -> f64 {
        let price = request.model.as_deref().and_then(|model| self.price(model));
        let cost = |usage| price.map(|price| price.cost(usage));
        let usual = self.calls().dearest_usd.or_else(|| cost(FIRST_GUESS));
        // One item's prompt may be far longer than those before it.
        let prompt = Usage { input: request.prompt.len() as u64 / 4, ..Usage::default() };
        usual.unwrap_or(f64::INFINITY).max(cost(prompt).unwrap_or(0.0))
    }

    fn report_wait(&self) {
        if !std::mem::replace(&mut self.calls().was_reported, true) {
            let name = &self.step.name.value;
            self.notice(format!("fewer calls of `{name}` run at once, to keep to the budget"));
        }
    }

    fn spent_usd(&self) -> f64 {
        self.spent.get().cost_usd.unwrap_or(0.0)
    }

    fn calls(&self) -> RefMut<'_, Calls> {
        let all = self.run().pace.calls.borrow_mut();
        RefMut::map(all, |all| all.entry((self.parent.id, self.id)).or_default())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let Self { this, usd, spent_before } = *self;
        this.enforcers().for_each(|it| it.reserved_usd.update(|reserved| reserved - usd));
        let (mut calls, cost_usd) = (this.calls(), this.spent_usd() - spent_before);
        calls.under_way -= 1;
        // A call that was refused for free says nothing about the others.
        if cost_usd > calls.dearest_usd.unwrap_or(0.0) {
            calls.dearest_usd = Some(cost_usd);
        }
        this.run().pace.waker.take().into_iter().for_each(Waker::wake);
    }
}
