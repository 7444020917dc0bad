//! What a transport has seen go wrong. rmcp passes over such things, and would wait for ever.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rmcp::model::{JsonRpcMessage, ServerJsonRpcMessage};
use tokio::sync::watch;

use crate::secrets::Secrets;

/// Shared by a session and its transport.
#[derive(Clone, Default)]
pub struct Health {
    /// The latest text that was no message.
    stray: watch::Sender<Option<String>>,
    /// Whether a message was past the size limit. It cannot be told which call it answered.
    overflowed: watch::Sender<bool>,
}

impl Health {
    /// The message that `text` holds. Anything else is noted, since many servers log to stdout.
    pub fn decode(&self, text: &str) -> Option<ServerJsonRpcMessage> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let message = serde_json::from_str(text).ok().filter(
            |message| !matches!(message, JsonRpcMessage::Error(error) if error.id.is_none()),
        );
        if message.is_none() && !text.is_empty() {
            self.stray.send_replace(Some(text.to_owned()));
        }
        message
    }

    /// Its value is the latest stray text, and it changes with each one from now on.
    pub fn strays(&self) -> watch::Receiver<Option<String>> {
        self.stray.subscribe()
    }

    pub fn overflow(&self) {
        self.overflowed.send_replace(true);
    }

    pub async fn until_overflow(&self) {
        let _ = self.overflowed.subscribe().wait_for(|overflowed| *overflowed).await;
    }
}

/// A server's secrets. OAuth adds tokens to them from rmcp's tasks.
#[derive(Clone, Default)]
pub struct SharedSecrets(Arc<Mutex<Secrets>>);

impl SharedSecrets {
    pub fn new(secrets: Secrets) -> Self {
        Self(Arc::new(Mutex::new(secrets)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Secrets> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A line from outside, fit to be shown: without secrets, and short.
    pub fn excerpt(&self, line: &str) -> String {
        const READ: usize = 64 << 10;
        const SHOWN: usize = 400;
        let mut line = self.lock().redact(line[..line.floor_char_boundary(READ)].trim_end());
        if line.len() > SHOWN {
            line.replace_range(line.floor_char_boundary(SHOWN).., "…");
        }
        line
    }
}
