//! What models cost.

use super::{Cost, Price};

impl Cost {
    /// The workflow's own price for `model`.
    pub fn price(&self, model: &str) -> Option<Price> {
        // An API names the model that answered with its date, which a workflow's own prices leave out.
        let is_dated = |name: &str| {
            let rest = model.strip_prefix(name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("-20"))
        };
        self.pricing
            .get(model)
            .or_else(|| Some(self.pricing.iter().find(|(name, _)| is_dated(name))?.1))
            .copied()
    }
}

impl Price {
    /// The price of the longest name that is `model`, or that `model` extends after a `-`, as with a date.
    /// Copilot writes `4.5` where Anthropic writes `4-5`.
    pub fn built_in(model: &str) -> Option<Price> {
        let model =
            if model.starts_with("claude") { model.replace('.', "-") } else { model.to_owned() };
        let fits = |name| {
            model.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        let fitting = BUILT_IN.iter().filter(|(name, _)| fits(*name));
        fitting.max_by_key(|(name, _)| name.len()).map(|(_, price)| *price)
    }
}

const fn anthropic(input: f64, output: f64) -> Price {
    Price { input, output, cache_read: input * 0.1, cache_write: input * 1.25 }
}

const fn cached(input: f64, output: f64, cache_read: f64) -> Price {
    Price { input, output, cache_read, cache_write: input }
}

/// List prices in US dollars for a million tokens.
const BUILT_IN: &[(&str, Price)] = &[
    ("claude-opus-5", anthropic(5.0, 25.0)),
    ("claude-opus-4-8", anthropic(5.0, 25.0)),
    ("claude-opus-4-7", anthropic(5.0, 25.0)),
    ("claude-opus-4-6", anthropic(5.0, 25.0)),
    ("claude-opus-4-5", anthropic(5.0, 25.0)),
    ("claude-opus-4", anthropic(15.0, 75.0)),
    ("claude-sonnet-5", anthropic(3.0, 15.0)),
    ("claude-sonnet-4", anthropic(3.0, 15.0)),
    ("claude-haiku-4-5", anthropic(1.0, 5.0)),
    ("claude-3-7-sonnet", anthropic(3.0, 15.0)),
    ("claude-3-5-sonnet", anthropic(3.0, 15.0)),
    ("claude-3-5-haiku", anthropic(0.8, 4.0)),
    ("claude-3-opus", anthropic(15.0, 75.0)),
    ("claude-3-sonnet", anthropic(3.0, 15.0)),
    ("claude-3-haiku", anthropic(0.25, 1.25)),
    ("gpt-5.5", cached(5.0, 30.0, 0.5)),
    ("gpt-5.4", cached(2.5, 15.0, 0.25)),
    ("gpt-5.4-mini", cached(0.75, 4.5, 0.075)),
    ("gpt-5.3-codex", cached(1.75, 14.0, 0.175)),
    ("gpt-5.2", cached(1.75, 14.0, 0.175)),
    ("gpt-5.1", cached(1.25, 10.0, 0.125)),
    ("gpt-5", cached(1.25, 10.0, 0.125)),
    ("gpt-5-mini", cached(0.25, 2.0, 0.025)),
    ("gpt-5-nano", cached(0.05, 0.4, 0.005)),
    ("gpt-4.1", cached(2.0, 8.0, 0.5)),
    ("gpt-4.1-mini", cached(0.4, 1.6, 0.1)),
    ("gpt-4.1-nano", cached(0.1, 0.4, 0.025)),
    ("gpt-4o", cached(2.5, 10.0, 1.25)),
    ("gpt-4o-mini", cached(0.15, 0.6, 0.075)),
    ("gpt-4-turbo", cached(10.0, 30.0, 10.0)),
    ("gpt-4", cached(30.0, 60.0, 30.0)),
    ("gpt-3.5-turbo", cached(0.5, 1.5, 0.5)),
    ("o1", cached(15.0, 60.0, 7.5)),
    ("o1-mini", cached(1.1, 4.4, 0.55)),
    ("o3", cached(2.0, 8.0, 0.5)),
    ("o3-mini", cached(1.1, 4.4, 0.55)),
    ("o4-mini", cached(1.1, 4.4, 0.275)),
];
