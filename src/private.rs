//! Files that only their owner can read: what a run writes holds its prompts and outputs.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The folder for all that outlives a process: `CONDUCTOR_HOME`, or else `~/.conductor`.
/// If another user owns that, as under `sudo`, it is one in [`temporary`].
pub fn home() -> PathBuf {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
        let chosen = std::env::var_os("CONDUCTOR_HOME").filter(|home| !home.is_empty());
        let usual = || std::env::home_dir().unwrap_or_default().join(".conductor");
        let home = chosen.map_or_else(usual, PathBuf::from);
        let home = std::path::absolute(&home).unwrap_or(home);
        if is_anothers(&home) { temporary().join("home") } else { home }
    });
    HOME.clone()
}

/// Our folder in the system's temporary one: `conductor`, or with a number if another user owns that.
pub fn temporary() -> PathBuf {
    let parent = dunce::canonicalize(std::env::temp_dir()).unwrap_or_else(|_| std::env::temp_dir());
    let mut folder = parent.join("conductor");
    for number in 2.. {
        // It is made before it is looked at, so that nobody can put theirs there in between.
        let _ = create_folder(&folder);
        if !is_anothers(&folder) {
            break;
        }
        folder = parent.join(format!("conductor-{number}"));
    }
    folder
}

#[cfg(unix)]
pub fn is_anothers(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: it takes nothing, and cannot fail.
    let user = unsafe { libc::geteuid() };
    [path.symlink_metadata(), path.metadata()].iter().flatten().any(|found| found.uid() != user)
}

/// Each user has a home and a temporary folder of their own.
#[cfg(not(unix))]
pub fn is_anothers(_: &Path) -> bool {
    false
}

/// Makes a folder, and those above it, if need be.
pub fn create_folder(path: &Path) -> io::Result<()> {
    folders().recursive(true).create(path)
}

/// Makes a folder, and fails if it is there already.
pub fn create_new_folder(path: &Path) -> io::Result<()> {
    create_folder(path.parent().unwrap_or(path)).and_then(|()| folders().create(path))
}

fn folders() -> DirBuilder {
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders
}

/// Opens a file for appending, and makes it and its folders if need be.
pub fn append(path: &Path) -> io::Result<File> {
    let mut file = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    create_folder(path.parent().unwrap_or(path))?;
    file.read(true).append(true).create(true).open(path)
}

/// A name as part of a file's name.
pub fn file_name(name: &str) -> String {
    let is_safe = |character: char| character.is_alphanumeric() || "-_. ".contains(character);
    let start = &name[..name.floor_char_boundary(100)];
    start.chars().map(|character| if is_safe(character) { character } else { '_' }).collect()
}
