//! Turns each finding's remedy into edits that fit its file.

mod guard;
mod scalar;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::Analysis;
use crate::diagnostic::{Diagnostic, Edit, Fix, Remedy};
use crate::source::{FileId, Sources, Span};
use crate::template::tree::ExprKind;
use crate::template::{self, tree};
use crate::yaml::{Editor, Kind, Node, Trail, write};
use scalar::Scalar;

pub fn resolve(analysis: &mut Analysis) {
    let Analysis { sources, diagnostics, program, .. } = analysis;
    let is_yaml = |file: FileId| {
        let extension = sources[file].path.extension().unwrap_or_default();
        file == FileId(0)
            || ["yaml", "yml"].iter().any(|it| extension.eq_ignore_ascii_case(it))
            || program.iter().flat_map(|it| &it.workflows).any(|it| it.file == file)
    };
    let mut editors = FxHashMap::default();
    for found in diagnostics {
        let Some(remedy) = found.remedy.take() else { continue };
        let Some(Span { file, .. }) = place(&remedy) else { continue };
        let editor = match is_yaml(file) {
            true => {
                match editors.entry(file).or_insert_with(|| Editor::new(file, &sources[file])) {
                    Some(editor) => Some(&*editor),
                    None => continue,
                }
            }
            false => None,
        };
        found.fix = fix(&remedy, found, editor, sources).or(found.fix.take());
    }
}

fn place(remedy: &Remedy) -> Option<Span> {
    match remedy {
        Remedy::Rewrite(pieces) => pieces.first().map(|(span, _)| *span),
        Remedy::Remove(span)
        | Remedy::Set(span, ..)
        | Remedy::Append(span, ..)
        | Remedy::Move(span, _)
        | Remedy::MoveLast(span)
        | Remedy::Filter(span, _)
        | Remedy::Guard(span, _) => Some(*span),
    }
}

/// A file that is not YAML, such as a prompt, has no editor.
fn fix(
    remedy: &Remedy,
    found: &Diagnostic,
    editor: Option<&Editor>,
    sources: &Sources,
) -> Option<Fix> {
    let span = place(remedy)?;
    let trail = editor.map(|editor| Trail::to(&editor.root, span.start as usize));
    let scalar = || Scalar::at(span, editor.zip(trail.as_ref()), sources);
    let (title, edits): (String, Vec<Edit>) = match remedy {
        Remedy::Rewrite(pieces) => (rewrite_title(pieces), scalar()?.edits(pieces.clone())?),
        Remedy::Filter(_, filter) => {
            let scalar = scalar()?;
            (format!("add `| {filter}`"), scalar.edits(filtered(&scalar, filter)?)?)
        }
        Remedy::Guard(_, guard) => {
            // Other reads of the same thing are folded into this finding.
            let others = found.related.iter().map(|label| label.span);
            let others = others.filter(|other| sources.slice(*other) == sources.slice(span));
            let scalar = scalar()?;
            let (test, pieces) = guard::pieces(&scalar, span, others, *guard)?;
            (format!("guard it with `{test}`"), scalar.edits(pieces)?)
        }
        Remedy::Remove(_) => ("remove it".to_owned(), vec![editor?.remove(&trail?)?]),
        Remedy::Move(_, keys) => {
            // The keys start at the top of a workflow, not of a file that it includes.
            let editor = editor.filter(|editor| editor.root.get("workflow").is_some())?;
            ("move it there".to_owned(), editor.move_entry(&trail?, keys)?)
        }
        Remedy::MoveLast(_) => {
            ("move it to the end".to_owned(), editor?.move_last(&trail?.parent()?)?)
        }
        Remedy::Set(_, keys, value) => {
            let keys = Vec::from_iter(keys.iter().map(String::as_str));
            let edit = editor?.set(mapping(&trail?)?, &keys, value.clone())?;
            (format!("set `{}` to `{}`", keys.join("."), shown(value)), vec![edit])
        }
        Remedy::Append(_, key, item) => {
            let edit = editor?.append(mapping(&trail?)?, key, item.clone())?;
            (format!("add `{}` to `{key}`", shown(item)), vec![edit])
        }
    };
    Some(Fix { title, edits, certain: false })
}

fn filtered(scalar: &Scalar, filter: &str) -> Option<Vec<(Span, String)>> {
    let nodes = template::parse(scalar.text.trim_end()).ok()?;
    let [tree::Node::Print(expr)] = &nodes[..] else { return None };
    let at = scalar.offsets.span(expr.at.range());
    let (start, end) = (Span { end: at.start, ..at }, Span { start: at.end, ..at });
    // A filter binds tighter than any operator.
    Some(match expr.kind {
        ExprKind::Name(_)
        | ExprKind::Attribute(..)
        | ExprKind::Index(..)
        | ExprKind::Filter(..) => {
            vec![(end, format!(" | {filter}"))]
        }
        _ => vec![(start, "(".to_owned()), (end, format!(") | {filter}"))],
    })
}

fn mapping<'n>(trail: &Trail<'n>) -> Option<&'n Node<'n>> {
    trail.levels.iter().map(|(node, _)| *node).rfind(|node| matches!(node.kind, Kind::Map(_)))
}

fn rewrite_title(pieces: &[(Span, String)]) -> String {
    match pieces {
        [(span, text)] => Fix::suggested(*span, text).title,
        _ => format!(
            "write `{}`",
            Vec::from_iter(pieces.iter().map(|(_, text)| text.as_str())).join("…")
        ),
    }
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| write::flow(value), str::to_owned)
}
