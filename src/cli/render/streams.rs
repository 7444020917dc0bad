//! Standard output and standard error. Everything that a command prints goes through here.

use std::borrow::Cow;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anstream::AutoStream;

use crate::cli::{Outcome, Stop};

pub type Filter = Box<dyn Fn(&str) -> Cow<'_, str> + Send + Sync>;

static FILTER: OnceLock<Filter> = OnceLock::new();
static STDERR_IS_FULL: AtomicBool = AtomicBool::new(false);

/// Masks secrets in all that is printed on standard error from now on. Only the first call counts.
///
/// Text is filtered before it is escaped, cut or coloured, and again when it is written, so the
/// filter must leave its own output alone.
pub fn set_stderr_filter(filter: Filter) {
    let _ = FILTER.set(filter);
}

/// `text` after the filter. Call it before cutting or wrapping text for standard error.
pub fn filtered(text: &str) -> Cow<'_, str> {
    FILTER.get().map_or(text.into(), |filter| filter(text))
}

/// Writes to standard output.
pub fn print(text: &str) -> Outcome<()> {
    print_with(|out| out.write_all(text.as_bytes()))
}

/// Streams to standard output. A reader that has stopped reading is no failure.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome<()> {
    let mut out = BufWriter::new(Blocking(AutoStream::always(io::stdout().lock())));
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Stop::Failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes to standard error. If that fails, only the exit code can say so: see [`stderr_was_lost`].
pub fn eprint(text: &str) {
    let text = filtered(text);
    let written = Blocking(AutoStream::always(io::stderr().lock())).write_all(text.as_bytes());
    let full = [ErrorKind::StorageFull, ErrorKind::QuotaExceeded, ErrorKind::FileTooLarge];
    if written.is_err_and(|error| full.contains(&error.kind())) {
        STDERR_IS_FULL.store(true, Ordering::Relaxed);
    }
}

/// Whether a full disk has cost some of standard error.
pub fn stderr_was_lost() -> bool {
    STDERR_IS_FULL.load(Ordering::Relaxed)
}

/// Waits for a stream that another process has made non-blocking, as Node does to its pipes.
/// The flag is shared with that process, so we cannot clear it.
pub struct Blocking<S>(pub S);

fn when_ready<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut pause = Duration::from_micros(100);
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(pause),
            result => return result,
        }
        pause = (pause * 2).min(Duration::from_millis(20));
    }
}

impl<S: Write> Write for Blocking<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        when_ready(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        when_ready(|| self.0.flush())
    }
}

impl<S: Read> Read for Blocking<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        when_ready(|| self.0.read(buffer))
    }
}
