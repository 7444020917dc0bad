//! The event log: one JSON object on each line.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use crate::event::{Event, Observer};
use crate::private;

/// Writes each line to several files. A run is worth more than its log, so it goes on without one.
pub struct EventLog(RefCell<BufWriter<Files>>);

/// Each file by its path, or why it is not being written.
struct Files(Vec<(PathBuf, io::Result<File>)>);

impl EventLog {
    pub fn open(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let files = paths.into_iter().map(|path| {
            let file = open_at_new_line(&path);
            (path, file)
        });
        Self(RefCell::new(BufWriter::with_capacity(64 << 10, Files(files.collect()))))
    }

    /// A warning for each file that is incomplete.
    pub fn warnings(&self) -> Vec<String> {
        let describe = |(path, file): &(PathBuf, io::Result<File>)| {
            Some(format!(
                "the event log is incomplete: `{}`: {}",
                path.display(),
                file.as_ref().err()?
            ))
        };
        self.0.borrow().get_ref().0.iter().filter_map(describe).collect()
    }
}

/// The file may end in half a line, if an earlier process was killed.
fn open_at_new_line(path: &Path) -> io::Result<File> {
    let (mut file, mut last) = (private::append(path)?, [b'\n']);
    if file.seek(io::SeekFrom::End(-1)).is_ok() {
        file.read_exact(&mut last)?;
    }
    if last != [b'\n'] {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

impl Write for Files {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for (_, file) in &mut self.0 {
            if let Ok(Err(error)) = file.as_mut().map(|file| file.write_all(bytes)) {
                *file = Err(error);
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

// `Files` keeps its own errors, so these writes cannot fail.
impl Observer for EventLog {
    fn on_event(&self, event: &Event) {
        let out = &mut *self.0.borrow_mut();
        let _ = serde_json::to_writer(&mut *out, event);
        let _ = out.write_all(b"\n");
    }

    fn flush(&self) {
        let _ = self.0.borrow_mut().flush();
    }
}
