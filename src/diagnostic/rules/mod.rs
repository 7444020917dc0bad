//! Every rule, by family.

mod capability;
mod environment;
mod error;
mod graph;
mod mcp;
mod model;
mod policy;
mod project;
mod registry;
mod run;
mod security;
mod structure;
mod syntax;
mod template;
mod test;
mod trap;

use super::Rule;

pub use {
    capability::*, environment::*, error::*, graph::*, mcp::*, model::*, policy::*, project::*,
    registry::*, run::*, security::*, structure::*, syntax::*, template::*, test::*, trap::*,
};

/// The families, with their titles in the manual.
pub static FAMILIES: &[(&str, &[&Rule])] = &[
    ("Syntax", syntax::FAMILY),
    ("Structure", structure::FAMILY),
    ("Providers", capability::FAMILY),
    ("Models", model::FAMILY),
    ("MCP", mcp::FAMILY),
    ("Registries and plugins", registry::FAMILY),
    ("Environments", environment::FAMILY),
    ("Routes", graph::FAMILY),
    ("Error routes", error::FAMILY),
    ("Templates", template::FAMILY),
    ("Traps", trap::FAMILY),
    ("Security", security::FAMILY),
    ("Policies", policy::FAMILY),
    ("Project", project::FAMILY),
    ("Run time", run::FAMILY),
    ("Tests", test::FAMILY),
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    FAMILIES.iter().flat_map(|(_, family)| family.iter().copied())
}

pub fn named(name: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.name == name)
}

/// The rule of that name, or else what to tell the user who wrote it.
pub fn known(name: &str) -> Result<&'static Rule, String> {
    named(name).ok_or_else(|| match super::wording::closest(name, all().map(|rule| rule.name)) {
        Some(meant) => format!("there is no rule `{name}`; did you mean `{meant}`?"),
        None => format!("there is no rule `{name}`; `conductor explain` lists them"),
    })
}

/// The same, for a rule that the user wants to allow.
pub fn allowable(name: &str) -> Result<&'static Rule, String> {
    let rule = known(name)?;
    let why = match is_on_providers(rule) {
        _ if rule.allowable => return Ok(rule),
        true => "the provider would not do what the workflow says",
        false => "a workflow that breaks it cannot run",
    };
    Err(format!("`{name}` cannot be allowed: {why}"))
}

pub fn is_on_registries(rule: &Rule) -> bool {
    registry::FAMILY.contains(&rule)
}

pub fn is_on_providers(rule: &Rule) -> bool {
    capability::FAMILY.contains(&rule)
}

/// Whether its fix is a decision that no flag should make: what a workflow may use, where it ends,
/// or the loss of a credential or of a feature from another tool.
pub fn needs_a_person(rule: &Rule) -> bool {
    [LITERAL_SECRET, UNMATCHED_TOOL_LIST, UNCOVERED_CASE, UNSUPPORTED_KEY].contains(&rule)
}

pub fn is_on_policies(rule: &Rule) -> bool {
    policy::FAMILY.contains(&rule)
}
