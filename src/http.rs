//! The HTTP client of the providers and of MCP.

use std::error::Error;
use std::net::IpAddr;

use reqwest::redirect::Policy;
use reqwest::{Client, Url};

use crate::limits;

/// A client for the origin of `url`. It follows no redirect to another, since requests carry keys.
pub fn client(url: &Url) -> Result<Client, String> {
    // This fails only if it has been done already.
    #[expect(deprecated, reason = "ring lacks post-quantum ciphers, but is far quicker to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let origin = url.origin();
    let redirects = Policy::custom(move |next| {
        if next.url().origin() == origin && next.previous().len() <= limits::REDIRECTS {
            next.follow()
        } else {
            next.stop()
        }
    });
    let mut builder = Client::builder()
        .user_agent(concat!("conductor/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects);
    if url.scheme() == "http" {
        // Loading the system's certificates is slow, and fails on a machine that has none.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| cause(&error))
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// What lies at the bottom of a failed request. The layers above it repeat the URL, which may hold a key.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    match (error.source(), error.downcast_ref().and_then(reqwest::Error::status)) {
        (Some(source), _) => cause(source),
        (None, Some(status)) => format!("HTTP {status}"),
        (None, None) => error.to_string(),
    }
}
