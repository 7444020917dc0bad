//! What a run reports, and its log.

mod activity;
mod log;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use activity::{Activity, Compaction, Recovery, Usage};
pub use log::EventLog;

use crate::ir::{Exit, Step, StepId, Target, Workflow, WorkflowId};

/// Whoever follows a run: the display, the log, a test.
pub trait Observer {
    fn see(&self, site: &Site, event: &Event);

    /// The run is about to wait, so whatever is buffered should be written.
    fn flush(&self) {}
}

/// One execution of a step: on its own, as a member of a group, or for one item.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub workflow_id: WorkflowId,
    pub workflow: &'a Workflow,
    /// For news of a whole workflow, the step at which it stands.
    pub id: StepId,
    /// The group in which it runs.
    pub group: Option<StepId>,
    /// The item's key, or else its index.
    pub item_key: Option<&'a str>,
    /// The calls that lead to this workflow, each a step's name or `GROUP[KEY]`.
    pub path: &'a [String],
}

pub enum Event<'a> {
    Started,
    Finished {
        elapsed: Duration,
        spent: Spend,
    },
    /// A step that is cancelled neither finishes nor fails.
    Failed {
        message: &'a str,
    },
    /// A group's size, and how much of it was done before a resume.
    Parts {
        total: usize,
        done: usize,
    },
    /// The step has led on.
    Routed {
        way: Exit,
        to: Target,
    },
    Prompt(&'a str),
    Activity(&'a Activity),
    /// What a call cost, at this workflow's prices.
    Charged(Spend),
    /// Shown even in a silent run.
    Warning(&'a str),
    /// A line of the event log: its type, and an object with its data.
    Record(&'a str, &'a Value),
}

/// Tokens and their price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Absent if no model that was used has a price.
    pub cost_usd: Option<f64>,
}

impl<'a> Site<'a> {
    pub fn step(&self) -> &'a Step {
        &self.workflow[self.id]
    }

    /// The step's name, or for an item its group's.
    pub fn name(&self) -> &'a str {
        &self.workflow[self.step().inline_in.unwrap_or(self.id)].name
    }

    /// The name, with an item's key in brackets.
    pub fn slot(&self) -> String {
        match self.item_key {
            Some(key) => format!("{}[{key}]", self.name()),
            None => self.name().to_owned(),
        }
    }

    /// The slot, after the calls that lead to it: `review[2]/lint`.
    pub fn label(&self) -> String {
        self.path.iter().flat_map(|call| [call, "/"]).collect::<String>() + &self.slot()
    }

    /// A route's target, as a workflow writes it.
    pub fn target(&self, to: Target) -> &'a str {
        match to {
            Target::Step(id) => &self.workflow[id].name,
            Target::End => "$end",
        }
    }
}

impl Spend {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl std::ops::Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: [self.cost_usd, other.cost_usd].into_iter().flatten().reduce(|a, b| a + b),
        }
    }
}
