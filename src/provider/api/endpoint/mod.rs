//! One API's address and keys, and the HTTP requests made to it.

mod errors;
mod settings;

use std::cell::{Cell, RefCell};
use std::io;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use reqwest::header::{CONNECTION, CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Response, Url, Version};
use serde_json::Value;
use sse_stream::SseStream;

use super::wire::Reader;
use crate::ir::Provider;
use crate::provider::{Failure, FailureKind};
use crate::secrets::Secrets;
use crate::{http, json, limits};
pub use errors::{Objection, Refusal, RequestError};

/// How long the rest of a finished stream is awaited, so that its connection can be used again.
const LINGER: Duration = Duration::from_millis(200);

/// For how many timeouts a stream may send comments, which keep it alive, and no event.
const KEPT_ALIVE_TIMEOUTS: u32 = 10;

pub struct Endpoint {
    client: RefCell<Client>,
    /// Whether the server has left a connection open.
    may_reuse_connection: Cell<bool>,
    provider: Provider,
    /// The vendor's name, if this is its own endpoint.
    vendor_name: Option<&'static str>,
    root: Url,
    headers: HeaderMap,
    /// The setting or variable that gave the key, in backticks.
    key_source: String,
    /// The longest silence within a request.
    read_timeout: Duration,
    secrets: Secrets,
}

impl Endpoint {
    pub fn summary(&self) -> String {
        format!("{}, with the key from {}", self.host(), self.key_source)
    }

    pub fn is_vendor(&self) -> bool {
        self.vendor_name.is_some()
    }

    /// What messages call it.
    pub fn service(&self) -> String {
        match self.vendor_name {
            Some(name) => format!("{name}'s API"),
            None => format!("the {} provider's server {}", self.provider.name(), self.host()),
        }
    }

    /// Sends a request to `path` below the root, and feeds the reply to `reader`.
    pub async fn post(
        &self,
        path: &str,
        body: &Value,
        reader: &mut dyn Reader,
    ) -> Result<(), RequestError> {
        let response = self.send(path, body).await?;
        let (status, headers) = (response.status(), response.headers().clone());
        if !status.is_success() {
            let body = self.read_whole(response).await.unwrap_or_default();
            let body = json::parse(&body).unwrap_or_else(|_| body.into());
            // A refusal may still say what the request used.
            reader.read(&body);
            return Err(self.refusal(status, &headers, &body));
        }
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        if content_type.is_some_and(|name| name.contains("/json") || name.contains("/html")) {
            self.feed(&self.read_whole(response).await?, reader)?;
            let is_reply = reader.progress().finish_reason.is_some();
            return if is_reply { Ok(()) } else { Err(self.not_this_api().into()) };
        }
        self.read_stream(response, reader).await
    }

    async fn send(&self, path: &str, body: &Value) -> Result<Response, Failure> {
        let mut url = self.root.clone();
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        let send = || {
            let request = self.client.borrow().post(url.clone());
            self.within_timeout(request.headers(self.headers.clone()).json(body).send())
        };
        let may_be_stale = self.may_reuse_connection.get();
        let mut sent = send().await?;
        // A server may close an idle connection at any time. A new client has none of the others
        // that it may have closed too.
        if may_be_stale && sent.as_ref().is_err_and(|error| !error.is_connect()) {
            self.client.replace(new_client(&self.root)?);
            self.may_reuse_connection.set(false);
            sent = send().await?;
        }
        let response = sent.map_err(|error| self.unreachable(&error))?;
        let closes = response.headers().get(CONNECTION).is_some_and(|value| value == "close");
        self.may_reuse_connection.set(response.version() != Version::HTTP_10 && !closes);
        Ok(response)
    }

    async fn read_stream(
        &self,
        response: Response,
        reader: &mut dyn Reader,
    ) -> Result<(), RequestError> {
        let has_heard = Cell::new(false);
        let bytes = bounded(response).inspect(|_| has_heard.set(true));
        // Some servers leave out the blank line after their last event.
        let bytes = bytes.chain(stream::iter([Ok(b"\n\n".to_vec())]));
        let mut events =
            SseStream::from_bytes_stream(bytes.map(|chunk| chunk.map(io::Cursor::new)));
        let mut ended = false;
        while !ended {
            let next = next_unless_silent(&mut events, self.read_timeout, &has_heard).await;
            let Some(event) = next.map_err(|waited| self.timed_out(waited))? else { break };
            match event.map_err(|error| self.broke_off(&error))?.data.as_deref().map(str::trim) {
                None | Some("") => {}
                Some("[DONE]") => ended = true,
                Some(data) => {
                    self.feed(data, reader)?;
                    ended = reader.progress().ended;
                }
            }
        }
        if !ended && reader.progress().finish_reason.is_none() {
            return Err(self.broke_off(&io::Error::other("it ended before the model did")).into());
        }
        _ = tokio::time::timeout(LINGER, events.next()).await;
        Ok(())
    }

    async fn read_whole(&self, response: Response) -> Result<String, Failure> {
        let (mut chunks, mut body) = (bounded(response), Vec::new());
        while let Some(chunk) = self.within_timeout(chunks.next()).await? {
            body.extend(chunk.map_err(|error| self.broke_off(&error))?);
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    /// An event that reports an error is read too, for its usage.
    fn feed(&self, data: &str, reader: &mut dyn Reader) -> Result<(), RequestError> {
        let event = json::parse(data).map_err(|error| self.unreadable(&error))?;
        reader.read(&event);
        self.error_in_reply(&event).map_or(Ok(()), Err)
    }

    async fn within_timeout<T>(&self, wait: impl Future<Output = T>) -> Result<T, Failure> {
        let limit = self.read_timeout;
        tokio::time::timeout(limit, wait).await.map_err(|_| self.timed_out(limit))
    }

    fn timed_out(&self, waited: Duration) -> Failure {
        Failure {
            kind: FailureKind::Transient { timed_out: true, retry_after: None },
            status: None,
            message: format!(
                "the request timed out: {} was silent for {} s",
                self.service(),
                waited.as_secs_f64()
            ),
            help: Some("raise `runtime.timeout` to wait longer".into()),
        }
    }

    /// The rest of the URL may hold a key.
    fn host(&self) -> String {
        let host = self.root.host_str().unwrap_or_default();
        self.root.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
    }
}

fn new_client(root: &Url) -> Result<Client, Failure> {
    http::client(root).map_err(|cause| Failure::fatal(format!("cannot set up HTTP: {cause}")))
}

/// The next event, or how long it was awaited. `has_heard` is set by any bytes that arrive.
async fn next_unless_silent<S: Stream + Unpin>(
    events: &mut S,
    limit: Duration,
    has_heard: &Cell<bool>,
) -> Result<Option<S::Item>, Duration> {
    for _ in 0..KEPT_ALIVE_TIMEOUTS {
        has_heard.set(false);
        match tokio::time::timeout(limit, events.next()).await {
            Ok(event) => return Ok(event),
            Err(_) if has_heard.get() => {}
            Err(_) => return Err(limit),
        }
    }
    Err(limit.saturating_mul(KEPT_ALIVE_TIMEOUTS))
}

fn bounded(response: Response) -> impl Stream<Item = io::Result<Vec<u8>>> + Unpin {
    let mut total = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(http::cause(&error)))?;
        total += chunk.len();
        if total > limits::REPLY_BYTES {
            return Err(io::Error::other(format!("it passed {} MiB", limits::REPLY_BYTES >> 20)));
        }
        Ok(chunk.into())
    })
}

#[cfg(test)]
mod tests {
    use std::task::Poll;

    use super::*;

    #[tokio::test]
    async fn comments_keep_a_stream_alive_but_not_for_ever() {
        let (limit, has_heard) = (Duration::from_millis(1), Cell::new(false));
        for (sends_comments, timeouts) in [(false, 1), (true, KEPT_ALIVE_TIMEOUTS)] {
            let mut events = stream::poll_fn(|_| {
                has_heard.set(sends_comments);
                Poll::<Option<()>>::Pending
            });
            let next = next_unless_silent(&mut events, limit, &has_heard).await;
            assert_eq!(next, Err(limit * timeouts));
        }
    }
}
