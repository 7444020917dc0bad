//! The interpreter on Temporal. Each module imports only those before it:
//!
//! - `disk`: whether two workers see the same files.
//! - `payload`, `store` and `message`: what the history holds, and how.
//! - `variables`: which values it may hold.
//! - `connection`: the server, and reading a history.
//! - `activities` and `workflow`: a run as a workflow, which hosts the interpreter. `replay` tries it on a history.
//! - `worker`: its effects as activities, which the local engine performs.
//! - `launch`, `mirror` and `control`: starting a run, copying it into a run folder, and acting on it.

#[cfg(feature = "temporal")]
mod activities;
#[cfg(feature = "temporal")]
pub mod connection;
#[cfg_attr(not(feature = "temporal"), path = "absent.rs")]
pub mod control;
#[cfg(feature = "temporal")]
mod disk;
#[cfg(feature = "temporal")]
pub mod launch;
#[cfg(feature = "temporal")]
pub mod message;
#[cfg(feature = "temporal")]
pub mod mirror;
#[cfg(feature = "temporal")]
mod payload;
#[cfg(feature = "temporal")]
pub mod replay;
#[cfg(feature = "temporal")]
mod store;
#[cfg(feature = "temporal")]
mod variables;
#[cfg(feature = "temporal")]
pub mod worker;
#[cfg(feature = "temporal")]
mod workflow;

use std::path::PathBuf;

/// What is left out comes from Temporal's own variables and `temporal.toml`.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
pub struct Server {
    pub address: Option<String>,
    pub namespace: Option<String>,
    /// The folder for payloads that are too large for the history.
    pub store: Option<PathBuf>,
}
