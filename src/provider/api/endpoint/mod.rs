//! One API's address and keys, and the requests made to it.

mod errors;
mod settings;

use std::io;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Response, Url};
use serde_json::Value;
use sse_stream::SseStream;

use super::Reader;
use crate::provider::{Failure, FailureKind};
use crate::secrets::Secrets;
use crate::{http, limits};
pub use settings::Settings;

/// How long the rest of a finished stream is awaited, so that its connection can be used again.
const LINGER: Duration = Duration::from_millis(200);

pub struct Endpoint {
    client: Client,
    url: Url,
    headers: HeaderMap,
    /// The setting or variable that gave the key, in backticks.
    key_source: String,
    /// The longest silence within a request.
    patience: Duration,
    secrets: Secrets,
}

impl Endpoint {
    pub fn summary(&self) -> String {
        format!("{}, with the key from {}", self.host(), self.key_source)
    }

    /// Sends a request, and feeds the reply to `reader`.
    pub async fn post(&self, body: &Value, reader: &mut impl Reader) -> Result<(), Failure> {
        let request = self.client.post(self.url.clone()).headers(self.headers.clone()).json(body);
        let response = self.patiently(request.send()).await?.map_err(|error| {
            let message = format!("cannot reach {}: {}", self.host(), self.cause(&error));
            Failure::transient(message)
        })?;
        let (status, headers) = (response.status(), response.headers().clone());
        if !status.is_success() {
            let body = self.whole(response).await.unwrap_or_default();
            return Err(self.refusal(status, &headers, &body));
        }
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        if content_type.is_some_and(|name| name.contains("/json") || name.contains("/html")) {
            reader.read(self.parse(&self.whole(response).await?)?);
            return if reader.has_stopped() { Ok(()) } else { Err(self.not_this_api()) };
        }
        self.stream(response, reader).await
    }

    async fn stream(&self, response: Response, reader: &mut impl Reader) -> Result<(), Failure> {
        // Some servers leave out the blank line after their last event.
        let bytes = bounded(response).chain(stream::iter([Ok(b"\n\n".to_vec())]));
        let mut events =
            SseStream::from_bytes_stream(bytes.map(|chunk| chunk.map(io::Cursor::new)));
        let mut ended = false;
        while !ended && let Some(event) = self.patiently(events.next()).await? {
            match event.map_err(|error| self.broke_off(&error))?.data.as_deref().map(str::trim) {
                None | Some("") => {}
                Some("[DONE]") => ended = true,
                Some(data) => {
                    let event = self.parse(data)?;
                    ended = event["type"] == "message_stop";
                    reader.read(event);
                }
            }
        }
        if !ended && !reader.has_stopped() {
            return Err(self.broke_off(&io::Error::other("it ended before the model did")));
        }
        _ = tokio::time::timeout(LINGER, events.next()).await;
        Ok(())
    }

    async fn whole(&self, response: Response) -> Result<String, Failure> {
        let (mut chunks, mut body) = (bounded(response), Vec::new());
        while let Some(chunk) = self.patiently(chunks.next()).await? {
            body.extend(chunk.map_err(|error| self.broke_off(&error))?);
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    fn parse(&self, data: &str) -> Result<Value, Failure> {
        match serde_json::from_str::<Value>(data) {
            Ok(event) if !event["error"].is_null() || event["object"] == "error" => {
                Err(self.error_in_reply(&event))
            }
            Ok(event) => Ok(event),
            Err(error) if error.is_eof() => Err(self.broke_off(&error)),
            Err(_) => Err(self.not_this_api()),
        }
    }

    async fn patiently<T>(&self, wait: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::time::timeout(self.patience, wait).await.map_err(|_| Failure {
            kind: FailureKind::Transient { timed_out: true, retry_after: None },
            message: format!(
                "the request timed out: {} was silent for {} s",
                self.host(),
                self.patience.as_secs_f64()
            ),
            help: Some("raise `runtime.timeout` to wait longer".into()),
        })
    }

    /// The rest of the URL may hold a key.
    fn host(&self) -> String {
        let host = self.url.host_str().unwrap_or_default();
        self.url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
    }

    fn cause(&self, error: &(dyn std::error::Error + 'static)) -> String {
        self.secrets.redact(&http::cause(error))
    }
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
