//! Lines that a person types, with line editing.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod console;

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use tokio::sync::oneshot;

use console::Console;

/// How long the editor gets to return. It could be stuck writing to a terminal that nobody reads.
const STOP_WITHIN: Duration = Duration::from_secs(1);

/// A prompt, and where to send the line.
type Request = (String, oneshot::Sender<rustyline::Result<String>>);

/// The terminal, for one question. Dropping it stops the editor and restores the terminal.
pub struct Terminal {
    console: Console,
    requests: Option<mpsc::Sender<Request>>,
    editor: JoinHandle<()>,
    is_reading: bool,
}

impl Terminal {
    /// Discards all that has been typed so far: it is no answer to a question that was not yet shown.
    pub fn open() -> io::Result<Self> {
        let console = Console::open()?;
        let config = Config::builder().behavior(console::BEHAVIOR).build();
        let (requests, queue) = mpsc::channel::<Request>();
        let editor = thread::Builder::new().spawn(move || {
            let Ok(mut editor) = DefaultEditor::with_config(config) else { return };
            for (prompt, answer) in queue {
                let _ = answer.send(editor.readline(&prompt));
            }
        })?;
        Ok(Self { console, requests: Some(requests), editor, is_reading: false })
    }

    /// Shows what was written to standard error, if that goes where the person cannot see it.
    pub fn mirror(&self, text: &str) {
        if let Some(mut screen) = self.console.separate_screen.as_ref() {
            let _ = screen.write_all(text.as_bytes());
        }
    }

    pub async fn line(&mut self, prompt: &str) -> Option<String> {
        loop {
            let (answer, line) = oneshot::channel();
            self.requests.as_ref()?.send((prompt.to_owned(), answer)).ok()?;
            self.is_reading = true;
            let line = line.await;
            self.is_reading = false;
            match line.ok()? {
                Ok(line) => return Some(line),
                // The editor reads Ctrl-C as a key. Whoever handles the signal drops this future.
                Err(ReadlineError::Interrupted) => {
                    console::interrupt();
                    std::future::pending::<()>().await;
                }
                // A key that is not UTF-8.
                Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {}
                Err(_) => return None,
            }
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.requests = None;
        if self.is_reading {
            self.console.cancel_read(&self.editor);
        }
        let deadline = Instant::now() + STOP_WITHIN;
        while !self.editor.is_finished() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
