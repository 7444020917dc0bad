//! Error routes, and the kinds of error that they can take.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Backoff, Bounded, Entries, Target, Template};
use crate::source::{Span, Spanned};

/// Tells a script where it may write an error.
pub const ERROR_FILE_VARIABLE: &str = "CONDUCTOR_ERROR_OUT";
/// Tells a script which retry it is; 0 at first.
pub const RETRY_VARIABLE: &str = "CONDUCTOR_RETRY_ATTEMPT";

/// A route with `on_error`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ErrorRoute {
    /// The kinds that it takes. With none it takes any.
    pub kinds: Vec<Spanned<String>>,
    /// The value of `on_error`.
    pub span: Span,
    /// In Jinja or bare form.
    pub when: Option<Template>,
    pub action: ErrorAction,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorAction {
    Leave {
        to: Spanned<Target>,
        output: Entries,
    },
    /// Executes the step again. That leaves no result and no history, so it is not an exit.
    Retry(RetryPolicy),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RetryPolicy {
    /// Executions after the first.
    pub max: Bounded<1, 10>,
    pub backoff: Backoff,
    pub initial_seconds: f64,
    /// The share of a delay by which it may be longer or shorter.
    pub jitter: f64,
}

impl ErrorRoute {
    pub fn takes(&self, kind: &str) -> bool {
        self.kinds.is_empty() || self.names(kind)
    }

    pub fn names(&self, kind: &str) -> bool {
        self.kinds.iter().any(|named| **named == kind)
    }

    pub fn target(&self) -> Option<Spanned<Target>> {
        if let ErrorAction::Leave { to, .. } = self.action { Some(to) } else { None }
    }

    pub fn retry(&self) -> Option<&RetryPolicy> {
        if let ErrorAction::Retry(policy) = &self.action { Some(policy) } else { None }
    }

    /// Whether no error that it takes can get past it.
    pub fn is_final(&self) -> bool {
        self.when.is_none() && self.target().is_some()
    }

    /// For views: `on any error`, or `2 retries on a.b or c.d when CONDITION`.
    pub fn describe(&self) -> String {
        self.describe_with(self.when.as_ref().map(|when| when.text.trim()))
    }

    /// The same, with other words for its condition.
    pub fn describe_with(&self, when: Option<&str>) -> String {
        let retries = match self.retry().map(|policy| policy.max.get()) {
            None => String::new(),
            Some(1) => "1 retry ".to_owned(),
            Some(max) => format!("{max} retries "),
        };
        let kinds = match &self.kinds[..] {
            [] => "any error".to_owned(),
            kinds => Vec::from_iter(kinds.iter().map(|kind| kind.as_str())).join(" or "),
        };
        let when = when.map(|when| format!(" when {when}"));
        format!("{retries}on {kinds}{}", when.unwrap_or_default())
    }
}

impl RetryPolicy {
    /// Seconds before the retry of this number, from 1. `chance` is between 0 and 1.
    pub fn delay(&self, number: u32, chance: f64) -> f64 {
        let grown = match self.backoff {
            Backoff::Exponential => self.initial_seconds * 2f64.powi(number as i32 - 1),
            Backoff::Fixed => self.initial_seconds,
        };
        (grown * (1.0 + self.jitter * (2.0 * chance - 1.0))).max(0.0)
    }
}
