//! What tokens cost.

use crate::event::{Spend, Usage};
use crate::ir::{Cost, Price};

/// The price is the workflow's own, else what the provider reported, else the built-in one.
pub fn spend(cost: &Cost, model: &str, usage: Usage, reported_usd: Option<f64>) -> Spend {
    let at = |price: Price| {
        let parts = [
            (usage.input, price.input),
            (usage.output, price.output),
            (usage.cache_read, price.cache_read),
            (usage.cache_write, price.cache_write),
        ];
        parts.iter().map(|&(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6
    };
    Spend {
        input_tokens: usage
            .input
            .saturating_add(usage.cache_read)
            .saturating_add(usage.cache_write),
        output_tokens: usage.output,
        cost_usd: cost
            .price(model)
            .map(at)
            .or(reported_usd)
            .or_else(|| Price::built_in(model).map(at)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_price_applies() {
        let cost = Cost {
            show_summary: true,
            pricing: [(
                "gpt-4o".to_owned(),
                Price { input: 7.0, output: 0.0, cache_read: 0.0, cache_write: 0.0 },
            )]
            .into(),
        };
        let usage = Usage { input: 1_000_000, ..Usage::default() };
        for (model, reported, expected) in [
            ("claude-opus-4-5-20251101", None, Some(5.0)),
            ("claude-opus-4.5", None, Some(5.0)),
            ("claude-opus-4-20250514", None, Some(15.0)),
            ("claude-opus-4", Some(0.5), Some(0.5)),
            ("gpt-4o-2024-08-06", Some(0.5), Some(7.0)),
            ("gpt-4o-mini", None, Some(0.15)),
            ("gpt-40", None, None),
        ] {
            assert_eq!(spend(&cost, model, usage, reported).cost_usd, expected, "{model}");
        }
    }
}
