//! Sends spans in batches, beside the run. A collector can delay only the exit, and not by much.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::config::Config;
use super::span::Span;
use crate::{http, limits};

/// How long a span may wait for others to share its request.
const BATCH_DELAY: Duration = Duration::from_millis(500);
const BATCH_BYTES: usize = 1 << 20;
const TRIES: u32 = 3;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(200);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(30);

pub struct Exporter {
    queue: Rc<Queue>,
    task: Cell<Option<JoinHandle<()>>>,
}

struct Queue {
    config: Config,
    /// Each is encoded already.
    spans: RefCell<VecDeque<Vec<u8>>>,
    bytes: Cell<usize>,
    closed: CancellationToken,
    /// Why spans were first lost.
    problem: OnceCell<String>,
}

impl Exporter {
    pub fn start(config: Config) -> Self {
        let (spans, bytes, closed, problem) = Default::default();
        let queue = Rc::new(Queue { config, spans, bytes, closed, problem });
        Self { task: Some(tokio::task::spawn_local(queue.clone().run())).into(), queue }
    }

    pub fn send(&self, span: &Span) {
        let (queue, encoded) = (&self.queue, self.queue.config.encoding.span(span));
        if queue.bytes.get() + encoded.len() > limits::UNSENT_SPAN_BYTES {
            return queue.note_loss("it did not keep up".to_owned());
        }
        queue.bytes.update(|bytes| bytes + encoded.len());
        queue.spans.borrow_mut().push_back(encoded);
    }

    pub async fn finish(&self) -> Option<String> {
        self.queue.closed.cancel();
        let mut task = self.task.take()?;
        if timeout(limits::LAST_SPANS_WAIT, &mut task).await.is_err() {
            task.abort();
            self.queue.note_loss("it did not answer in time".to_owned());
        }
        // The rest of the URL may hold a key.
        let collector = self.queue.config.url.origin().ascii_serialization();
        Some(format!(
            "the trace is incomplete: the collector at {collector}: {}",
            self.queue.problem.get()?
        ))
    }
}

impl Queue {
    async fn run(self: Rc<Self>) {
        let client = match http::client(&self.config.url) {
            Ok(client) => client,
            Err(problem) => return self.note_loss(problem),
        };
        loop {
            let _ = timeout(BATCH_DELAY, self.closed.cancelled()).await;
            while let Some(body) = self.next_request() {
                if let Err(problem) = self.post(&client, body).await {
                    self.note_loss(problem);
                }
            }
            if self.closed.is_cancelled() {
                return;
            }
        }
    }

    fn next_request(&self) -> Option<Vec<u8>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(span) = self.spans.borrow_mut().pop_front()
        {
            bytes += span.len();
            batch.push(span);
        }
        self.bytes.update(|queued| queued - bytes);
        (!batch.is_empty()).then(|| self.config.encoding.request(&self.config.resource, &batch))
    }

    /// Tries again after the statuses for which OTLP asks for that.
    async fn post(&self, client: &reqwest::Client, body: Vec<u8>) -> Result<(), String> {
        let Config { url, encoding, headers, timeout, .. } = &self.config;
        let mut tries = 0;
        loop {
            let request = client.post(url.clone()).headers(headers.clone()).timeout(*timeout);
            let request = request.header(CONTENT_TYPE, encoding.content_type()).body(body.clone());
            let response = request.send().await.map_err(|error| http::cause(&error))?;
            tries += 1;
            match response.status().as_u16() {
                200..300 => return Ok(()),
                429 | 502..=504 if tries < TRIES => {
                    let asked = http::retry_after(response.headers());
                    sleep(asked.unwrap_or(FIRST_RETRY_DELAY * tries).min(LONGEST_RETRY_DELAY))
                        .await;
                }
                _ => return Err(format!("HTTP {}", response.status())),
            }
        }
    }

    fn note_loss(&self, problem: String) {
        let _ = self.problem.set(problem);
    }
}
