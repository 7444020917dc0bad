//! `HOME/runs/RUNID`: all that is kept of one run, but for its checkpoints.
//!
//! A run is alive while a process holds the lock in its folder. A pid proves nothing, since pids are reused.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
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
    _holder: Option<File>,
    _lock: File,
}

/// Proves that the port in a run's record is still the run's.
pub struct PortLock {
    path: PathBuf,
    _lock: File,
}

impl Drop for PortLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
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

    /// The copies of runs that were last seen going on Temporal.
    pub fn hosted() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(Self::hosted_index()).into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::of(entry.file_name().to_str()?))
    }

    /// An index spares commands from reading every record to find those few.
    #[cfg(feature = "temporal")]
    pub fn mark_hosted(&self, is_going: bool) -> io::Result<()> {
        let mark = Self::hosted_index().join(&self.id);
        match (is_going, mark.exists()) {
            (true, false) => private::append(&mark).map(drop),
            (false, true) => fs::remove_file(mark),
            _ => Ok(()),
        }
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
        let claim = made.and_then(|()| folder.claim_to_run());
        (folder, claim)
    }

    /// Fails with [`io::ErrorKind::WouldBlock`] if the run is alive.
    pub fn claim(&self) -> io::Result<Claim> {
        let _lock = lock(&self.path.join("lock"))?;
        let _ = fs::remove_file(self.path.join("holder"));
        Ok(Claim { _holder: None, _lock })
    }

    /// The same, and makes this the process that `stop` signals.
    pub fn claim_to_run(&self) -> io::Result<Claim> {
        let claim = self.claim()?;
        Ok(Claim { _holder: holder::become_it(&self.path.join("holder")).ok(), ..claim })
    }

    pub fn is_alive(&self) -> bool {
        is_locked(&self.path.join("lock"))
    }

    /// The other process that is running it, if it can be seen from this one.
    pub fn holder(&self) -> Option<u32> {
        holder::find(&self.path.join("holder")).filter(|_| self.is_alive())
    }

    pub fn hold_port(&self, port: u16) -> io::Result<PortLock> {
        let path = self.port_lock(port);
        Ok(PortLock { _lock: lock(&path)?, path })
    }

    pub fn is_served_on(&self, port: u16) -> bool {
        is_locked(&self.port_lock(port))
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

    fn port_lock(&self, port: u16) -> PathBuf {
        self.path.join(format!("port-{port}"))
    }

    fn hosted_index() -> PathBuf {
        private::home().join("temporal")
    }

    fn parent() -> PathBuf {
        private::home().join("runs")
    }
}

fn lock(path: &Path) -> io::Result<File> {
    let file = private::append(path)?;
    // `is_locked` in another process holds the lock for a moment.
    for _ in 0..10 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            locked => return locked.map(|()| file).map_err(io::Error::from),
        }
    }
    Err(io::ErrorKind::WouldBlock.into())
}

fn is_locked(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The kernel names the owner of a record lock, so the pid can be neither stale nor another container's.
#[cfg(unix)]
mod holder {
    use std::os::fd::AsRawFd;

    use super::{File, Path, io, private};

    pub fn become_it(path: &Path) -> io::Result<File> {
        let file = private::append(path)?;
        write_lock(&file, libc::F_SETLK).map(|_| file)
    }

    pub fn find(path: &Path) -> Option<u32> {
        let pid = write_lock(&File::open(path).ok()?, libc::F_GETLK).ok()?.l_pid;
        u32::try_from(pid).ok().filter(|&pid| pid > 0)
    }

    fn write_lock(file: &File, command: libc::c_int) -> io::Result<libc::flock> {
        // SAFETY: all zeroes is a valid `flock` that covers the whole file, and it outlives the call.
        unsafe {
            let mut lock: libc::flock = std::mem::zeroed();
            lock.l_type = libc::F_WRLCK as libc::c_short;
            match libc::fcntl(file.as_raw_fd(), command, &mut lock) {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(lock),
            }
        }
    }
}

/// Each claim removes the file, so it is never stale while the run is alive.
#[cfg(not(unix))]
mod holder {
    use super::{File, Path, fs, io};

    pub fn become_it(path: &Path) -> io::Result<File> {
        fs::write(path, std::process::id().to_string()).and_then(|()| File::open(path))
    }

    pub fn find(path: &Path) -> Option<u32> {
        fs::read_to_string(path).ok()?.parse().ok()
    }
}
