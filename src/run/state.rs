//! All that a run knows, as one value. It holds names, never ids, so that it outlives edits to the workflow.
//!
//! It is a stored format: a new field needs a default that means what its absence meant.
//! `V` is the type of the workflow's values, which a store replaces by its own.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use crate::data::{Data, Map};
use crate::event::{Spend, Timestamp};
use crate::ir::shape::AnswerSource;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State<V = Data> {
    pub root: Work<V>,
    pub totals: Totals,
    pub instructions: Instructions,
    /// What the user has asked to add to every later prompt.
    pub guidance: Vec<String>,
}

/// The way from the root to a piece of work: step names, and the keys of members and items.
pub type Address = Vec<String>;

/// How far one step, member or item has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work<V = Data> {
    #[default]
    Fresh,
    /// Begun, by a step that may not be repeated.
    Started,
    /// A model's answer, which awaits its validator or the offer of a dialog.
    Drafted(V),
    /// A model's answer, and the dialog about it so far.
    Discussing {
        draft: V,
        turns: Vec<Turn>,
    },
    /// A model's answer whose dialog is over.
    Discussed(V),
    /// A model's answer that awaits its validator, and the conversation that a rerun continues.
    Grading {
        draft: V,
        conversation: V,
    },
    /// The answers to the first so many questions.
    Answered(Vec<QuestionAnswer>),
    Waiting {
        since: Timestamp,
    },
    Workflow(Box<Frame<V>>),
    Group(BTreeMap<String, Work<V>>),
    /// A member or an item that has finished.
    Done(V),
    /// A member or an item that has failed. `work` is kept in case it is tried again.
    Failed {
        #[serde(rename = "fault")]
        failure: StoredFailure,
        work: Box<Work<V>>,
        /// As an error route would see it, if one could.
        #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
        error: Option<V>,
    },
}

/// One workflow being run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "V: Deserialize<'de>"))]
pub struct Frame<V = Data> {
    pub inputs: IndexMap<String, V>,
    /// By name, as templates see them: `{output: …}` for a step, and a group as it is.
    pub results: IndexMap<String, V>,
    pub history: Vec<String>,
    pub iterations: usize,
    /// Iterations that the user has allowed beyond the limit.
    pub granted: usize,
    /// The option chosen at the last gate. Two options may have the same value.
    pub option: usize,
    /// The step that has been begun.
    pub current: Option<String>,
    /// That of the current step.
    pub work: Work<V>,
    /// Every random number in this workflow follows from it.
    #[serde(default)]
    pub seed: u64,
    /// The results from which `current` was routed to, if they have been trimmed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untrimmed: Option<IndexMap<String, V>>,
    /// A begun step in front of which an edit has put others, and its work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub displaced: Option<(String, Work<V>)>,
    /// `current` was chosen without `seed` and `untrimmed`, so routing again may not repeat the choice.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unseeded: bool,
    /// Of the current step, by its name, and of its members or items, by their keys.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub retries: BTreeMap<String, Retries>,
    /// Which retry it was that finished last, for its routes to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_retry: Option<u32>,
}

/// How far the retry routes of one step, member or item have come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Retries {
    /// By the index of the error route.
    pub taken: BTreeMap<usize, u32>,
    /// When the next execution starts, while that is awaited.
    pub due: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    /// `agent` or `user`.
    pub role: String,
    pub content: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuestionAnswer {
    pub id: String,
    pub question: String,
    pub text: Option<String>,
    pub source: AnswerSource,
}

/// A failure, as a group's `errors` shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredFailure {
    pub error_type: String,
    pub message: String,
    pub suggestion: Option<String>,
    /// The group does not absorb it, so a resume tries again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unabsorbed: bool,
}

/// What all the workflows of a run add to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    /// By the name of the root workflow's step.
    pub spent: IndexMap<String, Spend>,
    /// Models that were used and have no price.
    pub unpriced: Vec<String>,
    /// Dollars, by the address of each running sub-workflow that has a budget.
    pub(super) against_budget: BTreeMap<String, f64>,
    /// Conversation ids, by `session_key` and working directory.
    pub(super) sessions: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Ledger::is_empty")]
    pub(super) ledger: Ledger,
}

/// Standing instructions from files. They are read once, and a resumed run keeps them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Instructions {
    /// From `--workspace-instructions`; they come before the workflow's own.
    pub discovered: Vec<String>,
    /// From `--instructions`; they come after.
    pub given: Vec<String>,
}

impl State {
    /// The start of a run. Defaults are filled in when it begins.
    pub fn new(inputs: Map, seed: u64) -> Self {
        Self {
            root: Work::Workflow(Box::new(Frame { inputs, seed, ..Frame::default() })),
            totals: Totals::default(),
            instructions: Instructions::default(),
            guidance: Vec::new(),
        }
    }
}

impl<V> State<V> {
    pub fn inputs(&self) -> Option<&IndexMap<String, V>> {
        self.root.frame().map(|frame| &frame.inputs)
    }

    /// The root workflow's step that is running, or else the last that finished.
    pub fn position(&self) -> Option<&str> {
        self.root.frame()?.position()
    }

    pub fn try_map<W, E>(
        &self,
        convert: &mut dyn FnMut(&V) -> Result<W, E>,
    ) -> Result<State<W>, E> {
        Ok(State {
            root: self.root.try_map(convert)?,
            totals: self.totals.clone(),
            instructions: self.instructions.clone(),
            guidance: self.guidance.clone(),
        })
    }
}

impl<V> Frame<V> {
    pub fn position(&self) -> Option<&str> {
        self.current.as_ref().or(self.history.last()).map(String::as_str)
    }

    fn try_map<W, E>(&self, convert: &mut dyn FnMut(&V) -> Result<W, E>) -> Result<Frame<W>, E> {
        let mut values = |values: &IndexMap<String, V>| {
            values
                .iter()
                .map(|(name, value)| Ok((name.clone(), convert(value)?)))
                .collect::<Result<_, E>>()
        };
        Ok(Frame {
            inputs: values(&self.inputs)?,
            results: values(&self.results)?,
            untrimmed: self.untrimmed.as_ref().map(values).transpose()?,
            work: self.work.try_map(convert)?,
            displaced: match &self.displaced {
                Some((name, work)) => Some((name.clone(), work.try_map(convert)?)),
                None => None,
            },
            history: self.history.clone(),
            current: self.current.clone(),
            iterations: self.iterations,
            granted: self.granted,
            option: self.option,
            seed: self.seed,
            is_unseeded: self.is_unseeded,
            retries: self.retries.clone(),
            last_retry: self.last_retry,
        })
    }
}

impl Frame {
    /// Ends the current step with `result`, which takes the place of any that it had.
    pub fn store(&mut self, name: &str, result: Data, retry: u32) {
        self.results.insert(name.to_owned(), result);
        self.history.push(name.to_owned());
        (self.current, self.work, self.untrimmed, self.is_unseeded) =
            (None, Work::Fresh, None, false);
        (self.retries, self.last_retry) = (BTreeMap::new(), Some(retry).filter(|retry| *retry > 0));
    }

    /// The results as they were when the last step finished.
    pub fn routed_results(&self) -> &Map {
        self.untrimmed.as_ref().unwrap_or(&self.results)
    }

    /// A copy of all that templates can read.
    pub fn without_work(&self) -> Self {
        let Self { inputs, results, history, seed, .. } = self;
        let (inputs, results, history) = (inputs.clone(), results.clone(), history.clone());
        Self { inputs, results, history, seed: *seed, ..Self::default() }
    }
}

impl Retries {
    pub fn taken_by(&self, route: usize) -> u32 {
        self.taken.get(&route).copied().unwrap_or_default()
    }

    pub fn total(&self) -> u32 {
        self.taken.values().sum()
    }
}

impl<V> Work<V> {
    pub fn frame(&self) -> Option<&Frame<V>> {
        if let Self::Workflow(frame) = self { Some(frame) } else { None }
    }

    /// The same work, with each of the workflow's values converted.
    pub fn try_map<W, E>(&self, convert: &mut dyn FnMut(&V) -> Result<W, E>) -> Result<Work<W>, E> {
        Ok(match self {
            Self::Fresh => Work::Fresh,
            Self::Started => Work::Started,
            Self::Drafted(draft) => Work::Drafted(convert(draft)?),
            Self::Discussing { draft, turns } => {
                Work::Discussing { draft: convert(draft)?, turns: turns.clone() }
            }
            Self::Discussed(draft) => Work::Discussed(convert(draft)?),
            Self::Grading { draft, conversation } => {
                Work::Grading { draft: convert(draft)?, conversation: convert(conversation)? }
            }
            Self::Answered(answers) => Work::Answered(answers.clone()),
            Self::Waiting { since } => Work::Waiting { since: *since },
            Self::Workflow(frame) => Work::Workflow(Box::new(frame.try_map(convert)?)),
            Self::Group(parts) => {
                let parts =
                    parts.iter().map(|(key, part)| Ok((key.clone(), part.try_map(convert)?)));
                Work::Group(parts.collect::<Result<_, E>>()?)
            }
            Self::Done(output) => Work::Done(convert(output)?),
            Self::Failed { failure, work, error } => Work::Failed {
                failure: failure.clone(),
                work: Box::new(work.try_map(convert)?),
                error: error.as_ref().map(convert).transpose()?,
            },
        })
    }
}

impl Work {
    pub fn at(&self, address: &[String]) -> &Self {
        static FRESH: Work = Work::Fresh;
        let found = address.iter().try_fold(self, |work, key| match work {
            Self::Workflow(frame) => Some(&frame.work),
            Self::Group(parts) => parts.get(key),
            _ => None,
        });
        found.unwrap_or(&FRESH)
    }

    /// The names of the steps of which something is kept, in this workflow and those that are running in it.
    pub fn steps_begun(&self) -> std::collections::BTreeSet<&str> {
        match self {
            Self::Workflow(frame) => {
                let current = frame.current.iter().filter(|_| !matches!(frame.work, Self::Fresh));
                let names = frame
                    .history
                    .iter()
                    .chain(current)
                    .chain(frame.displaced.iter().map(|(name, _)| name));
                names.map(String::as_str).chain(frame.work.steps_begun()).collect()
            }
            Self::Group(parts) => parts.values().flat_map(Self::steps_begun).collect(),
            Self::Failed { work, .. } => work.steps_begun(),
            _ => Default::default(),
        }
    }

    /// Makes the groups on the way that are not there yet.
    pub fn at_mut(&mut self, address: &[String]) -> &mut Self {
        address.iter().fold(self, |work, key| match work {
            Self::Workflow(frame) => &mut frame.work,
            other => other.parts_mut().entry(key.clone()).or_default(),
        })
    }

    /// Work of another kind, left by a step whose type has been edited since, is dropped.
    pub fn parts_mut(&mut self) -> &mut BTreeMap<String, Self> {
        if !matches!(self, Self::Group(_)) {
            *self = Self::Group(BTreeMap::new());
        }
        let Self::Group(parts) = self else { unreachable!("it has just been made a group") };
        parts
    }

    pub fn frame_mut(&mut self) -> &mut Frame {
        if self.frame().is_none() {
            *self = Self::Workflow(Box::default());
        }
        let Self::Workflow(frame) = self else { unreachable!("it has just been made a workflow") };
        frame
    }
}

impl Totals {
    pub fn spend(&self) -> Spend {
        self.spent.values().fold(Spend::default(), |sum, spend| sum + *spend)
    }
}
