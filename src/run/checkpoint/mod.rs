//! Checkpoints: a run's state on disk.
//!
//! A checkpoint is one JSON file, written whole and then renamed into place. Progress inside a step,
//! such as one item of a thousand, is appended to a journal beside it, so that the cost of a save
//! is that of what has changed.

mod read;
mod write;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::Failure;
use crate::ir::Provider;
use crate::private;
use crate::source::Sources;
pub use read::{Saved, list};
pub use write::Checkpoints;

pub const VERSION: u32 = 1;

/// A checkpoint file. `S` is the state, or a reference to it.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint<'a, S> {
    pub version: u32,
    pub created_at: String,
    /// Absent if the run was going on when it was written.
    pub failure: Option<Stopped>,
    #[serde(flatten)]
    pub origin: Cow<'a, Origin>,
    pub state: S,
}

/// How the run was started, so that it is resumed in the same way.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub run_id: String,
    /// The real path of the workflow or the plan.
    pub workflow_path: PathBuf,
    /// Of all its sources.
    pub workflow_hash: String,
    pub directory: PathBuf,
    pub event_log_path: Option<PathBuf>,
    pub provider: Option<Provider>,
    pub allow: Vec<String>,
    pub metadata: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
pub struct Stopped {
    pub error_type: String,
    pub message: String,
}

/// One line of a journal: the work at some addresses, and the totals as they then were.
#[derive(Serialize, Deserialize)]
struct Entry<A, W, T> {
    changes: Vec<(A, W)>,
    totals: T,
}

/// What asks for a save.
#[derive(Clone, Copy)]
pub enum Trigger<'a> {
    /// Work outside the process is about to begin, so there must be something to resume.
    Start,
    Progress,
    Failure(&'a Failure),
}

impl<'a> Trigger<'a> {
    pub fn failure(self) -> Option<&'a Failure> {
        match self {
            Self::Failure(failure) => Some(failure),
            Self::Start | Self::Progress => None,
        }
    }

    pub fn name(self) -> &'static str {
        if self.failure().is_some() { "failure" } else { "periodic" }
    }
}

pub fn hash(sources: &Sources) -> String {
    let digest =
        sources.iter().fold(Sha256::new(), |digest, (_, file)| digest.chain_update(&*file.text));
    format!("sha256:{}", hex(&digest.finalize()))
}

/// A checkpoint is named `STEM-PATHHASH.TIME.RUN.json`. This is the part that tells whose it is,
/// even when its content is damaged.
fn prefix(workflow: &Path) -> String {
    let stem = private::file_name(&workflow.file_stem().unwrap_or_default().to_string_lossy());
    format!("{stem}-{}.", hex(&Sha256::digest(workflow.as_os_str().as_encoded_bytes())[..6]))
}

/// The time in a checkpoint's name, in microseconds, and its run.
fn time_and_run(path: &Path) -> Option<(i64, &str)> {
    let mut parts = path.file_name()?.to_str()?.strip_suffix(".json")?.rsplit('.');
    let run = parts.next()?;
    Some((parts.next()?.parse().ok()?, run))
}

fn journal_of(checkpoint: &Path) -> PathBuf {
    checkpoint.with_extension("journal")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
