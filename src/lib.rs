//! A compiler, static checker and interpreter for multi-agent YAML workflows.
//!
//! The `conductor` command is the product, so this library exports little.

// Much of the pure core has its only callers in the command line.
#![cfg_attr(not(feature = "lsp"), allow(dead_code, unused_imports))]

mod analysis;
mod catalogue;
mod check;
mod data;
mod diagnostic;
mod environment;
mod event;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod ir;
mod limits;
mod lower;
mod plan;
mod plugins;
mod prompt;
mod registry;
mod run;
mod skills;
mod source;
mod syntax;
mod template;
mod threads;
mod yaml;

#[cfg(test)]
#[path = "../tests/support/generated.rs"]
mod generated;

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod git;
#[cfg(feature = "cli")]
mod history;
#[cfg(feature = "cli")]
mod host;
#[cfg(feature = "cli")]
mod http;
#[cfg(feature = "cli")]
mod json;
#[cfg(feature = "lsp")]
#[path = "../lsp/src/mod.rs"]
mod lsp;
#[cfg(feature = "cli")]
mod mcp;
#[cfg(feature = "cli")]
mod private;
#[cfg(feature = "cli")]
mod process;
#[cfg(feature = "cli")]
mod provider;
#[cfg(feature = "cli")]
mod secrets;
#[cfg(all(test, feature = "cli"))]
mod soundness;
#[cfg(feature = "cli")]
mod temporal;
#[cfg(feature = "cli")]
mod testing;
#[cfg(feature = "cli")]
mod trace;
#[cfg(feature = "cli")]
mod web;

#[cfg(feature = "cli")]
pub use cli::main;
