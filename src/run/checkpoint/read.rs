//! Finding and reading checkpoints.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Checkpoint, Entry, VERSION, journal_of, prefix, time_and_run};
use crate::run::state::{Address, Work};
use crate::run::{State, Totals};

/// A checkpoint that has been read, with its journal applied.
pub struct Saved {
    pub checkpoint: Checkpoint<'static, State>,
    /// The open file, locked so that nobody else resumes it. Absent while its run is still going.
    pub claim: Option<File>,
}

/// The checkpoints in `folder`, newest first: all of them, or those of the workflow with this real path.
pub fn list(folder: &Path, workflow: Option<&Path>) -> Vec<PathBuf> {
    let prefix = workflow.map(prefix).unwrap_or_default();
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    let mut found: Vec<_> =
        named.filter_map(|entry| Some((time_and_run(&entry.path())?.0, entry.path()))).collect();
    found.sort_unstable();
    found.into_iter().rev().map(|(_, path)| path).collect()
}

impl Saved {
    /// The error says what is wrong with the file, without naming it.
    pub fn read(path: &Path) -> Result<Self, String> {
        let unreadable = |error: io::Error| format!("cannot be read: {error}");
        let mut file = File::open(path).map_err(unreadable)?;
        let is_held = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(unreadable)?;
        let mut checkpoint = parse(&bytes)?;
        match fs::read(journal_of(path)) {
            Ok(journal) => replay(&journal, &mut checkpoint.state)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(format!("has a journal that {}", unreadable(error))),
        }
        Ok(Self { checkpoint, claim: (!is_held).then_some(file) })
    }
}

fn parse(bytes: &[u8]) -> Result<Checkpoint<'static, State>, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let damaged = |error| format!("is damaged, or was not written by this program: {error}");
    let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version != u64::from(VERSION) {
        return Err(format!("has version {version}, and this conductor reads version {VERSION}"));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

/// A last line without its end was being written when the run died, so its work never counted as finished.
fn replay(journal: &[u8], state: &mut State) -> Result<(), String> {
    let lines = journal.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    for (number, line) in (1..).zip(lines) {
        let entry: Entry<Address, Work, Totals> = serde_json::from_slice(line)
            .map_err(|_| format!("is damaged in line {number} of its journal"))?;
        for (address, work) in entry.changes {
            *state.root.at_mut(&address) = work;
        }
        state.totals = entry.totals;
    }
    Ok(())
}
