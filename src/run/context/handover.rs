//! Moving a run to another [`Run`] without a trace, as an engine must whose history is bounded.
//!
//! A resume starts the clocks again and retries what has failed. A handover does neither.

mod late;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::workflow::Uncounted;
use super::{Run, StepRun, WorkflowRun};
use crate::event::{Spend, Timestamp};

/// What open steps and workflows know beside the state, by address. It is a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Handover {
    steps: BTreeMap<String, OpenStep>,
    workflows: BTreeMap<String, OpenWorkflow>,
}

#[derive(Clone, Serialize, Deserialize)]
struct OpenStep {
    started: Timestamp,
    spent: Spend,
}

#[derive(Clone, Serialize, Deserialize)]
struct OpenWorkflow {
    started: Timestamp,
    reported_usd: Option<f64>,
    uncounted: Option<Uncounted>,
}

#[derive(Default)]
pub struct Handovers {
    /// Each entry is removed when its step or workflow is entered again.
    received: RefCell<Option<Handover>>,
    /// Filled in while the run's future is dropped.
    given: RefCell<Option<Handover>>,
    /// Cloned by whoever holds a failure that neither the state nor a handover can.
    holds: Rc<()>,
    closed: late::ClosedSteps,
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
impl Run<'_> {
    /// The host must also have no effect in progress.
    pub fn can_hand_over(&self) -> bool {
        Rc::strong_count(&self.handovers.holds) == 1
    }

    /// `execution` is the future of [`Self::execute`].
    pub fn hand_over(&self, execution: impl Future) -> Handover {
        self.handovers.given.replace(Some(Handover::default()));
        drop(execution);
        self.handovers.given.take().unwrap_or_default()
    }

    pub fn take_over(&self, handover: Handover) {
        self.handovers.received.replace(Some(handover));
    }
}

impl Run<'_> {
    pub(in crate::run) fn was_taken_over(&self) -> bool {
        self.handovers.received.borrow().is_some()
    }

    /// No handover is made while the result lives.
    pub(in crate::run) fn forbid_handover(&self) -> Rc<()> {
        self.handovers.holds.clone()
    }
}

impl StepRun<'_> {
    /// Goes on with a step that was open at the handover, or else waits until the host lets one start.
    pub async fn take_turn(&mut self) {
        let run = self.run();
        let open = (run.handovers.received.borrow_mut().as_mut())
            .and_then(|it| it.steps.remove(&self.address.join("/")));
        match open {
            Some(OpenStep { started, spent }) => {
                (self.started, self.spent) = (started, spent.into());
            }
            None => {
                run.host.effects.admit_step().await;
                self.started = run.now();
            }
        }
    }

    /// The step is open until the result is dropped.
    pub fn track(&self) -> impl Drop {
        let handovers = &self.run().handovers;
        OnDrop(move || {
            handovers.closed.add(self);
            if let Some(handover) = &mut *handovers.given.borrow_mut() {
                let open = OpenStep { started: self.started, spent: self.spent.get() };
                handover.steps.insert(self.address.join("/"), open);
            }
        })
    }
}

impl WorkflowRun<'_> {
    pub(super) fn taken_over(mut self) -> Self {
        let open = (self.run.handovers.received.borrow_mut().as_mut())
            .and_then(|it| it.workflows.remove(&self.address.join("/")));
        if let Some(OpenWorkflow { started, reported_usd, uncounted }) = open {
            (self.started, self.reported_usd) = (started, reported_usd.into());
            self.uncounted = uncounted.map(Into::into).unwrap_or_default();
        }
        self
    }

    pub fn track(&self) -> impl Drop {
        OnDrop(move || {
            let Some(handover) = &mut *self.run.handovers.given.borrow_mut() else { return };
            let open = OpenWorkflow {
                started: self.started,
                reported_usd: self.reported_usd.get(),
                uncounted: self.uncounted.get().cloned(),
            };
            handover.workflows.insert(self.address.join("/"), open);
        })
    }
}
