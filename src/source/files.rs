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

    /// Whether a file under `folder` matches patterns as in `.gitignore`. True if that cannot be told.
    fn has_match(&self, _folder: &Path, _patterns: &[String]) -> bool {
        true
    }

    /// The user's home folder, which `~` stands for.
    fn user_home(&self) -> Option<PathBuf>;

    /// The folder that holds the list of registries and the cache.
    fn conductor_home(&self) -> Option<PathBuf>;
}

/// The path with a leading `~` replaced.
pub fn expand_home(path: &Path, files: &dyn Files) -> PathBuf {
    match (path.strip_prefix("~"), files.user_home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// Whether a path, joined to a folder on any system, lies in that folder.
pub fn stays_inside(path: &str) -> bool {
    let has_drive = path.get(1..2) == Some(":");
    !(path.is_empty() || has_drive || path.starts_with(['/', '\\']))
        && path.split(['/', '\\']).all(|part| part != "..")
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

/// `folder` and those above it up to the git root, or `folder` alone outside a repository.
pub fn repository_folders<'a>(
    folder: &'a Path,
    files: &dyn Files,
) -> impl Iterator<Item = &'a Path> + use<'a> {
    let is_root =
        |folder| files.list(folder).is_ok_and(|names| names.iter().any(|name| name == ".git"));
    folder.ancestors().take(folder.ancestors().position(is_root).unwrap_or(0) + 1)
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
