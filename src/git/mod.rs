//! Fetches the repositories of registries and plugins into the cache.

mod command;
mod export;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs, io};

use tempfile::TempDir;

use crate::ir::Commit;
use crate::limits::{GIT_FETCH_SECONDS, GIT_LIST_SECONDS};
use crate::private;
use crate::registry::{GitSource, Repository, cache};
use command::Git;

const STAGING_PREFIX: &str = ".staging-";
/// No fetch lasts this long, so a staging folder of this age is that of a killed one.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// Each text is the end of a sentence, without credentials.
#[derive(Clone, Debug)]
pub enum Error {
    /// An earlier commit may serve.
    Unreachable(String),
    Failed(String),
}

/// Asks about each source once, so that all its uses get one commit.
#[derive(Default)]
pub struct Fetcher {
    resolved: HashMap<GitSource, Result<Commit, Error>>,
    /// A remote that is away costs one wait, however many of its versions are named.
    unreachable: HashMap<Repository, Error>,
}

impl Fetcher {
    /// Finds the commit that a source stands for now, and puts it in the cache.
    pub fn fetch(&mut self, source: &GitSource) -> Result<Commit, Error> {
        let fetch = || match self.unreachable.get(&source.repository) {
            Some(error) => Err(error.clone()),
            None => fetch_latest(source),
        };
        let fetched = self.resolved.entry(source.clone()).or_insert_with(fetch).clone();
        if let Err(error @ Error::Unreachable(_)) = &fetched {
            self.unreachable.insert(source.repository.clone(), error.clone());
        }
        fetched
    }
}

/// Puts a commit in the cache, unless it is there.
pub fn fetch_commit(repository: &Repository, commit: &Commit) -> Result<(), Error> {
    if cache::tree(&private::home(), repository, commit).is_dir() {
        return Ok(());
    }
    let staging = Staging::new(repository)?;
    staging.download(commit)?;
    staging.publish(commit)
}

/// The names of the repository's tags, the highest version first.
pub fn tags(repository: &Repository) -> Result<Vec<String>, Error> {
    let staging = Staging::new(repository)?;
    // With that setting, `v2-rc1` comes before `v2`.
    let list = ["-c", "versionsort.suffix=-", "ls-remote", "--tags", "--refs", "--sort=-v:refname"];
    let listed = staging.git.ask_remote(&list, &[], GIT_LIST_SECONDS)?;
    Ok(listed.lines().filter_map(|line| Some(line.split_once("\trefs/tags/")?.1.into())).collect())
}

fn fetch_latest(source: &GitSource) -> Result<Commit, Error> {
    let (staging, name) = (Staging::new(&source.repository)?, source.revision.as_str());
    let commit = match staging.look_up(name)? {
        Some(commit) if staging.tree(&commit).is_dir() => commit,
        Some(commit) => {
            staging.download(&commit)?;
            staging.publish(&commit)?;
            commit
        }
        None if source.revision.is_default() => {
            return Err(Error::Failed("it has no default branch".into()));
        }
        None => {
            let commit = staging.expand(name)?;
            staging.publish(&commit)?;
            commit
        }
    };
    let (draft, file) = (staging.path().join("ref"), cache::ref_file(&private::home(), source));
    fs::write(&draft, format!("{commit}\n"))?;
    private::create_folder(file.parent().unwrap_or(&file))?;
    fs::rename(draft, file)?;
    Ok(commit)
}

/// A private folder beside the cache, which is removed with all that was not published.
struct Staging<'a> {
    repository: &'a Repository,
    git: Git,
    folder: TempDir,
}

impl<'a> Staging<'a> {
    fn new(repository: &'a Repository) -> Result<Self, Error> {
        let cache = private::home().join(cache::FOLDER);
        private::create_folder(&cache)?;
        // Where the home lies inside a project, this keeps git and `check` out of the cache.
        fs::write(cache.join(".gitignore"), "*\n")?;
        remove_abandoned(&cache);
        let folder = TempDir::with_prefix_in(STAGING_PREFIX, &cache)?;
        Ok(Self { repository, git: Git::new(folder.path(), repository)?, folder })
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn tree(&self, commit: &Commit) -> PathBuf {
        cache::tree(&private::home(), self.repository, commit)
    }

    /// The commit of a tag or a branch. As in git, a tag wins.
    fn look_up(&self, name: &str) -> Result<Option<Commit>, Error> {
        let full_names = match name == "HEAD" || name.starts_with("refs/") {
            true => vec![name.to_owned()],
            false => vec![format!("refs/tags/{name}"), format!("refs/heads/{name}")],
        };
        // `^{}` is the target of an annotated tag.
        let wanted =
            Vec::from_iter(full_names.into_iter().flat_map(|it| [format!("{it}^{{}}"), it]));
        let wanted = Vec::from_iter(wanted.iter().map(String::as_str));
        let listed = self.git.ask_remote(&["ls-remote"], &wanted, GIT_LIST_SECONDS)?;
        let commits: HashMap<&str, &str> =
            listed.lines().filter_map(|line| line.split_once('\t')).map(|(a, b)| (b, a)).collect();
        Ok(wanted.iter().find_map(|name| Commit::parse(commits.get(name)?)))
    }

    fn download(&self, commit: &Commit) -> Result<(), Error> {
        self.git.init(if commit.as_str().len() == 64 { "sha256" } else { "sha1" })?;
        let shallow = ["fetch", "--quiet", "--no-tags", "--depth=1"];
        // Some servers give no single commit, or no shallow history.
        if self.git.ask_remote(&shallow, &[commit.as_str()], GIT_FETCH_SECONDS).is_err() {
            self.download_all()?;
        }
        let missing = || Error::Failed(format!("it has no commit {commit}"));
        self.find(commit.as_str()).map(drop).ok_or_else(missing)
    }

    fn download_all(&self) -> Result<(), Error> {
        let all = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        self.git.ask_remote(&["fetch", "--quiet"], &all, GIT_FETCH_SECONDS).map(drop)
    }

    /// The commit whose id starts so. Only the whole history can tell.
    fn expand(&self, name: &str) -> Result<Commit, Error> {
        let missing = || Error::Failed(format!("it has no tag, branch or commit `{name}`"));
        if name.len() < 7 || !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(missing());
        }
        self.git.init("sha1")?;
        self.download_all()?;
        self.find(name).ok_or_else(missing)
    }

    fn find(&self, id: &str) -> Option<Commit> {
        let found = self.git.ask(&["rev-parse", "--verify", &format!("{id}^{{commit}}")]).ok()?;
        Commit::parse(String::from_utf8_lossy(&found).trim())
    }

    /// Moves a commit's files into the cache in one step.
    fn publish(&self, commit: &Commit) -> Result<(), Error> {
        let (draft, tree) = (self.path().join("tree"), self.tree(commit));
        export::write_tree(&self.git, commit, &draft)?;
        private::create_folder(tree.parent().unwrap_or(&tree))?;
        match fs::rename(&draft, &tree) {
            // Another process has fetched the same commit.
            Err(_) if tree.is_dir() => Ok(()),
            moved => Ok(moved?),
        }
    }
}

fn remove_abandoned(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(STAGING_PREFIX)
            && age() > Some(ABANDONED)
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let cache = private::home().join(cache::FOLDER);
        Self::Failed(format!("cannot write to `{}`: {error}", cache.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Unreachable(reason) | Self::Failed(reason)) = self;
        out.write_str(reason)
    }
}
