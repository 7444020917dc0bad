//! The interpreter. It is pure: all that lies outside it, time and storage included, is asked of a [`Host`].
//!
//! Each module imports only those before it:
//!
//! - `state`: all that a run knows, as one value. `options`, `error`, `effect`, `failure` and `host` are its other data.
//! - `bindings`: what templates read.
//! - `route`: the next step and the result, as functions of the state.
//! - `context`: a run, a workflow and a step in progress, with their budgets and events.
//! - `step`: one module for each kind of step that runs no other.
//! - `exec`: the main loop, retries, calls and groups. It holds the only recursion.
//!
//! Whatever must be cancelled is dropped.

mod bindings;
mod context;
pub mod effect;
mod error;
mod exec;
mod failure;
mod host;
pub mod inputs;
mod ledger;
mod options;
pub mod restart;
mod route;
pub mod state;
mod step;
#[cfg(test)]
mod tests;
mod trim;

#[cfg(feature = "temporal")]
pub use context::Handover;
pub use context::Run;
pub use error::Raise;
pub use exec::Outcome;
#[cfg(test)]
pub use failure::Cause;
pub use failure::Failure;
#[cfg(feature = "temporal")]
pub use host::Limited;
pub use host::{
    Answer, Budget, Effects, EventSink, Host, Prompt, Prompter, Reporter, SaveError, Store, Trigger,
};
pub use options::Options;
pub use route::WorkflowResult;
pub use state::{State, Totals};
pub use step::script::script_output;
