//! `# conductor: allow[RULE] reason`, and the same in a Jinja comment.

use std::ops::Range;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::{Analysis, Settings};
use crate::diagnostic::{Diagnostic, Fix, Rule, rules};
use crate::limits;
use crate::source::{FileId, Sources, Span, normalize};

const MARKER: &str = "conductor:";

/// One rule named in one comment.
struct Allow {
    rule: &'static Rule,
    name: Span,
    /// The text that goes if it is not needed.
    removable: Option<Span>,
    used: bool,
}

/// Offsets that a comment covers, with the index of its [`Allow`].
type Covered = (Range<u32>, usize);

/// Drops the findings that comments allow, and reports the comments that do nothing.
pub fn apply(analysis: &mut Analysis, yaml_comments: &[Span], settings: &Settings) {
    let Analysis { sources, diagnostics, links, allowed, .. } = analysis;
    let mut allows = Vec::new();
    let mut covered: FxHashMap<(FileId, &str), Vec<Covered>> = FxHashMap::default();
    for comment in comments(sources, yaml_comments) {
        let named = named_rules(&comment, sources, diagnostics);
        let reach = comment.covered_spans(sources, links);
        let is_alone = named.len() == 1;
        for (rule, name) in named {
            for span in &reach {
                let range = (span.start..span.end, allows.len());
                covered.entry((span.file, rule.name)).or_default().push(range);
            }
            let removable = if is_alone {
                comment.with_its_blanks(sources)
            } else {
                Some(with_its_comma(name, sources))
            };
            allows.push(Allow { rule, name, removable, used: false });
        }
    }

    let mut is_allowed = |found: &Diagnostic, allows: &mut [Allow]| {
        let ranges = covered.get(&(found.span.file, found.rule.name)).into_iter().flatten();
        let mut hits = ranges.filter(|(range, _)| range.contains(&found.span.start)).peekable();
        let any = hits.peek().is_some();
        hits.for_each(|&(_, index)| allows[index].used = true);
        allowed.extend(any.then(|| found.rule.name.to_owned()));
        any
    };
    diagnostics.retain(|found| !is_allowed(found, &mut allows));

    // After an error that leaves part of the workflow unread, a comment may only seem to be unused.
    if diagnostics.iter().any(Diagnostic::may_hide_others) {
        return;
    }
    let other_provider = settings.lower.provider.is_some();
    let unused: Vec<Diagnostic> = (allows.iter())
        .filter(|allow| !allow.used && allow.rule != rules::UNUSED_ALLOW)
        .filter(|allow| !(other_provider && rules::is_on_providers(allow.rule)))
        .map(|allow| {
            let message = format!("there is no `{}` here to allow", allow.rule.name);
            let found = Diagnostic::new(rules::UNUSED_ALLOW, allow.name, message)
                .help("remove it, or move it to the line of the finding or the line above");
            Diagnostic { fix: allow.removable.map(|span| Fix::suggested(span, "")), ..found }
        })
        .collect();
    diagnostics.extend(unused.into_iter().filter(|found| !is_allowed(found, &mut allows)));
}

/// A comment that is addressed to us.
struct Comment {
    whole: Span,
    /// What follows `conductor:`.
    body: Span,
    in_yaml: bool,
}

fn comments(sources: &Sources, yaml_comments: &[Span]) -> Vec<Comment> {
    let mut yaml_comments = yaml_comments.to_vec();
    yaml_comments.sort();
    let mut found = Vec::new();
    for (id, file) in sources.iter() {
        let mut last_close = None;
        for at in memchr::memmem::find_iter(file.text.as_bytes(), MARKER) {
            let before = file.text[..at].trim_end_matches([' ', '\t']);
            let body = at + MARKER.len();
            let started =
                yaml_comments.partition_point(|span| (span.file, span.start) <= (id, at as u32));
            let around = yaml_comments[..started].last().filter(|span| span.touches(id, at as u32));
            match around {
                Some(&whole) if before.ends_with('#') && !before.ends_with("{#") => {
                    found.push(Comment {
                        whole,
                        body: Span { start: body as u32, ..whole },
                        in_yaml: true,
                    });
                }
                Some(_) => {}
                None => {
                    let Some(opening) = before.trim_end_matches(['-', '+']).strip_suffix("{#")
                    else {
                        continue;
                    };
                    if last_close.is_none_or(|close| close < body) {
                        let Some(length) = file.text[body..].find("#}") else { break };
                        last_close = Some(body + length);
                        let whole = Span::new(id, opening.len()..body + length + "#}".len());
                        found.push(Comment {
                            whole,
                            body: Span::new(id, body..body + length),
                            in_yaml: false,
                        });
                    }
                }
            }
        }
    }
    found
}

/// The rules that a comment allows, each with the place of its name.
fn named_rules(
    comment: &Comment,
    sources: &Sources,
    out: &mut Vec<Diagnostic>,
) -> Vec<(&'static Rule, Span)> {
    let body = sources.slice(comment.body);
    // Prose may start with our name too.
    let Some(rest) = body.trim_start().strip_prefix("allow") else { return Vec::new() };
    let list = rest.trim_start().strip_prefix('[');
    let Some((list, (names, _))) = list.and_then(|list| Some((list, list.split_once(']')?))) else {
        let found =
            Diagnostic::new(rules::INVALID_ALLOW, comment.whole, "this comment names no rule");
        out.push(found.help("write `conductor: allow[RULE] reason`"));
        return Vec::new();
    };
    let mut start = comment.body.end as usize - list.len();
    let mut named = Vec::new();
    for written in names.split(',') {
        let (name, at) = (written.trim(), start + written.len() - written.trim_start().len());
        let span = Span::new(comment.body.file, at..at + name.len());
        start += written.len() + 1;
        match rules::allowable(name) {
            Ok(rule) => named.push((rule, span)),
            Err(message) => out.push(Diagnostic::new(rules::INVALID_ALLOW, span, message)),
        }
    }
    named
}

/// A name in a list of several.
fn with_its_comma(name: Span, sources: &Sources) -> Span {
    let text = &*sources[name.file].text;
    let (before, after) = (&text[..name.start as usize], &text[name.end as usize..]);
    match after.trim_start().strip_prefix(',') {
        Some(rest) => Span { end: (text.len() - rest.trim_start().len()) as u32, ..name },
        None => Span { start: before.trim_end().trim_end_matches(',').len() as u32, ..name },
    }
}

impl Comment {
    /// `None` if the comment does more than allow: it strips blanks, or other words precede ours.
    fn with_its_blanks(&self, sources: &Sources) -> Option<Span> {
        let (file, text) = (&sources[self.whole.file], sources.slice(self.whole));
        if !self.in_yaml {
            return (!text.starts_with("{#-") && !text.ends_with("-#}")).then_some(self.whole);
        }
        let line = file.line_of(self.whole.start);
        let start = file.line_start(line);
        let range = match file.text[start..self.whole.start as usize].trim_end().len() {
            0 => start..file.line_start(line + 1),
            code => start + code..self.whole.end as usize,
        };
        let is_ours = text.trim_start_matches(['#', ' ', '\t']).starts_with(MARKER);
        is_ours.then(|| Span::new(self.whole.file, range))
    }

    /// The text that it covers: its own line, or the next if it stands alone. On a key, that takes
    /// in the rest of a value of several lines, and a file given with `!file`.
    fn covered_spans(&self, sources: &Sources, links: &[(Span, PathBuf)]) -> Vec<Span> {
        let (id, file) = (self.whole.file, &sources[self.whole.file]);
        let lines = file.line_starts().len();
        let (own, last_own) = (file.line_of(self.whole.start), file.line_of(self.whole.end));
        let before = &file.text[file.line_start(own)..self.whole.start as usize];
        let after = &file.text[self.whole.end as usize..file.line_start(last_own + 1)];
        let is_comment = |line: &str| match self.in_yaml {
            true => line.starts_with('#'),
            false => line.starts_with("{#") && line.ends_with("#}"),
        };
        let (first, code) = if before.trim().is_empty() && after.trim().is_empty() {
            let has_code = |&index: &usize| {
                let line = file.line(index).trim();
                !line.is_empty() && !is_comment(line)
            };
            let next =
                (last_own + 1..lines).take(limits::ALLOW_GAP_LINES).find(has_code).unwrap_or(lines);
            (next, file.line(next))
        } else {
            (own, before)
        };
        let continues = |index: &usize| {
            let line = file.line(*index);
            line.trim().is_empty() || value_indent(code).is_some_and(|least| indent(line) >= least)
        };
        let more = if self.in_yaml { (first + 1..lines).take_while(continues).count() } else { 0 };
        let end = file.line_start(first.max(last_own) + 1 + more);
        let here = Span::new(id, file.line_start(first)..end);

        let linked = (links.iter())
            .filter(|(link, _)| {
                (code.contains("!file") || code.contains("!yamlfile"))
                    && here.touches(link.file, link.start)
            })
            .filter_map(|(_, path)| {
                sources.iter().find(|(_, file)| normalize(&file.path) == normalize(path))
            })
            .map(|(id, file)| Span::new(id, 0..file.text.len() + 1));
        std::iter::once(here).chain(linked).collect()
    }
}

/// How far the further lines of a value that starts on this line are indented, at least.
/// `None` if no value starts here, as when a list or a mapping follows.
fn value_indent(line: &str) -> Option<usize> {
    let content = line.trim_start_matches([' ', '-']);
    let column = line.len() - content.len();
    let content = content.split(" #").next().unwrap_or(content).trim_end();
    let has_key = !content.starts_with(['"', '\'', '[', '{']) && content.contains(": ");
    match has_key {
        true => Some(column + 1),
        false => (!content.ends_with(':')).then(|| indent(line) + 1),
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
