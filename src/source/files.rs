use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// Where the compiler gets its text: the disk, an editor's buffers, or a map in a test.
pub trait Files {
    /// The decoded text of a regular file.
    fn read(&self, path: &Path) -> io::Result<Arc<str>>;

    /// The one name that a file has however it is reached, with symlinks resolved.
    fn canonical(&self, path: &Path) -> io::Result<PathBuf>;

    /// The names in a folder, sorted.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
}

/// Reads bytes as UTF-8, or as what their byte order mark says.
pub fn decode(bytes: &[u8]) -> io::Result<Arc<str>> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into()),
        (_, encoding, true) => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!("it is not {} text", encoding.name()),
        )),
    }
}

/// Removes `.` and `..` from a path without asking the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match (part, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    normal
}

/// The path from `folder` to `path`, with `/` between its parts. Both are absolute and normal.
pub fn relative(folder: &Path, path: &Path) -> String {
    let shared = folder.iter().zip(path).take_while(|(a, b)| a == b).count();
    if shared == 0 && path.has_root() {
        // It is on another drive.
        return path.display().to_string();
    }
    let up = folder.iter().skip(shared).map(|_| "..".into());
    let parts: Vec<_> =
        up.chain(path.iter().skip(shared).map(|part| part.to_string_lossy())).collect();
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}
