//! What an engine gives the interpreter. Dropping a future cancels its work.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, LocalBoxFuture, select};
use serde::{Deserialize, Serialize};

use super::effect::{EffectError, EffectId, Request, Response};
use super::failure::Failure;
use super::state::{Address, State};
use crate::event::{
    Activity, AnswerOrigin, Event, OpenQuestion, OptionInfo, QuestionKind, Timestamp,
};
use crate::prompt::{Choice, Menu, Picked};

#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub effects: &'a dyn Effects,
    pub prompter: &'a dyn Prompter,
    /// Without one, nothing is saved.
    pub store: Option<&'a dyn Store>,
    pub events: &'a dyn EventSink,
}

/// Models, programs, servers, folders and the clock.
pub trait Effects {
    fn perform<'a>(
        &'a self,
        id: EffectId,
        request: Request,
        reporter: &'a dyn Reporter,
    ) -> LocalBoxFuture<'a, Result<Response, EffectError>>;

    /// The same with a time limit. A host whose effects wait in a queue starts the clock itself.
    fn perform_until<'a>(
        &'a self,
        deadline: Option<Timestamp>,
        id: EffectId,
        request: Request,
        reporter: &'a dyn Reporter,
    ) -> LocalBoxFuture<'a, Limited<Response>> {
        let work = until(self, deadline, self.perform(id, request, reporter));
        Box::pin(async { Limited { result: work.await, delay: Duration::ZERO } })
    }

    fn now(&self) -> Timestamp;

    /// Every wait and every time limit.
    fn sleep_until(&self, deadline: Timestamp) -> LocalBoxFuture<'_, ()>;

    /// Called between steps and items, so that those that never wait still let a signal or a timer through.
    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Called before each step and item. A host holds new ones back to bring the run to rest.
    fn admit_step(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Whether a model call may wait for others, so that together they keep to a budget. The run
    /// then wakes itself, which an engine that replays it may forbid.
    fn paces_model_calls(&self) -> bool {
        false
    }

    /// Waits until cancelled work has cleaned up after itself.
    fn settle(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// How an effect with a time limit has ended.
pub struct Limited<T> {
    /// `None` if the time ran out.
    pub result: Option<Result<T, EffectError>>,
    /// How long it waited for its turn, which does not count against the limit.
    pub delay: Duration,
}

/// What `work` gives, unless the deadline comes first. Then it is cancelled, and has cleaned up.
pub(super) async fn until<T>(
    effects: &(impl Effects + ?Sized),
    deadline: Option<Timestamp>,
    work: impl Future<Output = T>,
) -> Option<T> {
    let Some(deadline) = deadline else { return Some(work.await) };
    let done = match select(effects.sleep_until(deadline), pin!(work)).await {
        Either::Left(_) => None,
        Either::Right((value, _)) => Some(value),
    };
    if done.is_none() {
        effects.settle().await;
    }
    done
}

/// The step's side of an effect in progress.
pub trait Reporter: Budget {
    fn report(&self, activity: Activity);
}

pub trait Budget {
    /// Whether it allows another request to a model. The answer may have to come from another machine.
    fn may_spend(&self) -> LocalBoxFuture<'_, bool>;
}

/// Whoever answers gates and questions.
pub trait Prompter {
    /// `None` means that nobody can answer now.
    fn ask<'a>(&'a self, id: EffectId, prompt: &'a Prompt) -> LocalBoxFuture<'a, Option<Answer>>;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// By which a person answers it, such as `each[2]/ask:q1`.
    pub address: String,
    pub kind: QuestionKind,
    /// Without choices, it asks for a line of text.
    pub menu: Menu,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// A line of text is the `text` of choice 0.
    pub picked: Picked,
    pub origin: AnswerOrigin,
}

/// Keeps the state, so that the run can be resumed.
pub trait Store {
    fn is_due(&self, trigger: Trigger) -> bool;

    /// Gives the checkpoint's path. `changed` holds all that has changed since the last call.
    fn save(
        &self,
        state: &State,
        changed: &BTreeSet<Address>,
        trigger: Trigger,
    ) -> Result<PathBuf, SaveError>;

    /// Waits until what was saved would survive a power cut. Saves that wait together share the cost.
    fn sync(&self) -> LocalBoxFuture<'_, Result<(), SaveError>>;
}

/// What asks for a save.
#[derive(Clone, Copy)]
pub enum Trigger<'a> {
    /// Work outside the process is about to begin, so there must be something to resume.
    Start,
    Progress,
    /// A step that may not be repeated begins or ends. It is always due.
    Unrepeatable,
    Suspension,
    Failure(&'a Failure),
}

pub struct SaveError {
    pub message: String,
    pub in_a_row: u32,
}

pub trait EventSink {
    fn emit(&self, event: Event);

    /// The run is about to wait.
    fn flush(&self) {}
}

impl Prompt {
    /// As events and commands show it.
    pub fn describe(&self) -> OpenQuestion {
        let details = self.menu.choices.iter().map(|choice| OptionInfo {
            label: choice.label.clone(),
            value: choice.value.clone(),
            route: String::new(),
            prompt_for: choice.prompt_for.clone(),
            multiline: choice.multiline,
        });
        OpenQuestion {
            step: self.address.clone(),
            kind: self.kind,
            prompt: self.menu.prompt.clone(),
            options: self.menu.choices.iter().map(|choice| choice.value.clone()).collect(),
            option_details: details.collect(),
        }
    }
}

/// A question as it was shown, to be asked elsewhere.
impl From<OpenQuestion> for Prompt {
    fn from(OpenQuestion { step, kind, prompt, option_details, .. }: OpenQuestion) -> Self {
        let choice = |OptionInfo { label, value, prompt_for, multiline, .. }| Choice {
            label,
            value,
            prompt_for,
            multiline,
        };
        let choices = option_details.into_iter().map(choice).collect();
        Self { address: step, kind, menu: Menu { prompt, question: None, choices } }
    }
}

impl Answer {
    pub fn line(text: impl Into<String>, origin: AnswerOrigin) -> Self {
        Self { picked: Picked { index: 0, text: Some(text.into()) }, origin }
    }

    pub fn text(&self) -> &str {
        self.picked.text.as_deref().unwrap_or_default().trim()
    }
}

impl<'a> Trigger<'a> {
    pub fn failure(self) -> Option<&'a Failure> {
        if let Self::Failure(failure) = self { Some(failure) } else { None }
    }

    /// Whether the run stops after this save.
    pub fn is_last(self) -> bool {
        matches!(self, Self::Suspension | Self::Failure(_))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Start | Self::Progress | Self::Unrepeatable => "periodic",
            Self::Suspension => "suspension",
            Self::Failure(_) => "failure",
        }
    }
}
