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
