//! A record of a run's children, from which a resume finds what a killed run left behind.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::{Group, ending};

const FILE_NAME: &str = "children.jsonl";

static LEDGER: Mutex<Option<Ledger>> = Mutex::new(None);

struct Ledger {
    folder: PathBuf,
    /// Opened for the first child.
    file: Option<File>,
}

/// One line of the ledger.
#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Entry {
    Started {
        id: String,
        group: Group,
    },
    /// The script has finished, and what is left of its group was left on purpose.
    LeftService {
        id: String,
        step: String,
    },
    Ended {
        id: String,
    },
}

/// From now on every child is noted in `folder`, which is created if need be.
pub fn record_children_in(folder: PathBuf) {
    *LEDGER.lock().unwrap_or_else(PoisonError::into_inner) = Some(Ledger { folder, file: None });
}

/// Gracefully ends the children that a dead process left working, and returns warnings for the user.
/// Call it before this process starts a child of its own.
pub async fn recover(folder: &Path) -> Vec<String> {
    let children = match read(folder) {
        Ok(children) => children,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Vec::new(),
        Err(error) => {
            return vec![format!("cannot look for processes that the run left behind: {error}")];
        }
    };
    let (mut orphans, mut gone, mut serving) = (0, IndexSet::new(), IndexSet::new());
    for (group, service_of) in children.into_values() {
        match (service_of, group.survives()) {
            (Some(step), true) => _ = serving.insert(step),
            (Some(step), false) => _ = gone.insert(step),
            (None, true) => {
                ending::start(group, false, None);
                orphans += 1;
            }
            (None, false) => {}
        }
    }
    ending::settle().await;
    let ended = (orphans > 0).then(|| "ended the processes that the run had left working".into());
    let gone = gone.difference(&serving).map(|step| {
        format!(
            "what the script `{step}` left running in the background is gone, \
             and a resume does not run a finished script again"
        )
    });
    ended.into_iter().chain(gone).collect()
}

/// Gracefully ends all that the run's earlier processes left, services too.
pub async fn end_left_behind(folder: &Path) {
    let groups = read(folder).unwrap_or_default().into_values().map(|(group, _)| group);
    groups.filter(Group::survives).for_each(|group| ending::start(group, false, None));
    ending::settle().await;
}

/// The children that have not ended, each with its step if it is a service.
fn read(folder: &Path) -> io::Result<IndexMap<String, (Group, Option<String>)>> {
    let mut children = IndexMap::new();
    for line in BufReader::new(File::open(folder.join(FILE_NAME))?).split(b'\n') {
        match serde_json::from_slice(&line?) {
            Ok(Entry::Started { id, group }) => _ = children.insert(id, (group, None)),
            Ok(Entry::LeftService { id, step }) => {
                children.entry(id).and_modify(|(_, service_of)| *service_of = Some(step));
            }
            Ok(Entry::Ended { id }) => _ = children.swap_remove(&id),
            // A line that a crash cut short.
            Err(_) => {}
        }
    }
    Ok(children)
}

pub(super) fn started(id: &str, group: &Group) {
    append(&Entry::Started { id: id.into(), group: group.clone() });
}

pub(super) fn left_service(id: &str, step: &str) {
    append(&Entry::LeftService { id: id.into(), step: step.into() });
}

pub(super) fn ended(id: &str) {
    append(&Entry::Ended { id: id.into() });
}

/// A failure is ignored: the checkpoints are on the same disk, and they report it.
fn append(entry: &Entry) {
    if let Some(ledger) = &mut *LEDGER.lock().unwrap_or_else(PoisonError::into_inner) {
        let _ = ledger.append(entry);
    }
}

impl Ledger {
    fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(open(&self.folder)?),
        };
        // The line break comes first, so that a line cut short does not spoil the next.
        file.write_all(format!("\n{}", serde_json::to_string(entry)?).as_bytes())?;
        // No child survives a power cut, so only the loss of a service needs recording through one.
        if matches!(entry, Entry::LeftService { .. }) {
            file.sync_data()?;
        }
        Ok(())
    }
}

fn open(folder: &Path) -> io::Result<File> {
    let (mut folders, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        file.mode(0o600);
    }
    folders.recursive(true).create(folder)?;
    file.append(true).create(true).open(folder.join(FILE_NAME))
}
