//! Changes to a file's data as small edits to its text, in the style that the file has there.
//!
//! An edit's lines end in `\n`; whoever applies it converts them. `None` means that the change
//! cannot be made at that place without harm to something else.

use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::{Entry, Kind, Node, Style, Trail, write};
use crate::diagnostic::Edit;
use crate::source::{FileId, SourceFile, Span};

pub struct Editor<'a> {
    pub root: Node<'a>,
    source: &'a SourceFile,
    comments: Vec<Span>,
    /// The nodes that an alias or a merge key uses again.
    shared: OnceCell<FxHashSet<Span>>,
}

impl<'a> Editor<'a> {
    pub fn new(file: FileId, source: &'a SourceFile) -> Option<Self> {
        let document = super::parse(file, &source.text);
        let root = document.root.filter(|_| document.complete)?;
        Some(Self { root, source, comments: document.comments, shared: OnceCell::new() })
    }

    /// Sets the value under `keys`, and makes the mappings on the way that are missing.
    pub fn set(&self, map: &Node, keys: &[&str], value: Value) -> Option<Edit> {
        let (key, rest) = keys.split_first()?;
        let nested = || rest.iter().rfold(value.clone(), |inner, key| json!({ *key: inner }));
        if self.is_shared(map) {
            return None;
        }
        // A key that a mapping only merges in can be overridden, but not extended.
        let Some(entry) = map.entry(key).filter(|entry| is_own(map, entry)) else {
            let is_merged = map.entry(key).is_some();
            return self.add_entry(map, key, &nested()).filter(|_| !is_merged || rest.is_empty());
        };
        match &entry.value.kind {
            Kind::Map(_) if !rest.is_empty() => self.set(&entry.value, rest, value),
            Kind::Scalar(scalar)
                if scalar.style != Style::Block && (rest.is_empty() || entry.value.is_null()) =>
            {
                self.replace_value(map, entry, &nested())
            }
            _ => None,
        }
    }

    /// Adds an item to the end of the list under `key`, and makes that list if it is missing.
    /// A list that an alias gives grows where its anchor is.
    pub fn append(&self, map: &Node, key: &str, item: Value) -> Option<Edit> {
        let list = match map.get(key) {
            Some(list @ Node { kind: Kind::List(_), .. }) => list,
            Some(other) if !other.is_null() => return None,
            _ => return self.set(map, &[key], json!([item])),
        };
        if self.is_flow(list) {
            return Some(self.add_in_flow(list, self.in_flow(&item)));
        }
        let (last, column) = self.end_of_list(list)?;
        Some(self.add_line(last, column, &write::item(&item, column)))
    }

    /// Removes the entry or the item at the end of `trail`. A mapping that it would leave empty goes too.
    pub fn remove(&self, trail: &Trail) -> Option<Edit> {
        let &(parent, key) = trail.levels.last()?;
        let entry = key.and_then(|key| parent.entry(key));
        let (first, value) = entry.map_or((trail.node, trail.node), |it| (&it.key, &it.value));
        if self.is_shared(first) || self.holds_shared(value) {
            return None;
        }
        let range = match &parent.kind {
            Kind::List(items) if items.len() == 1 => return None,
            Kind::Map(entries)
                if entries.len() == 1 && trail.parent()?.levels.last()?.1.is_some() =>
            {
                return self.remove(&trail.parent()?);
            }
            _ if self.is_flow(parent) => self.removal_in_flow(first, value)?,
            _ => self.removal_in_block(first, parent, entry.is_some())?,
        };
        Some(self.edit(range, String::new()))
    }

    /// Moves the item at the end of `trail` to the end of its list.
    pub fn move_last(&self, trail: &Trail) -> Option<Vec<Edit>> {
        let &(list, None) = trail.levels.last()? else { return None };
        let removal = self.remove(trail)?;
        // The edit would show it.
        if removal.span.range().any(|at| self.source.is_secret(at)) {
            return None;
        }
        let addition = if self.is_flow(list) {
            self.add_in_flow(list, self.source.text[trail.node.span.range()].to_owned())
        } else {
            let lines = self.source.text[removal.span.range()].trim_end_matches(['\r', '\n']);
            self.add_line(self.end_of_list(list)?.0, 0, lines)
        };
        Some(vec![removal, addition])
    }

    /// Moves the entry at the end of `trail` to the mapping under `home`, unless that has its key.
    /// The value is written anew, so it must be plain data without a comment.
    pub fn move_entry(&self, trail: &Trail, home: &[&str]) -> Option<Vec<Edit>> {
        let &(parent, Some(key)) = trail.levels.last()? else { return None };
        let keys = [home, &[key]].concat();
        let (removal, value) = (self.remove(trail)?, super::data::value(parent.get(key)?).ok()?);
        let removed = removal.span.range();
        if keys.iter().try_fold(&self.root, |map, key| map.get(key)).is_some()
            || self.comments.iter().any(|comment| removed.contains(&(comment.start as usize)))
            || removed.clone().any(|at| self.source.is_secret(at))
        {
            return None;
        }
        let addition = self.set(&self.root, &keys, value.to_value())?;
        let at = addition.span.start as usize;
        Some(match addition.text.strip_prefix('\n') {
            _ if at < removed.start => vec![addition, removal],
            _ if at > removed.end => vec![removal, addition],
            // It was the last entry of the mapping that gains one.
            Some(lines) => vec![self.edit(removed, format!("{lines}\n"))],
            None if at == removed.end => vec![self.edit(removed, addition.text)],
            None => return None,
        })
    }

    /// Whether the node stands between brackets.
    pub fn is_in_flow(&self, trail: &Trail) -> bool {
        trail.levels.last().is_some_and(|(parent, _)| self.is_flow(parent))
    }

    fn add_entry(&self, map: &Node, key: &str, value: &Value) -> Option<Edit> {
        if self.is_flow(map) {
            let text = format!("{}: {}", self.in_flow(&key.into()), self.in_flow(value));
            return matches!(map.kind, Kind::Map(_)).then(|| self.add_in_flow(map, text));
        }
        let last = map.entries().iter().rfind(|entry| is_own(map, entry))?;
        let (line, column) = self.position(&last.key);
        let line = self.last_line(line, |line| indent(line) >= column);
        Some(self.add_line(line, column, &write::entry(key, value, column)))
    }

    fn replace_value(&self, map: &Node, entry: &Entry, value: &Value) -> Option<Edit> {
        let after_key = entry.key.span.end as usize;
        let colon = after_key + self.source.text[after_key..].find(':')?;
        let end =
            if entry.value.span.is_empty() { colon + 1 } else { entry.value.span.end as usize };
        if self.is_shared(&entry.value) || end <= colon {
            return None;
        }
        Some(match self.is_flow(map) {
            true => self.edit(colon + 1..end, format!(" {}", self.in_flow(value))),
            false => {
                let text = write::entry(entry.key.text()?, value, self.position(&entry.key).1);
                self.edit(entry.key.span.start as usize..end, text)
            }
        })
    }

    /// After the last item, on a line of its own if the closing bracket has one.
    fn add_in_flow(&self, collection: &Node, text: String) -> Edit {
        let closer = collection.span.end as usize - 1;
        let end = self.token_end_before(closer);
        let (before, line) = (&self.source.text[..end], self.source.line_of(end as u32));
        let is_spread = self.source.line_of(closer as u32) > line;
        let gap = match is_spread {
            true => format!("\n{:1$}", "", indent(self.source.line(line))),
            false => " ".to_owned(),
        };
        let text = match before.chars().next_back() {
            _ if end == collection.span.start as usize + 1 => text,
            Some(',') if is_spread => {
                return self.add_line(line, indent(self.source.line(line)), &(text + ","));
            }
            Some(',') => format!("{gap}{text}"),
            _ => format!(",{gap}{text}"),
        };
        self.edit(end..end, text)
    }

    fn add_line(&self, after: usize, column: usize, text: &str) -> Edit {
        let end = self.source.line_start(after) + self.source.line(after).len();
        self.edit(end..end, format!("\n{:column$}{text}", ""))
    }

    /// With one of the commas beside it.
    fn removal_in_flow(&self, first: &Node, last: &Node) -> Option<Range<usize>> {
        let (start, end) = (first.span.start as usize, last.span.end as usize);
        let (before, text) = (self.token_end_before(start), &*self.source.text);
        match text.get(end..).filter(|_| !last.span.is_empty())?.trim_start().strip_prefix(',') {
            Some(rest) => Some(start..text.len() - rest.trim_start().len()),
            None if !text[..before].ends_with(',') => Some(start..end),
            None => text[before..start].trim().is_empty().then(|| before - 1..end),
        }
    }

    fn removal_in_block(
        &self,
        first: &Node,
        parent: &Node,
        is_entry: bool,
    ) -> Option<Range<usize>> {
        let (line, own_column) = self.position(first);
        let lead = self.source.line(line).get(..own_column)?.trim();
        let column = if is_entry { own_column } else { indent(self.source.line(line)) };
        let last = self.last_line(line, |line| {
            let closes = line.trim_start().starts_with([']', '}']);
            indent(line) > column
                || (indent(line) == column && (closes || (is_entry && starts_an_item(line))))
        });
        match (lead, is_entry) {
            ("", true) | ("-", false) => {
                Some(self.source.line_start(line)..self.source.line_start(last + 1))
            }
            // The next key moves up behind the dash.
            ("-", true) => {
                let next = self.source.line(last + 1);
                (parent.entries().len() > 1 && indent(next) == column && self.has_content(last + 1))
                    .then(|| first.span.start as usize..self.source.line_start(last + 1) + column)
            }
            _ => None,
        }
    }

    /// The last line of a list in block style, and the column of its dashes.
    fn end_of_list(&self, list: &Node) -> Option<(usize, usize)> {
        let first = (self.source.line_of(list.span.start)..self.source.line_starts().len())
            .find(|&index| starts_an_item(self.source.line(index)))?;
        let column = indent(self.source.line(first));
        let belongs =
            |line: &str| indent(line) > column || (indent(line) == column && starts_an_item(line));
        Some((self.last_line(first, belongs), column))
    }

    /// The last line of the run from `first` whose lines `belong`, without comments that follow it.
    fn last_line(&self, first: usize, belongs: impl Fn(&str) -> bool) -> usize {
        let ends_the_document = |line: &str| line.starts_with("---") || line.starts_with("...");
        let lines = self.source.line_starts().len();
        let last = (first + 1..lines)
            .filter(|&index| self.has_content(index))
            .take_while(|&index| {
                belongs(self.source.line(index)) && !ends_the_document(self.source.line(index))
            })
            .last()
            .unwrap_or(first);
        // The blank lines after a `|+` block are part of its text.
        let end = self.source.line_start(last) + self.source.line(last).trim_end().len();
        let kept = Trail::to(&self.root, end).node.scalar().filter(|it| it.style == Style::Block);
        let breaks = kept.map_or(0, |it| it.text.len() - it.text.trim_end_matches('\n').len());
        last + breaks.saturating_sub(1)
    }

    fn has_content(&self, index: usize) -> bool {
        let line = self.source.line(index);
        let start = (self.source.line_start(index) + line.len() - line.trim_start().len()) as u32;
        !line.trim().is_empty()
            && self.comments.binary_search_by_key(&start, |it| it.start).is_err()
    }

    /// Where the last text before `offset` ends that is neither blank nor a comment.
    fn token_end_before(&self, offset: usize) -> usize {
        let mut end = self.source.text[..offset].trim_ascii_end().len();
        while let Some(comment) =
            self.comments[..self.comments.partition_point(|it| (it.start as usize) < end)].last()
            && comment.end as usize >= end
        {
            end = self.source.text[..comment.start as usize].trim_ascii_end().len();
        }
        end
    }

    /// The line and the column, from 0. Only blanks and dashes come before a node in block style.
    fn position(&self, node: &Node) -> (usize, usize) {
        let line = self.source.line_of(node.span.start);
        (line, node.span.start as usize - self.source.line_start(line))
    }

    fn is_flow(&self, collection: &Node) -> bool {
        let text = &self.source.text[collection.span.range()];
        match &collection.kind {
            // A list in block style may start where its first item does.
            Kind::List(items) => {
                text.starts_with('[')
                    && items.first().is_none_or(|it| it.span.start != collection.span.start)
            }
            _ => text.starts_with('{'),
        }
    }

    /// A file that is written as JSON stays JSON.
    fn in_flow(&self, value: &Value) -> String {
        let first_key = self.root.entries().first().and_then(|entry| entry.key.scalar());
        match self.is_flow(&self.root)
            && first_key.is_some_and(|key| key.style == Style::DoubleQuoted)
        {
            true => value.to_string(),
            false => write::flow(value),
        }
    }

    fn is_shared(&self, node: &Node) -> bool {
        let find = || {
            let (mut seen, mut shared) = (FxHashSet::default(), FxHashSet::default());
            walk(&self.root, &mut |node| {
                // A collection with one child can have that child's span.
                if !node.span.is_empty()
                    && !seen.insert((node.span, std::mem::discriminant(&node.kind)))
                {
                    shared.insert(node.span);
                }
            });
            shared
        };
        self.shared.get_or_init(find).contains(&node.span)
    }

    fn holds_shared(&self, node: &Node) -> bool {
        let mut holds = false;
        walk(node, &mut |inner| holds |= self.is_shared(inner));
        holds
    }

    fn edit(&self, range: Range<usize>, text: String) -> Edit {
        Edit { span: Span::new(self.root.span.file, range), text }
    }
}

/// Whether the entry is written in `map`, and not merged into it.
fn is_own(map: &Node, entry: &Entry) -> bool {
    entry.key.span.start >= map.span.start
}

fn walk<'a>(node: &Node<'a>, visit: &mut impl FnMut(&Node<'a>)) {
    visit(node);
    match &node.kind {
        Kind::List(items) => items.iter().for_each(|item| walk(item, visit)),
        Kind::Map(entries) => {
            entries.iter().flat_map(|it| [&it.key, &it.value]).for_each(|it| walk(it, visit))
        }
        _ => {}
    }
}

fn starts_an_item(line: &str) -> bool {
    line.trim_start()
        .strip_prefix('-')
        .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `text` after a change to the node that follows its `^`, or to the mapping with that key.
    fn edited(text: &str, change: impl Fn(&Editor, &Trail) -> Option<Edit>) -> Option<String> {
        let (at, mut text) = (text.find('^').unwrap(), text.replace('^', ""));
        let source = SourceFile::new("w.yaml".into(), text.as_str().into());
        let editor = Editor::new(FileId(0), &source).unwrap();
        let edit = change(&editor, &Trail::to(&editor.root, at))?;
        text.replace_range(edit.span.range(), &edit.text);
        Some(text)
    }

    #[track_caller]
    fn assert_edits(change: impl Fn(&Editor, &Trail) -> Option<Edit>, cases: &[(&str, &str)]) {
        let wrong = cases.iter().filter_map(|(before, after)| {
            let got = edited(before, &change).unwrap_or_default();
            (got != *after).then(|| format!("{before:?} gave {got:?}"))
        });
        assert_eq!(Vec::from_iter(wrong), [""; 0]);
    }

    #[test]
    fn an_item_is_added_in_the_style_of_its_list() {
        assert_edits(
            |editor, trail| editor.append(trail.levels.last()?.0, "l", "x?".into()),
            &[
                (
                    "^l:\n  - a  # one\n\n# next\nm: 1\n",
                    "l:\n  - a  # one\n  - x?\n\n# next\nm: 1\n",
                ),
                ("^l:\n- [a]\n- |\n  # text\nm: 1", "l:\n- [a]\n- |\n  # text\n- x?\nm: 1"),
                ("^l:\n- [a]\n", "l:\n- [a]\n- x?\n"),
                ("^l:\n  - |+\n    a\n\nm: 1\n", "l:\n  - |+\n    a\n\n  - x?\nm: 1\n"),
                ("^l: []", "l: [\"x?\"]"),
                ("^l: &l [ a ] # c", "l: &l [ a, \"x?\" ] # c"),
                ("^l: [\n  a, # one\n]", "l: [\n  a, # one\n  \"x?\",\n]"),
                ("^l: [\n  a\n  # b\n]", "l: [\n  a,\n  \"x?\"\n  # b\n]"),
                ("a: &a\n  - b\n^l: *a\n", "a: &a\n  - b\n  - x?\nl: *a\n"),
                ("a: &a b\n^l:\n  - c\n  - *a\n", "a: &a b\nl:\n  - c\n  - *a\n  - x?\n"),
                ("^l:\nm: 1\n", "l: [\"x?\"]\nm: 1\n"),
                ("- ^a: 1\n  b:\n- c\n", "- a: 1\n  b:\n  l: [\"x?\"]\n- c\n"),
                ("{\"^a\": 1}", "{\"a\": 1, \"l\": [\"x?\"]}"),
                ("^l: text", ""),
            ],
        );
    }

    #[test]
    fn a_value_is_set_with_the_mappings_that_lead_to_it() {
        assert_edits(
            |editor, trail| editor.set(trail.levels.last()?.0, &["m", "k"], 2.into()),
            &[
                ("^a: 1\n...\n", "a: 1\nm:\n  k: 2\n...\n"),
                ("^m:\n    k: 1 # few\n", "m:\n    k: 2 # few\n"),
                ("^m:\n    o: |\n      a\n\nz: 1", "m:\n    o: |\n      a\n    k: 2\n\nz: 1"),
                ("^m: {o: 1}", "m: {o: 1, k: 2}"),
                ("^m: null\n", "m:\n  k: 2\n"),
                ("{^m: {k: 1}}", "{m: {k: 2}}"),
                (
                    "a: &a {k: 1}\n^m:\n  o: 1\n  <<: *a\n",
                    "a: &a {k: 1}\nm:\n  o: 1\n  <<: *a\n  k: 2\n",
                ),
                ("a: &a {k: 1}\n^m: *a\n", ""),
            ],
        );
    }

    #[test]
    fn an_entry_or_an_item_is_removed_whole() {
        assert_edits(
            |editor, trail| editor.remove(trail),
            &[
                ("a: 1\r\n^b: |\r\n  x\r\n\r\n  # y\r\n# c\r\nc: 3", "a: 1\r\n# c\r\nc: 3"),
                ("^a:\n- 1\n- 2\nb: [\n  1\n]\n", "b: [\n  1\n]\n"),
                ("- ^a: 1\n  b: 2\n", "- b: 2\n"),
                ("a:\n  b:\n    ^c: 1\nd: 2\n", "d: 2\n"),
                ("{a: 1, ^b: [2], c: 3}", "{a: 1, c: 3}"),
                ("{a: 1, ^b: 2}", "{a: 1}"),
                ("- a\n- ^b\n- c\n", "- a\n- c\n"),
                ("a: [^b]\nc: 1", ""),
                ("^a: &a 1\nb: *a\n", ""),
                ("a: &a {^x: 1, y: 2}\nb: {<<: *a}\n", ""),
            ],
        );
    }
}
