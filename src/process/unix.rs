//! A child in a process group of its own.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::MutexGuard;

use super::TERMINAL;

/// A child and all that it starts. Dropping it kills them and waits until the child has gone.
pub struct Process {
    pub child: Child,
    /// The child leads this process group.
    group: Option<libc::pid_t>,
}

impl Process {
    /// On Linux the child also dies with the calling thread, however that ends.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        die_with_parent(command);
        let child = command.process_group(0).spawn()?;
        Ok(Self { group: child.id().map(|id| id as libc::pid_t), child })
    }

    /// Waits for the child as a shell would: it gets the terminal once it tries to use it,
    /// and a Ctrl-C or Ctrl-Z that it then receives is passed on to this process.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let (Some(group), Ok(terminal)) = (self.group, File::open("/dev/tty")) else {
            return self.child.wait().await;
        };
        let mut loan = None;
        let mut changes = signal(SignalKind::child())?;
        let status = loop {
            match stop_signal(group) {
                Some(libc::SIGTTIN | libc::SIGTTOU) => {
                    drop(loan.take());
                    loan = Loan::grant(&terminal, group).await;
                }
                Some(libc::SIGTSTP) if loan.take().is_some() => {
                    send(0, libc::SIGTSTP);
                    send(-group, libc::SIGCONT);
                }
                _ => {}
            }
            tokio::select! {
                status = self.child.wait() => break status?,
                _ = changes.recv() => {}
            }
        };
        let interrupted = status.signal() == Some(libc::SIGINT) || status.code() == Some(130);
        if interrupted && loan.is_some() {
            send(std::process::id() as libc::pid_t, libc::SIGINT);
            // Whoever handles the signal drops this future, and the child's work does not count.
            std::future::pending::<()>().await;
        }
        Ok(status)
    }

    /// Whether the child, or anything that it started, is still there.
    pub fn is_alive(&self) -> bool {
        // Once the child is reaped, a process with its id is a stranger, and so is that group.
        let is_ours = |group| self.child.id().is_some() || !send(group, 0);
        self.group.is_some_and(|group| is_ours(group) && send(-group, 0))
    }

    /// Lets what the child left in the background run on.
    pub fn release(mut self) {
        self.group = None;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let Some(group) = self.group.filter(|_| self.is_alive()) else { return };
        send(-group, libc::SIGKILL);
        if self.child.id().is_some() && self.child.start_kill().is_ok() {
            // Tokio does the reaping.
            wait_for(group, libc::WEXITED | libc::WNOWAIT);
            let _ = self.child.try_wait();
        }
    }
}

#[cfg(target_os = "linux")]
fn die_with_parent(command: &mut Command) {
    let parent = std::process::id() as libc::pid_t;
    // SAFETY: the closure makes only system calls, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            if libc::getppid() != parent {
                libc::_exit(1);
            }
            Ok(())
        });
    }
}

/// The terminal, which returns to this process when the loan is dropped.
struct Loan<'a> {
    terminal: &'a File,
    _turn: MutexGuard<'static, ()>,
}

impl<'a> Loan<'a> {
    /// If this process is in the background itself, it stops here until the shell brings it back.
    async fn grant(terminal: &'a File, group: libc::pid_t) -> Option<Self> {
        let _turn = TERMINAL.lock().await;
        // SAFETY: the descriptor is open.
        let is_lent = unsafe { libc::tcsetpgrp(terminal.as_raw_fd(), group) } == 0;
        is_lent.then(|| {
            send(-group, libc::SIGCONT);
            Self { terminal, _turn }
        })
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // SAFETY: the descriptor is open, and the signal's handler is put back as it was.
        unsafe {
            let before = libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            libc::tcsetpgrp(self.terminal.as_raw_fd(), libc::getpgrp());
            libc::signal(libc::SIGTTOU, before);
        }
    }
}

fn send(target: libc::pid_t, signal: libc::c_int) -> bool {
    // SAFETY: it takes no pointers.
    unsafe { libc::kill(target, signal) == 0 }
}

fn stop_signal(child: libc::pid_t) -> Option<libc::c_int> {
    wait_for(child, libc::WSTOPPED | libc::WNOHANG)
}

/// The status of the change that `options` asks about, if there was one.
fn wait_for(child: libc::pid_t, options: libc::c_int) -> Option<libc::c_int> {
    // SAFETY: all zeroes is a valid `siginfo_t`, which `waitid` fills in as for SIGCHLD.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let waited = libc::waitid(libc::P_PID, child as libc::id_t, &mut info, options) == 0;
        (waited && info.si_pid() == child).then(|| info.si_status())
    }
}
