//! Writing one run's checkpoints.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::{
    Checkpoint, Entry, Origin, Stopped, Trigger, VERSION, journal_of, list, prefix, time_and_run,
};
use crate::ir::Checkpointing;
use crate::private;
use crate::run::State;
use crate::run::state::Address;

/// A journal gives way to a new checkpoint once it is this much larger than twice the old one.
const JOURNAL_SLACK: usize = 4 << 20;

pub struct Checkpoints {
    folder: PathBuf,
    origin: Origin,
    policy: Checkpointing,
    disk: RefCell<Disk>,
}

struct Disk {
    /// This run's checkpoints, oldest first.
    paths: VecDeque<PathBuf>,
    /// The newest, held locked for as long as the run lives.
    claim: Option<File>,
    journal: Option<File>,
    /// How much more the newest checkpoint's journal may take. With none, the next save is a whole one.
    journal_room: usize,
    last_attempt: Instant,
    has_tried: bool,
    failures: u32,
}

pub struct NotSaved {
    pub message: String,
    pub in_a_row: u32,
}

impl Checkpoints {
    /// Writes nothing yet. `resumed` is the claim on the checkpoint from which the run goes on.
    pub fn new(
        folder: PathBuf,
        origin: Origin,
        policy: Checkpointing,
        resumed: Option<File>,
    ) -> Self {
        let earlier = resumed.iter().flat_map(|_| list(&folder, Some(&origin.workflow_path)));
        let is_own =
            |path: &PathBuf| time_and_run(path).is_some_and(|(_, run)| run == origin.run_id);
        let disk = Disk {
            paths: earlier.filter(is_own).rev().collect(),
            claim: resumed,
            journal: None,
            journal_room: 0,
            last_attempt: Instant::now(),
            has_tried: false,
            failures: 0,
        };
        Self { folder, origin, policy, disk: RefCell::new(disk) }
    }

    pub fn newest(&self) -> Option<PathBuf> {
        self.disk.borrow().paths.back().cloned()
    }

    /// Removes the checkpoints of a run that has ended. The newest goes last, so that no older one is ever resumed.
    pub fn clear(&self) {
        self.disk.borrow_mut().paths.drain(..).for_each(|path| remove(&path));
    }

    pub(in crate::run) fn is_due(&self, trigger: Trigger) -> bool {
        let (policy, disk) = (&self.policy, self.disk.borrow());
        let has_waited = |seconds| disk.last_attempt.elapsed().as_secs() >= seconds;
        match trigger {
            Trigger::Start => policy.every_step && !disk.has_tried,
            Trigger::Progress => policy.every_step || policy.every_seconds.is_some_and(has_waited),
            Trigger::Failure(_) => true,
        }
    }

    /// Gives the checkpoint's path. `changed` holds all that has changed since the last call.
    pub(in crate::run) fn save(
        &self,
        state: &State,
        changed: &BTreeSet<Address>,
        trigger: Trigger,
    ) -> Result<PathBuf, NotSaved> {
        let disk = &mut *self.disk.borrow_mut();
        (disk.last_attempt, disk.has_tried) = (Instant::now(), true);
        let is_inside_a_step = trigger.failure().is_none() && !changed.contains(&Address::new());
        let saved = match disk
            .paths
            .back()
            .filter(|_| is_inside_a_step && disk.journal_room > 0)
            .cloned()
        {
            Some(path) => append(disk, &path, state, changed).map(|()| path),
            None => self.write_whole(disk, state, trigger),
        };
        disk.failures = if saved.is_ok() { 0 } else { disk.failures + 1 };
        saved.map_err(|error| {
            disk.journal_room = 0;
            let outlook = match disk.paths.is_empty() {
                true => "Until one is saved, this run cannot be resumed",
                false => "The last one is intact, but resuming from it repeats the work done since",
            };
            let message = format!(
                "cannot save a checkpoint in {}: {error}. {outlook}",
                self.folder.display()
            );
            NotSaved { message, in_a_row: disk.failures }
        })
    }

    fn write_whole(&self, disk: &mut Disk, state: &State, trigger: Trigger) -> io::Result<PathBuf> {
        let now = jiff::Timestamp::now();
        let failure = trigger.failure().map(|failure| Stopped {
            error_type: failure.cause.error_type().to_owned(),
            message: failure.diagnostic.message.clone(),
        });
        let origin = Cow::Borrowed(&self.origin);
        let checkpoint = Checkpoint {
            version: VERSION,
            created_at: format!("{now:.0}"),
            failure,
            origin,
            state,
        };
        let bytes = serde_json::to_vec(&checkpoint)?;

        // The names must stay in order even if the clock is set back.
        let last =
            disk.paths.back().and_then(|path| time_and_run(path)).map_or(0, |(time, _)| time);
        let (prefix, run) = (prefix(&self.origin.workflow_path), &self.origin.run_id);
        let path =
            self.folder.join(format!("{prefix}{}.{run}.json", now.as_microsecond().max(last + 1)));
        let draft = self.folder.join(format!("{prefix}{run}.part"));
        disk.claim = Some(write_atomically(&draft, &path, &bytes)?);
        disk.journal = None;
        disk.journal_room = 2 * bytes.len() + JOURNAL_SLACK;
        disk.paths.push_back(path.clone());
        let surplus = disk.paths.len().saturating_sub(self.policy.keep_last.get() as usize);
        disk.paths.drain(..surplus).for_each(|old| remove(&old));
        Ok(path)
    }
}

fn write_atomically(draft: &Path, path: &Path, bytes: &[u8]) -> io::Result<File> {
    let mut file = private::append(draft)?;
    let mut write = || {
        // A killed run may have left a draft.
        file.set_len(0)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        // Not every file system has locks, and the run is no worse without one.
        let _ = file.try_lock();
        fs::rename(draft, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(draft)))?;
    Ok(file)
}

fn append(
    disk: &mut Disk,
    checkpoint: &Path,
    state: &State,
    changed: &BTreeSet<Address>,
) -> io::Result<()> {
    let mut outermost: Vec<&Address> = changed.iter().collect();
    outermost.dedup_by(|later, earlier| later.starts_with(earlier));
    let changes = outermost.into_iter().map(|address| (address, state.root.at(address))).collect();
    let mut line = serde_json::to_vec(&Entry { changes, totals: &state.totals })?;
    line.push(b'\n');
    let journal = match &mut disk.journal {
        Some(journal) => journal,
        none => none.insert(private::append(&journal_of(checkpoint))?),
    };
    disk.journal_room = disk.journal_room.saturating_sub(line.len());
    journal.write_all(&line)
}

/// A file that stays behind only takes up room.
fn remove(checkpoint: &Path) {
    let _ = fs::remove_file(checkpoint);
    let _ = fs::remove_file(journal_of(checkpoint));
}
