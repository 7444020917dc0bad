use super::*;
use crate::ir::{self, Cost, Provider};

const VENDORS: [Vendor; 3] = [Vendor::Anthropic, Vendor::Openai, Vendor::Copilot];

fn costs(pricing: &[(&str, f64)]) -> Cost {
    let rates = |input| ir::Price { input, output: 0.0, cache_read: 0.0, cache_write: 0.0 };
    let pricing = pricing.iter().map(|&(name, input)| (name.to_owned(), rates(input)));
    Cost { show_summary: true, pricing: pricing.collect() }
}

#[test]
fn a_price_needs_the_exact_name_a_date_or_copilots_spelling() {
    let costs = costs(&[("gpt-4o", 7.0), ("claude-3-haiku-latest", 9.0)]);
    for (provider, model, expected) in [
        (Provider::Claude, "claude-opus-4-5-20251101", Some(5.0)),
        (Provider::Claude, "claude-opus-4-20250514", Some(15.0)),
        (Provider::Claude, "claude-3-5-sonnet-latest", Some(3.0)),
        (Provider::Claude, "claude-3-haiku-20240307", Some(9.0)),
        (Provider::Claude, "claude-opus-4-9", None),
        (Provider::Copilot, "claude-opus-4.5", Some(5.0)),
        (Provider::Copilot, "gpt-5.6-sol", Some(4.0)),
        (Provider::Openai, "gpt-5.6-sol", Some(5.0)),
        (Provider::Openai, "gpt-5.6-sol-2026-07-09", Some(5.0)),
        (Provider::Openai, "gpt-5.2-pro", Some(21.0)),
        (Provider::Openai, "gpt-5.2-turbo", None),
        (Provider::Openai, "openai/gpt-5.2", None),
        (Provider::Openai, "gpt-4o-2024-08-06", Some(7.0)),
        (Provider::Openai, "gpt-4o-mini", Some(0.15)),
        (Provider::Openai, "é-2024-08-0é", None),
    ] {
        let input = price(&costs, provider, model).map(|price| price.base.input);
        assert_eq!(input, expected, "{model} on {provider}");
    }
}

#[test]
fn cached_tokens_count_towards_the_long_context_tier() {
    let price = price(&costs(&[]), Provider::Openai, "gpt-5.6-terra").unwrap();
    let short = Tokens { input: 72_000, cache_read: 100_000, cache_write: 100_000, output: 1000 };
    assert!((price.cost(short) - (0.144 + 0.02 + 0.25 + 0.012)).abs() < 1e-9);
    let long = Tokens { input: 73_000, ..short };
    assert!((price.cost(long) - (0.292 + 0.04 + 0.5 + 0.018)).abs() < 1e-9);
}

#[test]
fn a_cache_write_is_never_free() {
    let price = price(&costs(&[("house", 2.0)]), Provider::Claude, "house").unwrap();
    assert_eq!(price.cost(Tokens { cache_write: 1_000_000, ..Tokens::default() }), 2.0);
}

#[test]
fn a_gateways_name_finds_the_abilities() {
    for (name, expected) in [
        ("us.anthropic.claude-opus-4-6-v1:0", Some("claude-opus-4-6")),
        ("claude-haiku-4-5@20251001", Some("claude-haiku-4-5")),
        ("anthropic/claude-opus-4.7", Some("claude-opus-4-7")),
        ("openai/gpt-5.5:online", Some("gpt-5.5")),
        ("qwen3:8b", None),
    ] {
        assert_eq!(find_behind_gateway(Provider::Openai, name).map(|it| it.name), expected);
    }
}

#[test]
fn a_near_miss_has_the_same_numbers() {
    for (vendor, name, expected) in [
        (Vendor::Anthropic, "claude-sonet-4-6", Some("claude-sonnet-4-6")),
        (Vendor::Anthropic, "claude-sonnet-4.6", Some("claude-sonnet-4-6")),
        (Vendor::Anthropic, "claude-4-6-sonnet", Some("claude-sonnet-4-6")),
        (Vendor::Anthropic, "claude-sonnet-4-9", None),
        (Vendor::Anthropic, "claude-haiku-4-5@20251001", None),
        (Vendor::Anthropic, "sonnet", None),
        (Vendor::Openai, "GPT5.5", Some("gpt-5.5")),
        (Vendor::Openai, "gpt-5.6-tera", Some("gpt-5.6-terra")),
        (Vendor::Openai, "gpt-5.5o", None),
        (Vendor::Openai, "gpt-7-terra", None),
        (Vendor::Copilot, "claude-sonnet-4.5", None),
        (Vendor::Copilot, "claude-sonnet-5-5", None),
    ] {
        assert_eq!(near_miss(vendor, name).map(|model| model.name), expected, "{name}");
    }
}

#[test]
fn every_listed_name_finds_itself_and_is_no_near_miss() {
    for model in VENDORS.into_iter().flat_map(models) {
        assert_eq!(listed(model.vendor, model.name).unwrap().name, model.name);
        assert!(near_miss(model.vendor, model.name).is_none(), "{}", model.name);
    }
}

#[test]
fn a_successor_is_never_ending_itself() {
    let successor = |name| listed(Vendor::Openai, name).unwrap().successor().unwrap().name;
    assert_eq!(successor("gpt-5-mini"), "gpt-6.1-terra");
    // The notice names `o3`, which has been retired since.
    assert_eq!(successor("o1-preview"), "gpt-6.2-sol");
}

#[test]
fn every_default_model_is_priced_and_not_ending() {
    for can in Provider::ALL.map(Provider::capabilities) {
        let Some((vendor, name)) = can.vendor.zip(can.default_model) else { continue };
        let model = listed(vendor, name).unwrap();
        assert!(model.ending().is_none() && model.price.is_some(), "{name}");
    }
}
