//! Every rule, by family.

mod capability;
mod graph;
mod mcp;
mod project;
mod run;
mod security;
mod structure;
mod syntax;
mod template;
mod trap;

use super::Rule;

pub use {
    capability::*, graph::*, mcp::*, project::*, run::*, security::*, structure::*, syntax::*,
    template::*, trap::*,
};

/// The families, with their titles in the manual.
pub static FAMILIES: &[(&str, &[&Rule])] = &[
    ("Syntax", syntax::FAMILY),
    ("Structure", structure::FAMILY),
    ("Providers", capability::FAMILY),
    ("MCP", mcp::FAMILY),
    ("Routes", graph::FAMILY),
    ("Templates", template::FAMILY),
    ("Traps", trap::FAMILY),
    ("Security", security::FAMILY),
    ("Project", project::FAMILY),
    ("Run time", run::FAMILY),
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    FAMILIES.iter().flat_map(|(_, family)| family.iter().copied())
}

pub fn named(name: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.name == name)
}
