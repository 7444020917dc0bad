//! The providers whose HTTP APIs we call ourselves: claude and openai.
//!
//! [`conversation`] is the one tool loop. It keeps a [`transcript`] that belongs to no API, and
//! sends it through a [`client`]. The model's [`profile`] chooses the options of each request, and
//! [`wire`] has a module for each format.

mod client;
mod compaction;
mod continuation;
mod conversation;
mod endpoint;
mod profile;
mod quirks;
mod tools;
mod transcript;
mod wire;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::{Backend, Failure, Reply, Request, Setup};
use crate::event::Activity;
use crate::ir::Provider;
use endpoint::Endpoint;
use quirks::Quirks;

pub struct Api {
    provider: Provider,
    setup: Setup,
    endpoint: Endpoint,
    /// What the server has refused in this run, by model.
    quirks: RefCell<HashMap<String, Quirks>>,
    /// The warnings given so far, so that a loop does not repeat them.
    warnings: RefCell<HashSet<String>>,
}

impl Api {
    pub fn claude(setup: &Setup) -> Result<Self, Failure> {
        Ok(Self::new(Provider::Claude, setup, Endpoint::claude(setup)?))
    }

    pub fn openai(setup: &Setup) -> Result<Self, Failure> {
        Ok(Self::new(Provider::Openai, setup, Endpoint::openai(setup)?))
    }

    fn new(provider: Provider, setup: &Setup, endpoint: Endpoint) -> Self {
        let (quirks, warnings) = Default::default();
        Self { provider, setup: setup.clone(), endpoint, quirks, warnings }
    }

    fn warn_once(&self, request: &Request, warning: String) {
        if self.warnings.borrow_mut().insert(warning.clone()) {
            (request.report)(Activity::Warning(warning));
        }
    }
}

impl Backend for Api {
    fn ready(&self) -> LocalBoxFuture<'_, Result<String, Failure>> {
        Box::pin(async { Ok(self.endpoint.summary()) })
    }

    fn attempt<'a>(
        &'a self,
        request: &'a Request<'a>,
    ) -> LocalBoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(conversation::run(self, request))
    }

    fn retries_requests(&self) -> bool {
        true
    }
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

/// The start of `text`, with an ellipsis if there was more.
fn truncate(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
