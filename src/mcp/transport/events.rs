//! Event streams: the limit on an event's size, and the pause before a stream is opened again.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use reqwest::Response;
use sse_stream::{Sse, SseStream};
use tokio::time::{Instant, sleep_until};

use super::Inbox;
use crate::limits;

/// The least time between two openings of a stream. It doubles each time that one closes early and empty.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);

pub type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

pub fn read(response: Response, inbox: Inbox) -> Events {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let counter = unparsed.clone();
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        if counter.fetch_add(chunk.len(), Relaxed) + chunk.len() > limits::MCP_MESSAGE_BYTES {
            inbox.note_overflow();
            return Err(io::Error::from(io::ErrorKind::FileTooLarge));
        }
        Ok(chunk)
    });
    SseStream::from_bytes_stream(bytes).inspect(move |_| unparsed.store(0, Relaxed)).boxed()
}

/// The data of an event that should hold a message.
pub fn message_text(event: &Sse) -> Option<&str> {
    event.data.as_deref().filter(|_| matches!(event.event.as_deref(), None | Some("" | "message")))
}

/// rmcp reopens a closed stream at a fixed interval, which the server can set to zero.
#[derive(Clone, Default)]
pub struct Backoff {
    closed: Arc<Mutex<Closed>>,
}

/// For each closed stream, by the id of its last event: when it may reopen, and the interval.
type Closed = HashMap<Option<String>, (Instant, Duration)>;

/// One opening of a stream. Dropping it sets the time of the next.
pub struct Opening {
    backoff: Backoff,
    opened: Instant,
    interval: Duration,
    last_event: Option<String>,
    had_message: bool,
}

impl Backoff {
    pub async fn wait(&self, last_event: Option<String>) -> Opening {
        let closed = self.closed().remove(&last_event);
        let (due, interval) = closed.unwrap_or((Instant::now(), SHORTEST_INTERVAL));
        sleep_until(due).await;
        let (backoff, opened) = (self.clone(), Instant::now());
        Opening { backoff, opened, interval, last_event, had_message: false }
    }

    fn closed(&self) -> MutexGuard<'_, Closed> {
        self.closed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Opening {
    pub fn observe(&mut self, event: &Sse) {
        self.last_event = event.id.clone().or(self.last_event.take());
        self.had_message |= event.data.as_ref().is_some_and(|data| !data.is_empty());
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        let interval = match self.had_message || self.opened.elapsed() > LONGEST_INTERVAL {
            true => SHORTEST_INTERVAL,
            false => LONGEST_INTERVAL.min(self.interval * 2),
        };
        self.backoff.closed().insert(self.last_event.take(), (self.opened + interval, interval));
    }
}
