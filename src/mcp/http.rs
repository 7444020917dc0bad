//! Requests to a remote server, and the streamable http transport.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::BoxStream;
use indexmap::IndexMap;
use reqwest::header::{ACCEPT, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode, Url};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransport,
    StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
    StreamableHttpResponseLimits,
};
use sse_stream::Sse;

use super::health::Health;
use super::oauth::Login;
use super::session::Fault;
use crate::{http, limits};

/// How often a broken event stream is tried again before its call fails.
const RECONNECTIONS: usize = 3;

pub type Error = StreamableHttpError<reqwest::Error>;
pub type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// rmcp's HTTP client, with a token that stays fresh and with our limit on messages.
#[derive(Clone)]
pub struct Remote {
    pub client: Client,
    pub url: Url,
    pub headers: Headers,
    pub login: Arc<Login>,
    pub health: Health,
}

impl Remote {
    /// The error goes on from the server's name.
    pub fn new(url: &str, written: &IndexMap<String, String>) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("has a `url` that is not an http or https address")?;
        let mut headers = Headers::new();
        for (name, value) in written {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) = header
                .ok_or_else(|| format!("has a character in header `{name}` that HTTP forbids"))?;
            headers.insert(name, value);
        }
        // The protocol fixes this one, and rmcp would refuse the copy that many people write.
        headers.remove(&ACCEPT);
        let client = http::client(&url).map_err(|cause| format!("cannot be reached: {cause}"))?;
        Ok(Self { client, url, headers, login: Arc::default(), health: Health::default() })
    }

    pub fn watched_by(self, health: Health) -> Self {
        Self { health, ..self }
    }

    pub fn streamable(self) -> StreamableHttpClientTransport<Self> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str())
            .custom_headers(self.headers.clone())
            .max_concurrent_requests(limits::MCP_OPEN_REQUESTS);
        let mut reconnections = ExponentialBackoff::default();
        reconnections.max_times = Some(RECONNECTIONS);
        config.retry_config = Arc::new(reconnections);
        StreamableHttpClientTransport::with_client(self, config)
    }

    /// Makes a request with the token, and after a 401 once more with a new one.
    pub async fn authorized<T, F>(&self, request: impl Fn(Option<String>) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let token = self.login.token(None).await;
        let error = match request(token.clone()).await {
            Err(error) if token.is_some() && status(&error) == Some(StatusCode::UNAUTHORIZED) => {
                error
            }
            outcome => return outcome,
        };
        match self.login.token(token.as_deref()).await {
            Some(fresh) => request(Some(fresh)).await,
            None => Err(error),
        }
    }

    fn watch(&self, events: Events) -> Events {
        let health = self.health.clone();
        let watch = move |event: &Result<Sse, SseError>| match event {
            // rmcp keeps the type of this error to itself.
            Err(error) if error.to_string().contains("exceeded the maximum size") => {
                health.overflow()
            }
            // A message is not parsed twice, since it may be huge.
            Ok(event) => {
                let text = message_text(event).filter(|text| !text.trim_start().starts_with('{'));
                text.and_then(|text| health.decode(text));
            }
            Err(_) => {}
        };
        events.inspect(watch).boxed()
    }
}

/// The data of an event that should hold a message.
pub fn message_text(event: &Sse) -> Option<&str> {
    event.data.as_deref().filter(|_| matches!(event.event.as_deref(), None | Some("" | "message")))
}

impl StreamableHttpClient for Remote {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let mut sizes = StreamableHttpResponseLimits::default();
        sizes.max_sse_event_size = limits::MCP_MESSAGE_BYTES;
        sizes.max_json_response_size = limits::MCP_MESSAGE_BYTES;
        let post = |token| {
            let (uri, message, session) = (uri.clone(), message.clone(), session.clone());
            let headers = headers.clone();
            (self.client)
                .post_message_with_response_limits(uri, message, session, token, headers, sizes)
        };
        Ok(match self.authorized(post).await? {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(self.watch(events), session)
            }
            response => response,
        })
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        after: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let get = |token| {
            let (uri, session, after) = (uri.clone(), session.clone(), after.clone());
            let (headers, size) = (headers.clone(), limits::MCP_MESSAGE_BYTES);
            self.client
                .get_stream_with_max_sse_event_size(uri, session, after, token, headers, size)
        };
        Ok(self.watch(self.authorized(get).await?))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.client.delete_session(uri, session, self.login.token(None).await, headers).await
    }
}

fn status(error: &Error) -> Option<StatusCode> {
    match error {
        Error::AuthRequired(_) => Some(StatusCode::UNAUTHORIZED),
        Error::InsufficientScope(_) => Some(StatusCode::FORBIDDEN),
        Error::Client(error) => error.status(),
        Error::UnexpectedServerResponse(text) => text.strip_prefix("HTTP ")?.get(..3)?.parse().ok(),
        _ => None,
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match (status(&error), error) {
            (Some(status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)), _) => {
                Self::Denied(format!("HTTP {status}"))
            }
            (Some(status), _) if status.is_redirection() => Self::Other(
                "it redirects to another origin, to which its headers are not sent".into(),
            ),
            (_, Error::ResponseBodyTooLarge { .. }) => Self::TooLarge,
            (_, Error::TransportChannelClosed | Error::UnexpectedEndOfStream) => Self::Closed,
            (_, Error::Client(error)) => Self::Other(http::cause(&error)),
            (_, Error::UnexpectedServerResponse(text)) => {
                let words: Vec<&str> =
                    text.trim_end_matches([' ', ':']).split_whitespace().collect();
                Self::Other(words.join(" "))
            }
            (_, Error::UnexpectedContentType(kind)) => {
                let kind = kind.as_deref().unwrap_or("content of no type");
                Self::Other(format!("it answered with {kind}, which is not MCP"))
            }

            (_, error) => Self::Other(http::cause(&error)),
        }
    }
}
