//! The real files: bounded reads, atomic writes, and paths as people want to see them.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use tempfile::NamedTempFile;

use crate::ir::policy::file_matcher;
use crate::limits;
use crate::source::{Files, decode, normalize, relative};

/// The files as they were when first read. Threads can share it.
#[derive(Default)]
pub struct Disk {
    read: Mutex<HashMap<PathBuf, Arc<OnceLock<Content>>>>,
    /// Whether a policy's `workflows` match any file, since every workflow of a check may ask.
    matches: Mutex<HashMap<(PathBuf, Vec<String>), bool>>,
    /// Text that stands in for a file's own, by the file's real path.
    pub overlay: BTreeMap<PathBuf, Arc<str>>,
}

type Content = Result<Arc<str>, (io::ErrorKind, String)>;

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Arc<str>> {
        if !self.overlay.is_empty()
            && let Some(text) = self.overlay.get(&real_path(path))
        {
            return Ok(text.clone());
        }
        // The lock is not held while reading, so only threads that want this file wait for it.
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = read.entry(path.to_owned()).or_default().clone();
        drop(read);
        let content = slot.get_or_init(|| {
            let text = read_bytes(path, limits::FILE_BYTES).and_then(|bytes| decode(&bytes));
            text.map_err(|error| (error.kind(), reason(&error)))
        });
        content.clone().map_err(|(kind, reason)| io::Error::new(kind, reason))
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        dunce::canonicalize(or_here(path)).or_else(|error| {
            Some(real_path(path)).filter(|real| self.overlay.contains_key(real)).ok_or(error)
        })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let mut names = fs::read_dir(or_here(folder))?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect::<io::Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    fn has_match(&self, folder: &Path, patterns: &[String]) -> bool {
        let mut known = self.matches.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry((folder.to_owned(), patterns.to_vec())).or_insert_with(|| {
            let Ok(matcher) = file_matcher(patterns.iter().map(String::as_str)) else {
                return true;
            };
            let entries = ignore::WalkBuilder::new(folder).hidden(false).build().flatten();
            let mut files = entries.filter(|it| it.file_type().is_some_and(|kind| !kind.is_dir()));
            let is_match = |file: ignore::DirEntry| {
                let path = file.path().strip_prefix(folder);
                path.is_ok_and(|path| matcher.matched_path_or_any_parents(path, false).is_ignore())
            };
            files.by_ref().take(limits::WORKSPACE_ENTRIES).any(is_match) || files.next().is_some()
        })
    }

    fn user_home(&self) -> Option<PathBuf> {
        std::env::home_dir()
    }

    fn conductor_home(&self) -> Option<PathBuf> {
        Some(crate::private::home())
    }
}

/// The content of a regular file of at most `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Asked before opening, because opening a pipe waits for a writer.
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a folder"))
    } else if !metadata.is_file() {
        Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"))
    } else if metadata.len() > limit {
        Err(too_large(limit))
    } else {
        read_stream(File::open(path)?, limit)
    }
}

pub fn read_stream(stream: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    stream.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

fn too_large(limit: u64) -> io::Error {
    let reason = format!("it is larger than the limit of {} MiB", limit >> 20);
    io::Error::new(io::ErrorKind::FileTooLarge, reason)
}

/// Creates or replaces a file in one step. Its permissions, and any symlink to it, stay.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    match &existing {
        // A device or a pipe, such as `/dev/stdout`, must be written to and not replaced.
        Some(metadata) if !metadata.is_file() => return fs::write(path, content),
        Some(metadata) if metadata.permissions().readonly() => {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
        }
        _ => {}
    }
    let path = real_path(path);
    let draft = draft(&path, content, existing.map(|metadata| metadata.permissions()))?;
    draft.persist(&path).map(drop).map_err(|failure| failure.error)
}

/// Creates a file in one step. It fails if the file exists.
pub fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    draft(path, content, None)?.persist_noclobber(path).map(drop).map_err(|failure| failure.error)
}

/// A temporary file beside `path`, with `content` safely on the disk.
fn draft(path: &Path, content: &[u8], mode: Option<Permissions>) -> io::Result<NamedTempFile> {
    let folder = or_here(path.parent().unwrap_or(path));
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    let file = draft.as_file_mut();
    mode.map_or(Ok(()), |mode| file.set_permissions(mode))?;
    file.write_all(content)?;
    file.sync_all()?;
    Ok(draft)
}

/// The absolute path with symlinks resolved, also of a file that does not exist yet.
/// `dunce` leaves out the `\\?\` of Windows, which few programs accept.
pub fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(or_here(path)).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => real_path(folder).join(name),
        _ => path.to_owned(),
    })
}

static WORKING_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| real_path(Path::new(".")));

/// The way to `path` from the working directory, with `/` between its parts.
pub fn from_here(path: &Path) -> String {
    // `..` after a symlink cannot be worked out from the text.
    let climbs = path.iter().any(|part| part == "..");
    let absolute = if climbs { real_path(path) } else { normalize(&WORKING_DIRECTORY.join(path)) };
    relative(&WORKING_DIRECTORY, &absolute)
}

/// The way to `path` from `GITHUB_WORKSPACE` if it lies there, as GitHub reads paths. Else as [`from_here`].
pub fn from_workspace(path: &Path) -> String {
    static WORKSPACE: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let folder = std::env::var_os("GITHUB_WORKSPACE").filter(|folder| !folder.is_empty())?;
        Some(real_path(Path::new(&folder)))
    });
    let way = from_here(path);
    let Some(root) = &*WORKSPACE else { return way };
    let spellings = [normalize(&WORKING_DIRECTORY.join(&way)), real_path(path)];
    spellings.iter().find(|it| it.starts_with(root)).map_or(way, |inside| relative(root, inside))
}

/// As [`from_here`], for a person to read: an absolute path that leads elsewhere stays as it is.
pub fn shown(path: &Path) -> String {
    let way = from_here(path);
    if path.is_absolute() && way.starts_with("..") { path.display().to_string() } else { way }
}

/// An error as the end of a sentence, without the system's number for it.
pub fn reason(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "there is no such file or folder".to_owned(),
        io::ErrorKind::PermissionDenied if error.raw_os_error().is_some() => {
            "permission is denied".to_owned()
        }
        _ => error.to_string(),
    }
}

fn or_here(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}
