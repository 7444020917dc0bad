//! Registries and git sources, as far as they can be known without a network: the list, the
//! indexes, the lock and the cache. `crate::git` fills the cache.

pub mod cache;
mod index;
mod list;
mod reference;
mod repository;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::ir::{Commit, Lock, Pin, Pins};
use crate::source::Files;
pub use index::Index;
pub use list::{Entry, Kind, Location, Registries};
pub use reference::Reference;
pub use repository::{GitSource, Repository, Revision, is_local, is_safe_name};

/// How a source's commit is chosen.
#[derive(Clone, Debug, Default)]
pub struct Commits {
    /// These come before all others.
    pub given: Pins,
    pub otherwise: Fallback,
}

/// What stands for a branch or a tag that has no given commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fallback {
    /// The lock's commit, or else the one that was last fetched.
    #[default]
    LockOrCache,
    /// The lock's commit. The caller asks the remote about the rest.
    Lock,
    /// The caller asks the remote about all of them.
    None,
}

/// A source that is needed and is not in the cache.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// Its key among the pins.
    pub key: String,
    pub source: GitSource,
    /// Absent if the remote must be asked.
    pub commit: Option<Commit>,
}

/// Why a reference leads to no file. Each text is a whole sentence.
#[derive(Debug)]
pub enum Problem {
    Invalid {
        message: String,
        help: Option<String>,
    },
    /// Its registry is not in this machine's list.
    Unlisted {
        message: String,
        help: String,
    },
    NotCached(Box<Wanted>),
    DamagedLock(String),
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::Invalid { message, help: None }
    }
}

/// Finds what the references of one program stand for.
pub struct Resolver<'a> {
    files: &'a dyn Files,
    commits: &'a Commits,
    lock_path: Option<PathBuf>,
    // Most workflows have no reference, so each of these is read when it is first needed.
    locked: Option<Result<Pins, String>>,
    registries: Option<Result<Registries, String>>,
    indexes: FxHashMap<PathBuf, Result<Index, String>>,
    /// The commit of each source that was found.
    pub pins: Pins,
}

impl<'a> Resolver<'a> {
    /// The lock is that of `root`.
    pub fn new(files: &'a dyn Files, commits: &'a Commits, root: Option<&Path>) -> Self {
        Self {
            files,
            commits,
            lock_path: root.map(Lock::path_for),
            locked: None,
            registries: None,
            indexes: FxHashMap::default(),
            pins: BTreeMap::new(),
        }
    }

    /// The file that a reference names.
    pub fn workflow(&mut self, written: &str) -> Result<PathBuf, Problem> {
        let reference = Reference::parse(written)?;
        let (registry, location) = self.registry(written, &reference)?;
        let folder = match (location, reference.revision) {
            (Location::Git(repository), revision) => self
                .tree(written, GitSource { repository, revision: revision.unwrap_or_default() })?,
            (Location::Folder(folder), None) => folder,
            (Location::Folder(_), Some(_)) => {
                return Err(Problem::Invalid {
                    message: format!(
                        "the registry `{registry}` is a folder, which has no versions"
                    ),
                    help: Some("remove the `#` and what follows it".into()),
                });
            }
        };
        let files = self.files;
        let index = self.indexes.entry(folder.clone());
        let index = index.or_insert_with(|| Index::read(&folder, files)).as_ref();
        let index = index.map_err(|reason| format!("the registry `{registry}` {reason}"))?;
        Ok(folder.join(index.path_of(reference.name, &registry)?))
    }

    /// The folder in the cache that holds a source.
    pub fn tree(&mut self, key: &str, source: GitSource) -> Result<PathBuf, Problem> {
        let commit = self.commit(key, &source)?;
        let cached = commit.as_ref().and_then(|commit| {
            Some((cache::find(&source.repository, commit, self.files)?, commit.clone()))
        });
        let Some((tree, commit)) = cached else {
            return Err(Problem::NotCached(Wanted { key: key.into(), source, commit }.into()));
        };
        self.pins.insert(key.into(), Pin { url: source.repository.to_string(), commit });
        Ok(tree)
    }

    fn commit(&mut self, key: &str, source: &GitSource) -> Result<Option<Commit>, Problem> {
        let given = || Some(self.commits.given.get(key)?.commit.clone());
        let known = source.revision.commit().or_else(given);
        let fallback = self.commits.otherwise;
        if known.is_some() || fallback == Fallback::None {
            return Ok(known);
        }
        let locked = self.locked()?.get(key).map(|pin| pin.commit.clone());
        Ok(match fallback {
            Fallback::LockOrCache => locked.or_else(|| cache::last_commit(source, self.files)),
            _ => locked,
        })
    }

    fn locked(&mut self) -> Result<&Pins, Problem> {
        let read = || {
            let Some(path) = &self.lock_path else { return Ok(Pins::new()) };
            let lock = match self.files.read(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Pins::new()),
                read => read.map_err(|it| it.to_string()).and_then(|text| Lock::from_json(&text)),
            };
            lock.map(|lock| lock.pins).map_err(|reason| {
                format!("cannot read the lock file `{}`: {reason}", path.display())
            })
        };
        let locked = self.locked.get_or_insert_with(read).as_ref();
        locked.map_err(|message| Problem::DamagedLock(message.clone()))
    }

    /// The name and the location of a reference's registry.
    fn registry(
        &mut self,
        written: &str,
        reference: &Reference,
    ) -> Result<(String, Location), Problem> {
        if let Some(name) = reference.registry
            && let Some(repository) = Repository::on_github(name)
        {
            return Ok((name.into(), Location::Git(repository)));
        }
        let files = self.files;
        let list = self.registries.get_or_insert_with(|| Registries::read(files));
        let list = list.as_ref().map_err(String::clone)?;
        let name = reference.registry.or(list.default.as_deref());
        if let Some(name) = name
            && let Some(entry) = list.registries.get(name)
        {
            return Ok((name.into(), entry.location(name, files)?));
        }
        let (message, name) = match name {
            Some(name) => (list.unknown(name), name.to_owned()),
            None => (
                format!(
                    "`{written}` is not a file, and there is no default registry to look it up in"
                ),
                "--default NAME".to_owned(),
            ),
        };
        let locked = self.locked().ok().and_then(|pins| pins.get(written));
        let source = locked.and_then(|pin| Repository::parse(&pin.url));
        let source = source.map_or("SOURCE".into(), |repository| repository.to_string());
        let help = format!("add it with `conductor registry add {name} {source}`");
        Err(Problem::Unlisted { message, help })
    }
}
