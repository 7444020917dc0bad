use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::source::{Files, decode};

/// The real files.
#[derive(Default)]
pub struct Disk {}

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Arc<str>> {
        decode(&std::fs::read(path)?)
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }

    fn list(&self, _folder: &Path) -> io::Result<Vec<String>> {
        todo!("tooling")
    }
}
