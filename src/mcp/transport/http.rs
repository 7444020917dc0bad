//! The streamable http transport: rmcp's, over our own requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, RequestId, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::common::http_header::{HEADER_LAST_EVENT_ID, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse as Posted,
};
use tokio::sync::watch;
use tokio::time::timeout;

use super::endpoint::error_text;
use super::events::{self, Backoff, Events};
use super::{Endpoint, Inbox, is_event_stream, read_body};
use crate::limits;
use crate::mcp::error::CallError;

/// How often a broken event stream is tried again before its call fails.
const RECONNECTIONS: usize = 3;

/// Just under rmcp's own wait for the probe: it cannot fall back while the POST is still open.
const PROBE: Duration = limits::MCP_PROBE.saturating_sub(Duration::from_millis(500));

type Error = StreamableHttpError<CallError>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub struct Http {
    endpoint: Endpoint,
    inbox: Inbox,
    backoff: Backoff,
    /// Whether the session's own event stream is open, or is no longer waited for.
    is_ready: watch::Sender<bool>,
}

pub fn connect(endpoint: Endpoint, inbox: Inbox) -> StreamableHttpClientTransport<Http> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
        .max_concurrent_requests(limits::MCP_OPEN_REQUESTS)
        // `Server` opens the new session, warns, and compares its tools with the lock.
        .reinit_on_expired_session(false);
    let mut reconnections = ExponentialBackoff::default();
    reconnections.max_times = Some(RECONNECTIONS);
    config.retry_config = Arc::new(reconnections);
    let (backoff, is_ready) = Default::default();
    let client = Http { endpoint, inbox, backoff, is_ready };
    StreamableHttpClientTransport::with_client(client, config)
}

impl Http {
    fn request(&self, method: Method, session: Option<&str>, headers: &Headers) -> RequestBuilder {
        let request = self.endpoint.request(method, &self.endpoint.url);
        let request = request.headers(headers.clone().into_iter().collect());
        session.iter().fold(request, |request, id| request.header(HEADER_SESSION_ID, *id))
    }

    /// rmcp opens the session's stream beside the first requests. A question or a change of tools
    /// that the server sends there before it is open is lost.
    async fn wait_for_stream(&self) {
        let mut is_ready = self.is_ready.subscribe();
        let _ = timeout(limits::MCP_STREAM_OPENING, is_ready.wait_for(|it| *it)).await;
        self.is_ready.send_replace(true);
    }

    async fn post(
        &self,
        message: &ClientJsonRpcMessage,
        session: Option<&str>,
        headers: &Headers,
    ) -> Result<Posted, CallError> {
        let id = match message {
            ClientJsonRpcMessage::Request(request) => Some(&request.id),
            _ => None,
        };
        if id.is_some() && session.is_some() {
            self.wait_for_stream().await;
        }
        let request = || self.request(Method::POST, session, headers).json(message);
        let response = self.endpoint.send(request).await?;
        let status = response.status();
        let new_session = response.headers().get(HEADER_SESSION_ID);
        let new_session = new_session.and_then(|id| id.to_str().ok()).map(str::to_owned);
        match status {
            StatusCode::NOT_FOUND if session.is_some() => Err(CallError::SessionLost),
            _ if !status.is_success() => {
                let text = error_text(response).await;
                let is_rpc_error =
                    matches!(serde_json::from_str(&text), Ok(ServerJsonRpcMessage::Error(_)));
                let reply = id.filter(|_| is_rpc_error).and_then(|_| self.inbox.decode(&text, id));
                Ok(Posted::Json(reply.ok_or(CallError::Status(status, text))?, None))
            }
            StatusCode::ACCEPTED | StatusCode::NO_CONTENT => Ok(Posted::Accepted),
            _ if id.is_none() => Ok(Posted::Accepted),
            _ if is_event_stream(&response) => {
                Ok(Posted::Sse(self.messages(response, id.cloned()), new_session))
            }
            _ => {
                let body = read_body(response, limits::MCP_MESSAGE_BYTES).await?;
                if body.len() > limits::MCP_MESSAGE_BYTES {
                    return Err(CallError::TooLarge);
                }
                let reply = self.inbox.decode(&String::from_utf8_lossy(&body), id);
                Ok(Posted::Json(reply.ok_or_else(CallError::invalid)?, new_session))
            }
        }
    }

    /// The events of a response, each with the data that the inbox makes of it.
    fn messages(&self, response: Response, request: Option<RequestId>) -> Events {
        let inbox = self.inbox.clone();
        let events = events::read(response, inbox.clone()).map(move |event| {
            let mut event = event?;
            let message =
                events::message_text(&event).and_then(|text| inbox.decode(text, request.as_ref()));
            event.data = message.and_then(|message| serde_json::to_string(&message).ok());
            Ok(event)
        });
        events.boxed()
    }
}

impl StreamableHttpClient for Http {
    type Error = CallError;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Error> {
        let is_probe = matches!(&message, ClientJsonRpcMessage::Request(request)
            if matches!(request.request, ClientRequest::DiscoverRequest(_)));
        let post = self.post(&message, session.as_deref(), &headers);
        let unanswered = |_| Err(CallError::Other("it did not answer `server/discover`".into()));
        let posted = match is_probe {
            true => timeout(PROBE, post).await.unwrap_or_else(unanswered),
            false => post.await,
        };
        posted.map_err(Error::Client)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let mut opening = self.backoff.wait(last_event.clone()).await;
        let request = || {
            let request = self.request(Method::GET, session.as_deref(), &headers);
            last_event.iter().fold(request, |request, id| request.header(HEADER_LAST_EVENT_ID, id))
        };
        let response = self.endpoint.send(request).await;
        self.is_ready.send_replace(true);
        let response = response.map_err(Error::Client)?;
        match response.status() {
            status if status.is_success() && is_event_stream(&response) => {
                let events = self.messages(response, None);
                Ok(events
                    .inspect(move |event| event.iter().for_each(|it| opening.observe(it)))
                    .boxed())
            }
            StatusCode::NOT_FOUND if session.is_some() => Err(Error::SessionExpired),
            status if status.is_server_error() => {
                Err(Error::Client(CallError::Status(status, String::new())))
            }
            _ => Err(Error::ServerDoesNotSupportSse),
        }
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let request = || self.request(Method::DELETE, Some(&session), &headers);
        self.endpoint.send(request).await.map(drop).map_err(Error::Client)
    }
}
