//! What every request must pass: it keeps out other users of the machine, and other sites in the browser.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

use super::Refusal;

/// Each is set unless the route has set its own.
const RESPONSE_HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Guard {
    /// Digests are compared, so that the time taken says nothing about a token.
    token_digests: Vec<Vec<u8>>,
    allowed_origins: Vec<String>,
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.admit(&request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in RESPONSE_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl Guard {
    pub fn new(tokens: impl Iterator<Item = String>) -> Self {
        let origins = std::env::var("CONDUCTOR_WEB_ALLOW_ORIGINS").unwrap_or_default();
        let origins = origins.split(',').map(|origin| origin.trim().trim_end_matches('/'));
        Self {
            token_digests: tokens.map(|token| Sha256::digest(token).to_vec()).collect(),
            allowed_origins: origins.filter(|it| !it.is_empty()).map(str::to_owned).collect(),
        }
    }

    fn admit(&self, request: &Request) -> Result<(), Refusal> {
        let text = |name| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
        let forbidden = |message| Err(Refusal::new(StatusCode::FORBIDDEN, message));
        let Some(host) = text(header::HOST).filter(|host| is_loopback(host)) else {
            return forbidden("the `Host` must be 127.0.0.1, localhost or [::1]");
        };
        let is_allowed = |origin: &str| {
            origin.strip_prefix("http://").is_some_and(|own| own.eq_ignore_ascii_case(host))
                || self.allowed_origins.iter().any(|it| it.eq_ignore_ascii_case(origin))
        };
        if !text(header::ORIGIN).is_none_or(is_allowed) {
            return forbidden("requests from this `Origin` are not allowed");
        }

        let bearer = (text(header::AUTHORIZATION).and_then(|value| value.split_once(' ')))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim().to_owned());
        let in_query = || {
            Query::<HashMap<String, String>>::try_from_uri(request.uri()).ok()?.0.remove("token")
        };
        let digest = bearer.or_else(in_query).map(|token| Sha256::digest(token).to_vec());
        if !digest.is_some_and(|digest| self.token_digests.contains(&digest)) {
            return forbidden("the token is missing or wrong; `conductor status --json` has it");
        }

        let media_type = text(header::CONTENT_TYPE).and_then(|value| value.split(';').next());
        let is_json =
            media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case("application/json"));
        if request.method() == Method::POST && !is_json {
            let message = "send `Content-Type: application/json`";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        Ok(())
    }
}

/// Any port will do, so that `ssh -L` works.
fn is_loopback(host: &str) -> bool {
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = with_port.map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|known| known.eq_ignore_ascii_case(name))
}
