//! What tokens cost.

use crate::catalogue::{self, Price, Tokens};
use crate::event::{Spend, Usage};
use crate::ir::{Cost, Provider};

/// The price is the workflow's own, else what the provider reported, else the catalogue's.
pub fn spend(
    costs: &Cost,
    provider: Provider,
    model: &str,
    usage: Usage,
    reported_usd: Option<f64>,
) -> Spend {
    let Usage { input, output, cache_read, cache_write } = usage;
    let tokens = Tokens { input, output, cache_read, cache_write };
    let reported_usd = reported_usd.filter(|_| Price::declared(costs, model).is_none());
    let priced = || Some(catalogue::price(costs, provider, model)?.cost(tokens));
    Spend {
        input_tokens: tokens.all_input(),
        output_tokens: output,
        cost_usd: reported_usd.or_else(priced),
    }
}
