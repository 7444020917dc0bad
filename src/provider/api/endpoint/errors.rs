//! What an API's errors mean, and how they are told.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Endpoint;
use crate::provider::{Failure, FailureKind};

impl Endpoint {
    /// A reply with a status other than 2xx.
    pub(super) fn refusal(&self, status: StatusCode, headers: &HeaderMap, body: &str) -> Failure {
        let status = status.as_u16();
        let said = self.quote(&serde_json::from_str(body).unwrap_or_else(|_| body.into()));
        let mut failure = Failure::of_status(
            status,
            format!("{} answered with status {status}{said}", self.host()),
        );
        match (header(headers, "x-should-retry"), &failure.kind) {
            (Some("false"), _) => failure.kind = FailureKind::Fatal,
            (Some("true"), FailureKind::Fatal) => failure = Failure::transient(failure.message),
            _ => {}
        }
        if let FailureKind::Transient { retry_after, .. } = &mut failure.kind {
            *retry_after = asked_delay(headers, Timestamp::now());
        }
        match status {
            300..=399 => failure.help("set `base_url` to where it leads: keys follow no redirect"),
            401 | 403 => failure.help(format!("check the key from {}", self.key_source)),
            404 => failure.help("check `model` or `runtime.default_model`, and any `base_url`"),
            _ => failure,
        }
    }

    /// An error that arrives after status 200 has been sent.
    pub(super) fn error_in_reply(&self, event: &Value) -> Failure {
        let error = event.get("error").unwrap_or(event);
        let code = error["code"].as_u64().and_then(|code| code.try_into().ok());
        let status = code.unwrap_or(match error["type"].as_str() {
            Some(
                "invalid_request_error"
                | "authentication_error"
                | "billing_error"
                | "permission_error"
                | "not_found_error"
                | "request_too_large",
            ) => 400,
            Some("timeout_error") => 504,
            _ => 500,
        });
        Failure::of_status(
            status,
            format!("{} reported an error{}", self.host(), self.quote(event)),
        )
    }

    pub(super) fn broke_off(&self, error: &(dyn std::error::Error + 'static)) -> Failure {
        let (host, cause) = (self.host(), self.cause(error));
        Failure::transient(format!("the reply from {host} broke off: {cause}"))
    }

    pub(super) fn not_this_api(&self) -> Failure {
        Failure::fatal(format!("{} sent something other than a model's reply", self.host()))
            .help("check that `base_url` is the root of an API that this provider speaks")
    }

    /// A colon and the server's own words, on one line, if it had any.
    fn quote(&self, body: &Value) -> String {
        const SHOWN: usize = 500;
        let places = ["/error/message", "/error", "/message", "/detail", "/0/error/message", ""];
        let said = places.iter().find_map(|place| body.pointer(place)?.as_str());
        let said = self.secrets.redact(&said.map_or_else(|| body.to_string(), str::to_owned));
        let line = said.split_whitespace().collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(SHOWN) {
            Some((end, _)) => format!(": {}…", &line[..end]),
            None if line.is_empty() => line,
            None => format!(": {line}"),
        }
    }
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
