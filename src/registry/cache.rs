//! Where fetched trees lie, under `CONDUCTOR_HOME`.
//!
//! | Path | Holds |
//! | --- | --- |
//! | `cache/git/NAME-DIGEST/COMMIT` | A whole tree, which never changes |
//! | `cache/git/NAME-DIGEST/refs/DIGEST` | The commit that a tag or a branch last stood for |

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::{GitSource, Repository};
use crate::ir::Commit;
use crate::source::Files;

pub const FOLDER: &str = "cache/git";
const DIGEST_LENGTH: usize = 16;

pub fn tree(home: &Path, repository: &Repository, commit: &Commit) -> PathBuf {
    folder(home, repository).join(commit.as_str())
}

pub fn ref_file(home: &Path, source: &GitSource) -> PathBuf {
    folder(home, &source.repository).join("refs").join(digest(source.revision.as_str()))
}

/// The tree, if it is there.
pub fn find(repository: &Repository, commit: &Commit, files: &dyn Files) -> Option<PathBuf> {
    Some(tree(&files.conductor_home()?, repository, commit)).filter(|it| files.list(it).is_ok())
}

pub fn last_commit(source: &GitSource, files: &dyn Files) -> Option<Commit> {
    Commit::parse(files.read(&ref_file(&files.conductor_home()?, source)).ok()?.trim())
}

/// The fetched tree that holds `path`. It goes by names alone, so it holds wherever a link has put the cache.
pub fn tree_of(path: &Path) -> Option<&Path> {
    let is_tree = |folder: &Path| {
        Commit::parse(folder.file_name()?.to_str()?)?;
        let (_, digest) = folder.parent()?.file_name()?.to_str()?.rsplit_once('-')?;
        Some(digest.len() == DIGEST_LENGTH && digest.bytes().all(|it| it.is_ascii_hexdigit()))
    };
    // The outermost, since a repository may have folders of any name.
    path.ancestors().filter(|folder| is_tree(folder) == Some(true)).last()
}

/// A path in the cache, as seen from `CONDUCTOR_HOME`.
pub fn from_home(path: &Path) -> Option<PathBuf> {
    let cache = tree_of(path)?.parent()?.parent()?;
    Some(Path::new(FOLDER).join(path.strip_prefix(cache).ok()?))
}

fn folder(home: &Path, repository: &Repository) -> PathBuf {
    let address = repository.to_string();
    let last = address
        .trim_end_matches('/')
        .trim_end_matches("/.git")
        .rsplit(['/', ':'])
        .next()
        .unwrap_or_default();
    let letters =
        last.trim_end_matches(".git").chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-');
    home.join(FOLDER).join(format!("{}-{}", String::from_iter(letters.take(32)), digest(&address)))
}

pub fn digest(text: &str) -> String {
    Sha256::digest(text)[..DIGEST_LENGTH / 2].iter().map(|byte| format!("{byte:02x}")).collect()
}
