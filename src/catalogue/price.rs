//! What tokens cost.

use serde::{Deserialize, Serialize};

use super::names::{entries, is_same, undated};
use crate::ir::{Cost, Price as Rates, Provider};

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Price {
    pub base: Rates,
    pub long_context: Option<Tier>,
}

/// The rates for the whole of a request whose input is more than `above` tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Tier {
    pub above: u64,
    pub rates: Rates,
}

/// What one request used. `input` leaves out the tokens read from or written to a cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

/// The workflow's own price for `model`, else the provider's, else its maker's.
pub fn price(costs: &Cost, provider: Provider, model: &str) -> Option<Price> {
    Price::declared(costs, model).or_else(|| entries(provider, model).find_map(|entry| entry.price))
}

impl Price {
    /// The price under `cost.pricing`, which outranks a cost that a provider reports.
    pub fn declared(costs: &Cost, model: &str) -> Option<Self> {
        let named = |name: &str| {
            let respelt = || Some(costs.pricing.iter().find(|(key, _)| is_same(key, name))?.1);
            costs.pricing.get(name).or_else(respelt).copied()
        };
        // An API names the model that answered with its date, which a workflow leaves out.
        let mut base = named(model).or_else(|| {
            let alias = undated(model)?;
            named(alias).or_else(|| named(&format!("{alias}-latest")))
        })?;
        // A token that is written to a cache is input too, so it is never free.
        if base.cache_write == 0.0 {
            base.cache_write = base.input;
        }
        Some(Self { base, long_context: None })
    }

    /// In US dollars.
    pub fn cost(&self, tokens: Tokens) -> f64 {
        let tier = self.long_context.filter(|tier| tokens.all_input() > tier.above);
        let rates = tier.map_or(self.base, |tier| tier.rates);
        let parts = [
            (tokens.input, rates.input),
            (tokens.output, rates.output),
            (tokens.cache_read, rates.cache_read),
            (tokens.cache_write, rates.cache_write),
        ];
        parts.iter().map(|&(count, rate)| count as f64 * rate).sum::<f64>() / 1e6
    }
}

impl Tokens {
    /// Input, cached or not.
    pub fn all_input(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}
