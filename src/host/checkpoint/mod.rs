//! Checkpoints: a run's state on disk.
//!
//! A checkpoint is one JSON file, written whole and then renamed into place. Progress inside a step,
//! such as one item of a thousand, is appended to a journal beside it. Large values are stored once,
//! in a file that all the run's checkpoints share. So a save costs what has changed.

mod read;
mod values;
mod write;

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::hex;
use crate::data::Map;
use crate::ir::{Pins, Provider};
use crate::private;
use crate::run::state::{Address, State, Totals, Work};
use crate::source::Sources;
pub use read::{Saved, read};
pub use write::Checkpoints;

/// Version 1 held every value in place, and secrets as they were.
const VERSION: u32 = 2;

/// A checkpoint file. `V` is how it holds the workflow's values.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "V: Deserialize<'de>"))]
struct Checkpoint<V> {
    version: u32,
    created_at: String,
    /// Absent if the run had not failed when it was written.
    failure: Option<Stopped>,
    /// Whether the run was put aside to wait, with nothing left half done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_suspended: bool,
    #[serde(flatten)]
    origin: Origin,
    state: State<V>,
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
    /// A name, or an absolute path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<PathBuf>,
    pub allow: Vec<String>,
    #[serde(default, skip_serializing_if = "crate::analysis::Carried::is_empty")]
    pub policies: crate::analysis::Carried,
    pub metadata: Map,
    /// The commits of all that it fetched.
    #[serde(default, skip_serializing_if = "Pins::is_empty")]
    pub pins: Pins,
}

#[derive(Serialize, Deserialize)]
pub struct Stopped {
    pub error_type: String,
    pub message: String,
}

/// One line of a journal: the work at some addresses, and the totals as they then were.
#[derive(Serialize, Deserialize)]
struct Entry<V> {
    changes: Vec<(Address, Work<V>)>,
    totals: Totals,
}

pub fn hash(sources: &Sources) -> String {
    let digest =
        sources.iter().fold(Sha256::new(), |digest, (_, file)| digest.chain_update(&*file.text));
    format!("sha256:{}", hex(&digest.finalize()))
}

/// The checkpoints of all workflows, or of the one with this real path, newest first.
pub fn list(workflow: Option<&Path>) -> Vec<PathBuf> {
    let prefix = workflow.map(prefix).unwrap_or_default();
    let entries = fs::read_dir(folder()).into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    let mut found: Vec<_> =
        named.filter_map(|entry| Some((time_and_run(&entry.path())?.0, entry.path()))).collect();
    found.sort_unstable();
    found.into_iter().rev().map(|(_, path)| path).collect()
}

/// The checkpoints of the run with this id, newest first.
pub fn of_run(id: &str) -> Vec<PathBuf> {
    list(None)
        .into_iter()
        .filter(|path| time_and_run(path).is_some_and(|(_, run)| run == id))
        .collect()
}

/// The time in a checkpoint's name, in microseconds, and its run.
pub fn time_and_run(path: &Path) -> Option<(i64, &str)> {
    let mut parts = path.file_name()?.to_str()?.strip_suffix(".json")?.rsplit('.');
    let run = parts.next()?;
    Some((parts.next()?.parse().ok()?, run))
}

/// The same for all checkpoints of one run. Earlier releases let runs of two workflows share an id.
pub fn owner(path: &Path) -> Option<(&str, &str)> {
    let (workflow, _) = path.file_name()?.to_str()?.strip_suffix(".json")?.rsplit_once('.')?;
    Some((workflow.rsplit_once('.')?.0, time_and_run(path)?.1))
}

/// Files a run's checkpoints under the workflow with which it goes on. Left under the old one, they
/// would outlast the run's end, and could repeat its work.
pub fn transfer(origin: &Origin, workflow: &Path) -> io::Result<()> {
    if origin.workflow_path == workflow {
        return Ok(());
    }
    for old in list(Some(&origin.workflow_path)) {
        let Some((time, run)) = time_and_run(&old).filter(|(_, run)| *run == origin.run_id) else {
            continue;
        };
        let new = folder().join(format!("{}{time}.{run}.json", prefix(workflow)));
        // A checkpoint is never without its journal, even for a moment.
        if journal_of(&old).exists() {
            fs::copy(journal_of(&old), journal_of(&new))?;
        }
        fs::rename(&old, new)?;
        remove(&old);
    }
    Ok(())
}

/// A file that stays behind only takes up room.
fn remove(checkpoint: &Path) {
    let _ = fs::remove_file(checkpoint);
    let _ = fs::remove_file(journal_of(checkpoint));
}

fn folder() -> PathBuf {
    private::home().join("checkpoints")
}

/// A checkpoint is named `STEM-PATHHASH.TIME.RUN.json`. This is the part that tells whose it is,
/// even when its content is damaged.
fn prefix(workflow: &Path) -> String {
    let stem = private::file_name(&workflow.file_stem().unwrap_or_default().to_string_lossy());
    format!("{stem}-{}.", hex(&Sha256::digest(workflow.as_os_str().as_encoded_bytes())[..6]))
}

pub fn journal_of(checkpoint: &Path) -> PathBuf {
    checkpoint.with_extension("journal")
}

/// Changes every text of a document. A key that could be a field's name stays, so that it can be read without secrets.
fn map_texts(document: &mut serde_json::Value, change: &dyn Fn(&mut String)) {
    use serde_json::Value;
    match document {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| map_texts(item, change)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|value| map_texts(value, change));
            let is_name =
                |key: &String| key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
            if !fields.keys().all(is_name) {
                let entries = std::mem::take(fields).into_iter().map(|(mut key, value)| {
                    if !is_name(&key) {
                        change(&mut key);
                    }
                    (key, value)
                });
                fields.extend(entries);
            }
        }
        _ => {}
    }
}
