//! The findings of many workflows as one report, in which each is said once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::analysis::{Analysis, Settings};
use crate::cli::disk::{self, Disk};
use crate::cli::load;
use crate::diagnostic::wording::count;
use crate::diagnostic::{Diagnostic, Level, rules};
use crate::ir::Chosen;
use crate::source::{FileId, Sources, Span};
use crate::threads::STACK_BYTES;

pub struct Report {
    pub parts: Vec<Part>,
    workflows: usize,
    /// How many findings a baseline has taken out.
    pub baselined: Option<usize>,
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
    /// Whether it could be read as a workflow at all.
    pub was_read: bool,
    /// The files of its workflows, and the parts of policies that match something in them.
    workflows: Vec<FileId>,
    matched: Vec<Span>,
    /// The files that were given with `--policy`.
    policy_files: Vec<FileId>,
}

impl Report {
    pub fn merge(parts: Vec<Part>) -> Self {
        let mut report = Self { workflows: parts.len(), parts, baselined: None };
        if report.workflows > 1 {
            report.judge_policies_together();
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

    pub fn retain(&mut self, mut keep: impl FnMut(&Part, &Diagnostic) -> bool) {
        for part in &mut self.parts {
            let mut diagnostics = std::mem::take(&mut part.diagnostics);
            diagnostics.retain(|found| keep(part, found));
            part.diagnostics = diagnostics;
        }
    }

    /// `were_fixed` and `were_fixed_unsafely` keep it from recommending what has just been tried.
    pub fn summary(&self, were_fixed: bool, were_fixed_unsafely: bool) -> String {
        let counts = [Level::Error, Level::Warning].map(|level| (self.count(level), level.name()));
        let counts: Vec<_> =
            counts.iter().filter(|(n, _)| *n > 0).map(|&(n, noun)| count(n, noun)).collect();
        let baselined = self.baselined.filter(|&baselined| baselined > 0);
        let found = match (&counts[..], baselined) {
            ([], None) => "no problems".to_owned(),
            ([], Some(_)) => "no new problems".to_owned(),
            _ => counts.join(" and "),
        };
        let with = |test: fn(&Diagnostic) -> bool| {
            Some(self.findings().filter(|(_, found)| test(found)).count()).filter(|&n| n > 0)
        };
        let certain = with(Diagnostic::has_certain_fix).filter(|_| !were_fixed);
        let likely = with(Diagnostic::has_likely_fix).filter(|_| !were_fixed_unsafely);
        let more = if certain.is_some() { " more" } else { "" };
        let clauses = [
            Some(format!("{found} in {}", count(self.workflows, "workflow"))),
            baselined.map(|n| format!("{n} in the baseline")),
            certain.map(|n| format!("`--fix` can fix {n}")),
            likely.map(|n| format!("`--fix --unsafe` may fix {n}{more}")),
        ];
        Vec::from_iter(clauses.into_iter().flatten()).join("; ")
    }

    /// A file that another calls is judged only through its callers, and a name in a policy has
    /// to match in only one workflow.
    fn judge_policies_together(&mut self) {
        let mut callers: HashMap<PathBuf, usize> = HashMap::new();
        self.parts
            .iter()
            .flat_map(Part::callees)
            .for_each(|path| *callers.entry(path.clone()).or_default() += 1);
        let place = |part: &Part, span: Span| (part.real_path(span).to_owned(), span.range());
        let matched =
            self.parts.iter().flat_map(|part| part.matched.iter().map(|&span| place(part, span)));
        let matched: HashSet<_> = matched.collect();
        for part in &mut self.parts {
            let is_called = callers.get(&part.real_paths[0]).is_some_and(|callers| *callers > 0);
            // Of files that call each other, the last is judged.
            for path in part.callees().filter(|_| is_called) {
                callers.entry(path.clone()).and_modify(|callers| *callers -= 1);
            }
            let mut diagnostics = std::mem::take(&mut part.diagnostics);
            diagnostics.retain(|found| {
                let is_unmatched =
                    || matched.contains(&place(part, found.span)) && found.related.is_empty();
                !rules::is_on_policies(found.rule) || !(is_called || is_unmatched())
            });
            part.diagnostics = diagnostics;
        }
    }

    /// A sub-workflow has been checked with its caller's provider and servers. Alone it has neither,
    /// and would be blamed for that.
    fn drop_sub_workflows(&mut self) {
        let mut users = self.users();
        self.parts.retain(|part| {
            let called = part.inherits_all && users[part.root()] > 1;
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
        self.retain(|part, found| {
            // A comment in a shared file is in use if any one workflow needs it.
            let needed = if found.rule == rules::UNUSED_ALLOW {
                users[part.real_path(found.span)]
            } else {
                1
            };
            times.remove(&key(part, found)).is_some_and(|times| times >= needed)
        });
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
    /// Checks each of the workflows.
    pub fn of_each(targets: &[PathBuf], disk: &Disk, settings: &Settings) -> Vec<Self> {
        let check = |path: &PathBuf| Self::new(path, load::analyze(path, disk, settings));
        let pool = || rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build().ok();
        match (targets.len() > 1).then(pool).flatten() {
            Some(pool) => pool.install(|| targets.par_iter().with_max_len(1).map(check).collect()),
            None => targets.iter().map(check).collect(),
        }
    }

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
        let workflows = analysis.program.iter().flat_map(|program| &program.workflows);
        let outcomes = analysis.inferred.policies.outcomes.iter();
        let policies = analysis.program.iter().flat_map(|program| &program.policies);
        Self {
            was_read: analysis.program.is_some(),
            workflows: workflows.map(|workflow| workflow.file).collect(),
            matched: outcomes.flat_map(|outcome| outcome.matched.iter().copied()).collect(),
            policy_files: policies
                .filter(|it| it.is_mandatory)
                .map(|it| it.name.span.file)
                .collect(),
            sources: analysis.sources,
            diagnostics: analysis.diagnostics,
            real_paths,
            inherits_all,
        }
    }

    pub fn real_path(&self, span: Span) -> &Path {
        &self.real_paths[span.file.0 as usize]
    }

    /// The real path of the workflow itself.
    pub fn root(&self) -> &Path {
        &self.real_paths[0]
    }

    /// Each file's real path, and its text when it was checked.
    pub fn texts(&self) -> impl Iterator<Item = (&Path, &Arc<str>)> {
        let texts = self.sources.iter().map(|(_, file)| &file.text);
        self.real_paths.iter().map(PathBuf::as_path).zip(texts)
    }

    /// Whether the finding is on a policy from `--policy`, so that nothing may hide it.
    pub fn is_mandatory(&self, found: &Diagnostic) -> bool {
        let mut places = found.related.iter().map(|it| it.span).chain([found.span]);
        rules::is_on_policies(found.rule) && places.any(|it| self.policy_files.contains(&it.file))
    }

    /// The files of the workflows that it calls, at any depth.
    fn callees(&self) -> impl Iterator<Item = &PathBuf> {
        self.workflows.iter().skip(1).map(|file| &self.real_paths[file.0 as usize])
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.real_paths.iter().collect::<HashSet<_>>().into_iter()
    }
}
