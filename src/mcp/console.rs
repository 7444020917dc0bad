//! One server's way to the user: messages without its secrets, and questions that stop its clocks.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::{Error, User};
use crate::event::Texts;
use crate::ir;
use crate::prompt::{Menu, Picked};
use crate::secrets::Secrets;

pub struct Console {
    pub server: ir::Server,
    user: Rc<dyn User>,
    secrets: RefCell<Secrets>,
    /// Those of them that authorization uses. The workflow never sees these.
    tokens: RefCell<Secrets>,
    said: RefCell<HashSet<String>>,
    /// Held while a question is open.
    asking: Mutex<()>,
    /// The total time for which questions have been open.
    asked_for: Cell<Duration>,
}

impl Console {
    pub fn new(server: ir::Server, user: Rc<dyn User>, secrets: Secrets) -> Self {
        let (tokens, said, asking, asked_for) = Default::default();
        Self { server, user, secrets: secrets.into(), tokens, said, asking, asked_for }
    }

    /// Here and below, `predicate` follows the server's name.
    pub fn error(&self, predicate: impl AsRef<str>) -> Error {
        Error::of(&self.server, predicate)
    }

    pub fn tell_once(&self, predicate: &str) {
        if self.said.borrow_mut().insert(predicate.to_owned()) {
            self.user.tell(&self.sentence(predicate));
        }
    }

    pub fn warn_once(&self, predicate: &str) {
        if self.said.borrow_mut().insert(predicate.to_owned()) {
            self.warn(predicate);
        }
    }

    pub fn warn(&self, predicate: &str) {
        self.user.warn(&self.sentence(predicate));
    }

    fn sentence(&self, predicate: &str) -> String {
        format!("MCP server `{}` {}", *self.server.name, self.redact_credentials(predicate))
    }

    pub async fn ask(&self, mut menu: Menu) -> Option<Picked> {
        menu.prompt = self.redact_credentials(&menu.prompt);
        let _turn = self.asking.lock().await;
        let asked = Instant::now();
        let picked = self.user.ask(&self.server.name, &menu).await;
        self.asked_for.update(|total| total + asked.elapsed());
        picked
    }

    /// Sleeps for `duration`, plus the time that the user takes to answer questions meanwhile.
    pub async fn sleep(&self, mut duration: Duration) {
        while !duration.is_zero() {
            let before = self.asked_for.get();
            sleep(duration).await;
            drop(self.asking.lock().await);
            duration = self.asked_for.get() - before;
        }
    }

    /// Masks `value` from now on, here and in all that the run writes.
    pub fn add_secret(&self, value: &str, shown: &str) {
        self.secrets.borrow_mut().add(value, shown);
        self.tokens.borrow_mut().add(value, shown);
        self.user.secret(value, shown);
    }

    /// A server that echoes its request would hand its token to models and to the run's result.
    pub fn hide_tokens(&self, result: &mut Value) {
        let tokens = self.tokens.borrow();
        if !tokens.is_empty() {
            result.replace_texts(&|text| tokens.mask(text));
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.secrets.borrow().redact(text)
    }

    /// Only the secrets that could be keys, for text in which common words must stay.
    pub fn credentials(&self) -> Secrets {
        self.secrets.borrow().credentials()
    }

    pub fn redact_credentials(&self, text: &str) -> String {
        self.credentials().redact(text)
    }

    /// A line from outside, shortened and without secrets.
    pub fn excerpt(&self, line: &str) -> String {
        const READ: usize = 64 << 10;
        const SHOWN: usize = 400;
        let mut line = self.redact(line[..line.floor_char_boundary(READ)].trim_end());
        if line.len() > SHOWN {
            line.replace_range(line.floor_char_boundary(SHOWN).., "…");
        }
        line
    }
}
