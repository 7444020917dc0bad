//! The HTTP client of the providers and of MCP.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;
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

/// The root cause of a failed request. The errors above it repeat the URL, which may hold a key.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    let root = root_cause(error);
    match root.downcast_ref().and_then(reqwest::Error::status) {
        Some(status) => format!("HTTP {status}"),
        None if is_certificate_error(root) => format!(
            "{root} (to trust a private authority, add its certificate to the system's store, or on \
             Linux set `SSL_CERT_FILE` to a file that holds it)"
        ),
        None => root.to_string(),
    }
}

/// rustls's error is wrapped in `io::Error`s, which pass on only its text.
pub fn is_certificate_error(error: &(dyn Error + 'static)) -> bool {
    root_cause(error).to_string().contains("certificate")
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}

/// How long the server asks to be left alone.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    asked_delay(headers, Timestamp::now())
}

fn asked_delay(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(header(headers, "retry-after")?).ok()?;
        Some(date.duration_since(now).as_secs_f64())
    };
    let milliseconds = number("retry-after-ms").map(|count| count / 1000.0);
    Duration::try_from_secs_f64(milliseconds.or(number("retry-after")).or_else(until_date)?).ok()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_may_name_its_delay_in_three_ways() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        let delay = |headers: &[(&str, &str)]| {
            let pair =
                |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
            asked_delay(&headers.iter().map(pair).collect(), now).map(|delay| delay.as_secs_f64())
        };
        assert_eq!(delay(&[("retry-after", "2"), ("retry-after-ms", "250")]), Some(0.25));
        assert_eq!(delay(&[("retry-after", "1.5")]), Some(1.5));
        assert_eq!(delay(&[("retry-after", "Thu, 01 Jan 2026 00:00:09 GMT")]), Some(9.0));
        for nonsense in ["-1", "NaN", "1e99", "soon", "Wed, 31 Dec 2025 00:00:00 GMT"] {
            assert_eq!(delay(&[("retry-after", nonsense)]), None);
        }
    }
}
