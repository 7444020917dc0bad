//! Hover: on an expression, a declared name, a filter, a key or a value, in that order.

use tower_lsp_server::ls_types::Hover;

use super::declarations::{self, Kind};
use super::offers::YamlPosition;
use super::trail::Trail;
use super::view::{View, Want};
use super::workspace::{File, Workspace};
use super::{grammar, markdown, navigation, templates};
use crate::catalogue;
use crate::check::{Presence, Use};
use crate::ir::Type;
use crate::ir::scope::OUTPUT;
use crate::source::{FileId, Span};
use crate::template::builtins;
use crate::yaml;

pub fn hover(workspace: &mut Workspace, file: &File, offset: usize) -> Option<Hover> {
    let mut found: Vec<(Span, String)> = Vec::new();
    for view in workspace.views(file, Want::Uses) {
        let Some(id) = view.id(&file.path) else { continue };
        let described = expression(&view, id, offset)
            .or_else(|| builtin(&view, id, offset))
            .or_else(|| key_or_value(&view, id, offset))
            .or_else(|| name(&view, id, offset));
        found.extend(described.filter(|(_, new)| found.iter().all(|(_, old)| old != new)));
    }
    let range = Some(file.lines.range(found.first()?.0.range()));
    // A shared file may mean something else to each of its workflows.
    let texts: Vec<_> = found.into_iter().map(|(_, text)| text).collect();
    Some(Hover { contents: workspace.features.hover(texts.join("\n\n---\n\n")), range })
}

fn expression(view: &View, file: FileId, offset: usize) -> Option<(Span, String)> {
    let mut uses: Vec<&Use> =
        view.analysis.inferred.uses.iter().filter(|it| it.span.file == file).collect();
    uses.sort_by_key(|it| it.span);
    let last = *uses.iter().rfind(|it| it.span.touches(file, offset as u32))?;
    let first = uses.iter().rev().fold(last, |first, &earlier| {
        let between = view.slice(Span { start: earlier.span.end, end: first.span.start, file });
        if !between.is_empty() && between.chars().all(joins_a_path) { earlier } else { first }
    });
    // A prompt that several steps share has a use for each of them.
    let alike = |span: Span| uses.iter().filter(move |it| it.span == span);
    let presence = |span| {
        alike(span)
            .map(|it| it.presence)
            .reduce(|a, b| if a == b { a } else { Presence::Sometimes })
    };
    let tops = declarations::all(view);
    let declaration = |it: &Use| declarations::find(&tops, it.declared?);
    let step =
        declaration(first).filter(|it| it.kind.namespace() == Kind::Step).map(|it| &it.name.value);
    let has_run = step.zip(presence(first.span)).map(|(step, presence)| match presence {
        Presence::Always => format!("`{step}` has surely run by this point."),
        Presence::Sometimes => {
            format!("`{step}` may not have run yet, on some paths to this point.")
        }
        Presence::Never => {
            format!("`{step}` is never available here: it has not run, or is out of scope.")
        }
    });
    let has_run = has_run.or_else(|| {
        let is_field = declaration(first).is_some_and(|it| it.kind == Kind::Field);
        reads_own_output(view, first.span, is_field)
            .then(|| "The step of this route has surely run.".to_owned())
    });
    let is_there = match presence(last.span) {
        _ if step.is_some() && first.span == last.span => "",
        Some(Presence::Sometimes) => "This value may be missing.",
        Some(Presence::Never) => "There is no such value here.",
        _ => "",
    };
    let written = view.slice(first.span.to(last.span));
    let label = if written.contains('[') { view.slice(last.span) } else { written };
    let ty = Type::union(alike(last.span).map(|it| it.ty.clone()));
    let description = markdown::prose(declaration(last).and_then(|it| it.description));
    let text = [
        markdown::typed(label, &ty),
        description,
        has_run.unwrap_or_default(),
        is_there.to_owned(),
    ];
    Some((last.span, markdown::paragraphs(text)))
}

/// Whether the name at `span` is a route's `output`, or one of its fields in a bare condition.
fn reads_own_output(view: &View, span: Span, is_field: bool) -> bool {
    code_at(view, span.file, span.start).is_some_and(|code| {
        code.template.scope.is_route() && (view.slice(span) == OUTPUT || (code.is_bare && is_field))
    })
}

fn code_at(view: &View, file: FileId, offset: u32) -> Option<templates::Code<'_>> {
    templates::in_file(view, file).into_iter().find(|code| code.template.span.touches(file, offset))
}

/// What stands between the names in `a.b`, `a_output`, `a['b']` and `a[0].b`.
fn joins_a_path(character: char) -> bool {
    character.is_ascii_digit() || "._[]'\"\\".contains(character)
}

fn builtin(view: &View, file: FileId, offset: usize) -> Option<(Span, String)> {
    let code = code_at(view, file, offset as u32).filter(|code| !code.is_bare)?;
    let offsets = code.template.offsets(&view.analysis.sources);
    let at = offsets.offset(offset as u32);
    let tag = code.stretches().into_iter().find(|tag| tag.contains(&at))?;
    let lexemes = templates::lexemes(&code.template.text, tag);
    let index = lexemes.iter().position(|lexeme| lexeme.range().contains(&at))?;
    let builtin =
        builtins::find(templates::builtins_after(&lexemes[..index])?, lexemes[index].text)?;
    let text = [markdown::code("", &markdown::signature(builtin)), builtin.summary.to_owned()];
    Some((offsets.span(lexemes[index].range()), markdown::paragraphs(text)))
}

fn name(view: &View, file: FileId, offset: usize) -> Option<(Span, String)> {
    let mention = navigation::mentions_at(view, view.path(file), offset).pop()?;
    let tops = declarations::all(view);
    Some((mention.span, markdown::declaration(declarations::find(&tops, mention.declared)?)))
}

fn key_or_value(view: &View, file: FileId, offset: usize) -> Option<(Span, String)> {
    let role = grammar::role(view, file)?;
    let root = yaml::parse(file, view.text(file)).root?;
    let trail = Trail::to(&root, offset);
    let (written, span) = (trail.node.text()?, trail.node.inner_span());
    let offers = if trail.is_key {
        YamlPosition::new(trail.parent()?, &role, Some(view)).keys()
    } else {
        let position = YamlPosition::new(trail, &role, Some(view));
        if let Some(provider) = position.model_provider() {
            return Some((span, markdown::model(catalogue::find(provider, written)?)));
        }
        position.values()
    };
    let offer =
        offers.into_iter().find(|offer| offer.label == written && !offer.names_a_declaration())?;
    let head = markdown::code("", format!("{} {}", offer.label, offer.detail).trim_end());
    let is_described = !(offer.detail.is_empty() && offer.documentation.is_empty());
    is_described.then(|| (span, markdown::paragraphs([head, offer.documentation])))
}
