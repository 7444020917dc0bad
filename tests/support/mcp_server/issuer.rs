//! An OAuth authorization server on the MCP server's own origin, and a stand-in for the browser.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{log, number, switch};

pub const METADATA: &str = "/.well-known/oauth-authorization-server";

/// The scope of each token that has been issued; the Nth is `token-N`, and goes with `refresh-N`.
static SCOPES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Nothing for a path that is not the issuer's. `form` is the query or the body.
pub fn answer(origin: &str, path: &str, form: &str) -> Option<(&'static str, String, Value)> {
    let field = |name: &str| {
        let value = form.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        value.unwrap_or_default().replace("%3A", ":").replace("%2F", "/")
    };
    let body = match path {
        METADATA => json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "revocation_endpoint": format!("{origin}/revoke"),
            "token_endpoint_auth_methods_supported": ["client_secret_post"],
        }),
        "/register" => json!({"client_id": "c", "client_secret": "s3cret-42", "redirect_uris": []}),
        "/authorize" => {
            let outcome = match switch("--refuse-login") {
                true => "error=access_denied".to_owned(),
                false => format!("code={}", field("scope")),
            };
            let back = format!("{}?{outcome}&state={}", field("redirect_uri"), field("state"));
            return Some(("302 Found", format!("Location: {back}\r\n"), Value::Null));
        }
        "/token" => match issue(&field) {
            Ok(token) => token,
            Err(error) => return Some(("400 Bad Request", String::new(), json!({"error": error}))),
        },
        "/revoke" => {
            log(&format!("revoked {}", field("token")));
            json!({})
        }
        _ => return None,
    };
    Some(("200 OK", String::new(), body))
}

/// Only the latest refresh token works, and only once.
fn issue(field: &dyn Fn(&str) -> String) -> Result<Value, &'static str> {
    let grant = field("grant_type");
    log(&format!("grant {grant}"));
    if field("client_secret") != "s3cret-42" {
        return Err("invalid_client");
    }
    // Long enough for another process to come with the same refresh token.
    thread::sleep(Duration::from_millis(100));
    let mut scopes = SCOPES.lock().unwrap();
    let scope = match grant.as_str() {
        "authorization_code" => field("code"),
        "client_credentials" => field("scope"),
        _ if field("refresh_token") == format!("refresh-{}", scopes.len()) => {
            scopes.last().unwrap().clone()
        }
        _ => return Err("invalid_grant"),
    };
    scopes.push(scope);
    let serial = scopes.len();
    Ok(json!({
        "access_token": format!("token-{serial}"),
        "refresh_token": format!("refresh-{serial}"),
        "token_type": "Bearer",
        "expires_in": number("--first-lifetime").filter(|_| serial == 1).unwrap_or(3600),
    }))
}

pub fn has_scope(authorization: &str, scope: &str) -> bool {
    let serial: usize = authorization.trim_start_matches("Bearer token-").parse().unwrap();
    SCOPES.lock().unwrap()[serial - 1].split('+').any(|granted| granted == scope)
}

/// Fetches a loopback address and follows its redirects, as a user who consents at once would.
pub fn browse(url: &str) {
    let (host, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    assert!(host.starts_with("127.0.0.1:") || host.starts_with("localhost:"), "{host}");
    let mut stream = TcpStream::connect(host).unwrap();
    write!(stream, "GET /{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response.lines().filter_map(|line| line.strip_prefix("Location: ")).for_each(browse);
}
