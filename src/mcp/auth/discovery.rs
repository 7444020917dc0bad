//! Finds out who issues a server's tokens, and for which resource and scopes.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::ACCEPT;
use reqwest::{Client, Url};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, InMemoryCredentialStore,
    OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest, WWWAuthenticateParams,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::mcp::transport::{Endpoint, is_event_stream, read_body};
use crate::{http, limits};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const ISSUER_METADATA: &str = "/.well-known/oauth-authorization-server";

/// RFC 9728's protected resource metadata. rmcp reads it too, but keeps it to itself.
#[derive(Deserialize)]
pub struct Resource {
    pub resource: String,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
    #[serde(default)]
    pub authorization_servers: Vec<String>,
}

/// A server's authorization server.
pub struct Issuer {
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    /// Where `manager` keeps its tokens.
    pub tokens: InMemoryCredentialStore,
    /// Whether the metadata was published, and is not just the default endpoints of revision 2025-03-26.
    pub is_published: bool,
}

/// rmcp's OAuth requests, made with our client and its proxy and certificate settings.
struct Requests {
    server: Url,
}

/// The server's own metadata, if it has any. The error says why it cannot be used.
pub async fn resource(
    endpoint: &Endpoint,
    challenge: Option<&str>,
    limit: Duration,
) -> Result<Option<Resource>, String> {
    let url = &endpoint.url;
    let named =
        challenge.and_then(|it| WWWAuthenticateParams::parse(it, url).resource_metadata_url);
    let named = named.filter(|address| address.origin() == url.origin());
    let mut outcome = Ok(None);
    for address in named.into_iter().chain(well_known_addresses(url)) {
        match fetch::<Resource>(&endpoint.client, address, limit).await {
            Ok(Some(found)) if covers(&found.resource, url) => return Ok(Some(found)),
            Ok(Some(Resource { resource, .. })) => {
                outcome = Err(format!("its OAuth metadata is for another `resource`, {resource}"));
            }
            Ok(None) => {}
            // The attempt to connect will report that.
            Err(_) => break,
        }
    }
    outcome
}

/// The RFC's address for the server, that for its whole origin, and the one below the server's own.
fn well_known_addresses(url: &Url) -> Vec<Url> {
    let path = url.path().trim_end_matches('/');
    let mut addresses = vec![
        with_path(url, &format!("{RESOURCE_METADATA}{path}"), url.query()),
        with_path(url, RESOURCE_METADATA, None),
        with_path(url, &format!("{path}{RESOURCE_METADATA}/"), None),
    ];
    addresses.dedup();
    addresses
}

fn with_path(url: &Url, path: &str, query: Option<&str>) -> Url {
    let mut address = url.clone();
    address.set_path(path);
    address.set_query(query);
    address
}

/// The address without the parts that may hold a key, and so must not reach an issuer.
pub fn canonical(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

async fn fetch<T: DeserializeOwned>(
    client: &Client,
    address: Url,
    limit: Duration,
) -> reqwest::Result<Option<T>> {
    let request = client.get(address).header(ACCEPT, "application/json");
    let response = request.timeout(limit.min(limits::OAUTH_DISCOVERY)).send().await?;
    // Some servers open an event stream for any path.
    if !response.status().is_success() || is_event_stream(&response) {
        return Ok(None);
    }
    Ok(serde_json::from_slice(&read_body(response, limits::OAUTH_BYTES).await?).ok())
}

/// Whether `url` is the resource, or lies below it.
fn covers(resource: &str, url: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let rest = url.path().strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == url.origin()
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

/// Fails if the server names another issuer than the `expected` one.
pub async fn issuer(
    endpoint: &Endpoint,
    challenge: Option<&str>,
    expected: Option<&str>,
) -> Result<Issuer, String> {
    let url = &endpoint.url;
    let requests = Arc::new(Requests { server: url.clone() });
    let manager = AuthorizationManager::new_with_oauth_http_client(canonical(url), requests).await;
    let mut manager = manager.map_err(reason)?;
    if let Some(expected) = expected {
        manager.set_expected_issuer(expected).map_err(reason)?;
    }
    let is_own = |issuer: &str| Url::parse(issuer).is_ok_and(|it| it.origin() == url.origin());
    let (metadata, is_published) = match manager.resolve_metadata_from_challenge(challenge).await {
        Ok(found) => (found.metadata, found.source.is_discovered()),
        // In revision 2025-03-26 the metadata is at the server's root, whatever path its issuer has.
        Err(AuthError::AuthorizationServerMismatch { expected_issuer, received_issuer })
            if is_own(&expected_issuer) && is_own(&received_issuer) =>
        {
            let address = with_path(url, ISSUER_METADATA, None);
            let found = fetch(&endpoint.client, address, Duration::MAX).await.ok().flatten();
            let found = found.filter(|found: &AuthorizationMetadata| {
                found.issuer.as_deref() == Some(expected.unwrap_or(&received_issuer))
            });
            let mismatch = format!("its issuer is {received_issuer}, not {expected_issuer}");
            (found.ok_or(mismatch)?, true)
        }
        Err(error) => return Err(reason(error)),
    };
    let tokens = InMemoryCredentialStore::new();
    manager.set_metadata(metadata.clone());
    manager.set_credential_store(tokens.clone());
    Ok(Issuer { manager, metadata, tokens, is_published })
}

pub fn reason(error: AuthError) -> String {
    match error {
        AuthError::AuthorizationServerMismatch { expected_issuer, received_issuer } => {
            format!("its issuer is {received_issuer}, not {expected_issuer}")
        }
        AuthError::DiscoveryRequestFailed { url, source } => {
            format!("{url} cannot be read: {}", http::cause(&*source))
        }
        error => error.to_string(),
    }
}

/// An address that `server` has named, if credentials may go there.
pub fn secure(address: &str, server: &Url) -> Result<Url, String> {
    let url = Url::parse(address).map_err(|_| format!("{address:?} is not an address"))?;
    let is_secure = match http::is_loopback(&url) {
        // A server elsewhere must not point us at the services on this machine.
        true => http::is_loopback(server) && matches!(url.scheme(), "http" | "https"),
        false => url.scheme() == "https",
    };
    is_secure.then_some(url).ok_or_else(|| format!("{address} is not a remote HTTPS address"))
}

impl OAuthHttpClient for Requests {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(request.request)?;
            *request.timeout_mut() = Some(limits::OAUTH_REQUEST);
            let client = http::client(&secure(request.url().as_str(), &self.server)?)?;
            let response = client.execute(request).await?;
            let mut copy = ::http::Response::new(Vec::new());
            (*copy.status_mut(), *copy.headers_mut()) =
                (response.status(), response.headers().clone());
            if !is_event_stream(&response) {
                *copy.body_mut() = read_body(response, limits::OAUTH_BYTES).await?;
            }
            Ok::<_, Box<dyn Error + Send + Sync>>(copy)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn credentials_need_https_unless_the_server_is_local() {
        let (local, remote) = (url("http://localhost:1"), url("https://a.example"));
        for own in ["http://localhost:2", "http://127.0.0.2", "http://[::1]"] {
            assert!(secure(own, &local).is_ok() && secure(own, &remote).is_err(), "{own}");
        }
        for open in ["http://a.example", "http://localhost.a.example", "file:///x", "nothing"] {
            assert!(secure(open, &local).is_err(), "{open}");
        }
        assert!(secure("https://b.example", &remote).is_ok());
    }

    #[test]
    fn resource_must_cover_the_server() {
        let server = url("https://a.example/team/mcp?x=1");
        for own in
            ["https://a.example", "https://a.example/team/", "https://A.example:443/team/mcp"]
        {
            assert!(covers(own, &server), "{own}");
        }
        for other in ["https://b.example", "http://a.example", "https://a.example/te", "api://a"] {
            assert!(!covers(other, &server), "{other}");
        }
    }
}
