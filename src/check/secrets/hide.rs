//! Keeps literal credentials out of excerpts, messages and a plan's sources.

use aho_corasick::{AhoCorasick, MatchKind};

use super::{Search, in_program, recognise, tokens};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::Program;
use crate::source::{Sources, Span};

/// Marks each credential wherever it stands in `sources`, and stars it out of the findings' words.
/// Call it before any finding is allowed, turned off or left out.
pub fn hide(program: Option<&Program>, sources: &mut Sources, findings: &mut [Diagnostic]) {
    let reported = findings.iter().filter(|found| found.rule == rules::LITERAL_SECRET);
    let mut spans: Vec<Span> = reported.map(|found| found.span).collect();
    if program.is_none() {
        spans.extend(tokens(sources));
    }
    let mut values: Vec<&str> = spans.iter().map(|&span| sources.slice(span)).collect();
    if let Some(program) = program.filter(|_| !spans.is_empty()) {
        // An escape in YAML makes the value differ from its source text.
        values.extend(Search::run(program).iter().map(|secret| secret.value));
    }
    if findings.iter().any(|found| !found.rule.allowable) {
        // Part of the workflow may be unread, so the text itself has to tell.
        let lines = sources.iter().flat_map(|(_, file)| file.text.lines());
        values.extend(lines.flat_map(recognise::embedded).map(|(_, value)| value));
    }
    values.retain(|value| !value.is_empty());
    if values.is_empty() {
        return;
    }

    if let Some(search) = search_for(values) {
        for (id, file) in sources.iter() {
            spans.extend(search.find_iter(&*file.text).map(|hit| Span::new(id, hit.range())));
        }
        findings.iter_mut().flat_map(texts).for_each(|text| star_out(&search, text));
    }
    spans.sort();
    spans.dedup_by(|next, kept| {
        let overlaps = next.file == kept.file && next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    sources.mark_secrets(spans);
}

/// Text that describes the program, with its credentials starred out.
pub fn masked(program: &Program, mut text: String) -> String {
    if let Some(search) = search_for(in_program(program)) {
        star_out(&search, &mut text);
    }
    text
}

fn search_for(values: Vec<impl AsRef<[u8]>>) -> Option<AhoCorasick> {
    AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values).ok()
}

/// All that a finding says. A fix's edits stay as they are, since they are written to the file.
fn texts(found: &mut Diagnostic) -> impl Iterator<Item = &mut String> {
    let Diagnostic { message, label, related, notes, help, fix, .. } = found;
    let labels = related.iter_mut().map(|label| &mut label.text).chain(label);
    [message]
        .into_iter()
        .chain(labels)
        .chain(notes)
        .chain(help)
        .chain(fix.as_mut().map(|fix| &mut fix.title))
}

fn star_out(search: &AhoCorasick, text: &mut String) {
    let mut starred = String::new();
    search.replace_all_with(text, &mut starred, |_, _, out| {
        out.push_str("***");
        true
    });
    *text = starred;
}
