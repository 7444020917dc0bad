//! Requests to a remote server: its headers, its token and its rate limit.

use std::time::Duration;

use indexmap::IndexMap;
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE,
};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::mcp::error::{CallError, Denial};
use crate::{http, limits};

const EVENT_STREAM: &str = "text/event-stream";

/// Bytes that are read of an error page.
const ERROR_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Endpoint {
    pub client: Client,
    pub url: Url,
    /// The access token, which `Auth` keeps fresh.
    pub token: watch::Sender<Option<String>>,
    headers: HeaderMap,
}

impl Endpoint {
    /// The error follows the server's name.
    pub fn new(url: &str, written: &IndexMap<String, String>) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("has a `url` that is not an http or https address")?;
        let mut headers = HeaderMap::new();
        for (name, value) in written {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) = header
                .ok_or_else(|| format!("has a character in header `{name}` that HTTP forbids"))?;
            headers.insert(name, value);
        }
        // The protocol fixes this one, whatever the workflow says.
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let client = http::client(&url).map_err(|cause| format!("cannot be reached: {cause}"))?;
        Ok(Self { client, url, token: watch::Sender::default(), headers })
    }

    pub fn has_authorization_header(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION)
    }

    /// A request with the workflow's headers. `url` must be on the server's origin.
    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone()).headers(self.headers.clone())
    }

    /// Sends a request with the token. A 429 means that nothing was done, so it is sent again.
    pub async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, CallError> {
        let mut retries = 0;
        loop {
            let token = self.token.borrow().clone();
            let response = token.iter().fold(request(), RequestBuilder::bearer_auth).send().await?;
            match response.status() {
                StatusCode::TOO_MANY_REQUESTS => sleep(retry_delay(&response, retries)?).await,
                status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                    let challenge = challenge_of(&response);
                    return Err(CallError::Denied(Denial { status, challenge, token }));
                }
                status if status.is_redirection() => {
                    let cause = "it redirects to another origin, to which its headers are not sent";
                    return Err(CallError::Other(cause.into()));
                }
                _ => return Ok(response),
            }
            retries += 1;
        }
    }

    /// The `WWW-Authenticate` header that a request without a token gets, if any.
    pub async fn challenge(&self) -> Option<String> {
        let list = json!({"jsonrpc": "2.0", "id": 0, "method": "tools/list"});
        let request = self.request(Method::POST, &self.url).json(&list);
        challenge_of(&request.timeout(limits::OAUTH_REQUEST).send().await.ok()?)
    }
}

fn challenge_of(response: &Response) -> Option<String> {
    let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
    let challenges: Vec<&str> = headers.filter_map(|header| header.to_str().ok()).collect();
    (!challenges.is_empty()).then(|| challenges.join(", "))
}

fn retry_delay(response: &Response, retries: u32) -> Result<Duration, CallError> {
    let give_up = |cause| Err(CallError::RateLimited(format!("HTTP 429, {cause}")));
    match http::retry_after(response.headers()) {
        _ if retries == limits::MCP_RATE_LIMIT_RETRIES => {
            give_up(format!("also after {retries} retries"))
        }
        Some(delay) if delay > limits::MCP_RETRY_AFTER => {
            give_up(format!("and it asks for a wait of {}s", delay.as_secs()))
        }
        Some(delay) => Ok(delay),
        // The jitter spreads out the items of a group.
        None => Ok(Duration::from_millis(250 << retries).mul_f64(1.0 + fastrand::f64())),
    }
}

pub fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

/// Stops reading once the body is longer than `limit`.
pub async fn read_body(mut response: Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    Ok(body)
}

/// The body of a response that failed, on one line.
pub async fn error_text(response: Response) -> String {
    let body = read_body(response, ERROR_BYTES).await.unwrap_or_default();
    String::from_utf8_lossy(&body).split_whitespace().collect::<Vec<_>>().join(" ")
}
