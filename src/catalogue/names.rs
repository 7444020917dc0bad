//! From a name to its entry. A name never matches by prefix: `gpt-5.2-pro` is not `gpt-5.2`.

use super::{CATALOGUE, ModelInfo, Vendor, models};
use crate::ir::Provider;

/// The provider's own entry for `name`, else that of the model's maker.
pub fn find(provider: Provider, name: &str) -> Option<&'static ModelInfo> {
    entries(provider, name).next()
}

/// As [`find`], and also under a gateway's name, such as `openai/gpt-5.5` or
/// `us.anthropic.claude-opus-4-6-v1:0`. The abilities hold there, but the price need not.
pub fn find_behind_gateway(provider: Provider, name: &str) -> Option<&'static ModelInfo> {
    find(provider, name).or_else(|| {
        let name = name.rsplit('/').next()?;
        let name = name.find("claude").map_or(name, |start| &name[start..]);
        let name = name.split([':', '@']).next()?;
        let unversioned = name.rsplit_once("-v").filter(|(_, version)| is_number(version));
        find(provider, unversioned.map_or(name, |(name, _)| name))
    })
}

/// One vendor's entry for `name`, which may have a date or `-latest` added.
pub fn listed(vendor: Vendor, name: &str) -> Option<&'static ModelInfo> {
    let named = |name| models(vendor).find(|model| is_same(model.name, name));
    named(name).or_else(|| named(undated(name)?))
}

/// The vendor's model that `name` is most likely a misspelling of.
///
/// A name with other numbers is no misspelling, since it may be newer than the catalogue.
pub fn near_miss(vendor: Vendor, name: &str) -> Option<&'static ModelInfo> {
    // These belong to a cloud platform's or a gateway's spelling.
    if name.contains(['@', ':', '/', '[']) {
        return None;
    }
    if let Some(model) = listed(vendor, name) {
        // Only Copilot takes `4.6` for `4-6`.
        let is_respelt = name.contains('.') && !model.name.contains('.');
        return (is_respelt && vendor == Vendor::Anthropic).then_some(model);
    }
    if CATALOGUE.models.iter().any(|model| is_same(model.name, undated(name).unwrap_or(name))) {
        return None;
    }
    let (letters, digits) = letters_and_digits(name);
    let distances = models(vendor).filter_map(|model| {
        let (known_letters, known_digits) = letters_and_digits(model.name);
        // In a short name, one letter makes another model: `gpt-4` and `gpt-4o`.
        let allowed = usize::from(known_letters.len() >= 6);
        let is_near = known_digits == digits
            && letters.len().abs_diff(known_letters.len()) <= allowed
            && strsim::osa_distance(&letters, &known_letters) <= allowed;
        is_near.then(|| (strsim::osa_distance(name, model.name), model))
    });
    distances.min_by_key(|(distance, _)| *distance).map(|(_, model)| model)
}

pub(super) fn entries(provider: Provider, name: &str) -> impl Iterator<Item = &'static ModelInfo> {
    let vendors = provider.capabilities().vendor.into_iter();
    vendors.chain([Vendor::Anthropic, Vendor::Openai]).filter_map(|vendor| listed(vendor, name))
}

/// Copilot writes `claude-sonnet-4.6` where Anthropic writes `claude-sonnet-4-6`.
pub(super) fn is_same(a: &str, b: &str) -> bool {
    let is_alike = || a.split(['.', '-']).eq(b.split(['.', '-']));
    a == b || (a.len() == b.len() && a.starts_with("claude") && is_alike())
}

/// `name` without its `-latest`, `-YYYYMMDD` or `-YYYY-MM-DD`, if it has one.
pub(super) fn undated(name: &str) -> Option<&str> {
    let without = |shape: &str| {
        let (rest, end) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits = |(byte, slot): (u8, u8)| byte == slot || (slot == b'#' && byte.is_ascii_digit());
        end.bytes().zip(shape.bytes()).all(fits).then_some(rest)
    };
    ["-latest", "-20######", "-20##-##-##"].into_iter().find_map(without)
}

fn letters_and_digits(name: &str) -> (String, String) {
    let marks = name.chars().filter(|mark| mark.is_alphanumeric());
    marks.map(|mark| mark.to_ascii_lowercase()).partition(|mark| !mark.is_ascii_digit())
}

fn is_number(text: &str) -> bool {
    text.parse::<u8>().is_ok()
}
