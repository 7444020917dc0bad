//! Lines from a standard input that is not a terminal.

use std::io::{self, BufRead, Read};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::limits::FILE_BYTES;

/// A read cannot be cancelled, so one whose question was withdrawn serves the next question.
static PENDING: Mutex<Option<JoinHandle<Option<String>>>> = Mutex::const_new(None);

/// The next line without its end, or nothing at the end of the input.
pub async fn line() -> Option<String> {
    let mut pending = PENDING.lock().await;
    let line = pending.get_or_insert_with(|| spawn_blocking(read_line)).await;
    *pending = None;
    line.ok().flatten()
}

/// Whether the input is known to have ended. It never waits.
pub fn has_ended() -> bool {
    let is_idle = PENDING.try_lock().is_ok_and(|pending| pending.is_none());
    is_idle && is_readable() && io::stdin().lock().fill_buf().is_ok_and(<[u8]>::is_empty)
}

#[cfg(unix)]
fn is_readable() -> bool {
    let mut input = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 };
    // SAFETY: it is given one valid entry.
    unsafe { libc::poll(&mut input, 1, 0) > 0 }
}

/// Windows cannot poll a pipe.
#[cfg(windows)]
fn is_readable() -> bool {
    false
}

fn read_line() -> Option<String> {
    let (mut input, mut line) = (io::stdin().lock().take(FILE_BYTES), Vec::new());
    while let Err(error) = input.read_until(b'\n', &mut line) {
        // Node, for one, leaves the pipes that it shares non-blocking.
        if error.kind() != io::ErrorKind::WouldBlock {
            return None;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    // A file of answers may start with a byte order mark.
    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&line);
    (!line.is_empty()).then(|| text.trim_end_matches(['\r', '\n']).to_owned())
}
