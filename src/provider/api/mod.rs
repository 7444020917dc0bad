//! The providers whose HTTP APIs we call ourselves. They differ only in their [`Dialect`].

mod claude;
mod conversation;
mod endpoint;
mod openai;
mod tools;

use std::cell::RefCell;
use std::collections::HashSet;
use std::marker::PhantomData;

use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::{Backend, Failure, Reply, Request, Setup};
use crate::event::{Activity, Usage};
use crate::ir::{Provider, Runtime};
use crate::mcp::ModelResult;
pub use {claude::Claude, openai::Openai};
use {endpoint::Endpoint, tools::Tool};

pub struct Api<D> {
    setup: Setup,
    endpoint: Endpoint,
    /// What the user has been told already, so that a loop does not repeat it.
    told: RefCell<HashSet<String>>,
    dialect: PhantomData<D>,
}

impl<D: Dialect> Api<D> {
    pub fn new(setup: &Setup) -> Result<Self, Failure> {
        let endpoint = D::endpoint(setup)?;
        Ok(Self { setup: setup.clone(), endpoint, told: RefCell::default(), dialect: PhantomData })
    }

    fn tell_once(&self, request: &Request, notice: String) {
        if self.told.borrow_mut().insert(notice.clone()) {
            (request.report)(Activity::Notice(notice));
        }
    }
}

impl<D: Dialect> Backend for Api<D> {
    fn ready(&self) -> LocalBoxFuture<'_, Result<String, Failure>> {
        Box::pin(async { Ok(self.endpoint.summary()) })
    }

    fn attempt<'a>(
        &'a self,
        request: &'a Request<'a>,
    ) -> LocalBoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(conversation::hold(self, request))
    }
}

/// What is particular to one API.
pub trait Dialect {
    const PROVIDER: Provider;
    type Reader: Reader;

    fn endpoint(setup: &Setup) -> Result<Endpoint, Failure>;

    /// The body of the first request. Later ones add to its `messages`.
    fn opening(opening: &Opening) -> Result<Value, Failure>;

    /// The messages that answer a turn's tool calls.
    fn results(results: Vec<(&Call, ModelResult)>) -> Vec<Value>;

    /// Takes the images out of a conversation, and says whether there were any.
    fn drop_images(_messages: &mut [Value]) -> bool {
        false
    }
}

pub struct Opening<'a> {
    pub request: &'a Request<'a>,
    pub model: &'a str,
    pub runtime: &'a Runtime,
    pub tools: Vec<Tool<'a>>,
    pub tell: &'a dyn Fn(String),
}

impl Opening<'_> {
    fn system_prompt(&self) -> Option<&str> {
        self.request.system_prompt.filter(|text| !text.trim().is_empty())
    }

    /// The workflow's temperature, unless the model would refuse the request because of it.
    fn temperature(&self, refused: bool) -> Option<f64> {
        let temperature = self.runtime.temperature.as_ref()?.value;
        if refused && temperature != 1.0 {
            (self.tell)(format!("`temperature` is left out: `{}` takes none here", self.model));
        }
        (!refused).then_some(temperature)
    }
}

/// Puts a turn together from the events of a stream, or from the one document of a server that
/// does not stream.
pub trait Reader: Default {
    fn read(&mut self, event: Value);

    /// Whether the model has said why it stopped.
    fn has_stopped(&self) -> bool;

    fn usage(&self) -> Usage;

    fn finish(self) -> Turn;
}

/// One message from the model.
pub struct Turn {
    /// The message as it is sent back; none if it was empty.
    pub message: Option<Value>,
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    pub stop: Stop,
}

pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Result<Value, serde_json::Error>,
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    Finished,
    /// The server wants the conversation back, to go on with the same turn.
    Paused,
    TokenLimit,
    ContextFull,
    /// With the reason, if one was given.
    Refused(String),
}

impl Call {
    /// The arguments to send back. Servers refuse a conversation that holds faulty ones.
    fn echo(&self) -> Value {
        let object = self.arguments.as_ref().ok().filter(|arguments| arguments.is_object());
        object.cloned().unwrap_or_else(|| Value::Object(Default::default()))
    }
}

/// A tool without parameters may be called with no text at all.
fn parse_arguments(text: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(if text.trim().is_empty() { "{}" } else { text })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An object with those of `entries` that are not null.
fn object<const N: usize>(entries: [(&str, Value); N]) -> Value {
    entries.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
