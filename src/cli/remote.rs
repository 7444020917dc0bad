//! References on the command line, and fetching all that a workflow names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::disk::Disk;
use super::{Outcome, Stop, Verbosity, load, render};
use crate::analysis::{Analysis, Settings};
use crate::diagnostic::{Diagnostic, Level, rules};
use crate::git::{self, Fetcher};
use crate::ir::{Commit, Pin, Pins};
use crate::registry::{
    Commits, Fallback, GitSource, Problem, Reference, Repository, Resolver, Wanted, cache,
};

/// The file that an argument names, without using the network, and its pin if it has one.
pub fn cached(argument: &Path) -> Outcome<(PathBuf, Pins)> {
    let Some(written) = reference(argument) else { return Ok((argument.into(), Pins::new())) };
    let (disk, commits) = (Disk::default(), Commits::default());
    let mut resolver = Resolver::new(&disk, &commits, None);
    match resolver.workflow(written) {
        // With no default registry, a bare name can only be a file that is missing.
        Err(Problem::Unlisted { .. }) if !written.contains(['@', '#']) => {
            Ok((argument.into(), Pins::new()))
        }
        file => Ok((file.map_err(refusal)?, resolver.pins)),
    }
}

/// The file that an argument names, fetched if it is a reference.
pub fn fetched(argument: &Path) -> Outcome<PathBuf> {
    Remote::new(Verbosity::default(), Pins::new()).locate(argument)
}

/// Makes an error of what is not on this machine, for a command that cannot do without it.
pub fn require_all(settings: &mut Settings) {
    for rule in [rules::NOT_FETCHED, rules::PLUGIN_NOT_INSTALLED] {
        settings.levels.entry(rule.name.into()).or_insert(Level::Error);
    }
}

fn reference(argument: &Path) -> Option<&str> {
    argument.to_str().filter(|text| Reference::is_meant(text) && !argument.exists())
}

fn refusal(problem: Problem) -> Stop {
    Stop::Failed(match problem {
        Problem::Invalid { message, help: None } | Problem::DamagedLock(message) => message,
        Problem::Invalid { message, help: Some(help) } | Problem::Unlisted { message, help } => {
            format!("{message}\n  help: {help}")
        }
        Problem::NotCached(wanted) => {
            let key = wanted.key;
            format!("`{key}` has not been fetched\n  help: run `conductor fetch '{key}'`")
        }
    })
}

/// One command's use of the network.
pub struct Remote {
    fetcher: Fetcher,
    verbosity: Verbosity,
    /// The commits that are settled for this command.
    pins: Pins,
    /// Whether the last commit serves when a remote cannot be reached.
    takes_stale: bool,
    announced: HashSet<String>,
}

impl Remote {
    pub fn new(verbosity: Verbosity, pins: Pins) -> Self {
        let (fetcher, announced) = Default::default();
        Self { fetcher, verbosity, pins, takes_stale: true, announced }
    }

    pub fn without_stale_commits(self) -> Self {
        Self { takes_stale: false, ..self }
    }

    /// The file that an argument names.
    pub fn locate(&mut self, argument: &Path) -> Outcome<PathBuf> {
        let Some(written) = reference(argument) else {
            // A run that began with a reference is resumed by its file, which may have been cleared away.
            let tree = cache::tree_of(argument).filter(|tree| !tree.exists());
            let is_its = |pin: &&Pin| tree.is_some_and(|tree| tree.ends_with(pin.commit.as_str()));
            if let Some(pin) = self.pins.values().find(is_its).cloned() {
                self.restore(&pin).map_err(Stop::Failed)?;
            }
            return Ok(argument.into());
        };
        let look = |pins: &Pins| {
            let commits = Commits { given: pins.clone(), otherwise: Fallback::None };
            let disk = Disk::default();
            let mut resolver = Resolver::new(&disk, &commits, None);
            resolver.workflow(written).map(|file| (file, resolver.pins))
        };
        if let Err(Problem::NotCached(wanted)) = look(&self.pins) {
            self.supply(&wanted).map_err(Stop::Failed)?;
        }
        let (file, pins) = look(&self.pins).map_err(refusal)?;
        self.pins.extend(pins);
        Ok(file)
    }

    /// Checks a workflow, and again after each fetch, since what was fetched may name more.
    pub fn analyze(
        &mut self,
        file: &Path,
        mut settings: Settings,
        otherwise: Fallback,
    ) -> Analysis {
        require_all(&mut settings);
        let mut supplied = HashSet::new();
        loop {
            settings.lower.commits = Commits { given: self.pins.clone(), otherwise };
            let mut analysis = load::analyze(file, &Disk::default(), &settings);
            let (known, mut failures) = (supplied.len(), Vec::new());
            for wanted in analysis.wanted.iter().filter(|it| supplied.insert(it.key.clone())) {
                let failure = self.supply(wanted).err();
                failures.extend(
                    failure.map(|it| Diagnostic::new(rules::FETCH_FAILED, wanted.span, it)),
                );
            }
            if !failures.is_empty() {
                // The other findings were made without what is missing.
                analysis.diagnostics = failures;
                return analysis;
            }
            if supplied.len() == known {
                if let Some(program) = analysis.program.as_mut().filter(|_| !analysis.from_plan) {
                    program.pins =
                        self.pins.clone().into_iter().chain(program.pins.clone()).collect();
                }
                return analysis;
            }
        }
    }

    /// Puts a pinned commit in the cache, unless it is there. The error is a whole sentence.
    pub fn restore(&mut self, pin: &Pin) -> Result<(), String> {
        let repository = Repository::parse(&pin.url).ok_or("a pin's `url` is not a git address")?;
        self.fetch_commit(&repository, &pin.commit)
    }

    /// The commit that a tag or a branch stands for now, in the cache. The error is a whole sentence.
    pub fn latest(&mut self, source: &GitSource) -> Result<Commit, String> {
        let (disk, repository) = (Disk::default(), &source.repository);
        let last = cache::last_commit(source, &disk)
            .filter(|commit| cache::find(repository, commit, &disk).is_some());
        if last.is_none() {
            self.announce(repository);
        }
        match (self.fetcher.fetch(source), last) {
            (Ok(commit), _) => Ok(commit),
            (Err(git::Error::Unreachable(reason)), Some(last)) if self.takes_stale => {
                let warning = format!(
                    "cannot reach `{repository}`, so the commit last fetched, {}, is used: {reason}",
                    last.short()
                );
                if self.announced.insert(warning.clone()) {
                    render::warning(&warning);
                }
                Ok(last)
            }
            (Err(error), _) => Err(format!("cannot fetch `{repository}`: {error}")),
        }
    }

    fn supply(&mut self, Wanted { key, source, commit }: &Wanted) -> Result<(), String> {
        let commit = match commit {
            Some(commit) => self.fetch_commit(&source.repository, commit).map(|()| commit.clone()),
            None => self.latest(source),
        };
        self.pins.insert(key.clone(), Pin { url: source.repository.to_string(), commit: commit? });
        Ok(())
    }

    fn fetch_commit(&mut self, repository: &Repository, commit: &Commit) -> Result<(), String> {
        if cache::find(repository, commit, &Disk::default()).is_none() {
            self.announce(repository);
        }
        git::fetch_commit(repository, commit)
            .map_err(|error| format!("cannot fetch `{repository}`: {error}"))
    }

    fn announce(&mut self, repository: &Repository) {
        if self.announced.insert(repository.to_string()) {
            self.verbosity.say(&format!("fetching {repository}"));
        }
    }
}
