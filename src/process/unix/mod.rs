//! A child in a process group of its own.

#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "linux.rs")]
mod table;
mod terminal;

use std::io;
use std::process::ExitStatus;
use std::sync::{LazyLock, OnceLock};

use libc::{c_int, pid_t};
use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};

use super::ending::Signal;

/// Marks a script's descendants, since some, such as `timeout`, move to a group of their own.
const MARKER: &str = "CONDUCTOR_SCRIPT_ID";
/// The highest soft limit that macOS accepts.
const WANTED_DESCRIPTORS: libc::rlim_t = 10_240;

static BOOT: LazyLock<String> = LazyLock::new(table::boot_id);
/// The limit that this process started with, which children get back.
static ORIGINAL_LIMIT: OnceLock<libc::rlimit> = OnceLock::new();

/// A child and its descendants, but those in a session of their own only once they are adopted.
/// The fields tell them from later processes that were given the same ids.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    /// The child's id, which is also the group's.
    leader: pid_t,
    started: u64,
    session: pid_t,
    boot: String,
    /// The `NAME=VALUE` that a script's descendants inherit.
    marker: Option<String>,
    /// The member that was last seen running, which saves a search of all processes.
    #[serde(skip)]
    witness: Option<Entry>,
    #[serde(skip)]
    adopted: Vec<Entry>,
}

/// A row of the system's process table.
#[derive(Clone, Copy)]
struct Entry {
    id: pid_t,
    parent: pid_t,
    group: pid_t,
    /// In the system's own unit.
    started: u64,
    is_zombie: bool,
    ignores_interrupt: bool,
}

impl Entry {
    /// The same process as it is now, unless it has gone.
    fn now(&self) -> Option<Self> {
        table::entry(self.id).filter(|now| now.started == self.started)
    }

    fn is_running(&self) -> bool {
        self.now().is_some_and(|now| !now.is_zombie)
    }
}

impl Group {
    pub fn spawn(command: &mut Command, marker: Option<&str>) -> io::Result<(Child, Self)> {
        let boot = BOOT.clone();
        command.envs(marker.map(|value| (MARKER, value))).process_group(0);
        prepare_child(command);
        // If our parent left SIGCHLD ignored, the child's status is lost unless there is a handler.
        drop(tokio::signal::unix::signal(libc::SIGCHLD.into()));
        let child = command.spawn()?;
        let leader = child.id().expect("the child has not been waited for") as pid_t;
        let group = Self {
            leader,
            started: table::entry(leader).map_or(0, |entry| entry.started),
            session: session_of(0),
            boot,
            marker: marker.map(|value| format!("{MARKER}={value}")),
            witness: None,
            adopted: Vec::new(),
        };
        Ok((child, group))
    }

    pub async fn wait(&self, child: &mut Child) -> io::Result<ExitStatus> {
        terminal::wait(child, self.leader).await
    }

    /// Whether anything is left. Cheap when nothing is, as after most scripts.
    pub fn is_alive(&mut self) -> bool {
        send(-self.leader, 0) && self.has_member()
    }

    /// Whether anything is left of a group that an earlier process started.
    pub fn survives(&self) -> bool {
        self.boot == *BOOT && self.started != 0 && self.members().next().is_some()
    }

    /// A function that says whether anything is left, and is cheap to call often.
    pub fn watch(&self) -> impl FnMut() -> bool + use<> {
        let mut group = self.clone();
        move || group.has_member()
    }

    pub fn signal(&self, signal: Signal) {
        let number = match signal {
            Signal::Interrupt => libc::SIGINT,
            Signal::Terminate => libc::SIGTERM,
            Signal::Kill => libc::SIGKILL,
        };
        let members: Vec<Entry> = self.members().collect();
        let mut groups: Vec<pid_t> = members.iter().map(|member| member.group).collect();
        groups.sort_unstable();
        groups.dedup();
        for group in groups {
            send(-group, number);
            // A stopped process cannot act on the signal.
            send(-group, libc::SIGCONT);
        }
        // A shell starts its background jobs with SIGINT ignored.
        for member in members {
            if signal == Signal::Interrupt && member.ignores_interrupt && member.id != self.leader {
                send(member.id, libc::SIGTERM);
            }
        }
    }

    /// Adds what its members are running now in other groups and sessions.
    pub fn adopt_descendants(&mut self) {
        let mut others: Vec<Entry> = table::ids().into_iter().filter_map(table::entry).collect();
        let mut parents: Vec<Entry> = self.members().collect();
        while let Some(parent) = parents.pop() {
            for child in others.extract_if(.., |entry| entry.parent == parent.id) {
                self.adopted.push(child);
                parents.push(child);
            }
        }
    }

    /// Nothing ties a group to this process once its leader has exited.
    pub fn release(&self) {}

    fn has_member(&mut self) -> bool {
        self.witness = self.witness.filter(Entry::is_running).or_else(|| self.members().next());
        self.witness.is_some()
    }

    fn members(&self) -> impl Iterator<Item = Entry> {
        let is_reused = self.started != 0
            && table::entry(self.leader).is_some_and(|entry| entry.started != self.started);
        // SAFETY: it takes no arguments.
        let own_group = unsafe { libc::getpgrp() };
        let in_session = table::ids().into_iter().filter(|&id| session_of(id) == self.session);
        let own = in_session.filter_map(table::entry).filter(move |entry| {
            let is_marked = |marker: &String| table::has_variable(entry.id, marker);
            entry.started >= self.started
                && (entry.group == self.leader && !is_reused
                    || self.marker.as_ref().is_some_and(is_marked))
        });
        (own.chain(self.adopted.iter().filter_map(Entry::now)))
            .filter(move |entry| !entry.is_zombie && entry.group > 1 && entry.group != own_group)
    }
}

fn prepare_child(command: &mut Command) {
    let limit = ORIGINAL_LIMIT.get().copied();
    #[cfg(target_os = "linux")]
    let parent = std::process::id() as pid_t;
    // SAFETY: the closure makes only system calls, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(move || {
            // A program that uses `select` cannot handle high descriptors.
            if let Some(limit) = &limit {
                libc::setrlimit(libc::RLIMIT_NOFILE, limit);
            }
            // The child is told when the calling thread dies, even of SIGKILL.
            #[cfg(target_os = "linux")]
            {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong);
                if libc::getppid() != parent {
                    libc::_exit(1);
                }
            }
            Ok(())
        });
    }
}

/// Returns the number of descriptors that this process may now hold.
pub fn raise_descriptor_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointers are to live values of the right type.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        let raised = libc::rlimit { rlim_cur: limit.rlim_max.min(WANTED_DESCRIPTORS), ..limit };
        if raised.rlim_cur > limit.rlim_cur && libc::setrlimit(libc::RLIMIT_NOFILE, &raised) == 0 {
            ORIGINAL_LIMIT.get_or_init(|| limit);
            limit = raised;
        }
    }
    limit.rlim_cur.min(WANTED_DESCRIPTORS) as usize
}

pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

/// A program that copies its input to its output, out of reach of the terminal's signals.
pub fn discard_command() -> Command {
    let mut command = Command::new("cat");
    command.process_group(0).current_dir("/");
    command
}

/// Tells whether any process, not only a child, still runs. `None` if it does not run now.
pub fn watch_process(id: u32) -> Option<impl Fn() -> bool + Send> {
    let entry = table::entry(id.try_into().ok()?).filter(Entry::is_running)?;
    Some(move || entry.is_running())
}

fn send(target: pid_t, signal: c_int) -> bool {
    // SAFETY: it takes no pointers.
    unsafe { libc::kill(target, signal) == 0 }
}

fn session_of(process: pid_t) -> pid_t {
    // SAFETY: it takes no pointers.
    unsafe { libc::getsid(process) }
}
