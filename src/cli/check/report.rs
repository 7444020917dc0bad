//! The findings of many workflows as one report, in which each is said once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::analysis::{Analysis, Settings};
use crate::cli::disk::{self, Disk};
use crate::cli::load;
use crate::diagnostic::wording::count;
use crate::diagnostic::{Diagnostic, Level, rules};
use crate::ir::Chosen;
use crate::source::{Sources, Span};

/// As much as the main thread has, so that a workflow checks the same alone and among others.
const STACK_BYTES: usize = 8 << 20;

pub struct Report {
    pub parts: Vec<Part>,
    workflows: usize,
}

/// The findings of one workflow and the files that it uses.
#[derive(Clone)]
pub struct Part {
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
    /// The real path of each source.
    real_paths: Vec<PathBuf>,
    /// Whether it names no provider and no server, and so takes a caller's without loss.
    inherits_all: bool,
}

impl Report {
    pub fn of(targets: &[PathBuf], disk: &Disk, settings: &Settings) -> Self {
        let check = |path: &PathBuf| Part::new(path, load::analyze(path, disk, settings));
        let pool = || rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build().ok();
        let parts = match (targets.len() > 1).then(pool).flatten() {
            Some(pool) => pool.install(|| targets.par_iter().with_max_len(1).map(check).collect()),
            None => targets.iter().map(check).collect(),
        };
        Self::merge(parts)
    }

    pub fn merge(parts: Vec<Part>) -> Self {
        let mut report = Self { workflows: parts.len(), parts };
        if report.workflows > 1 {
            report.drop_sub_workflows();
            report.drop_repeats();
        }
        report
    }

    pub fn findings(&self) -> impl Iterator<Item = (&Part, &Diagnostic)> {
        self.parts.iter().flat_map(|part| part.diagnostics.iter().map(move |found| (part, found)))
    }

    pub fn count(&self, level: Level) -> usize {
        self.findings().filter(|(_, found)| found.level == level).count()
    }

    pub fn summary(&self) -> String {
        let workflows = count(self.workflows, "workflow");
        let counts = [Level::Error, Level::Warning].map(|level| (self.count(level), level.name()));
        let counts: Vec<_> =
            counts.iter().filter(|(n, _)| *n > 0).map(|&(n, noun)| count(n, noun)).collect();
        if counts.is_empty() {
            return format!("no problems in {workflows}");
        }
        let certain = |found: &Diagnostic| found.fix.as_ref().is_some_and(|fix| fix.certain);
        let fixable = match self.findings().filter(|(_, found)| certain(found)).count() {
            0 => String::new(),
            fixable => format!("; `--fix` can fix {fixable}"),
        };
        format!("{} in {workflows}{fixable}", counts.join(" and "))
    }

    /// A sub-workflow has been checked with its caller's provider and servers. Alone it has neither,
    /// and would be blamed for that.
    fn drop_sub_workflows(&mut self) {
        let mut users = self.users();
        self.parts.retain(|part| {
            let called = part.inherits_all && users[&part.real_paths[0]] > 1;
            for path in part.files().filter(|_| called) {
                users.entry(path.clone()).and_modify(|users| *users -= 1);
            }
            !called
        });
    }

    fn drop_repeats(&mut self) {
        let key = |part: &Part, found: &Diagnostic| {
            (
                part.real_path(found.span).to_owned(),
                found.span.range(),
                found.rule.name,
                found.message.clone(),
            )
        };
        let users = self.users();
        let mut times: HashMap<_, usize> = HashMap::new();
        self.findings().for_each(|(part, found)| *times.entry(key(part, found)).or_default() += 1);
        for part in &mut self.parts {
            let mut diagnostics = std::mem::take(&mut part.diagnostics);
            diagnostics.retain(|found| {
                // A comment in a shared file is in use if any one workflow needs it.
                let needed = if found.rule == rules::UNUSED_ALLOW {
                    users[part.real_path(found.span)]
                } else {
                    1
                };
                times.remove(&key(part, found)).is_some_and(|times| times >= needed)
            });
            part.diagnostics = diagnostics;
        }
    }

    /// How many of the workflows use each file.
    fn users(&self) -> HashMap<PathBuf, usize> {
        let mut users = HashMap::new();
        for path in self.parts.iter().flat_map(Part::files) {
            *users.entry(path.clone()).or_default() += 1;
        }
        users
    }
}

impl Part {
    pub fn new(path: &Path, analysis: Analysis) -> Self {
        let inherits_all = analysis.program.as_ref().is_some_and(|program| {
            let runtime = &program.runtime;
            runtime.servers.is_empty() && !matches!(runtime.provider.chosen, Chosen::InRuntime(_))
        });
        // A plan's sources are copies: they must not be taken for the files of the same names.
        let real_path = |source: &Path| match analysis.from_plan {
            true => disk::real_path(path).join(source),
            false => disk::real_path(source),
        };
        let real_paths = analysis.sources.iter().map(|(_, file)| real_path(&file.path)).collect();
        Self {
            sources: analysis.sources,
            diagnostics: analysis.diagnostics,
            real_paths,
            inherits_all,
        }
    }

    pub fn real_path(&self, span: Span) -> &Path {
        &self.real_paths[span.file.0 as usize]
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.real_paths.iter().collect::<HashSet<_>>().into_iter()
    }
}
