//! `--fix` and `--diff`. Fixes are tried in memory, and files are written once, at the end.

mod changes;
mod repair;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::report::{Part, Report};
use super::selection::Selection;
use crate::analysis::Settings;
use crate::cli::disk::Disk;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::Files;
use changes::Changes;
pub use changes::save;
pub use repair::line_end;
use repair::{Finding, Repair};

/// What is to be fixed.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub targets: &'a [PathBuf],
    pub settings: &'a Settings,
    pub selection: &'a Selection,
    pub likely_fixes: bool,
}

/// Applies fixes to the disk's overlay until none is left. `parts`, one for each target, follow.
pub fn repair(parts: &mut [Part], disk: &mut Disk, scope: Scope) -> Changes {
    let (originals, fixed, failed_trials) = Default::default();
    let mut fixer = Fixer { parts, disk, scope, originals, fixed, failed_trials };
    fixer.apply_certain();
    if scope.likely_fixes {
        fixer.apply_likely();
    }
    fixer.check();
    let Fixer { disk, originals, fixed, .. } = fixer;
    let files = originals.into_iter().filter_map(|(path, old)| {
        let new = disk.overlay.get(&path).filter(|new| **new != old)?.clone();
        Some((path, (old, new)))
    });
    Changes { findings: fixed, files: files.collect() }
}

struct Fixer<'a> {
    /// As they were last checked.
    parts: &'a mut [Part],
    disk: &'a mut Disk,
    scope: Scope<'a>,
    /// The first text of each file in which a fix has been tried.
    originals: BTreeMap<PathBuf, Arc<str>>,
    fixed: usize,
    failed_trials: usize,
}

impl Fixer<'_> {
    /// What a certain fix brings to light was there before, so only a finding in its own text stops it.
    fn apply_certain(&mut self) {
        let selection = self.scope.selection;
        let is_wanted = |found: &Diagnostic| found.has_certain_fix() && selection.includes(found);
        let report = self.check();
        let mut pending = repair::compatible(self.repairs(&report, |_, found| is_wanted(found)));
        for _ in 0..limits::FIX_ROUNDS {
            if pending.is_empty() {
                break;
            }
            let (before, tried) = (self.disk.overlay.clone(), pending.len());
            let mut written = self.apply(&pending).into_iter();
            let after = self.check();
            pending.retain(|repair| {
                written.next().is_some_and(|range| !repair.causes_finding(range, &after))
            });
            if pending.len() < tried {
                self.disk.overlay = before;
            } else {
                self.fixed += tried;
                pending = repair::compatible(self.repairs(&after, |_, found| is_wanted(found)));
            }
        }
    }

    /// A likely fix stays only if it removes its finding, at one place or more, and adds none.
    fn apply_likely(&mut self) {
        let selection = self.scope.selection;
        let is_wanted =
            |_: &Part, found: &Diagnostic| found.has_likely_fix() && selection.includes(found);
        let mut refused = HashSet::new();
        for _ in 0..limits::FIX_ROUNDS {
            let before = self.check();
            let untried = self.repairs(&before, is_wanted).filter(|it| !refused.contains(it));
            let pending = repair::compatible(untried);
            if pending.is_empty() || self.failed_trials >= limits::FIX_FAILED_TRIALS {
                break;
            }
            self.apply_harmless(&pending, &before, &mut refused);
            self.fixed += before.findings().count().saturating_sub(self.check().findings().count());
        }
    }

    /// Tries them all at once, and halves each set that fails until the harmful ones stand alone.
    fn apply_harmless(
        &mut self,
        pending: &[Repair],
        before: &Report,
        refused: &mut HashSet<Repair>,
    ) {
        let (start, known) = (self.disk.overlay.clone(), tally(before));
        let (mut accepted, mut result) = (Vec::new(), start.clone());
        let mut sets = vec![pending];
        while let Some(set) = sets.pop().filter(|_| self.failed_trials < limits::FIX_FAILED_TRIALS)
        {
            let trial = [&accepted[..], set].concat();
            self.disk.overlay.clone_from(&start);
            if self.adds_no_finding(&trial, known.clone()) {
                (accepted, result) = (trial, self.disk.overlay.clone());
                continue;
            }
            self.failed_trials += 1;
            match set.split_at(set.len() / 2) {
                ([], only) => refused.extend(only.iter().cloned()),
                (first, second) => sets.extend([second, first]),
            }
        }
        self.disk.overlay = result;
    }

    /// Applies the repairs, and then the fixes of what they bring to light: a step that is newly
    /// listed under `input`, say, may still need a guard.
    fn adds_no_finding(&mut self, repairs: &[Repair], mut known: HashMap<Finding, usize>) -> bool {
        for repair in repairs {
            known.entry(repair.finding.clone()).and_modify(|times| *times -= 1);
        }
        self.apply(repairs);
        for _ in 0..limits::FIX_FOLLOW_UPS {
            let after = self.check();
            let mut new = tally(&after);
            new.retain(|finding, times| *times > known.get(finding).copied().unwrap_or_default());
            if new.is_empty() {
                return true;
            }
            let follow_ups = Vec::from_iter(self.repairs(&after, |part, found| {
                (found.has_certain_fix() || found.has_likely_fix())
                    && new.contains_key(&Finding::of(part, found))
            }));
            let fixable: HashSet<_> = follow_ups.iter().map(|repair| &repair.finding).collect();
            if fixable.len() < new.len() {
                break;
            }
            self.apply(&repair::compatible(follow_ups.into_iter()));
        }
        false
    }

    fn repairs(
        &self,
        report: &Report,
        is_wanted: impl Fn(&Part, &Diagnostic) -> bool,
    ) -> impl Iterator<Item = Repair> {
        let wanted = report.findings().filter(move |(part, found)| is_wanted(part, found));
        wanted.filter_map(|(part, found)| Repair::of(part, found, self.disk))
    }

    /// Gives where each of them ended up.
    fn apply(&mut self, repairs: &[Repair]) -> Vec<Range<usize>> {
        let mut written = Vec::new();
        for in_file in repairs.chunk_by(|a, b| a.path == b.path) {
            let path = &in_file[0].path;
            let old = self.disk.read(path).unwrap_or_default();
            self.disk.overlay.insert(path.clone(), repair::apply(in_file, &old, &mut written));
            self.originals.entry(path.clone()).or_insert(old);
        }
        written
    }

    /// The report on the present texts. Only workflows with a file that has changed are checked again.
    fn check(&mut self) -> Report {
        let is_stale = |part: &Part| {
            part.texts().any(|(path, text)| {
                let now = self.disk.overlay.get(path).or(self.originals.get(path));
                now.is_some_and(|now| now != text)
            })
        };
        let stale = self.parts.iter_mut().zip(self.scope.targets).filter(|(it, _)| is_stale(it));
        let (parts, targets): (Vec<_>, Vec<_>) = stale.map(|(it, path)| (it, path.clone())).unzip();
        let checked = Part::of_each(&targets, self.disk, self.scope.settings);
        parts.into_iter().zip(checked).for_each(|(part, checked)| *part = checked);
        Report::merge(self.parts.to_vec())
    }
}

/// At how many places each finding shows.
fn tally(report: &Report) -> HashMap<Finding, usize> {
    let mut times = HashMap::new();
    for (part, found) in report.findings() {
        *times.entry(Finding::of(part, found)).or_default() += 1 + found.repeats;
    }
    times
}
