//! Writing one run's checkpoints.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use futures::future::LocalBoxFuture;
use serde::Serialize;

use super::{
    Checkpoint, Entry, Origin, Stopped, VERSION, folder, journal_of, list, map_texts, prefix,
    remove, time_and_run, values,
};
use crate::host::run_folder::RunFolder;
use crate::host::{Mask, record};
use crate::ir::Checkpointing;
use crate::private;
use crate::run::state::Address;
use crate::run::{SaveError, State, Store, Trigger};

/// A journal gives way to a new checkpoint once it is this much larger than twice the old one.
const JOURNAL_SLACK: usize = 4 << 20;

pub struct Checkpoints {
    origin: Origin,
    policy: Checkpointing,
    mask: Mask,
    disk: RefCell<Disk>,
}

struct Disk {
    /// This run's checkpoints, oldest first.
    paths: VecDeque<PathBuf>,
    values: values::Writer,
    journal: Option<File>,
    /// Lines of the journal that are written at the next sync, after the values that they refer to.
    pending: Vec<u8>,
    /// How much more the newest checkpoint's journal may take. With none, the next save is a whole one.
    journal_room: usize,
    last_attempt: Option<Instant>,
    started: Instant,
    failures: u32,
}

impl Checkpoints {
    /// Writes nothing yet.
    pub fn new(run: &RunFolder, origin: Origin, policy: Checkpointing, mask: Mask) -> Self {
        let is_own = |path: &PathBuf| time_and_run(path).is_some_and(|(_, id)| id == run.id);
        let disk = Disk {
            paths: list(Some(&origin.workflow_path)).into_iter().filter(is_own).rev().collect(),
            values: values::Writer::new(run.values()),
            journal: None,
            pending: Vec::new(),
            journal_room: 0,
            last_attempt: None,
            started: Instant::now(),
            failures: 0,
        };
        Self { origin, policy, mask, disk: RefCell::new(disk) }
    }

    pub fn exist(&self) -> bool {
        !self.disk.borrow().paths.is_empty()
    }

    /// Whether the last save worked.
    pub fn are_current(&self) -> bool {
        self.exist() && self.disk.borrow().failures == 0
    }

    /// Removes the checkpoints of a run that has ended. The newest goes last, so that no older one is ever resumed.
    pub fn clear(&self) {
        self.disk.borrow_mut().paths.drain(..).for_each(|path| remove(&path));
    }

    fn write_whole(&self, disk: &mut Disk, state: &State, trigger: Trigger) -> io::Result<PathBuf> {
        let failure = trigger.failure().map(|failure| Stopped {
            error_type: failure.cause.error_type().to_owned(),
            message: failure.diagnostic.message.clone(),
        });
        let state = state.try_map(&mut |value| disk.values.store(value, &self.mask.secrets()))?;
        let origin = self.origin.clone();
        let bytes = self.encode(&Checkpoint {
            version: VERSION,
            created_at: record::now(),
            failure,
            is_suspended: matches!(trigger, Trigger::Suspension),
            origin,
            state,
        })?;
        disk.values.sync()?;

        // The names must stay in order even if the clock is set back.
        let last =
            disk.paths.back().and_then(|path| time_and_run(path)).map_or(0, |(time, _)| time);
        let time = jiff::Timestamp::now().as_microsecond().max(last + 1);
        let (prefix, run) = (prefix(&self.origin.workflow_path), &self.origin.run_id);
        let path = folder().join(format!("{prefix}{time}.{run}.json"));
        write_atomically(&folder().join(format!("{prefix}{run}.part")), &path, &bytes)?;
        (disk.journal, disk.pending) = (None, Vec::new());
        disk.journal_room = 2 * bytes.len() + JOURNAL_SLACK;
        disk.paths.push_back(path.clone());
        let surplus = disk.paths.len().saturating_sub(self.policy.keep_last.get() as usize);
        disk.paths.drain(..surplus).for_each(|old| remove(&old));
        Ok(path)
    }

    fn append(
        &self,
        disk: &mut Disk,
        state: &State,
        changed: &BTreeSet<Address>,
    ) -> io::Result<()> {
        let mut outermost: Vec<&Address> = changed.iter().collect();
        outermost.dedup_by(|later, earlier| later.starts_with(earlier));
        let mut store = |value: &_| disk.values.store(value, &self.mask.secrets());
        let changes = outermost
            .into_iter()
            .map(|at| Ok((at.clone(), state.root.at(at).try_map(&mut store)?)));
        let line = self.encode(&Entry {
            changes: changes.collect::<io::Result<_>>()?,
            totals: state.totals.clone(),
        })?;
        disk.journal_room = disk.journal_room.saturating_sub(line.len());
        disk.pending.extend(line);
        Ok(())
    }

    /// One line of JSON, with a reference in place of each secret.
    fn encode(&self, document: &impl Serialize) -> io::Result<Vec<u8>> {
        let (mut document, secrets) = (serde_json::to_value(document)?, self.mask.secrets());
        map_texts(&mut document, &|text| {
            if let Cow::Owned(stored) = secrets.to_references(text) {
                *text = stored;
            }
        });
        let mut line = serde_json::to_vec(&document)?;
        line.push(b'\n');
        Ok(line)
    }
}

impl Store for Checkpoints {
    fn is_due(&self, trigger: Trigger) -> bool {
        let (policy, disk) = (&self.policy, self.disk.borrow());
        let has_waited =
            |seconds| disk.last_attempt.unwrap_or(disk.started).elapsed().as_secs() >= seconds;
        match trigger {
            Trigger::Start => policy.every_step && disk.last_attempt.is_none(),
            Trigger::Progress => policy.every_step || policy.every_seconds.is_some_and(has_waited),
            Trigger::Unrepeatable | Trigger::Suspension | Trigger::Failure(_) => true,
        }
    }

    fn save(
        &self,
        state: &State,
        changed: &BTreeSet<Address>,
        trigger: Trigger,
    ) -> Result<PathBuf, SaveError> {
        let disk = &mut *self.disk.borrow_mut();
        disk.last_attempt = Some(Instant::now());
        let is_inside_a_step = !trigger.is_last() && !changed.contains(&Address::new());
        let saved = match disk
            .paths
            .back()
            .filter(|_| is_inside_a_step && disk.journal_room > 0)
            .cloned()
        {
            Some(path) => self.append(disk, state, changed).map(|()| path),
            None => self.write_whole(disk, state, trigger).inspect(|_| disk.failures = 0),
        };
        saved.map_err(|error| disk.fail(&error))
    }

    fn sync(&self) -> LocalBoxFuture<'_, Result<(), SaveError>> {
        Box::pin(async {
            if !self.disk.borrow().pending.is_empty() {
                // Items that finish at about the same time add their lines first.
                tokio::task::yield_now().await;
            }
            let disk = &mut *self.disk.borrow_mut();
            disk.write_pending().map_err(|error| disk.fail(&error))
        })
    }
}

impl Disk {
    fn write_pending(&mut self) -> io::Result<()> {
        let Some(checkpoint) = self.paths.back().filter(|_| !self.pending.is_empty()) else {
            return Ok(());
        };
        self.values.sync()?;
        let is_new = self.journal.is_none();
        let journal = match &mut self.journal {
            Some(journal) => journal,
            none => none.insert(private::append(&journal_of(checkpoint))?),
        };
        journal.write_all(&std::mem::take(&mut self.pending))?;
        journal.sync_data()?;
        if is_new { sync_folder() } else { Ok(()) }
    }

    fn fail(&mut self, error: &io::Error) -> SaveError {
        (self.journal_room, self.failures) = (0, self.failures + 1);
        self.pending.clear();
        self.values.reset();
        let outlook = match self.paths.is_empty() {
            true => "Until one is saved, this run cannot be resumed",
            false => "The last one is intact, but resuming from it repeats the work done since",
        };
        let message =
            format!("cannot save a checkpoint in {}: {error}. {outlook}", folder().display());
        SaveError { message, in_a_row: self.failures }
    }
}

fn write_atomically(draft: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let write = |mut file: File| {
        // A killed run may have left a draft.
        file.set_len(0)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        fs::rename(draft, path)
    };
    write(private::append(draft)?).inspect_err(|_| drop(fs::remove_file(draft)))?;
    sync_folder()
}

/// Makes a new name durable. Windows cannot open a folder, and has no need to.
fn sync_folder() -> io::Result<()> {
    if cfg!(unix) { File::open(folder())?.sync_all() } else { Ok(()) }
}
