//! What an API's errors mean, and how they are worded.

use std::error::Error;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Endpoint;
use crate::http;
use crate::provider::api::transcript::Transcript;
use crate::provider::api::{text, truncate};
use crate::provider::{Failure, FailureKind, structured};

/// Servers have no common code for a request that is larger than the context window.
const OVERFLOW: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input is too long",
    "input too long",
    "input tokens exceed",
    "maximum input length",
    "maximum number of tokens allowed",
    "reduce the length of the messages",
];

/// The codes of an account without credit. They come with status 429, but waiting does not help.
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "spend_limit_reached",
    "usage_limit_exceeded",
    "usage_limit_reached",
    "exceeded_current_quota_error",
];

pub struct RequestError {
    pub failure: Failure,
    /// Present if the server said why, in which case a changed request may pass.
    pub refusal: Option<Refusal>,
}

impl From<Failure> for RequestError {
    fn from(failure: Failure) -> Self {
        Self { failure, refusal: None }
    }
}

pub struct Refusal {
    pub status: u16,
    /// The message, the codes and the parameter, in lower case.
    cause: String,
}

/// A part of the transcript that a server refuses, and that the model can do without.
pub enum Objection {
    Images,
    /// Signed reasoning, which is void once compaction or a new tool has changed what came before.
    Reasoning,
}

impl Refusal {
    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.cause.contains(word))
    }

    /// Whether the request was too large.
    pub fn is_overflow(&self) -> bool {
        self.status == 413 || (self.is_about_content() && self.mentions(OVERFLOW))
    }

    pub fn objects_to(&self, transcript: &Transcript) -> Option<Objection> {
        let names = |words: &[&str]| self.is_about_content() && self.mentions(words);
        if names(&["image", "multimodal", " vision"]) && transcript.has_images() {
            Some(Objection::Images)
        } else if names(&["signature", "is bound to", "invalid_encrypted_content"])
            && transcript.has_reasoning()
        {
            Some(Objection::Reasoning)
        } else {
            None
        }
    }

    /// llama.cpp refuses some requests with 500, and OpenRouter with 404.
    fn is_about_content(&self) -> bool {
        matches!(self.status, 400 | 404 | 413 | 415 | 422 | 500)
    }
}

impl Endpoint {
    /// A reply with a status other than 2xx.
    pub(super) fn refusal(
        &self,
        status: StatusCode,
        headers: &HeaderMap,
        body: &Value,
    ) -> RequestError {
        let status = status.as_u16();
        let error = ["/error", "/0/error"].iter().find_map(|place| body.pointer(place));
        let error = error.filter(|error| error.is_object()).unwrap_or(body);
        let RequestError { mut failure, refusal } =
            self.describe(status, &format!("answered with status {status}"), error);
        match (headers.get("x-should-retry").and_then(|it| it.to_str().ok()), &failure.kind) {
            (Some("false"), _) => failure.kind = FailureKind::Fatal,
            (Some("true"), FailureKind::Fatal) => failure = Failure::transient(failure.message),
            _ => {}
        }
        if let FailureKind::Transient { retry_after, .. } = &mut failure.kind {
            *retry_after = http::retry_after(headers);
        }
        failure.status = Some(status);
        let failure = match status {
            300..=399 => failure.help("set `base_url` to where it leads: keys follow no redirect"),
            401 | 403 => failure.help(format!("check the key from {}", self.key_source)),
            404 => failure.help("check `model` or `runtime.default_model`, and any `base_url`"),
            _ => failure,
        };
        RequestError { failure, refusal }
    }

    /// The error in an event, which arrives after status 200 has been sent.
    pub(super) fn error_in_reply(&self, event: &Value) -> Option<RequestError> {
        let nested = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
        let is_error = event["type"] == "error" || event["object"] == "error";
        let error = nested.into_iter().find(|it| !it.is_null()).or(is_error.then_some(event))?;
        Some(self.describe(implied_status(error), "reported an error", error))
    }

    fn describe(&self, status: u16, what_it_did: &str, error: &Value) -> RequestError {
        let message = ["/message", "/error", "/detail", ""].iter().find_map(|place| {
            error.pointer(place)?.as_str().filter(|text| !text.is_empty() || place.is_empty())
        });
        let mut said = message.map_or_else(|| error.to_string(), str::to_owned);
        // A gateway keeps the words of the vendor behind it here.
        match &error["metadata"]["raw"] {
            Value::Null => {}
            Value::String(raw) => said += &format!(": {raw}"),
            raw => said += &format!(": {raw}"),
        }
        let codes = [&error["code"], &error["type"], &error["details"]["error_code"]].map(text);
        let cause = format!("{said} {} param: {}", codes.join(" "), text(&error["param"]));
        let refusal = Refusal { status, cause: cause.to_lowercase() };
        let message = format!("{} {what_it_did}{}", self.service(), self.quote(&said));
        let failure = if refusal.mentions(NO_CREDIT) {
            Failure::fatal(message).help("add credit to the account, or raise its spending limit")
        } else {
            Failure::of_status(status, message)
        };
        RequestError { failure, refusal: Some(refusal) }
    }

    pub(super) fn unreachable(&self, error: &(dyn Error + 'static)) -> Failure {
        let message = format!("cannot reach {}: {}", self.service(), self.cause(error));
        if http::is_certificate_error(error) {
            Failure::fatal(message)
        } else {
            Failure::transient(message)
        }
    }

    pub(super) fn broke_off(&self, error: &(dyn Error + 'static)) -> Failure {
        let (service, cause) = (self.service(), self.cause(error));
        Failure::transient(format!("the reply from {service} broke off: {cause}"))
    }

    pub(super) fn unreadable(&self, error: &serde_json::Error) -> Failure {
        if error.is_eof() {
            self.broke_off(error)
        } else if structured::is_too_deep(error) {
            let problem = structured::json_problem(error);
            Failure::fatal(format!("the reply from {} cannot be used: {problem}", self.service()))
        } else {
            self.not_this_api()
        }
    }

    pub(super) fn not_this_api(&self) -> Failure {
        Failure::fatal(format!("{} sent something other than a model's reply", self.service()))
            .help("check that `base_url` is the root of an API that this provider speaks")
    }

    /// A colon and the server's own words, on one line, if it had any.
    pub fn quote(&self, said: &str) -> String {
        const SHOWN: usize = 800;
        let line = self.secrets.redact(said).split_whitespace().collect::<Vec<_>>().join(" ");
        if line.is_empty() { line } else { format!(": {}", truncate(&line, SHOWN)) }
    }

    fn cause(&self, error: &(dyn Error + 'static)) -> String {
        self.secrets.redact(&http::cause(error))
    }
}

/// The status that an error would have had before the stream began.
fn implied_status(error: &Value) -> u16 {
    let number = error["code"].as_u64().or_else(|| text(&error["code"]).parse().ok());
    let given = number.and_then(|code| code.try_into().ok());
    let by_name = |name: &str| match name {
        "timeout_error" => Some(504),
        "rate_limit_error" | "rate_limit_exceeded" => Some(429),
        "authentication_error" => Some(401),
        "billing_error" => Some(402),
        "permission_error" => Some(403),
        "request_too_large" => Some(413),
        "not_found_error" | "context_length_exceeded" => Some(400),
        _ if ["invalid", "policy", "image"].iter().any(|word| name.contains(word)) => Some(400),
        _ => None,
    };
    let named = || [&error["code"], &error["type"]].into_iter().map(text).find_map(by_name);
    given.filter(|status| (400..600).contains(status)).or_else(named).unwrap_or(500)
}
