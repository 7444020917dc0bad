//! Passes over the IR. Each reports all that it can prove, and stays quiet about gaps.

mod capabilities;
mod secrets;
mod skills;
mod templates;
mod tools;

use crate::diagnostic::Diagnostic;
use crate::ir::Program;
use crate::source::Sources;

pub use skills::check as skills;
pub use templates::{Inferred, Query};

/// Runs every pass that needs only the program, so that a plan can be checked again.
pub fn check(
    program: &Program,
    sources: &Sources,
    query: &Query,
    out: &mut Vec<Diagnostic>,
) -> Inferred {
    capabilities::check(program, out);
    tools::check(program, sources, out);
    secrets::check(program, sources, out);
    templates::check(program, sources, query, out)
}
