//! The user of a command that starts servers but runs no workflow.

use futures::future::LocalBoxFuture;

use crate::cli::render;
use crate::cli::run::prompt;
use crate::mcp::User;
use crate::prompt::{Menu, Picked};

pub struct Terminal {
    pub silent: bool,
    /// Whether questions are put at all.
    pub asks: bool,
}

impl User for Terminal {
    fn tell(&self, text: &str) {
        if !self.silent {
            render::eprint(&format!("{}\n", render::printable(text)));
        }
    }

    fn warn(&self, text: &str) {
        render::warning(text);
    }

    fn ask<'a>(&'a self, server: &'a str, menu: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>> {
        Box::pin(async move {
            match self.asks {
                true => prompt::choose(&format!("MCP server {server}"), menu).await,
                false => None,
            }
        })
    }

    // These commands keep no log, and the client masks its own messages.
    fn secret(&self, _: &str, _: &str) {}
}
