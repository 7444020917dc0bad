//! Finds the workflows in a folder.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustc_hash::FxHashMap;

use crate::analysis::Config;
use crate::cli::disk::{self, Disk};
use crate::cli::{Outcome, Stop, remote, render};
use crate::source::{FileId, Files};
use crate::{limits, yaml};

/// The files that `paths` name and the workflows in the folders that they name, each once.
pub fn workflows(paths: &[&Path], disk: &Disk) -> Outcome<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut excludes = Excludes::default();
    for path in paths {
        if !disk.overlay.is_empty() && disk.overlay.contains_key(&disk::real_path(path)) {
            found.push(path.to_path_buf());
            continue;
        }
        if !path.is_dir() {
            found.push(remote::cached(path)?.0);
            continue;
        }
        let before = found.len();
        for file in files_under(path).filter(|file| has_workflow_name(file)) {
            if !excludes.covers(&file, path, disk)? && is_workflow(&file, disk) {
                found.push(file);
            }
        }
        if found.len() == before {
            render::warning(&format!("there are no workflows to check in `{}`", path.display()));
        }
    }
    if found.len() > 1 {
        let mut seen = HashSet::new();
        found.retain(|path| seen.insert(disk::real_path(path)));
    }
    Ok(found)
}

/// The workflows among a folder's first entries, for an editor, which may be opened on any folder.
pub fn workflows_in(folder: &Path, depth: Option<usize>) -> Vec<PathBuf> {
    let (disk, mut excludes) = (Disk::default(), Excludes::default());
    walk(folder, depth, limits::WORKSPACE_ENTRIES)
        .filter(|file| has_workflow_name(file))
        .filter(|file| !excludes.covers(file, folder, &disk).unwrap_or(false))
        .filter(|file| is_workflow(file, &disk))
        .collect()
}

/// The files that no `.gitignore` leaves out, in order.
pub fn files_under(folder: &Path) -> impl Iterator<Item = PathBuf> {
    walk(folder, None, usize::MAX)
}

fn walk(folder: &Path, depth: Option<usize>, most: usize) -> impl Iterator<Item = PathBuf> {
    // Inside a repository, a `.gitignore` above its root must not count.
    let in_repository =
        disk::real_path(folder).ancestors().any(|above| above.join(".git").exists());
    let mut walk = WalkBuilder::new(folder);
    walk.hidden(false).git_global(false).require_git(in_repository).follow_links(true);
    walk.sort_by_file_name(Ord::cmp).filter_entry(|entry| entry.file_name() != ".git");
    let entries = walk.max_depth(depth).build().take(most).filter_map(|entry| {
        // A broken link or a loop of links hides no workflow, but an unreadable folder may.
        let closed = |error: &&ignore::Error| {
            error.io_error().is_some_and(|io| io.kind() == ErrorKind::PermissionDenied)
        };
        if let Some(error) = entry.as_ref().err().filter(closed) {
            render::warning(&format!("skipped {error}"));
        }
        entry.ok()
    });
    entries
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
        .map(ignore::DirEntry::into_path)
}

pub fn has_workflow_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let stem = [".yaml", ".yml", ".json"].iter().find_map(|end| name.strip_suffix(end));
    stem.is_some_and(|stem| !stem.ends_with(".test"))
}

fn is_workflow(path: &Path, disk: &Disk) -> bool {
    // Read past the cache, which should not fill up with a project's other files.
    match disk::read_bytes(path, limits::FILE_BYTES) {
        _ if !disk.overlay.is_empty() && disk.overlay.contains_key(&disk::real_path(path)) => false,
        Ok(bytes) => is_meant_as_workflow(&encoding_rs::UTF_8.decode(&bytes).0),
        Err(error) => {
            render::warning(&format!("skipped `{}`: {}", disk::shown(path), disk::reason(&error)));
            false
        }
    }
}

/// Any two of a workflow's three required keys will do, so that a broken one is still checked.
pub fn is_meant_as_workflow(text: &str) -> bool {
    let enough = |has: &dyn Fn(&str) -> bool| {
        let signs = [has("workflow"), has("agents"), text.contains("entry_point")];
        signs.into_iter().filter(|&sign| sign).count() >= 2
    };
    let starts_a_line = |key: &str| {
        text.lines().any(|line| line.strip_prefix(key).is_some_and(|rest| rest.starts_with(':')))
    };
    enough(&|key| text.contains(key))
        && (enough(&starts_a_line)
            || yaml::parse(FileId(0), text)
                .root
                .is_some_and(|root| enough(&|key| root.get(key).is_some())))
}

/// The `exclude` patterns of each `conductor.toml` met so far.
#[derive(Default)]
struct Excludes(FxHashMap<PathBuf, Gitignore>);

impl Excludes {
    /// Whether `file`, found by searching `searched`, is left out.
    fn covers(&mut self, file: &Path, searched: &Path, disk: &Disk) -> Outcome<bool> {
        let searched_real = disk::real_path(searched);
        let file = searched_real.join(file.strip_prefix(searched).unwrap_or(file));
        let Some(config) = file.parent().and_then(|folder| Config::nearest(folder, disk)) else {
            return Ok(false);
        };
        if !self.0.contains_key(&config) {
            self.0.insert(config.clone(), patterns(&config, disk)?);
        }
        let patterns = &self.0[&config];
        let excluded = |path: &Path, is_folder| {
            path.starts_with(patterns.path())
                && patterns.matched_path_or_any_parents(path, is_folder).is_ignore()
        };
        // A folder that the user names is wanted, whatever the settings say.
        Ok(excluded(&file, false)
            && (searched_real == patterns.path() || !excluded(&searched_real, true)))
    }
}

fn patterns(config: &Path, disk: &Disk) -> Outcome<Gitignore> {
    let fail = |error| Stop::Failed(format!("bad `exclude` in `{}`: {error}", disk::shown(config)));
    let mut builder = GitignoreBuilder::new(config.parent().unwrap_or(config));
    // The file's other errors are reported with the workflows that it applies to.
    for pattern in Config::parse(&disk.read(config).unwrap_or_default()).0.exclude {
        let anchored = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/'));
        builder.add_line(None, anchored.unwrap_or(&pattern)).map_err(fail)?;
    }
    builder.build().map_err(fail)
}
