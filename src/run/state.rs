//! All that a run knows, as one value. It holds names, never ids, so that it outlives edits to the workflow.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::instructions::Instructions;
use crate::event::Spend;
use crate::ir::shape::AnswerSource;

#[derive(Debug, Serialize, Deserialize)]
pub struct State {
    pub(super) root: Work,
    pub(super) totals: Totals,
    pub instructions: Instructions,
    /// What the user has asked to add to every later prompt.
    pub guidance: Vec<String>,
}

/// The way from the root to a piece of work: step names, and the keys of members and items.
pub type Address = Vec<String>;

/// How far one step, member or item has come.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    #[default]
    Fresh,
    /// A model's answer, which awaits its dialog or its validator.
    Drafted(Value),
    Answered(Vec<Answer>),
    Workflow(Box<Frame>),
    Group(BTreeMap<String, Work>),
    /// A member or an item that has finished.
    Done(Value),
    /// A member or an item whose failure the group absorbs. `work` is kept in case it is tried again.
    Failed {
        fault: Fault,
        work: Box<Work>,
    },
}

/// One workflow being run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    pub inputs: Map<String, Value>,
    /// By name, as templates see them: `{output: …}` for a step, and a group as it is.
    pub results: Map<String, Value>,
    pub history: Vec<String>,
    pub iterations: usize,
    /// Iterations that the user has allowed beyond the limit.
    pub granted: usize,
    /// The option chosen at the last gate. Two options may have the same value.
    pub option: usize,
    /// The step that has been begun. Without one, the last in `history` has yet to be routed.
    pub current: Option<String>,
    /// That of the current step.
    pub work: Work,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub id: String,
    pub question: String,
    pub text: Option<String>,
    pub source: AnswerSource,
}

/// A failure, as a group's `errors` shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub error_type: String,
    pub message: String,
    pub suggestion: Option<String>,
}

/// What all the workflows of a run add to.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    /// By the name of the root workflow's step.
    pub spent: IndexMap<String, Spend>,
    /// Models that were used and have no price.
    pub unpriced: Vec<String>,
    /// Dollars, by the address of each running workflow that has a budget.
    pub(super) against_budget: BTreeMap<String, f64>,
    /// Conversation ids, by `session_key` and working directory.
    pub(super) sessions: BTreeMap<String, String>,
}

impl State {
    /// The start of a run. Defaults are filled in when it begins.
    pub fn new(inputs: Map<String, Value>) -> Self {
        Self {
            root: Work::Workflow(Box::new(Frame { inputs, ..Frame::default() })),
            totals: Totals::default(),
            instructions: Instructions::default(),
            guidance: Vec::new(),
        }
    }

    pub fn inputs(&self) -> Option<&Map<String, Value>> {
        self.root.frame().map(|frame| &frame.inputs)
    }

    /// The root workflow's step that is running, or else the last that finished.
    pub fn position(&self) -> Option<&str> {
        self.root.frame()?.position()
    }
}

impl Frame {
    pub fn position(&self) -> Option<&str> {
        self.current.as_ref().or(self.history.last()).map(String::as_str)
    }
}

impl Work {
    pub fn at(&self, address: &[String]) -> &Work {
        let found = address.iter().try_fold(self, |work, key| match work {
            Work::Workflow(frame) => Some(&frame.work),
            Work::Group(parts) => parts.get(key),
            _ => None,
        });
        found.unwrap_or(&Work::Fresh)
    }

    /// Makes the groups on the way that are not there yet.
    pub fn at_mut(&mut self, address: &[String]) -> &mut Work {
        address.iter().fold(self, |work, key| match work {
            Work::Workflow(frame) => &mut frame.work,
            other => other.parts_mut().entry(key.clone()).or_default(),
        })
    }

    pub fn frame(&self) -> Option<&Frame> {
        match self {
            Work::Workflow(frame) => Some(frame),
            _ => None,
        }
    }

    /// Work of another kind, left by a step whose type has been edited since, is dropped.
    pub fn parts_mut(&mut self) -> &mut BTreeMap<String, Work> {
        if !matches!(self, Work::Group(_)) {
            *self = Work::Group(BTreeMap::new());
        }
        let Work::Group(parts) = self else { unreachable!("it has just been made a group") };
        parts
    }

    pub fn frame_mut(&mut self) -> &mut Frame {
        if self.frame().is_none() {
            *self = Work::Workflow(Box::default());
        }
        let Work::Workflow(frame) = self else { unreachable!("it has just been made a workflow") };
        frame
    }
}

impl Totals {
    pub fn spend(&self) -> Spend {
        self.spent.values().fold(Spend::default(), |sum, spend| sum + *spend)
    }
}
