//! The checker: `eval` produces `facts`, and passes turn those into findings.
//!
//! A pass reports all that it can prove, and stays quiet about gaps.

// What the passes build on.
mod eval;
mod explain;
mod facts;
mod flow;
mod logic;

mod capabilities;
mod commands;
mod complexity;
mod contracts;
mod coverage;
mod decisions;
mod error_routes;
pub mod execution;
mod hazards;
mod index;
mod injection;
mod limits;
pub mod policy;
mod repeats;
mod routes;
pub mod secrets;
mod skills;
mod tools;
mod traps;

#[cfg(test)]
pub mod testing;

use crate::diagnostic::Diagnostic;
use crate::ir::Program;
use crate::source::Sources;
use crate::threads;

use facts::ProgramFacts;
pub use facts::{Candidate, CandidateKind, Inferred, Presence, Query, Signature, Use};
use flow::graph::Graph;
/// It reads the disk, so it runs on a workflow but not on a plan.
pub use skills::check as skills;

type SettingsPass = fn(&Program, &Sources, &mut Vec<Diagnostic>);
type Pass = fn(&Program, &mut ProgramFacts, &mut Vec<Diagnostic>);

/// These need no facts, so they can run while templates are evaluated.
const SETTINGS_PASSES: &[SettingsPass] =
    &[capabilities::check, tools::check, execution::check, secrets::check];

const PASSES: &[Pass] = &[
    routes::check,
    error_routes::check,
    limits::check,
    decisions::check,
    traps::check,
    commands::check,
    hazards::check,
    coverage::check,
    contracts::check,
    injection::check,
    // After every pass whose findings depend on a search.
    complexity::check,
    repeats::fold,
    index::build,
    // Last, because it has limits of its own and must not use up those of the others.
    policy::check,
];

/// Runs every pass that needs only the program, so that a plan can be checked again.
pub fn check(
    program: &Program,
    sources: &Sources,
    query: &Query,
    out: &mut Vec<Diagnostic>,
) -> Inferred {
    let graphs: Vec<Graph> = program.workflows.iter().map(Graph::new).collect();
    let mut evaluate = || eval::evaluate(program, &graphs, sources, query, out);
    let check_settings = || {
        let mut found = Vec::new();
        SETTINGS_PASSES.iter().for_each(|pass| pass(program, sources, &mut found));
        found
    };
    let (mut facts, found) = match program.steps().count() < threads::FEWEST_STEPS {
        true => (evaluate(), check_settings()),
        false => threads::join(evaluate, check_settings),
    };
    out.extend(found);
    PASSES.iter().for_each(|pass| pass(program, &mut facts, out));
    facts.inferred
}
