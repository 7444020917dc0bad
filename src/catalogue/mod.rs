//! What is known of each model: price, limits, retirement and abilities.
//!
//! `generate.py` writes `models.json`, which is parsed on the first look-up. See `docs/models.md`.

mod claude_code;
mod describe;
mod names;
mod price;
#[cfg(test)]
mod tests;
mod uses;

use std::sync::LazyLock;

use serde::Deserialize;

use crate::ir::Effort;
pub use crate::ir::Vendor;
pub use claude_code::claude_code_efforts;
pub use names::{find, find_behind_gateway, listed, near_miss};
pub use price::{Price, Tokens, price};
pub use uses::{ModelUse, Origin};

/// A retirement that is this close to the catalogue's date is reported.
const NOTICE_DAYS: i32 = 90;

#[derive(Deserialize)]
struct Catalogue {
    date: &'static str,
    models: Vec<ModelInfo>,
}

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    serde_json::from_str(include_str!("models.json")).expect("a test parses models.json")
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelInfo {
    pub vendor: Vendor,
    pub name: &'static str,
    pub price: Option<Price>,
    /// The most input tokens.
    pub window: Option<u32>,
    pub max_output: Option<u32>,
    pub retirement: Option<Retirement>,
    pub wire: Wire,
    pub thinking: Thinking,
    /// Whether it thinks when no effort is given.
    pub thinks_by_default: bool,
    /// The efforts that are not known to be refused, lowest first.
    pub efforts: Vec<Effort>,
    /// Whether it takes a temperature while it does not think.
    pub temperature: bool,
    pub forced_tool_choice: bool,
    pub images: bool,
    pub token_limit: TokenLimit,
}

#[derive(Debug, Deserialize)]
pub struct Retirement {
    /// As `YYYY-MM-DD`.
    pub date: &'static str,
    /// Counted from the catalogue's date, so that nothing depends on the clock.
    days_left: i32,
    successor: Option<&'static str>,
}

/// The APIs that serve a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    /// Anthropic's Messages API.
    Messages,
    /// Only Chat Completions.
    Completions,
    /// Chat Completions and Responses.
    Both,
    /// Both, but Chat Completions refuses tools while the model thinks.
    ResponsesForTools,
    /// Only Responses.
    Responses,
}

/// How a model is asked to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thinking {
    None,
    /// Anthropic's `budget_tokens`.
    Budget,
    /// Anthropic's adaptive thinking, with an effort.
    Adaptive,
    /// OpenAI's reasoning effort.
    Effort,
}

/// What Chat Completions calls the limit on a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenLimit {
    MaxTokens,
    MaxCompletionTokens,
}

/// The day on which the catalogue was current, as `YYYY-MM-DD`.
pub fn date() -> &'static str {
    CATALOGUE.date
}

/// All that a vendor serves or has served, in order of name.
pub fn models(vendor: Vendor) -> impl Iterator<Item = &'static ModelInfo> {
    CATALOGUE.models.iter().filter(move |model| model.vendor == vendor)
}

impl ModelInfo {
    pub fn thinks(&self, effort: Option<Effort>) -> bool {
        self.thinks_by_default || (effort.is_some() && self.thinking != Thinking::None)
    }

    pub fn takes_temperature(&self, effort: Option<Effort>) -> bool {
        self.temperature && !self.thinks(effort)
    }

    /// Its retirement, if that is past or near.
    pub fn ending(&self) -> Option<&Retirement> {
        self.retirement.as_ref().filter(|retirement| retirement.days_left <= NOTICE_DAYS)
    }

    /// The first model in its line of successors that is not ending too.
    pub fn successor(&self) -> Option<&'static ModelInfo> {
        let next = |model: &ModelInfo| listed(model.vendor, model.retirement.as_ref()?.successor?);
        let line = std::iter::successors(next(self), |model| next(model));
        line.take(CATALOGUE.models.len()).find(|model| model.ending().is_none())
    }
}

impl Retirement {
    pub fn is_past(&self) -> bool {
        self.days_left <= 0
    }
}

impl TokenLimit {
    pub fn key(self) -> &'static str {
        match self {
            Self::MaxTokens => "max_tokens",
            Self::MaxCompletionTokens => "max_completion_tokens",
        }
    }
}
