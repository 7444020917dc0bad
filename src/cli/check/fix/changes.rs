//! The outcome of fixing: shown as a patch, or written to the files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use crate::cli::{Outcome, Stop, disk, render};
use crate::limits;
use crate::source::decode;

pub struct Changes {
    pub findings: usize,
    /// Each changed file's text before and after, by its real path.
    pub(super) files: BTreeMap<PathBuf, (Arc<str>, Arc<str>)>,
}

impl Changes {
    pub fn diff(&self) -> String {
        let diffs = self.files.iter().map(|(path, (old, new))| {
            let name = render::one_line(&disk::from_here(path));
            let diff = similar::TextDiff::from_lines(&**old, &**new);
            diff.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string()
        });
        // Line ends stay as they are, or the patch would not apply.
        diffs
            .collect::<String>()
            .split("\r\n")
            .map(render::printable)
            .collect::<Vec<_>>()
            .join("\r\n")
    }

    /// Saves every changed file but the one that came from standard input.
    pub fn write(&self, piped: Option<&Path>) -> Outcome<()> {
        let mut outcome = Ok(());
        for (path, (old, new)) in
            self.files.iter().filter(|(path, _)| Some(path.as_path()) != piped)
        {
            if let Err(error) = save(path, old, new) {
                render::error(&format!(
                    "cannot fix `{}`: {}",
                    disk::shown(path),
                    disk::reason(&error)
                ));
                outcome = Err(Stop::Reported);
            }
        }
        outcome
    }
}

/// Replaces `old` by `new`, in the encoding that the file has.
pub fn save(path: &Path, old: &str, new: &str) -> io::Result<()> {
    let bytes = disk::read_bytes(path, limits::FILE_BYTES)?;
    if *decode(&bytes)? != *old {
        return Err(io::Error::other("it changed while it was being checked"));
    }
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    let mut content = bytes[..mark].to_vec();
    if encoding == UTF_8 {
        content.extend(new.as_bytes());
    } else {
        let order = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        content.extend(new.encode_utf16().flat_map(order));
    }
    disk::replace(path, &content)
}
