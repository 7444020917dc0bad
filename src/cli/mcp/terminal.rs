//! The user of a command that starts servers but runs no workflow.

use std::cell::RefCell;

use futures::future::LocalBoxFuture;
use serde_json::Value;

use crate::check;
use crate::cli::render;
use crate::cli::run::prompt;
use crate::ir::Program;
use crate::mcp::User;
use crate::prompt::{Menu, Picked};
use crate::secrets::Secrets;
use crate::template::{Reference, Variables};

#[derive(Default)]
pub struct Terminal {
    silent: bool,
    /// The default terminal asks nothing.
    asks: bool,
    secrets: RefCell<Secrets>,
}

impl Terminal {
    pub fn new(silent: bool, secrets: Secrets) -> Self {
        Self { silent, asks: true, secrets: secrets.into() }
    }

    pub fn redact(&self, text: &str) -> String {
        self.secrets.borrow().redact(text)
    }

    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(entries) => entries.values_mut().for_each(|item| self.redact_json(item)),
            _ => {}
        }
    }
}

/// Literal credentials, and the variables that are named like one or stand in a server's header.
pub fn secrets_of(program: &Program, variables: &Variables) -> Secrets {
    let mut secrets = Secrets::default();
    check::secrets::in_program(program).iter().for_each(|value| secrets.add(value, "***"));
    let named = program.variables.iter().map(|variable| &variable.reference).filter(|text| {
        Reference::all(&text.0).iter().any(|it| check::secrets::is_secret_name(it.name))
    });
    let remotes = program.runtime.servers.iter().filter_map(|server| server.transport.remote());
    let headers = remotes.flat_map(|remote| remote.headers.values()).map(|header| &header.value);
    for text in named.chain(headers) {
        secrets.bind(text, variables);
    }
    secrets
}

impl User for Terminal {
    fn tell(&self, text: &str) {
        if !self.silent {
            render::eprint(&format!("{}\n", render::printable(&self.redact(text))));
        }
    }

    fn warn(&self, text: &str) {
        render::warning(&self.redact(text));
    }

    fn ask<'a>(&'a self, server: &'a str, menu: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>> {
        Box::pin(async move {
            match self.asks {
                true => prompt::choose(&format!("MCP server {server}"), menu).await,
                false => None,
            }
        })
    }

    fn secret(&self, value: &str, shown: &str) {
        self.secrets.borrow_mut().add(value, shown);
    }
}
