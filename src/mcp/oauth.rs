//! OAuth for remote servers: the scope comes from the server's metadata, the token from the Azure CLI.

use std::process::Stdio;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, civil};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Url};
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

use super::health::SharedSecrets;
use crate::process::Process;
use crate::{http, limits};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
const DISCOVERY_TIME: Duration = Duration::from_secs(10);
const AZ_TIME: Duration = Duration::from_secs(30);

/// A token is renewed this long before it expires.
const MARGIN: SignedDuration = SignedDuration::from_secs(120);

/// RFC 9728's protected resource metadata.
#[derive(Deserialize)]
struct Metadata {
    resource: Option<String>,
    scopes_supported: Vec<String>,
}

/// The scope for which the server at `url` wants a token, if any. The error says why it may have none.
pub async fn discover(
    client: &Client,
    url: &Url,
    limit: Duration,
) -> Result<Option<String>, String> {
    if !may_carry_token(url) {
        return Err("a token is sent only over HTTPS, or to this machine".into());
    }
    let mut outcome = Ok(None);
    for address in metadata_addresses(url) {
        // If the server cannot be reached, the attempt to connect will say so.
        let Ok(metadata) = fetch(client, address, limit.min(DISCOVERY_TIME)).await else { break };
        match metadata.map_or(Ok(None), |metadata| scope(metadata, url)) {
            Ok(Some(scope)) => return Ok(Some(scope)),
            Ok(None) => {}
            Err(reason) => outcome = Err(reason),
        }
    }
    outcome
}

fn may_carry_token(url: &Url) -> bool {
    url.scheme() == "https" || http::is_loopback(url)
}

/// The RFC's address for the server, that for its whole origin, and the one below the server's own.
fn metadata_addresses(url: &Url) -> Vec<Url> {
    let path = url.path().trim_end_matches('/');
    let at = |path: String, query| {
        let mut address = url.clone();
        address.set_path(&path);
        address.set_query(query);
        address
    };
    let mut addresses = vec![
        at(format!("{WELL_KNOWN}{path}"), url.query()),
        at(WELL_KNOWN.into(), None),
        at(format!("{path}{WELL_KNOWN}/"), None),
    ];
    addresses.dedup();
    addresses
}

async fn fetch(
    client: &Client,
    address: Url,
    limit: Duration,
) -> reqwest::Result<Option<Metadata>> {
    let request = client.get(address).header(ACCEPT, "application/json").timeout(limit);
    let mut response = request.send().await?;
    // Some servers open an event stream for any path.
    let kind = response.headers().get(CONTENT_TYPE);
    let is_stream = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    if !response.status().is_success() || is_stream {
        return Ok(None);
    }
    let mut body = Vec::new();
    while body.len() < limits::OAUTH_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    Ok(serde_json::from_slice(&body).ok())
}

fn scope(metadata: Metadata, url: &Url) -> Result<Option<String>, String> {
    let Some(scope) = metadata.scopes_supported.into_iter().next() else { return Ok(None) };
    let resource = metadata.resource.ok_or("its OAuth metadata names no `resource`")?;
    if !covers(&resource, url) {
        return Err(format!("its OAuth metadata is for another `resource`, {resource}"));
    }
    // It becomes an argument of `az`, which reads `@NAME` as a file and is a batch file on Windows.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ":/._-~+#".contains(c);
    if !scope.starts_with(|c: char| c.is_ascii_alphanumeric()) || !scope.chars().all(is_plain) {
        return Err(format!("its OAuth metadata has a malformed scope, {scope:?}"));
    }
    Ok(Some(scope))
}

/// Whether `url` is the resource, or lies below it.
fn covers(resource: &str, url: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let rest = url.path().strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == url.origin()
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

/// The source of a server's tokens. Without a scope it gives none.
#[derive(Default)]
pub struct Login {
    scope: Option<String>,
    token: Mutex<Option<Token>>,
    /// Why there is no token.
    failure: watch::Sender<Option<String>>,
    secrets: SharedSecrets,
}

/// What `az account get-access-token` prints.
#[derive(Default, Deserialize)]
struct Token {
    #[serde(rename = "accessToken")]
    value: String,
    expires_on: Option<i64>,
    /// All that versions before 2.54 give.
    #[serde(rename = "expiresOn")]
    expires_in_local_time: Option<String>,
}

impl Login {
    pub fn new(scope: String, secrets: SharedSecrets) -> Self {
        Self { scope: Some(scope), secrets, ..Self::default() }
    }

    pub fn failed(reason: String) -> Self {
        Self { failure: watch::Sender::new(Some(reason)), ..Self::default() }
    }

    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.borrow().clone()
    }

    /// A token that has not expired. Calls that were `refused` the same token share one new one.
    pub async fn token(&self, refused: Option<&str>) -> Option<String> {
        let scope = self.scope.as_deref()?;
        let mut held = self.token.lock().await;
        let is_stale = match &*held {
            Some(token) => token.has_expired() || refused == Some(&token.value),
            None => self.failure().is_none(),
        };
        if is_stale {
            let fresh = timeout(AZ_TIME, ask_az(scope)).await;
            let fresh = fresh.unwrap_or_else(|_| Err("`az` did not answer in time".into()));
            self.failure.send_replace(fresh.as_ref().err().cloned());
            // If that failed, the old token may have a little life left, and the next request asks again.
            if let Ok(token) = fresh {
                self.secrets.lock().add(&token.value, "[token]");
                *held = Some(token);
            }
        }
        held.as_ref().map(|token| token.value.clone())
    }
}

impl Token {
    fn has_expired(&self) -> bool {
        let local = || {
            let time: civil::DateTime = self.expires_in_local_time.as_ref()?.parse().ok()?;
            TimeZone::system().to_timestamp(time).ok()
        };
        let expiry = self.expires_on.and_then(|seconds| Timestamp::from_second(seconds).ok());
        expiry.or_else(local).is_some_and(|expiry| Timestamp::now().duration_until(expiry) < MARGIN)
    }
}

async fn ask_az(scope: &str) -> Result<Token, String> {
    let az = which::which("az").map_err(|_| "the Azure CLI, `az`, is not installed")?;
    let mut command = Command::new(az);
    command.args(["account", "get-access-token", "--scope", scope, "--output", "json"]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut az =
        Process::spawn(&mut command).map_err(|error| format!("`az` cannot start: {error}"))?;
    let (printed, complaint) =
        tokio::join!(read(az.child.stdout.take()), read(az.child.stderr.take()));
    if !az.child.wait().await.is_ok_and(|status| status.success()) {
        let complaint =
            complaint.lines().find(|line| !line.is_empty() && !line.starts_with("WARNING"));
        return Err(format!("`az` failed: {}", complaint.unwrap_or("it gave no reason")));
    }
    // A wrapper named `az` may print the bare token.
    let bare = || Token { value: printed.trim().to_owned(), ..Token::default() };
    let token = serde_json::from_str(&printed).unwrap_or_else(|_| bare());
    let is_token =
        !token.value.is_empty() && token.value.bytes().all(|byte| byte.is_ascii_graphic());
    is_token.then_some(token).ok_or_else(|| "`az` printed no token".into())
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(limits::OAUTH_BYTES as u64).read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn a_token_needs_https_unless_it_stays_on_this_machine() {
        for safe in ["https://a.example", "http://localhost:1", "http://127.0.0.2", "http://[::1]"]
        {
            assert!(may_carry_token(&url(safe)), "{safe}");
        }
        for open in ["http://a.example", "http://localhost.a.example", "http://192.0.2.1"] {
            assert!(!may_carry_token(&url(open)), "{open}");
        }
    }

    #[test]
    fn the_resource_must_cover_the_server() {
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

    #[test]
    fn a_scope_cannot_be_an_option_or_a_file() {
        let server = url("https://a.example");
        let scope = |text: &str| {
            let resource = Some(server.to_string());
            scope(Metadata { resource, scopes_supported: vec![text.into()] }, &server)
        };
        assert_eq!(scope("api://a-1/.default"), Ok(Some("api://a-1/.default".into())));
        for malformed in ["--help", "@notes", "a b", "a&b", ""] {
            assert!(scope(malformed).is_err(), "{malformed}");
        }
    }

    #[test]
    fn older_versions_of_az_give_the_expiry_in_local_time() {
        let has_expired = |time: &str| {
            let printed = format!(r#"{{"accessToken": "t", "expiresOn": "{time}"}}"#);
            serde_json::from_str::<Token>(&printed).unwrap().has_expired()
        };
        assert!(has_expired("2020-01-31 21:59:10.000000"));
        assert!(!has_expired("2999-01-31 21:59:10.000000"));
    }
}
