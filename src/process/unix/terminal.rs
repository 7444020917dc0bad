//! Lending the terminal to a child, as a shell does.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::LazyLock;

use libc::{c_int, pid_t};
use tokio::process::Child;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::MutexGuard;

use super::send;
use crate::process::TERMINAL;

static CONTROLLING: LazyLock<Option<File>> = LazyLock::new(|| File::open("/dev/tty").ok());

/// Waits for the leader of `group`. It gets the terminal once it tries to use it,
/// and a Ctrl-C or Ctrl-Z that it then receives is passed on to this process.
pub async fn wait(child: &mut Child, group: pid_t) -> io::Result<ExitStatus> {
    let Some(terminal) = &*CONTROLLING else { return child.wait().await };
    let mut loan = None;
    let mut changes = signal(SignalKind::child())?;
    let status = loop {
        match stop_signal(group) {
            Some(libc::SIGTTIN | libc::SIGTTOU) => {
                drop(loan.take());
                loan = Loan::grant(terminal, group).await;
            }
            Some(libc::SIGTSTP) if loan.take().is_some() => {
                send(0, libc::SIGTSTP);
                send(-group, libc::SIGCONT);
            }
            _ => {}
        }
        tokio::select! {
            status = child.wait() => break status?,
            _ = changes.recv() => {}
        }
    };
    let interrupted = status.signal() == Some(libc::SIGINT) || status.code() == Some(130);
    if interrupted && loan.is_some() {
        send(std::process::id() as pid_t, libc::SIGINT);
        // Whoever handles the signal drops this future, and the child's work does not count.
        std::future::pending::<()>().await;
    }
    Ok(status)
}

/// Dropping it takes the terminal back, with the settings that it had: a child that is
/// cancelled at a password prompt would leave the echo off.
struct Loan {
    terminal: &'static File,
    settings: libc::termios,
    _turn: MutexGuard<'static, ()>,
}

impl Loan {
    /// If this process is in the background itself, it stops here until the shell brings it back.
    async fn grant(terminal: &'static File, group: pid_t) -> Option<Self> {
        let _turn = TERMINAL.lock().await;
        // SAFETY: the descriptor is open, and all zeroes is a valid `termios`.
        let settings = unsafe {
            let mut settings = std::mem::zeroed();
            let is_lent = libc::tcsetpgrp(terminal.as_raw_fd(), group) == 0
                && libc::tcgetattr(terminal.as_raw_fd(), &mut settings) == 0;
            is_lent.then_some(settings)?
        };
        send(-group, libc::SIGCONT);
        Some(Self { terminal, settings, _turn })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // SAFETY: the descriptor is open, and the signal's handler is put back as it was.
        unsafe {
            let before = libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            libc::tcsetpgrp(self.terminal.as_raw_fd(), libc::getpgrp());
            libc::tcsetattr(self.terminal.as_raw_fd(), libc::TCSANOW, &self.settings);
            libc::signal(libc::SIGTTOU, before);
        }
    }
}

/// The signal that has stopped the child since the last call, if any.
fn stop_signal(child: pid_t) -> Option<c_int> {
    // SAFETY: all zeroes is a valid `siginfo_t`, which `waitid` fills in as for SIGCHLD.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let options = libc::WSTOPPED | libc::WNOHANG;
        let waited = libc::waitid(libc::P_PID, child as libc::id_t, &mut info, options) == 0;
        (waited && info.si_pid() == child).then(|| info.si_status())
    }
}
