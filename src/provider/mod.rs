//! Ways to reach a model, behind one trait.

mod api;
mod claude_code;
mod copilot;
mod hermes;
mod retry;
mod structured;
mod vendor;

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures::future::{LocalBoxFuture, join_all};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::data::Data;
use crate::diagnostic::wording;
use crate::event::Activity;
use crate::ir::{
    ClaudeCodeOptions, ContextTier, Effort, Endpoint, Fields, Provider, Retry, Runtime, Tools,
};
use crate::mcp::{self, Servers};
use crate::run::Budget;
use crate::run::effect::{FollowUp, Tier};
use crate::template::Variables;
use api::Api;
use claude_code::ClaudeCode;
use copilot::Copilot;
use hermes::Hermes;
use vendor::Redacted;

/// One question to a model, with everything rendered.
#[derive(Clone)]
pub struct Request<'a> {
    pub prompt: &'a str,
    pub system_prompt: Option<&'a str>,
    /// The step's, else the runtime's, else the provider's default, if it has one.
    pub model: Option<&'a str>,
    /// The fields of a structured answer.
    pub output: Option<&'a Fields>,
    pub tools: &'a Tools,
    /// The classes of the vendor's own tools that it is limited to.
    pub builtin_tools: Option<&'a [crate::ir::Ability]>,
    pub effort: Option<Effort>,
    pub context_tier: Option<ContextTier>,
    pub tier: Option<&'a Tier>,
    /// Absolute, and known to exist.
    pub working_dir: &'a Path,
    pub settings_dir: Option<&'a Path>,
    pub claude_code: &'a ClaudeCodeOptions,
    pub max_agent_iterations: Option<u32>,
    pub max_session: Option<Duration>,
    pub retry: Option<&'a Retry>,
    /// The folders of skills, for a provider that loads them itself.
    pub skills: &'a [PathBuf],
    /// They bring subagents and servers. Their skills are among `skills`.
    pub plugins: &'a [crate::ir::PluginUse],
    /// Whether the step has a `session_key`, so that its conversation must be kept.
    pub keep_session: bool,
    /// The conversation to continue, from an earlier [`Reply`].
    pub session: Option<&'a str>,
    /// Whether the reply is to hold the conversation's messages.
    pub keep_conversation: bool,
    /// What to send in place of `prompt`, and after which messages.
    pub follow_up: Option<&'a FollowUp>,
    pub report: &'a dyn Fn(Activity),
    /// It is asked before each request.
    pub budget: &'a dyn Budget,
    /// Whether any workflow of the run does.
    pub enforces_budget: bool,
}

impl<'a> Request<'a> {
    /// The follow-up's messages and its text, if this provider and model can go on with them.
    fn earlier<T: DeserializeOwned>(&self, provider: Provider) -> Option<(T, &'a str)> {
        let FollowUp { conversation, message } = self.follow_up?;
        let kept = serde_json::from_value::<Kept<T>>(conversation.to_value()).ok();
        let kept = kept.filter(|it| it.provider == provider && it.model.as_deref() == self.model);
        if kept.is_none() {
            let notice = "the saved conversation cannot be continued, so a new one starts";
            (self.report)(Activity::Warning(notice.into()));
        }
        Some((kept?.messages, message))
    }

    /// What [`Self::earlier`] reads, if it was asked for.
    fn keep(&self, provider: Provider, messages: impl Serialize) -> Option<Data> {
        let kept = Kept { provider, model: self.model.map(str::to_owned), messages };
        self.keep_conversation.then(|| serde_json::to_value(kept).ok())?.map(Data::from)
    }

    /// Fails if the budget allows no further request.
    pub async fn check_budget(&self) -> Result<(), Failure> {
        if self.budget.may_spend().await { Ok(()) } else { Err(Failure::over_budget()) }
    }
}

/// A conversation in a checkpoint. The workflow may be edited before it is resumed.
#[derive(Serialize, Deserialize)]
struct Kept<T> {
    provider: Provider,
    model: Option<String>,
    messages: T,
}

pub struct Reply {
    pub answer: Answer,
    /// The model that answered.
    pub model: String,
    /// The conversation's id, if it was to be kept.
    pub session: Option<String>,
    /// Its messages, if they were to be kept.
    pub conversation: Option<Data>,
}

pub enum Answer {
    Text(String),
    /// Asked for with `output`, and past the output check.
    Object(Map<String, Value>),
}

/// Why a model step failed. No part of it holds a secret.
#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub help: Option<String>,
    /// That of the HTTP reply, if there was one.
    pub status: Option<u16>,
}

#[derive(Clone, Debug)]
pub enum FailureKind {
    /// Another attempt would not help.
    Fatal,
    /// A connection error, an overload and the like.
    Transient {
        timed_out: bool,
        retry_after: Option<Duration>,
    },
    /// A transient failure after which there is to be no further attempt.
    Exhausted {
        attempts: u32,
    },
    /// `max_session_seconds` has passed.
    OutOfTime(Duration),
    /// `max_agent_iterations` is used up.
    OutOfTurns(u32),
    /// The answer still failed the output check after recovery.
    BadOutput,
    /// [`Request::budget`] refused a request.
    OverBudget,
    Server(Box<mcp::Error>),
}

impl Failure {
    pub fn fatal(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Fatal, message: message.into(), help: None, status: None }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        let kind = FailureKind::Transient { timed_out: false, retry_after: None };
        Self { kind, ..Self::fatal(message) }
    }

    pub fn over_budget() -> Self {
        let message = "the budget allows no further request to the model";
        Self { kind: FailureKind::OverBudget, ..Self::fatal(message) }
    }

    /// An HTTP error from a model's API, which is transient if its status says so.
    pub fn of_status(status: u16, message: impl Into<String>) -> Self {
        let kind = match status {
            408 | 409 | 429 | 500.. => {
                FailureKind::Transient { timed_out: matches!(status, 408 | 504), retry_after: None }
            }
            _ => FailureKind::Fatal,
        };
        Self { kind, status: Some(status), ..Self::fatal(message) }
    }

    /// `unit` is what the provider counts as an iteration, such as "request".
    pub fn out_of_iterations(limit: u32, unit: &str) -> Self {
        let spent = wording::count(limit as usize, unit);
        let message = format!("the model had not answered after {spent}");
        Self { kind: FailureKind::OutOfTurns(limit), ..Self::fatal(message) }
            .help("raise `max_agent_iterations` to allow more")
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl From<mcp::Error> for Failure {
    fn from(error: mcp::Error) -> Self {
        let (message, help) = (error.message.clone(), error.help.clone());
        Self { kind: FailureKind::Server(Box::new(error)), message, help, status: None }
    }
}

/// What every provider is built from.
#[derive(Clone)]
pub struct Setup {
    pub runtime: Rc<Runtime>,
    /// The whole environment.
    pub variables: Rc<Variables>,
    pub servers: Rc<Servers>,
}

impl Setup {
    /// The provider mapping, which applies only to the provider that it names.
    pub fn mapping(&self, provider: Provider) -> Option<&Endpoint> {
        (self.runtime.provider.name == provider).then_some(&self.runtime.endpoint)
    }
}

/// One provider, shared by all the steps of a run that use it.
pub trait Backend {
    /// Finds a missing key, program or login before the first step. It says what it found, without secrets.
    fn ready(&self) -> LocalBoxFuture<'_, Result<String, Failure>>;

    /// One attempt, recovery of a structured answer included. Dropping the future cancels it and cleans up.
    fn attempt<'a>(
        &'a self,
        request: &'a Request<'a>,
    ) -> LocalBoxFuture<'a, Result<Reply, Failure>>;

    /// Whether [`Self::attempt`] applies the step's `retry` policy itself, request by request.
    fn retries_requests(&self) -> bool {
        false
    }

    /// Ends whatever it keeps running.
    fn shutdown(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// A run's providers, each built on first use.
pub struct Providers {
    setup: Setup,
    backends: RefCell<HashMap<Provider, Rc<dyn Backend>>>,
}

impl Providers {
    pub fn new(setup: Setup) -> Self {
        Self { setup, backends: RefCell::default() }
    }

    pub async fn ready(&self, provider: Provider) -> Result<String, Failure> {
        self.backend(provider)?.ready().await
    }

    /// Asks, with retries. Each attempt has `max_session` to itself.
    pub async fn complete(
        &self,
        provider: Provider,
        request: &Request<'_>,
    ) -> Result<Reply, Failure> {
        let backend = self.backend(provider)?;
        retry::ask(&*backend, provider, request).await
    }

    pub async fn shutdown(&self) {
        let backends = self.backends.take();
        join_all(backends.values().map(|backend| backend.shutdown())).await;
    }

    fn backend(&self, provider: Provider) -> Result<Rc<dyn Backend>, Failure> {
        Ok(match self.backends.borrow_mut().entry(provider) {
            Entry::Occupied(built) => built.get().clone(),
            Entry::Vacant(place) => place.insert(build(provider, &self.setup)?).clone(),
        })
    }
}

fn build(provider: Provider, setup: &Setup) -> Result<Rc<dyn Backend>, Failure> {
    match provider {
        Provider::Claude => Ok(Rc::new(Api::claude(setup)?)),
        Provider::Openai => Ok(Rc::new(Api::openai(setup)?)),
        Provider::Copilot => Ok(Rc::new(Redacted::new(Copilot::new(setup)?, setup))),
        Provider::ClaudeAgentSdk => Ok(Rc::new(Redacted::new(ClaudeCode::new(setup), setup))),
        Provider::Hermes => Ok(Rc::new(Redacted::new(Hermes::new(setup), setup))),
        Provider::Aca => Err(Failure::fatal("the `aca` provider is not run yet")),
    }
}
