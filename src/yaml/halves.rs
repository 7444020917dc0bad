//! A large workflow is mostly one list under a top-level key, so two threads can each parse half.
//!
//! The parts are joined only if each is faultless. A cut inside a value, or between an anchor and its
//! alias, makes a fault, and the file is then parsed whole.

use std::ops::Range;

use memchr::{memchr_iter, memrchr_iter};

use super::build::{self, Input};
use super::{Document, Kind, Node};
use crate::source::FileId;
use crate::{limits, threads};

/// Below this, starting a thread costs about what it saves.
const SMALLEST: usize = 32 << 10;

pub fn parse(file: FileId, text: &str) -> Option<Document<'_>> {
    let middle = (text.len() >= SMALLEST).then(|| text.floor_char_boundary(text.len() / 2))?;
    parse_around(file, text, later_items(text, middle)?)
}

/// The last items of the list that `at` is in, from a little after `at`.
fn later_items(text: &str, at: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let starts = |from: usize| memchr_iter(b'\n', &bytes[from..]).map(move |at| from + at + 1);
    let is_key = |&line: &usize| {
        !matches!(bytes.get(line), None | Some(b' ' | b'\t' | b'\r' | b'\n' | b'#' | b'-'))
    };
    let key = memrchr_iter(b'\n', &bytes[..at]).map(|at| at + 1).chain([0]).find(is_key)?;
    // A directive holds for all that follows it.
    if text[..key].lines().any(|line| line.starts_with('%')) {
        return None;
    }
    let mut lines = text[key..]
        .lines()
        .filter(|line| line.trim_ascii_start().starts_with(|first| first != '#'));
    lines
        .next()
        .filter(|key| key.starts_with(char::is_alphabetic) && key.trim_end().ends_with(':'))?;
    let first = lines.next()?;
    let dash = first.get(..first.len() - first.trim_start_matches(' ').len() + 2)?;
    let end = starts(at).find(is_key).unwrap_or(text.len());
    // One item must stay with the key.
    let start = starts(at).filter(|&line| text[line..].starts_with(dash)).nth(1)?;
    (dash.ends_with("- ") && start < end).then_some(start..end)
}

fn parse_around(file: FileId, text: &str, items: Range<usize>) -> Option<Document<'_>> {
    let part = |range: Range<usize>, depth| {
        let input = Input { offset: range.start, text: &text[range], depth, hidden: &[] };
        let (part, error) = build::build(file, text, input, |value| value);
        (error.is_none() && part.diagnostics.is_empty() && part.documents <= 1).then_some(part)
    };
    let ((before, after), later) = threads::join(
        || (part(0..items.start, 0), part(items.end..text.len(), 0)),
        || part(items.clone(), 1),
    );
    join(before?, later?, after?)
}

fn join<'a>(
    mut whole: Document<'a>,
    later: Document<'a>,
    after: Document<'a>,
) -> Option<Document<'a>> {
    whole.bytes += later.bytes + after.bytes;
    whole.comments.extend(later.comments.into_iter().chain(after.comments));
    let Node { span, kind: Kind::Map(entries) } = whole.root.as_mut()? else { return None };
    // Entries from a merge key come last, and give way to those that are written.
    let is_in_order = entries.is_sorted_by_key(|entry| entry.key.span.start);
    let list = &mut entries.last_mut()?.value;
    let later = later.root?;
    let (Kind::List(items), Kind::List(more)) = (&mut list.kind, later.kind) else { return None };
    items.extend(more);
    (list.span.end, span.end) = (later.span.end, later.span.end);
    if let Some(after) = after.root {
        let Kind::Map(more) = after.kind else { return None };
        span.end = after.span.end;
        entries.extend(more);
    }
    let mut keys = rustc_hash::FxHashSet::default();
    let is_distinct = entries.iter().all(|entry| keys.insert(entry.key.text()));
    let is_within_limits = whole.bytes <= limits::YAML_NODES * size_of::<Node>();
    (is_in_order && is_distinct && is_within_limits).then_some(whole)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::parse_whole;

    /// Cuts the text at every place, holds each join to the whole, and counts the joins.
    fn joins(text: &str) -> usize {
        let shown = |it: Document| format!("{:?}", (it.root, it.comments, it.diagnostics));
        let whole = shown(parse_whole(FileId(0), text));
        let mut cuts =
            Vec::from_iter(text.char_indices().filter_map(|(at, _)| later_items(text, at)));
        cuts.dedup();
        let joined = cuts.into_iter().filter_map(|items| parse_around(FileId(0), text, items));
        joined.map(|joined| assert_eq!(shown(joined), whole, "{text}")).count()
    }

    #[test]
    fn joined_halves_equal_the_whole() {
        let text = "# é
workflow: {name: a}
agents:
  # The first.
  - name: a
    prompt: |+
      - no item

  - prompt: !file b.md
# A comment at the margin.
  - {name: c,
     prompt: 'two
      lines'}
  - prompt: >2
       é
  - - nested
  - routes:
    - to: a # After it.
output:
  a: 1
";
        assert_eq!(joins(text), 5);
        assert_eq!(joins(&text.replace('\n', "\r\n")), 5);
        assert_eq!(joins(&text.replace("\n  ", "\n")), 5);
        assert_eq!(joins("---\na:\n- 1\n- 2\n- 3"), 2);
        assert_eq!(joins("a:\n  - b:\n  - c:\n  - d:\n\ne:\n"), 2);
    }

    #[test]
    fn what_spans_the_cut_is_left_to_the_whole() {
        let deep = "[".repeat(limits::YAML_DEPTH - 1) + &"]".repeat(limits::YAML_DEPTH - 1);
        for text in [
            "a:\n- &x 1\n- *x\n",
            "a:\n- \"x\n- y\"\n",
            "a:\n- 1\n- 2\na: 3\n",
            "a:\n- 1\n- 2\n---\n- 3\n",
            "%YAML 1.1\n---\na:\n- yes\n- no\n",
            "<<:\n- {a: [1]}\n- {b: 2}\n",
            "<<: {b: [0]}\na:\n- 1\n- 2\n",
            "a: [0] # b:\n- 1\n- 2\n",
            &format!("a:\n- 1\n- {deep}\n"),
        ] {
            assert_eq!(joins(text), 0, "{text}");
        }
    }
}
