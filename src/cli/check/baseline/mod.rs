//! The findings that a project has accepted for now, so that `check` fails only on new ones.

mod file;
mod matching;

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::fix;
use super::report::Report;
use super::selection::{Selection, is_about_the_check};
use crate::analysis::Settings;
use crate::cli::disk::{self, Disk};
use crate::cli::{Outcome, Stop, Verbosity};
use crate::diagnostic::wording::count;
use crate::source::{Files, normalize};
use file::Entry;
use matching::Comparison;

const FILE_NAME: &str = "conductor-baseline.json";

pub fn schema() -> serde_json::Value {
    schemars::schema_for!(file::BaselineFile).to_value()
}

#[derive(clap::Args)]
#[group(id = "baseline_flags")]
pub struct Flags {
    /// The file of findings that are not reported again [default: the nearest conductor-baseline.json]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Report the findings in the baseline too
    #[arg(long, conflicts_with_all = ["baseline", "update_baseline", "prune_baseline"])]
    no_baseline: bool,
    /// Accept the present findings: write them to the baseline, and drop those that are gone
    #[arg(long, conflicts_with_all = ["diff", "prune_baseline"])]
    update_baseline: bool,
    /// Drop the findings that are gone from the baseline, and accept no new one
    #[arg(long, conflicts_with = "diff")]
    prune_baseline: bool,
}

pub struct Baseline<'a> {
    flags: &'a Flags,
    path: PathBuf,
    /// Real and absolute. The entries' paths start here.
    folder: PathBuf,
    /// `None` if the file is still to be made.
    text: Option<Arc<str>>,
    entries: Vec<Entry>,
}

impl Flags {
    /// The baseline for a check of `paths`, if there is one or one is to be made.
    pub fn open(
        &self,
        paths: &[PathBuf],
        piped: Option<&Path>,
        disk: &Disk,
    ) -> Outcome<Option<Baseline<'_>>> {
        if piped.is_some() && (self.update_baseline || self.prune_baseline) {
            return Err(Stop::Usage(
                "a baseline is made from files, not from standard input".into(),
            ));
        }
        if self.no_baseline {
            return Ok(None);
        }
        let named = paths.iter().map(PathBuf::as_path).filter(|path| *path != Path::new("-"));
        let path = self.baseline.clone().unwrap_or_else(|| default_path(named.chain(piped)));
        let is_needed = self.baseline.is_some() || self.prune_baseline;
        let unusable = |reason: String| {
            Stop::Failed(format!("cannot use the baseline `{}`: {reason}", disk::shown(&path)))
        };
        let text = match disk.read(&path) {
            Ok(text) => Some(text),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(unusable(disk::reason(&error)));
            }
            Err(_) if self.update_baseline => None,
            Err(_) if is_needed => {
                return Err(unusable("there is no such file; `--update-baseline` makes it".into()));
            }
            Err(_) => return Ok(None),
        };
        let entries = text.as_deref().map_or(Ok(Vec::new()), file::parse).map_err(unusable)?;
        let folder = disk::real_path(path.parent().unwrap_or(&path));
        Ok(Some(Baseline { flags: self, path, folder, text, entries }))
    }
}

/// The nearest baseline that lies above all of `paths`. A new one goes in the working directory,
/// or else in the folder that the paths share.
fn default_path<'a>(paths: impl Iterator<Item = &'a Path>) -> PathBuf {
    let here = disk::real_path(Path::new("."));
    let folders = paths.map(disk::real_path).map(|path| match path.parent() {
        Some(folder) if !path.is_dir() => folder.to_owned(),
        _ => path,
    });
    let shared = folders
        .reduce(|a, b| a.iter().zip(&b).take_while(|(a, b)| a == b).map(|(part, _)| part).collect())
        .unwrap_or_else(|| here.clone());
    let nearest = shared.ancestors().map(|folder| folder.join(FILE_NAME)).find(|it| it.exists());
    nearest.unwrap_or_else(|| if shared.starts_with(&here) { here } else { shared }.join(FILE_NAME))
}

impl Baseline<'_> {
    /// Takes the known findings out of `report`, and rewrites the file if that was asked for.
    pub fn apply(
        self,
        report: &mut Report,
        targets: &[PathBuf],
        settings: &Settings,
        selection: &Selection,
        verbosity: Verbosity,
    ) -> Outcome<()> {
        let Comparison { mut found, matches } =
            matching::compare(&self.entries, report, &self.folder);
        let mut checked: HashSet<_> = targets.iter().map(|path| disk::real_path(path)).collect();
        // Behind a new syntax error, old findings only seem to be gone.
        for ((part, finding), (_, is_known)) in report.findings().zip(&found) {
            if !is_known && finding.may_hide_others() {
                checked.remove(part.root());
            }
        }
        let is_gone = |entry: &Entry| {
            let workflow =
                normalize(&self.folder.join(entry.workflow.as_ref().unwrap_or(&entry.file)));
            !settings.levels.contains_key(&entry.rule)
                && (checked.contains(&workflow) || !workflow.exists())
        };
        let mut kept: Vec<Entry> = (self.entries.iter().zip(matches))
            .filter_map(|(entry, finding)| match finding {
                Some(finding) => Some(found[finding].0.clone()),
                None => (!is_gone(entry)).then(|| entry.clone()),
            })
            .collect();
        let (gone, old) = (self.entries.len() - kept.len(), kept.len());

        if self.flags.update_baseline {
            for ((part, finding), (entry, is_known)) in report.findings().zip(&mut found) {
                let must_show = is_about_the_check(finding) || part.is_mandatory(finding);
                if !*is_known && selection.includes(finding) && !must_show {
                    kept.push(entry.clone());
                    *is_known = true;
                }
            }
        }
        let name = disk::shown(&self.path);
        if self.flags.update_baseline || self.flags.prune_baseline {
            let (total, added) = (count(kept.len(), "finding"), kept.len() - old);
            self.save(kept)?;
            verbosity.say(&format!("`{name}` holds {total}: {added} added, {gone} dropped"));
        } else if gone > 0 {
            let gone = count(gone, "finding");
            verbosity.say(&format!("`--prune-baseline` can drop {gone} from `{name}`"));
        }

        let (mut known, mut hidden) = (found.iter().map(|(_, is_known)| *is_known), 0);
        report.retain(|part, finding| {
            let is_known = known.next() == Some(true) && !part.is_mandatory(finding);
            hidden += usize::from(is_known && selection.includes(finding));
            !is_known
        });
        report.baselined = Some(hidden);
        Ok(())
    }

    fn save(&self, entries: Vec<Entry>) -> Outcome<()> {
        let new = file::write(entries);
        let saved = match &self.text {
            None => disk::create(&self.path, new.as_bytes()),
            Some(old) => match new.replace('\n', fix::line_end(old)) {
                new if new == **old => Ok(()),
                new => fix::save(&self.path, old, &new),
            },
        };
        saved.map_err(|error| {
            let (name, reason) = (disk::shown(&self.path), disk::reason(&error));
            Stop::Failed(format!("cannot write `{name}`: {reason}"))
        })
    }
}
