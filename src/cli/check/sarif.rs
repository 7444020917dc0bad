//! SARIF 2.1.0, the format of code-scanning services.

use serde_json::{Value, json};

use super::format::{Location, with_advice};
use super::report::{Part, Report};
use crate::diagnostic::{Diagnostic, Fix, Level, Rule, rules};
use crate::source::Span;

pub fn log(report: &Report) -> Value {
    let results: Vec<Value> = report.findings().map(|(part, found)| result(part, found)).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "conductor",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules::all().map(descriptor).collect::<Vec<_>>(),
            }},
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

fn descriptor(rule: &Rule) -> Value {
    let reason = rule.explanation();
    json!({
        "id": rule.name,
        "shortDescription": message(rule.summary),
        "fullDescription": message(&reason),
        "help": { "text": message(&reason)["text"], "markdown": message(&reason)["text"] },
        "defaultConfiguration": {
            "enabled": rule.level != Level::Off,
            "level": rule.level.max(Level::Warning),
        },
    })
}

fn result(part: &Part, found: &Diagnostic) -> Value {
    let related = found.related.iter().enumerate().map(|(id, label)| {
        json!({ "id": id, "physicalLocation": location(label.span, part), "message": message(&label.text) })
    });
    json!({
        "ruleId": found.rule.name,
        "ruleIndex": rules::all().position(|rule| rule == found.rule),
        "level": found.level,
        "message": message(&with_advice(found)),
        "locations": [{ "physicalLocation": location(found.span, part) }],
        "relatedLocations": related.collect::<Vec<_>>(),
        "fixes": found.fix.iter().filter_map(|fix| repair(fix, part)).collect::<Vec<_>>(),
    })
}

fn repair(fix: &Fix, part: &Part) -> Option<Value> {
    let by_file = fix.edits.chunk_by(|a, b| a.span.file == b.span.file).map(|edits| {
        let replacements = edits.iter().map(|edit| {
            json!({ "deletedRegion": location(edit.span, part)["region"], "insertedContent": { "text": edit.text } })
        });
        json!({
            "artifactLocation": location(edits[0].span, part)["artifactLocation"],
            "replacements": replacements.collect::<Vec<_>>(),
        })
    });
    let changes: Vec<Value> = by_file.collect();
    (!changes.is_empty())
        .then(|| json!({ "description": message(&fix.title), "artifactChanges": changes }))
}

fn location(span: Span, part: &Part) -> Value {
    let Location { file, line, column, end_line, end_column } = Location::in_workspace(span, part);
    let encode = |byte: u8| match byte {
        b'/' | b'.' | b'-' | b'_' | b'~' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    json!({
        "artifactLocation": { "uri": file.bytes().map(encode).collect::<String>() },
        "region": { "startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column },
    })
}

/// In SARIF, `{0}` is a placeholder and `[text](target)` is a link.
fn message(text: &str) -> Value {
    let text = text.replace('{', "{{").replace('}', "}}");
    let text =
        if text.contains("](") { text.replace('[', "\\[").replace(']', "\\]") } else { text };
    json!({ "text": text })
}
