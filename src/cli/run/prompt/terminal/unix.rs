//! Fits the standard streams to rustyline, which draws on standard output and cannot be cancelled.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;

use libc::{STDIN_FILENO, STDOUT_FILENO};
use rustyline::config::Behavior;

/// Standard input need not be the controlling terminal, so `/dev/tty` will not do.
pub const BEHAVIOR: Behavior = Behavior::Stdio;
const BRACKETED_PASTE_OFF: &[u8] = b"\x1b[?2004l";

/// While it lives, standard output is the screen. A run prints its result only after its last question.
pub struct Console {
    /// The terminal, if standard error goes to a file.
    pub separate_screen: Option<File>,
    settings: libc::termios,
    stdin: OwnedFd,
    stdout: OwnedFd,
    /// Opened beforehand, so that cancelling cannot fail.
    null: File,
    was_cancelled: bool,
}

impl Console {
    pub fn open() -> io::Result<Self> {
        // With a handler, the signal wakes a thread that is blocked in a read.
        drop(tokio::signal::unix::signal(libc::SIGWINCH.into())?);
        // SAFETY: all zeroes is a valid `termios`, which `tcgetattr` fills in.
        let settings = unsafe {
            let mut settings = std::mem::zeroed();
            // In the background, this stops the process until the shell brings it back.
            if libc::tcflush(STDIN_FILENO, libc::TCIFLUSH) != 0
                || libc::tcgetattr(STDIN_FILENO, &mut settings) != 0
            {
                return Err(io::Error::last_os_error());
            }
            settings
        };
        let console = Self {
            separate_screen: if is_stderr_seen()? { None } else { Some(open_screen()?) },
            settings,
            stdin: io::stdin().as_fd().try_clone_to_owned()?,
            stdout: io::stdout().as_fd().try_clone_to_owned()?,
            null: File::open("/dev/null")?,
            was_cancelled: false,
        };
        io::stdout().flush()?;
        match &console.separate_screen {
            Some(screen) => redirect(STDOUT_FILENO, screen),
            None => redirect(STDOUT_FILENO, &io::stderr()),
        }
        Ok(console)
    }

    /// Makes the editor see the end of its input.
    pub fn cancel_read(&mut self, editor: &JoinHandle<()>) {
        self.was_cancelled = true;
        redirect(STDIN_FILENO, &self.null);
        // SAFETY: the thread has been neither joined nor detached, so its id is valid.
        unsafe { libc::pthread_kill(editor.as_pthread_t() as libc::pthread_t, libc::SIGWINCH) };
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if self.was_cancelled {
            // The editor had lost the terminal, and could not restore it.
            redirect(STDIN_FILENO, &self.stdin);
            // SAFETY: the pointer is to a live `termios`.
            unsafe { libc::tcsetattr(STDIN_FILENO, libc::TCSANOW, &self.settings) };
            if std::env::var_os("TERM").is_none_or(|name| name != "dumb") {
                let _ = io::stdout().write_all(BRACKETED_PASTE_OFF);
            }
        }
        let _ = io::stdout().flush();
        redirect(STDOUT_FILENO, &self.stdout);
    }
}

/// Does what Ctrl-C does outside the editor.
pub fn interrupt() {
    // SAFETY: it takes no pointers.
    unsafe { libc::raise(libc::SIGINT) };
}

/// A pipe counts, as in `2>&1 | tee log`.
fn is_stderr_seen() -> io::Result<bool> {
    let kind = File::from(io::stderr().as_fd().try_clone_to_owned()?).metadata()?.file_type();
    Ok(io::stderr().is_terminal() || kind.is_fifo() || kind.is_socket())
}

/// The terminal on standard input, opened for writing.
fn open_screen() -> io::Result<File> {
    let mut name = [0u8; 256];
    // SAFETY: the call is given the buffer's size.
    match unsafe { libc::ttyname_r(STDIN_FILENO, name.as_mut_ptr().cast(), name.len()) } {
        0 => {}
        error => return Err(io::Error::from_raw_os_error(error)),
    }
    let name = CStr::from_bytes_until_nul(&name).map_err(io::Error::other)?;
    File::options()
        .write(true)
        .custom_flags(libc::O_NOCTTY)
        .open(OsStr::from_bytes(name.to_bytes()))
}

fn redirect(stream: RawFd, to: &impl AsRawFd) {
    // SAFETY: both descriptors are open, and a standard stream has no owner that could close it.
    unsafe { libc::dup2(to.as_raw_fd(), stream) };
}
