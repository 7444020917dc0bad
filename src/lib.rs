//! A compiler, static checker and interpreter for multi-agent YAML workflows.
//!
//! The `conductor` command is the product, so this library exports little.

// Much of the pure core has its only callers in the command line.
#![cfg_attr(not(feature = "lsp"), allow(dead_code, unused_imports))]

mod diagnostic;
mod limits;
mod source;
mod template;
mod yaml;
