//! The kinds of step that run no other step. Each module's `run` gives the step's output.

mod asker;
mod dialog;
pub mod gate;
pub mod model;
pub mod questions;
pub mod script;
pub mod set;
pub mod terminate;
pub mod tool;
mod validator;
pub mod wait;

use std::time::Duration;

/// A limit too long to count is as good as none.
fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}
