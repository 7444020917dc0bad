//! The user of a command that starts servers but runs no workflow.

use futures::future::LocalBoxFuture;
use serde_json::Value;

use crate::cli::render;
use crate::cli::run::prompt;
use crate::host::Mask;
use crate::mcp::User;
use crate::prompt::{Menu, Picked};

#[derive(Default)]
pub struct Terminal {
    silent: bool,
    /// The default terminal asks nothing.
    asks: bool,
    mask: Mask,
}

impl Terminal {
    pub fn new(silent: bool, mask: Mask) -> Self {
        Self { silent, asks: true, mask }
    }

    pub fn redact(&self, text: &str) -> String {
        self.mask.secrets().redact(text)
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
        self.mask.add(value, shown);
    }
}
