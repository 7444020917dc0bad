//! `--fix` and `--diff`. Fixes are tried in memory, and files are written once, at the end.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use super::report::Report;
use crate::cli::disk::{self, Disk};
use crate::cli::{Outcome, Stop, render};
use crate::diagnostic::{Rule, rules};
use crate::limits;
use crate::source::{Files, decode};

#[derive(Default)]
pub struct Changes {
    pub findings: usize,
    /// Each changed file's text before and after, by its real path.
    files: BTreeMap<PathBuf, (Arc<str>, Arc<str>)>,
}

/// A certain fix, within one file.
#[derive(PartialEq)]
struct Repair {
    path: PathBuf,
    edits: Vec<(Range<usize>, String)>,
    rule: &'static Rule,
}

/// Applies fixes to the disk's overlay until none is left, and gives the report on the result.
pub fn repair(
    mut report: Report,
    disk: &mut Disk,
    check: impl Fn(&Disk) -> Report,
) -> (Changes, Report) {
    let mut changes = Changes::default();
    let mut pending = repairs(&report, disk);
    for _ in 0..limits::FIX_ROUNDS {
        if pending.is_empty() {
            break;
        }
        let (before, tried) = (disk.overlay.clone(), pending.len());
        let mut texts = BTreeMap::new();
        let mut written = Vec::new();
        for in_file in pending.chunk_by(|a, b| a.path == b.path) {
            let path = &in_file[0].path;
            let old = disk.read(path).unwrap_or_default();
            let new = apply(in_file, &old, &mut written);
            disk.overlay.insert(path.clone(), new.clone());
            texts.insert(path.clone(), (old, new));
        }
        let after = check(disk);
        let mut written = written.into_iter();
        pending.retain(|repair| {
            written.next().is_some_and(|range| !causes_finding(repair, range, &after))
        });
        if pending.len() < tried {
            disk.overlay = before;
            continue;
        }
        changes.findings += tried;
        for (path, (old, new)) in texts {
            changes.files.entry(path).or_insert((old, new.clone())).1 = new.clone();
        }
        report = after;
        pending = repairs(&report, disk);
    }
    (changes, report)
}

/// The certain fixes that can be applied together, in the order of their places.
fn repairs(report: &Report, disk: &Disk) -> Vec<Repair> {
    let mut all: Vec<Repair> = (report.findings())
        .filter_map(|(part, found)| {
            let edits = &found.fix.as_ref().filter(|fix| fix.certain)?.edits;
            let first = edits.first()?.span;
            let (path, text) = (part.real_path(first), &part.sources[first.file].text);
            let sound = disk.read(path).is_ok_and(|now| Arc::ptr_eq(&now, text) || now == *text)
                && edits.iter().all(|edit| {
                    edit.span.file == first.file && text.get(edit.span.range()).is_some()
                });
            let mut edits: Vec<_> =
                edits.iter().map(|edit| (edit.span.range(), edit.text.clone())).collect();
            edits.sort_by_key(|(range, _)| range.start);
            let apart = edits.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start);
            (sound && apart).then(|| Repair { path: path.to_owned(), edits, rule: found.rule })
        })
        .collect();
    all.sort_by(|a, b| {
        (&a.path, a.extent().start, a.extent().end).cmp(&(
            &b.path,
            b.extent().start,
            b.extent().end,
        ))
    });
    all.dedup_by(|a, b| (&a.path, &a.edits) == (&b.path, &b.edits));

    let mut chosen: Vec<Repair> = Vec::new();
    let mut all = all.into_iter().peekable();
    while let Some(repair) = all.next() {
        // Text that is used twice, through an alias or a shared file, may get two different fixes.
        let is_rival =
            |other: &Repair| other.path == repair.path && other.extent() == repair.extent();
        let disputed = std::iter::from_fn(|| all.next_if(is_rival)).count() > 0;
        // Of two that touch, the second waits for the next round.
        let touches =
            |last: &Repair| last.path == repair.path && last.extent().end >= repair.extent().start;
        if !disputed && !chosen.last().is_some_and(touches) {
            chosen.push(repair);
        }
    }
    chosen
}

/// `text` with the repairs made. Adds to `written` where each of them ended up.
fn apply(repairs: &[Repair], text: &str, written: &mut Vec<Range<usize>>) -> Arc<str> {
    let crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    let (mut new, mut copied) = (String::with_capacity(text.len()), 0);
    for repair in repairs {
        let start = new.len() + repair.extent().start - copied;
        for (range, replacement) in &repair.edits {
            new += &text[copied..range.start];
            new += &if crlf {
                replacement.replace("\r\n", "\n").replace('\n', "\r\n")
            } else {
                replacement.clone()
            };
            copied = range.end;
        }
        written.push(start..new.len());
    }
    (new + &text[copied..]).into()
}

/// Whether the new text has a finding of its own, as when another use of the old text was right.
fn causes_finding(repair: &Repair, written: Range<usize>, after: &Report) -> bool {
    after.findings().any(|(part, found)| {
        let at = found.span.range();
        (found.rule == repair.rule
            || found.rule == rules::INVALID_YAML
            || found.rule == rules::DUPLICATE_KEY)
            && at.start < written.end
            && written.start < at.end
            && part.real_path(found.span) == repair.path
    })
}

impl Repair {
    fn extent(&self) -> Range<usize> {
        self.edits[0].0.start..self.edits[self.edits.len() - 1].0.end
    }
}

impl Changes {
    pub fn diff(&self) -> String {
        let diffs = self.files.iter().map(|(path, (old, new))| {
            let name = render::one_line(&disk::from_here(path));
            let diff = similar::TextDiff::from_lines(&**old, &**new);
            diff.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string()
        });
        // Line ends stay as they are, or the patch would not apply.
        diffs
            .collect::<String>()
            .split("\r\n")
            .map(render::printable)
            .collect::<Vec<_>>()
            .join("\r\n")
    }

    /// Saves every changed file but the one that came from standard input.
    pub fn write(&self, piped: Option<&Path>) -> Outcome<()> {
        let mut outcome = Ok(());
        for (path, (old, new)) in
            self.files.iter().filter(|(path, _)| Some(path.as_path()) != piped)
        {
            if let Err(error) = save(path, old, new) {
                render::error(&format!(
                    "cannot fix `{}`: {}",
                    disk::shown(path),
                    disk::reason(&error)
                ));
                outcome = Err(Stop::Reported);
            }
        }
        outcome
    }
}

/// Replaces `old` by `new`, in the encoding that the file has.
fn save(path: &Path, old: &str, new: &str) -> io::Result<()> {
    let bytes = disk::read_bytes(path, limits::FILE_BYTES)?;
    if *decode(&bytes)? != *old {
        return Err(io::Error::other("it changed while it was being checked"));
    }
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    let mut content = bytes[..mark].to_vec();
    if encoding == UTF_8 {
        content.extend(new.as_bytes());
    } else {
        let order = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        content.extend(new.encode_utf16().flat_map(order));
    }
    disk::replace(path, &content)
}
