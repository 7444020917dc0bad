//! The event log: one JSON object on each line.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::SystemTime;

use serde::Serialize;
use serde_json::Value;

use super::{Event, Observer, Site};

pub struct EventLog {
    /// After a failure to write, that failure.
    file: RefCell<io::Result<BufWriter<File>>>,
}

#[derive(Serialize)]
struct Line<'a> {
    r#type: &'a str,
    timestamp: f64,
    data: Data<'a>,
}

#[derive(Serialize)]
struct Data<'a> {
    #[serde(flatten)]
    fields: &'a Value,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    subworkflow_path: &'a [String],
}

impl EventLog {
    /// Appends to `file`, which may end in half a line if an earlier run was killed.
    pub fn new(mut file: File) -> io::Result<Self> {
        use io::{Read, Seek};
        let mut last = [b'\n'];
        if file.seek(io::SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        if last != [b'\n'] {
            file.write_all(b"\n")?;
        }
        Ok(Self { file: RefCell::new(Ok(BufWriter::with_capacity(64 << 10, file))) })
    }

    /// Why the log is incomplete, if it is.
    pub fn error(&self) -> Option<String> {
        self.file.borrow().as_ref().err().map(io::Error::to_string)
    }

    fn write(&self, action: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        let mut file = self.file.borrow_mut();
        if let Ok(Err(error)) = file.as_mut().map(action) {
            *file = Err(error);
        }
    }
}

impl Observer for EventLog {
    fn see(&self, site: &Site, event: &Event) {
        let Event::Record(kind, fields) = event else { return };
        let line = Line {
            r#type: kind,
            timestamp: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
            data: Data { fields, subworkflow_path: site.path },
        };
        self.write(|file| {
            serde_json::to_writer(&mut *file, &line)?;
            file.write_all(b"\n")
        });
    }

    fn flush(&self) {
        self.write(BufWriter::flush);
    }
}
