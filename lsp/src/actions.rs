//! Quick fixes: a finding's own, and a comment that allows its rule.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use tower_lsp_server::ls_types::{CodeAction, CodeActionKind, Range, TextEdit, WorkspaceEdit};

use super::diagnostics::Locator;
use super::grammar;
use super::templates::{self, Code};
use super::trail::Trail;
use super::view::{View, Want};
use super::workspace::{File, Workspace};
use crate::diagnostic::{Edit, Fix, Rule};
use crate::ir::Quoting;
use crate::source::{FileId, Span};
use crate::{template, yaml};

pub fn quick_fixes(workspace: &mut Workspace, file: &File, range: Range) -> Vec<CodeAction> {
    while workspace.advance() {}
    let (report, texts) = (workspace.report(), workspace.texts());
    let line = |offset: u32| file.lines.line_of(offset as usize) as u32;
    let is_asked =
        |span: Span| line(span.start) <= range.end.line && range.start.line <= line(span.end);
    let mut locator = Locator::new(workspace);
    let (mut fixes, mut allowances) = (Vec::new(), Vec::new());
    for part in &report.parts {
        let mut view = None;
        let findings =
            part.diagnostics.iter().filter(|found| part.real_path(found.span) == file.path);
        for found in findings.filter(|found| is_asked(found.span)) {
            let converted = locator.convert(part, found).map(|(_, converted)| vec![converted]);
            let action = |fix: &Fix, edit| CodeAction {
                title: fix.title.clone(),
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: converted.clone(),
                edit: Some(edit),
                is_preferred: Some(fix.certain),
                ..CodeAction::default()
            };
            for fix in found.fix.iter().chain(&found.other_fixes) {
                let source = |span: Span| (part.real_path(span), &part.sources[span.file].text);
                fixes.push(action(fix, to_edit(fix, &mut locator, source)));
            }
            if found.rule.allowable {
                let root = part.real_path(Span::default());
                let view = &*view.get_or_insert_with(|| View::new(root, &texts, &Want::Structure));
                let place = view.id(&file.path).map(|file| Span { file, ..found.span });
                if let Some(fix) = place.and_then(|place| allow(view, place, found.rule)) {
                    let source = |span: Span| (view.path(span.file), view.text(span.file));
                    allowances.push(action(&fix, to_edit(&fix, &mut locator, source)));
                }
            }
        }
    }
    let mut actions: Vec<CodeAction> = Vec::new();
    for action in fixes.into_iter().chain(allowances) {
        if actions.iter().all(|other| other.edit != action.edit) {
            actions.push(action);
        }
    }
    actions
}

fn to_edit<'s>(
    fix: &Fix,
    locator: &mut Locator,
    source: impl Fn(Span) -> (&'s Path, &'s Arc<str>),
) -> WorkspaceEdit {
    let mut changes: HashMap<_, Vec<_>> = HashMap::new();
    for Edit { span, text } in &fix.edits {
        let (path, old) = source(*span);
        if let Some((uri, lines)) = locator.file(path, old) {
            let edit = TextEdit::new(lines.range(span.range()), lines.adapt(text));
            changes.entry(uri.clone()).or_default().push(edit);
        }
    }
    WorkspaceEdit::new(changes)
}

/// The narrowest comment that can stand there without changing any text that a run uses.
fn allow(view: &View, place: Span, rule: &Rule) -> Option<Fix> {
    let words = format!("conductor: allow[{}]", rule.name);
    let edit = jinja_comment(view, place, &words).or_else(|| {
        let is_yaml = |file: FileId| grammar::role(view, file).is_some();
        let place =
            std::iter::once(place).chain(view.links_to(place.file)).find(|it| is_yaml(it.file))?;
        yaml_comment(view, place, &words)
    })?;
    Some(Fix { title: format!("allow `{}` here", rule.name), edits: vec![edit], certain: false })
}

/// At the end of a line of a block or a prompt file, unless a tag is still open there.
fn jinja_comment(view: &View, place: Span, words: &str) -> Option<Edit> {
    let Code { template, .. } = templates::in_file(view, place.file).into_iter().find(|code| {
        let holds = code.template.span.touches(place.file, place.start);
        holds && !code.is_bare && code.template.quoting == Quoting::Verbatim
    })?;
    let source = &view.analysis.sources[place.file];
    let index = source.line_of(place.start);
    let line = source.line(index).trim_end();
    let end = source.line_start(index) + line.len();
    let before = source.text.get(template.span.start as usize..end)?;
    let is_in_text = template::tags(&format!("{before}{{{{ }}}}")).last()?.start as usize
        == before.len()
        && templates::open_tag(&format!("{before} ")).is_none();
    // A tag that strips the blanks after it must go on doing so.
    let strips = if ["-%}", "-}}", "-#}"].iter().any(|end| line.ends_with(end)) { "-" } else { "" };
    let text = format!("{{# {words} {strips}#}}");
    (is_in_text && !line.ends_with('{'))
        .then(|| Edit { span: Span::new(place.file, end..end), text })
}

/// Above the line, or above the key of a value of several lines, which it then covers in full.
fn yaml_comment(view: &View, place: Span, words: &str) -> Option<Edit> {
    if view.path(place.file).extension().is_some_and(|extension| extension == "json") {
        return None;
    }
    let source = &view.analysis.sources[place.file];
    let root = yaml::parse(place.file, &source.text).root?;
    let Trail { node, is_key, .. } = Trail::to(&root, place.start as usize);
    let is_long = node.scalar().is_some_and(|scalar| {
        scalar.style == yaml::Style::Block || view.slice(node.span).contains('\n')
    });
    let owner_end = source.text[..node.span.start as usize].trim_end().len() as u32;
    let index = source.line_of(if is_long && !is_key { owner_end } else { place.start });
    let (line, start) = (source.line(index), source.line_start(index));
    let indent = &line[..line.len() - line.trim_start().len()];
    Some(Edit { span: Span::new(place.file, start..start), text: format!("{indent}# {words}\n") })
}
