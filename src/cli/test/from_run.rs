//! `conductor test --from-run`: adds a case that replays a stored run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Session, is_test_file};
use crate::cli::check::{line_end, save};
use crate::cli::{Outcome, Stop, Verbosity, disk, render};
use crate::diagnostic::wording::and_list;
use crate::history::StoredRun;
use crate::host::record::Status;
use crate::source::{FileId, Files, SourceFile, relative};
use crate::testing::{Findings, Recording, SUFFIXES, Suite};
use crate::yaml::{self, Editor};

/// The test file that gets the case.
struct Target {
    path: PathBuf,
    workflow: PathBuf,
    /// `None` if it is still to be made.
    existing: Option<(Arc<str>, Suite)>,
}

impl Session<'_> {
    /// Gives the test file, and the name of the case that it has written there.
    pub(super) async fn add_case(
        &mut self,
        run: &str,
        verbosity: Verbosity,
    ) -> Outcome<(PathBuf, String)> {
        let unreadable = |error: crate::history::Error| Stop::Failed(error.to_string());
        let run = StoredRun::find(run).map_err(unreadable)?;
        let summary = run.detail().map_err(unreadable)?.summary;
        if !matches!(summary.status, Status::Completed | Status::Failed) {
            return Err(Stop::Failed(format!(
                "the run {} has neither completed nor failed, so there is no end to expect",
                summary.run_id
            )));
        }
        let target = self.target(&run)?;
        let suite = target.existing.as_ref().map(|(_, suite)| suite);
        let name = self.args.case.clone().unwrap_or_else(|| format!("run {}", summary.run_id));
        let shown = disk::shown(&target.path);
        if suite.is_some_and(|suite| suite.cases().any(|case| case.title() == name)) {
            return Err(Stop::Failed(format!(
                "`{shown}` has a case `{name}` already; choose another name with `--case`"
            )));
        }

        let given = &self.args.flags.define;
        let variables = suite
            .map(Suite::shared_variables)
            .unwrap_or_default()
            .into_iter()
            .chain(given.iter().cloned());
        let (plan, _) = self.plan(&target.workflow, variables.collect()).map_err(reported)?;
        let mut case = Map::from_iter([("name".to_owned(), name.as_str().into())]);
        if !given.is_empty() {
            case.insert("variables".into(), Value::from_iter(given.iter().cloned()));
        }
        let shared_inputs = suite.map(Suite::shared_inputs).unwrap_or_default();
        case.extend(
            Recording::of(run.events().map_err(unreadable)?).case(&plan.program, &shared_inputs),
        );

        // A field that holds a time, a random number or a variable cannot come out the same.
        let suite = self.draft(&target, &case)?;
        let added = suite.cases().last().expect("a file that can be read has a case");
        let findings = self.case(&suite, added).await;
        let unsteady = Vec::from_iter(
            findings.diagnostics.iter().filter_map(|it| added.output_field_at(it.span)),
        );
        if !unsteady.is_empty() {
            if let Some(Value::Object(output)) = case["expect"].get_mut("output") {
                output.retain(|name, _| !unsteady.contains(&name.as_str()));
            }
            self.draft(&target, &case)?;
            render::warning(&format!(
                "a replay gives another value for {}, so the case expects none",
                and_list(&unsteady)
            ));
        }

        let text = &self.disk.overlay[&disk::real_path(&target.path)];
        let saved = match &target.existing {
            Some((old, _)) => save(&target.path, old, text),
            None => disk::create(&target.path, text.as_bytes()),
        };
        saved.map_err(|error| {
            Stop::Failed(format!("cannot write `{shown}`: {}", disk::reason(&error)))
        })?;
        verbosity.say(&format!(
            "added the case `{name}` to {shown}. It holds the run's inputs and results, so read it before you share it."
        ));
        if summary.status == Status::Failed {
            verbosity.say("It expects the run's failure. To test a repair, change its `expect` to what should happen.");
        }
        Ok((target.path, name))
    }

    fn target(&self, run: &StoredRun) -> Outcome<Target> {
        let own = || {
            let unknown = || {
                Stop::Usage(
                    "an event log does not say where its workflow is; name the workflow too".into(),
                )
            };
            run.workflow_path().map(Path::to_owned).ok_or_else(unknown)
        };
        let beside = |workflow: &Path| {
            let [usual, other] = SUFFIXES.map(|end| workflow.with_extension(&end[1..]));
            if !usual.exists() && other.exists() { other } else { usual }
        };
        let (path, workflow) = match &self.args.paths[..] {
            [] => own().map(|workflow| (beside(&workflow), Some(workflow)))?,
            [test] if is_test_file(test) => (test.clone(), None),
            [workflow] if !workflow.is_dir() => (beside(workflow), Some(workflow.clone())),
            _ => {
                return Err(Stop::Usage(
                    "`--from-run` takes one workflow or test file at most".into(),
                ));
            }
        };
        if !path.exists() {
            return Ok(Target { path, workflow: workflow.map_or_else(own, Ok)?, existing: None });
        }
        let suite = Suite::read(&path, &self.disk).map_err(reported)?;
        let text = self.disk.read(&path).unwrap_or_default();
        Ok(Target { path, workflow: suite.workflow.clone(), existing: Some((text, suite)) })
    }

    /// Lays the file with the case over the disk, and reads it back.
    fn draft(&mut self, target: &Target, case: &Map<String, Value>) -> Outcome<Suite> {
        let text = match &target.existing {
            Some((old, _)) => with_case(old, case).ok_or_else(|| {
                let shown = disk::shown(&target.path);
                Stop::Failed(format!(
                    "cannot add to the `cases` of `{shown}`; name another test file"
                ))
            })?,
            None => new_file(target, case),
        };
        self.disk.overlay.insert(disk::real_path(&target.path), text.into());
        Suite::read(&target.path, &self.disk).map_err(reported)
    }
}

fn new_file(Target { path, workflow, .. }: &Target, case: &Map<String, Value>) -> String {
    let (path, workflow) = (disk::real_path(path), disk::real_path(workflow));
    let mut text = String::from("version: 1\n");
    if path.with_extension("").with_extension("yaml") != workflow {
        let way = relative(path.parent().unwrap_or(&path), &workflow);
        text += &(yaml::write::entry("workflow", &way.into(), 0) + "\n");
    }
    text + &yaml::write::entry("cases", &json!([case]), 0) + "\n"
}

fn with_case(old: &Arc<str>, case: &Map<String, Value>) -> Option<String> {
    let source = SourceFile::new(PathBuf::new(), old.clone());
    let editor = Editor::new(FileId(0), &source)?;
    let edit = editor.append(&editor.root, "cases", case.clone().into())?;
    let (mut text, line_end) = (old.to_string(), line_end(old));
    // The case may end in a block of text, whose last line end is part of it.
    let is_at_end = edit.span.end as usize == text.len();
    text.replace_range(edit.span.range(), &edit.text.replace('\n', line_end));
    Some(if is_at_end { text + line_end } else { text })
}

fn reported(findings: Findings) -> Stop {
    render::diagnostics(&findings.diagnostics, &findings.sources);
    Stop::Reported
}
