//! Each execution of a step, in the order of their starts: how it ended, what it cost, and where it led.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{OpenSteps, iso_time};
use crate::event::{
    Event, EventKind, RaisedError, Spend, StepCompleted, StepRouted, StepStarted, Timestamp,
};
use crate::host::record::Status;

/// One execution. If it was put aside it goes on after the resume; if it was cut short, the resume makes another.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct StepSummary {
    /// Its address, such as `each[2]/approve`.
    pub step: String,
    pub r#type: String,
    /// From 1. A member or an item has its group's.
    pub round: usize,
    /// Which retry of that round it is, from 1.
    pub retry: Option<u32>,
    pub status: StepStatus,
    /// Seconds, without the time for which the run was put aside.
    pub elapsed: f64,
    /// With those of all that ran inside it.
    pub tokens: u64,
    pub cost_usd: Option<f64>,
    pub route: Option<Route>,
    /// The address of the group or the call in which it ran.
    pub parent: Option<String>,
    /// The start of an item's value, as JSON.
    pub item: Option<String>,
    pub started_at: String,
    /// A bad result that failed nothing, such as a script's exit code.
    pub problem: Option<String>,
    pub error: Option<String>,
    pub error_type: Option<String>,
    /// The failure as error routes saw it.
    pub raised: Option<RaisedError>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    #[default]
    Running,
    Waiting,
    Completed,
    Failed,
    /// By a failure beside it, or by a limit of its workflow.
    Cancelled,
    Stopped,
    Killed,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Route {
    /// A step, or `$end`.
    pub target: String,
    /// The `when` that held, or the option that was chosen.
    pub condition: Option<String>,
    /// On an error route, the kind of the error that it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_kind: Option<String>,
}

/// Takes in the events of one execution.
pub trait Collector: Default {
    fn on_event(&mut self, _event: &Event) {}

    /// An event of a step or a workflow directly inside it.
    fn on_child_event(&mut self, _event: &Event) {}
}

impl Collector for () {}

pub struct Timeline<'a, C> {
    /// The address of the one step to keep.
    only: Option<&'a str>,
    executions: Vec<(StepSummary, C)>,
    /// The index of each kept step's last execution.
    latest: HashMap<String, usize>,
    open: OpenSteps<Open>,
    now: Timestamp,
}

struct Open {
    /// In `executions`, if it is kept.
    index: Option<usize>,
    started: Timestamp,
    has_spent: bool,
}

impl<'a, C: Collector> Timeline<'a, C> {
    pub fn new(only: Option<&'a str>) -> Self {
        let (executions, latest, open, now) = Default::default();
        Self { only, executions, latest, open, now }
    }

    pub fn on_event(&mut self, event: &Event) {
        let (address, is_root) = (event.step.address(), event.step.path.is_empty());
        if is_root && matches!(event.kind, EventKind::WorkflowStarted(_)) {
            self.end_all(StepStatus::Killed);
        }
        self.now = event.time;
        if let EventKind::StepStarted(started) = &event.kind {
            self.start(event, started, &address);
        }
        if let Some((_, collector)) = self.current(&address) {
            collector.on_event(event);
        }
        if let Some((_, collector)) = event.step.parent_address().and_then(|it| self.current(&it)) {
            collector.on_child_event(event);
        }
        match &event.kind {
            EventKind::AgentUsage(it) => self.charge(&address, it.into()),
            EventKind::GatePresented(_) => self.set_status(&address, StepStatus::Waiting),
            EventKind::GateResolved(_) => self.set_status(&address, StepStatus::Running),
            EventKind::StepCompleted(it) => self.complete(&address, it),
            EventKind::StepFailed(it) => {
                if let Some(step) = self.end(&address, StepStatus::Failed) {
                    step.error = Some(it.message.clone());
                    step.error_type = Some(it.error_type.clone());
                    step.raised.clone_from(&it.error);
                }
            }
            EventKind::StepSuspended(_) => _ = self.end(&address, StepStatus::Waiting),
            EventKind::StepRouted(it) => {
                if let Some(&index) = self.latest.get(&address) {
                    let StepRouted { to: target, condition, error_kind, .. } = it.clone();
                    self.executions[index].0.route = Some(Route { target, condition, error_kind });
                }
            }
            EventKind::WorkflowFailed(it) if is_root => match it.error.stopped_by_user {
                Some(true) => self.end_all(StepStatus::Stopped),
                _ => self.end_all(StepStatus::Cancelled),
            },
            _ => {}
        }
    }

    /// The run's `status` tells what has become of the steps that the log leaves unfinished.
    pub fn finish(mut self, status: Status) -> impl Iterator<Item = (StepSummary, C)> + use<C> {
        let unfinished = match status {
            Status::Running | Status::Waiting => None,
            Status::Completed | Status::Failed => Some(StepStatus::Cancelled),
            Status::Stopped => Some(StepStatus::Stopped),
            Status::Killed => Some(StepStatus::Killed),
        };
        if unfinished.is_none() {
            self.now = Timestamp(0) + std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        }
        for open in self.open.end_all() {
            self.add_elapsed(&open);
        }
        self.executions.into_iter().map(move |(mut step, collector)| {
            if let StepStatus::Running | StepStatus::Waiting = step.status {
                step.status = unfinished.unwrap_or(step.status);
            }
            (step, collector)
        })
    }

    fn start(&mut self, event: &Event, started: &StepStarted, address: &str) {
        let index = self.only.is_none_or(|only| only == address).then(|| {
            let was_put_aside = |&index: &usize| {
                let (step, _) = &self.executions[index];
                (step.status, step.round) == (StepStatus::Waiting, started.round)
            };
            let resumed = self.latest.get(address).copied().filter(was_put_aside);
            let index = resumed.unwrap_or_else(|| self.add_execution(event, started, address));
            self.executions[index].0.status = StepStatus::Running;
            index
        });
        self.open.start(&event.step, Open { index, started: event.time, has_spent: false });
    }

    fn add_execution(&mut self, event: &Event, started: &StepStarted, address: &str) -> usize {
        let step = StepSummary {
            step: address.to_owned(),
            r#type: started.step_type.clone(),
            round: started.round,
            retry: started.retry,
            parent: event.step.parent_address(),
            item: started.item.clone(),
            started_at: iso_time(event.time),
            ..StepSummary::default()
        };
        let index = self.executions.len();
        self.executions.push((step, C::default()));
        self.latest.insert(address.to_owned(), index);
        index
    }

    fn current(&mut self, address: &str) -> Option<&mut (StepSummary, C)> {
        self.executions.get_mut(self.open.get(address)?.index?)
    }

    fn set_status(&mut self, address: &str, status: StepStatus) {
        if let Some((step, _)) = self.current(address) {
            step.status = status;
        }
    }

    fn charge(&mut self, address: &str, spend: Spend) {
        self.open.for_lineage(address, |open| {
            open.has_spent = true;
            if let Some((step, _)) = open.index.map(|index| &mut self.executions[index]) {
                let sum =
                    Spend { input_tokens: step.tokens, output_tokens: 0, cost_usd: step.cost_usd };
                let sum = sum + spend;
                (step.tokens, step.cost_usd) = (sum.tokens(), sum.cost_usd);
            }
        });
    }

    fn complete(&mut self, address: &str, completed: &StepCompleted) {
        // The first release reported usage only at a step's end.
        let spend = Spend::from(completed);
        if spend.tokens() > 0 && self.open.get(address).is_some_and(|open| !open.has_spent) {
            self.charge(address, spend);
        }
        if let Some(step) = self.end(address, StepStatus::Completed) {
            step.problem.clone_from(&completed.problem);
        }
    }

    fn end(&mut self, address: &str, status: StepStatus) -> Option<&mut StepSummary> {
        for open in self.open.end_inside(address) {
            self.close(&open, StepStatus::Cancelled);
        }
        let open = self.open.end(address)?;
        self.close(&open, status)
    }

    fn end_all(&mut self, status: StepStatus) {
        for open in self.open.end_all() {
            self.close(&open, status);
        }
    }

    fn close(&mut self, open: &Open, status: StepStatus) -> Option<&mut StepSummary> {
        let step = self.add_elapsed(open)?;
        step.status = status;
        Some(step)
    }

    fn add_elapsed(&mut self, open: &Open) -> Option<&mut StepSummary> {
        let (step, _) = &mut self.executions[open.index?];
        step.elapsed += self.now.since(open.started).as_secs_f64();
        Some(step)
    }
}
