//! What a run reports. The terminal, the log and every other view are made from these events.

mod activity;
mod declare;
mod diagnostic;
mod kinds;
mod line;
mod schema;
mod texts;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use activity::*;
pub use kinds::*;
pub use schema::schema;
pub use texts::Texts;

use crate::ir::{StepId, WorkflowId};

#[derive(Clone, Debug)]
pub struct Event {
    pub time: Timestamp,
    /// For news of a whole workflow, the step at which it stands.
    pub step: StepRef,
    pub kind: EventKind,
}

/// A view of a run, such as the terminal or the log.
pub trait Observer {
    fn on_event(&self, event: &Event);

    /// The run is about to wait, so whatever is buffered should be written.
    fn flush(&self) {}
}

/// One execution of a step: on its own, as a member of a group, or for one item.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepRef {
    /// The calls that lead to its workflow, each a step's name or `GROUP[KEY]`.
    pub path: Arc<Vec<String>>,
    /// The step's name, or for an item its group's.
    pub name: String,
    /// The group that it is, or in which it runs.
    pub group: Option<String>,
    /// The item's key, or else its index.
    pub item_key: Option<String>,
    /// Its place in the plan. The log leaves this out, since an edit changes it.
    pub id: Option<(WorkflowId, StepId)>,
}

/// Microseconds since 1970, by the host's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub u64);

/// Tokens and their price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Spend {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Absent if no model that was used has a price.
    pub cost_usd: Option<f64>,
}

impl StepRef {
    /// The name, with an item's key in brackets.
    pub fn slot(&self) -> String {
        match &self.item_key {
            Some(key) => format!("{}[{key}]", self.name),
            None => self.name.clone(),
        }
    }

    /// The slot, after the calls that lead to it: `review[2]/lint`.
    pub fn address(&self) -> String {
        self.address_of(&self.slot())
    }

    /// Whether it is a member or an item of a group.
    pub fn is_in_group(&self) -> bool {
        self.item_key.is_some() || self.group.as_ref().is_some_and(|group| *group != self.name)
    }

    /// The address of the group or the call in which it runs.
    pub fn parent_address(&self) -> Option<String> {
        match self.group.as_ref().filter(|_| self.is_in_group()) {
            Some(group) => Some(self.address_of(group)),
            None => (!self.path.is_empty()).then(|| self.path.join("/")),
        }
    }

    fn address_of(&self, slot: &str) -> String {
        self.path.iter().flat_map(|call| [call, "/"]).chain([slot]).collect()
    }
}

impl Timestamp {
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

/// A time too far off to count is as good as never.
impl std::ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_micros().try_into().unwrap_or(u64::MAX)))
    }
}

impl Spend {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl From<&AgentUsage> for Spend {
    fn from(&AgentUsage { input_tokens, output_tokens, cost_usd, .. }: &AgentUsage) -> Self {
        Self { input_tokens, output_tokens, cost_usd }
    }
}

impl From<&StepCompleted> for Spend {
    fn from(&StepCompleted { input_tokens, output_tokens, cost_usd, .. }: &StepCompleted) -> Self {
        Self { input_tokens, output_tokens, cost_usd }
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
