//! Passes over the IR. Each reports all that it can prove, and stays quiet about gaps.

mod templates;

use crate::diagnostic::Diagnostic;
use crate::ir::Program;
use crate::source::Sources;

pub use templates::{Inferred, Query};

/// Runs every pass that needs only the program, so that a plan can be checked again.
pub fn check(
    program: &Program,
    sources: &Sources,
    query: &Query,
    out: &mut Vec<Diagnostic>,
) -> Inferred {
    templates::check(program, sources, query, out)
}
