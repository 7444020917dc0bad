//! A finding's fix as edits to one file, and which of them can be made together.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::cli::check::report::{Part, Report};
use crate::cli::disk::Disk;
use crate::diagnostic::{Diagnostic, rules};
use crate::source::Files;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Repair {
    pub path: PathBuf,
    edits: Vec<(Range<usize>, String)>,
    pub finding: Finding,
    /// Where the finding is.
    place: Range<usize>,
}

/// What stays the same about a finding when the text around it is edited.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Finding {
    path: PathBuf,
    rule: &'static str,
    is_error: bool,
    message: String,
}

impl Finding {
    pub fn of(part: &Part, found: &Diagnostic) -> Self {
        Self {
            path: part.real_path(found.span).to_owned(),
            rule: found.rule.name,
            is_error: found.is_error(),
            message: found.message.clone(),
        }
    }
}

impl Repair {
    pub fn of(part: &Part, found: &Diagnostic, disk: &Disk) -> Option<Self> {
        let edits = &found.fix.as_ref()?.edits;
        let first = edits.first()?.span;
        let (path, text) = (part.real_path(first), &part.sources[first.file].text);
        let sound = disk.read(path).is_ok_and(|now| Arc::ptr_eq(&now, text) || now == *text)
            && (edits.iter())
                .all(|edit| edit.span.file == first.file && text.get(edit.span.range()).is_some());
        let mut edits: Vec<_> =
            edits.iter().map(|edit| (edit.span.range(), edit.text.clone())).collect();
        edits.sort_by_key(|(range, _)| range.start);
        let apart = edits.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start);
        let (finding, place) = (Finding::of(part, found), found.span.range());
        (sound && apart).then(|| Self { path: path.to_owned(), edits, finding, place })
    }

    /// Whether the new text has a finding of its own, as when another use of the old text was right.
    pub fn causes_finding(&self, written: Range<usize>, after: &Report) -> bool {
        after.findings().any(|(part, found)| {
            let at = found.span.range();
            (found.rule.name == self.finding.rule
                || found.rule == rules::INVALID_YAML
                || found.rule == rules::DUPLICATE_KEY)
                && at.start < written.end
                && written.start < at.end
                && part.real_path(found.span) == self.path
        })
    }

    fn extent(&self) -> Range<usize> {
        self.edits[0].0.start..self.edits[self.edits.len() - 1].0.end
    }
}

/// Those that can be applied together, in the order of their places.
pub fn compatible(repairs: impl Iterator<Item = Repair>) -> Vec<Repair> {
    let mut all = Vec::from_iter(repairs);
    let bounds = |repair: &Repair| (repair.extent().start, repair.extent().end, repair.place.start);
    all.sort_by(|a, b| (&a.path, bounds(a)).cmp(&(&b.path, bounds(b))));
    all.dedup_by(|a, b| (&a.path, &a.edits) == (&b.path, &b.edits));

    let mut chosen: Vec<Repair> = Vec::new();
    let mut all = all.into_iter().peekable();
    while let Some(repair) = all.next() {
        // Text that is used twice, through an alias or a shared file, may get two different fixes.
        // Two additions at one place are no rivals.
        let is_rival = |other: &Repair| {
            (&other.path, other.extent(), &other.place)
                == (&repair.path, repair.extent(), &repair.place)
                && !repair.extent().is_empty()
        };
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
pub fn apply(repairs: &[Repair], text: &str, written: &mut Vec<Range<usize>>) -> Arc<str> {
    let (mut new, mut copied) = (String::with_capacity(text.len()), 0);
    let line_end = line_end(text);
    for repair in repairs {
        let start = new.len() + repair.extent().start - copied;
        for (range, replacement) in &repair.edits {
            new += &text[copied..range.start];
            new += &replacement.replace("\r\n", "\n").replace('\n', line_end);
            copied = range.end;
        }
        written.push(start..new.len());
    }
    (new + &text[copied..]).into()
}

/// That of the first line.
pub fn line_end(text: &str) -> &'static str {
    match text.find(['\r', '\n']).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    }
}
