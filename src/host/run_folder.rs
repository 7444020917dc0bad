//! `HOME/runs/RUNID`: all that is kept of one run, but for its checkpoints.
//!
//! A run is alive while a process holds the lock in its folder. A pid proves nothing, since pids are reused.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::checkpoint;
use crate::mcp::SpillPlace;
use crate::private;

#[derive(Clone)]
pub struct RunFolder {
    pub id: String,
    pub path: PathBuf,
}

/// The right to work on a run, which only one process has at a time.
pub struct Claim {
    _lock: File,
}

impl RunFolder {
    /// It may not exist. `None` if no run can have this id.
    pub fn of(id: &str) -> Option<Self> {
        let is_id = (1..=64).contains(&id.len())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        is_id.then(|| Self { id: id.to_owned(), path: Self::parent().join(id) })
    }

    /// In no order.
    pub fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(Self::parent()).into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::of(entry.file_name().to_str()?))
    }

    /// Makes and claims the folder of a new run: with the id that is `wanted`, unless another run has it.
    pub fn create(wanted: Option<Self>) -> (Self, io::Result<Claim>) {
        let unused = wanted.filter(|it| checkpoint::of_run(&it.id).is_empty());
        let random = || Self::of(&format!("{:08x}", uuid::Uuid::new_v4().as_fields().0));
        let candidates = unused.into_iter().chain(std::iter::from_fn(random));
        let mut made = candidates.map(|folder| (private::create_new_folder(&folder.path), folder));
        let is_taken =
            |(made, folder): &(io::Result<()>, Self)| made.is_err() && folder.path.exists();
        let (made, folder) = made.find(|it| !is_taken(it)).expect("there is no end to random ids");
        let claim = made.and_then(|()| folder.claim());
        (folder, claim)
    }

    /// Fails with [`io::ErrorKind::WouldBlock`] if the run is alive.
    pub fn claim(&self) -> io::Result<Claim> {
        let lock = private::append(&self.path.join("lock"))?;
        // `is_alive` in another process holds the lock for a moment.
        for _ in 0..10 {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                locked => return locked.map(|()| Claim { _lock: lock }).map_err(io::Error::from),
            }
        }
        Err(io::ErrorKind::WouldBlock.into())
    }

    pub fn is_alive(&self) -> bool {
        let lock = File::open(self.path.join("lock"));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn record(&self) -> PathBuf {
        self.path.join("run.json")
    }

    pub fn events(&self) -> PathBuf {
        self.path.join("events.jsonl")
    }

    /// What only a run that can be resumed needs.
    pub fn work(&self) -> PathBuf {
        self.path.join("work")
    }

    /// The large values that its checkpoints refer to.
    pub fn values(&self) -> PathBuf {
        self.work().join("values")
    }

    /// For tool results that are too large for a model.
    pub fn spill_place(&self) -> SpillPlace {
        // A run under another home may have the same id.
        SpillPlace::new(format!("{}-{}-", self.id, &super::digest_of(self.path.display())[..6]))
    }

    /// Removes what only a run that can be resumed needs, but for its checkpoints.
    pub fn remove_work(&self) -> io::Result<()> {
        let mut paths = Vec::from_iter(self.spill_place().files());
        paths.extend(Some(self.work()).filter(|work| work.exists()));
        paths.iter().try_for_each(|path| {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
        })
    }

    fn parent() -> PathBuf {
        private::home().join("runs")
    }
}
