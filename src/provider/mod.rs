//! Ways to reach a model, behind one trait.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use serde_json::{Map, Value};

use crate::event::Activity;
use crate::ir::{ContextTier, Effort, Fields, Provider, Retry, Runtime, Tools};
use crate::mcp::{self, Servers};
use crate::template::Variables;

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
    pub effort: Option<Effort>,
    pub context_tier: Option<ContextTier>,
    /// Absolute, and known to exist.
    pub working_dir: &'a Path,
    pub max_agent_iterations: Option<u32>,
    pub max_session: Option<Duration>,
    pub retry: Option<&'a Retry>,
    /// The folders of skills, for a provider that loads them itself.
    pub skills: &'a [PathBuf],
    /// Whether the step has a `session_key`, so that its conversation must be kept.
    pub keep_session: bool,
    /// The conversation to continue, from an earlier [`Reply`].
    pub session: Option<&'a str>,
    pub report: &'a dyn Fn(Activity),
}

pub struct Reply {
    pub answer: Answer,
    /// The model that answered.
    pub model: String,
    /// The conversation's id, if it was to be kept.
    pub session: Option<String>,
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
    /// The answer still failed the output check after recovery.
    BadOutput,
    Server(Box<mcp::Error>),
}

/// What every provider is built from.
#[derive(Clone)]
pub struct Setup {
    pub runtime: Rc<Runtime>,
    /// The whole environment.
    pub variables: Rc<Variables>,
    pub servers: Rc<Servers>,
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

    /// Ends whatever it keeps running.
    fn shutdown(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// A run's providers, each built on first use.
pub struct Providers {}

impl Providers {
    pub fn new(_setup: Setup) -> Self {
        todo!("api")
    }

    pub async fn ready(&self, _provider: Provider) -> Result<String, Failure> {
        todo!("api")
    }

    /// Asks, within `max_session` and with retries.
    pub async fn complete(
        &self,
        _provider: Provider,
        _request: &Request<'_>,
    ) -> Result<Reply, Failure> {
        todo!("api")
    }

    pub async fn shutdown(&self) {
        todo!("api")
    }
}
