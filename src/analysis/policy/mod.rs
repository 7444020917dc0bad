//! Where a check's policies come from: `conductor.toml`, `--policy`, and the checkpoint of a run.

mod table;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Analysis, ConfigCache, Settings};
use crate::check::policy::{Exposure, Verdict};
use crate::diagnostic::{Diagnostic, Level, rules};
use crate::ir::policy::{Policy, Waiver};
use crate::plan::Plan;
use crate::source::{FileId, Files, Span, relative};
pub use table::Table;

/// The text of a file of policies, and how it applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicyFile {
    path: PathBuf,
    text: Arc<str>,
    is_mandatory: bool,
    root_folder: Option<PathBuf>,
}

/// What a checkpoint keeps, so that no edit gets a resumed run round its policies.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Carried {
    pub files: Vec<PolicyFile>,
    pub exposures: Vec<Exposure>,
}

impl Carried {
    pub fn new(plan: &Plan, exposures: Vec<Exposure>) -> Self {
        let mut policies = Vec::from_iter(&plan.program.policies);
        policies.dedup_by_key(|policy| policy.name.span.file);
        let files = policies.into_iter().map(|policy| {
            let source = &plan.sources[policy.name.span.file];
            PolicyFile {
                path: source.path.clone(),
                text: source.text.clone(),
                is_mandatory: policy.is_mandatory,
                root_folder: policy.root_folder.clone(),
            }
        });
        Self { files: files.collect(), exposures }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

impl Analysis {
    /// Adds the policies of the project's settings, which are the source `file`.
    pub(super) fn add_project_policies(
        &mut self,
        tables: &[Table],
        file: FileId,
        root: &Path,
        files: &dyn Files,
    ) {
        let folder = self.sources[file].path.parent().map(Path::to_owned).unwrap_or_default();
        let policies = self.read_tables(tables, file, false, root_from(&folder, root, files));
        self.add_policies(policies, &folder, files);
    }

    /// Adds those of each `--policy` file. `root` is absent for a plan, which has left its folder.
    pub(super) fn add_given_policies(
        &mut self,
        settings: &Settings,
        root: Option<&Path>,
        files: &dyn Files,
    ) {
        let paths = &settings.policy_files;
        let Some(here) = paths.first().map(|_| files.canonical(Path::new(".")).unwrap_or_default())
        else {
            return;
        };
        for path in paths {
            let text = match files.read(path) {
                Ok(text) => text,
                Err(error) => {
                    let whole = Span::new(self.sources.add(path.clone(), "".into()), 0..0);
                    let message =
                        format!("cannot read the policies in `{}`: {error}", path.display());
                    self.diagnostics.push(Diagnostic::new(rules::INVALID_CONFIG, whole, message));
                    continue;
                }
            };
            let root_folder = root.and_then(|root| root_from(&here, root, files));
            let file = PolicyFile { path: path.clone(), text, is_mandatory: true, root_folder };
            let policies = self.read_file(&file, &settings.configs);
            self.add_policies(policies, &here, files);
        }
    }

    /// Adds those that a run began with. One of the project's gives way to its newer self.
    pub(super) fn add_carried_policies(&mut self, settings: &Settings) {
        for file in &settings.carried.files {
            let policies = self.read_file(file, &settings.configs);
            let Some(program) = &mut self.program else { return };
            for policy in policies {
                let is_replaced = program.policies.iter().any(|it| *it.name == *policy.name);
                if policy.is_mandatory || !is_replaced {
                    program.policies.push(policy);
                }
            }
        }
    }

    /// The policies of a file, unless the program has them already.
    fn read_file(&mut self, file: &PolicyFile, cache: &ConfigCache) -> Vec<Policy> {
        let Some(program) = &mut self.program else { return Vec::new() };
        // The project's own file may be given too, so that nothing allows its findings.
        if file.is_mandatory && !self.from_plan {
            let sources = &self.sources;
            program
                .policies
                .retain(|it| it.is_mandatory || sources[it.name.span.file].text != file.text);
        }
        let is_same = |it: &Policy| {
            it.is_mandatory == file.is_mandatory
                && self.sources[it.name.span.file].text == file.text
        };
        let known = program
            .policies
            .iter()
            .find(|it| is_same(it))
            .map(|it| (it.name.span.file, &it.root_folder));
        let id = match known {
            // A plan's copy of them may have been edited.
            Some((id, _)) if self.from_plan && file.is_mandatory => {
                program.policies.retain(|it| !is_same(it));
                id
            }
            Some((_, folder)) if *folder == file.root_folder || !file.is_mandatory => {
                return Vec::new();
            }
            _ => self.sources.add(file.path.clone(), file.text.clone()),
        };
        let parsed = cache.parse(&file.path, &file.text);
        let (config, mut errors) = (&parsed.0, parsed.1.clone());
        if errors.is_empty() && config.policy.is_empty() {
            errors.push((0..0, "this file has no `[[policy]]` table".to_owned()));
        }
        let invalid =
            |(at, message)| Diagnostic::new(rules::INVALID_CONFIG, Span::new(id, at), message);
        self.diagnostics.extend(errors.into_iter().map(invalid));
        self.read_tables(&config.policy, id, file.is_mandatory, file.root_folder.clone())
    }

    fn read_tables(
        &mut self,
        tables: &[Table],
        file: FileId,
        is_mandatory: bool,
        root_folder: Option<PathBuf>,
    ) -> Vec<Policy> {
        let mut reader =
            table::Reader { file, is_mandatory, root_folder, out: &mut self.diagnostics };
        tables.iter().filter_map(|table| reader.policy(table.clone())).collect()
    }

    /// `folder` is where their `workflows` start.
    fn add_policies(&mut self, policies: Vec<Policy>, folder: &Path, files: &dyn Files) {
        let Some(program) = &mut self.program else { return };
        for policy in policies {
            let (name, file) = (&policy.name, policy.name.span.file);
            let twin = program.policies.iter().map(|it| &it.name).find(|it| ***it == **name);
            // A plan may hold an earlier version of a file that is given again.
            if let Some(twin) = twin.filter(|twin| !self.from_plan || twin.span.file == file) {
                let message = format!("there is another policy named `{}`", **name);
                let found = Diagnostic::new(rules::INVALID_CONFIG, name.span, message);
                self.diagnostics.push(found.related(twin.span, "the other"));
                continue;
            }
            if let Some(patterns) = policy.workflows.as_ref().filter(|_| !self.from_plan)
                && !policy.governed_workflows(program).contains(&true)
                && !files.has_match(folder, patterns)
            {
                let message = format!("policy `{}`: `workflows` matches no file", **name);
                let found = Diagnostic::new(rules::POLICY_UNPROVED, patterns.span, message)
                    .note(format!("its patterns start at `{}`", folder.display()));
                let out = match policy.is_mandatory {
                    true => &mut self.mandatory,
                    false => &mut self.diagnostics,
                };
                out.push(Diagnostic { level: Level::Warning, ..found });
            }
            program.policies.push(policy);
        }
    }

    /// Once comments and `levels` have been applied: records in each policy what they allowed, for
    /// the guard and for a plan, and adds the findings that nothing may allow.
    pub(super) fn settle_policies(&mut self, levels: &BTreeMap<String, Level>) {
        let is_lowered = levels.get(rules::POLICY_BROKEN.name).is_some_and(|it| *it < Level::Error);
        let errors = self.diagnostics.iter().filter(|found| found.is_error());
        let errors: Vec<_> = errors.filter(|found| rules::is_on_policies(found.rule)).collect();
        let policies = self.program.iter_mut().flat_map(|program| &mut program.policies);
        for (policy, outcome) in policies.zip(&mut self.inferred.policies.outcomes) {
            if policy.is_mandatory {
                continue;
            }
            policy.is_waived |= is_lowered;
            for breach in &mut outcome.breaches {
                let is_broken = breach.verdict == Verdict::Broken;
                let stands =
                    |it: &&Diagnostic| it.span == breach.at && it.message == breach.message;
                breach.is_allowed = !errors.iter().any(stands);
                if breach.is_allowed {
                    policy.waivers.push(Waiver { clause: breach.clause, at: breach.at, is_broken });
                }
            }
        }
        self.diagnostics.append(&mut self.mandatory);
        self.diagnostics.append(&mut self.inferred.policies.mandatory);
    }
}

/// The root workflow's real folder, as seen from `folder`.
fn root_from(folder: &Path, root: &Path, files: &dyn Files) -> Option<PathBuf> {
    Some(relative(folder, files.canonical(root).ok()?.parent()?).into())
}
