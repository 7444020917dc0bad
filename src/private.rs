//! Files that only their owner can read: what a run writes holds its prompts and outputs.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

/// The folder for all that outlives a process: `CONDUCTOR_HOME`, or else `~/.conductor`.
pub fn home() -> PathBuf {
    let chosen = std::env::var_os("CONDUCTOR_HOME").filter(|home| !home.is_empty());
    chosen
        .map_or_else(|| std::env::home_dir().unwrap_or_default().join(".conductor"), PathBuf::from)
}

/// Opens a file for appending, and makes it and its folders if need be.
pub fn append(path: &Path) -> io::Result<File> {
    let mut folders = DirBuilder::new();
    let mut file = OpenOptions::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        file.mode(0o600);
    }
    folders.recursive(true).create(path.parent().unwrap_or(path))?;
    file.read(true).append(true).create(true).open(path)
}

/// A name as part of a file's name.
pub fn file_name(name: &str) -> String {
    let is_safe = |character: char| character.is_alphanumeric() || "-_. ".contains(character);
    let start = &name[..name.floor_char_boundary(100)];
    start.chars().map(|character| if is_safe(character) { character } else { '_' }).collect()
}
