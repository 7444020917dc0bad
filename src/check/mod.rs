//! Passes over the IR. Each reports all that it can prove, and stays quiet about gaps.

mod capabilities;
mod flow;
mod logic;
mod routes;
pub mod secrets;
mod skills;
mod templates;
#[cfg(test)]
pub mod testing;
mod tools;
mod traps;

use crate::diagnostic::Diagnostic;
use crate::ir::Program;
use crate::source::Sources;

use flow::graph::Graph;
pub use skills::check as skills;
pub use templates::{Candidate, CandidateKind, Inferred, Presence, Query, Signature, Use};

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
    let graphs: Vec<Graph> = program.workflows.iter().map(Graph::new).collect();
    for (workflow, graph) in program.workflows.iter().zip(&graphs) {
        routes::check(workflow, graph, out);
        traps::check(program, workflow, graph, out);
    }
    templates::check(program, &graphs, sources, query, out)
}
