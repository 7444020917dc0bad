//! The file in which a script may raise an error.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::limits::ERROR_FILE_BYTES;
use crate::{private, source};

/// A private folder for one execution of a script. Dropping it removes the folder.
pub struct ErrorFile(TempDir);

impl ErrorFile {
    /// In the system's temporary folder, or in ours if that cannot be written.
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("conductor-error-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let make = |parent: &Path| builder.tempdir_in(parent).map(Self);
        make(&std::env::temp_dir()).or_else(|_| {
            private::create_folder(&private::home()).and_then(|()| make(&private::home()))
        })
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("error.json")
    }

    /// `None` if the script made no file. The error says what is wrong with it, after "it".
    pub fn read(&self) -> Option<Result<String, String>> {
        let path = self.path();
        path.symlink_metadata().ok()?;
        // Opening a named pipe would wait for ever.
        if !path.is_file() {
            return Some(Err("is not a file".into()));
        }
        let mut bytes = Vec::new();
        let read = File::open(path)
            .and_then(|file| file.take(ERROR_FILE_BYTES + 1).read_to_end(&mut bytes));
        Some(match read {
            Err(error) => Err(format!("cannot be read: {error}")),
            Ok(length) if length as u64 > ERROR_FILE_BYTES => {
                Err(format!("is larger than {} MiB", ERROR_FILE_BYTES >> 20))
            }
            Ok(_) => source::decode(&bytes)
                .map(|text| text.to_string())
                .map_err(|_| "is not UTF-8 text".into()),
        })
    }
}
