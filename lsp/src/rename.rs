//! Rename. It is tried on a copy first, and refused if the workflows would then mean something else.

use std::collections::HashMap;

use tower_lsp_server::ls_types::{Range, TextEdit, WorkspaceEdit};

use super::declarations::{self, Declaration, Kind};
use super::diagnostics::Locator;
use super::navigation::{self, Symbol};
use super::templates::{self, Code};
use super::tokens::KEYWORDS;
use super::view::{Texts, View, Want};
use super::workspace::{File, Workspace};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::scope::{CONTEXT, INDEX, KEY, OUTPUT, WORKFLOW};
use crate::ir::shape::{ScriptOutput, Shape};
use crate::lower::{is_identifier, is_word};
use crate::source::{FileId, Span};
use crate::{template, yaml};

type Refusal = String;

pub fn prepare(workspace: &mut Workspace, file: &File, offset: usize) -> Option<Range> {
    let mut views = workspace.views(file, Want::Uses);
    let mention =
        views.find_map(|view| navigation::mentions_at(&view, &file.path, offset).pop())?;
    Some(file.lines.range(mention.span.range()))
}

pub fn rename(
    workspace: &mut Workspace,
    file: &File,
    offset: usize,
    new: &str,
) -> Result<WorkspaceEdit, Refusal> {
    workspace.forget_disk();
    let symbol = Symbol::at(workspace, &workspace.texts(), &file.path, offset)
        .ok_or("there is no step, input or output field here to rename")?;
    let old = spelling(&symbol)?;
    if old != new {
        check_name(new)?;
        for view in &symbol.views {
            check_readable(view, old)?;
            check_steps_are_read(&symbol, view, old)?;
            check_siblings(&symbol, view, new)?;
        }
        rehearse(workspace, &symbol, new)?;
    }
    let (mut locator, mut changes) = (Locator::new(workspace), HashMap::<_, Vec<_>>::new());
    for ((path, start), written) in &symbol.sites {
        if let Some(place) = locator.locate(path, &written.file_text, *start..written.end) {
            changes.entry(place.uri).or_default().push(TextEdit::new(place.range, new.to_owned()));
        }
    }
    Ok(WorkspaceEdit::new(changes))
}

/// The old name. A place that spells it otherwise, as `${VAR:-name}` does, cannot just be replaced.
fn spelling(symbol: &Symbol) -> Result<&str, Refusal> {
    let mut spellings = symbol.sites.iter().map(|((_, start), it)| &it.file_text[*start..it.end]);
    let first = spellings.next().unwrap_or_default();
    match spellings.find(|other| *other != first) {
        Some(other) => Err(format!("the name is written both as `{first}` and as `{other}`")),
        None => Ok(first),
    }
}

fn check_name(new: &str) -> Result<(), Refusal> {
    let is_text = |node: yaml::Node| node.scalar().is_some_and(|it| it.ty == yaml::Type::Text);
    if !is_identifier(new) {
        Err(format!(
            "templates could not read `{new}`: use letters, digits and `_`, and no digit first"
        ))
    } else if KEYWORDS.contains(&new) || !yaml::parse(FileId(0), new).root.is_some_and(is_text) {
        Err(format!("`{new}` is a reserved word"))
    } else {
        Ok(())
    }
}

/// What does not parse may hide a use.
fn check_readable(view: &View, old: &str) -> Result<(), Refusal> {
    let is_broken = |Code { template, is_bare }: &Code| match is_bare {
        _ if !template.text.contains(old) => false,
        true => template::parse_bare(&template.text).is_err(),
        false => template::parse(&template.text).is_err(),
    };
    let has_error = view.is_repaired
        || view.analysis.diagnostics.iter().any(|found| found.rule == rules::INVALID_YAML)
        || view.workflows().iter().flat_map(templates::of_workflow).any(|code| is_broken(&code));
    let name = view.path(FileId(0)).file_name().unwrap_or_default().display();
    match has_error {
        true => Err(format!("a syntax error may hide a use of `{old}`; fix `{name}` first")),
        false => Ok(()),
    }
}

/// An error such as a missing sub-workflow or a misspelt key leaves part of its step unread.
fn check_steps_are_read(symbol: &Symbol, view: &View, old: &str) -> Result<(), Refusal> {
    let hides = |found: &&Diagnostic| !found.rule.allowable && !rules::is_on_providers(found.rule);
    let steps = || view.workflows().iter().flat_map(|workflow| &workflow.steps);
    for found in view.analysis.diagnostics.iter().filter(hides) {
        let Some(step) = steps().find(|it| it.span.touches(found.span.file, found.span.start))
        else {
            continue;
        };
        let text = view.slice(step.span);
        let is_missed = |(at, _): (usize, &str)| {
            let (before, after) = (&text[..at], &text[at + old.len()..]);
            let is_in_path = match before.ends_with('.') {
                true => !after.starts_with(is_word),
                false => {
                    !before.ends_with(is_word)
                        && (after.starts_with(".output") || after.starts_with("_output"))
                }
            };
            is_in_path
                && !symbol.has(view, Span { start: step.span.start + at as u32, ..step.span })
        };
        if text.match_indices(old).any(is_missed) {
            return Err(format!(
                "an error in `{}` hides a use of `{old}`: {}",
                *step.name, found.message
            ));
        }
    }
    Ok(())
}

fn check_siblings(symbol: &Symbol, view: &View, new: &str) -> Result<(), Refusal> {
    let tops = declarations::all(view);
    let is_renamed = |it: &&Declaration| symbol.has(view, it.name.span);
    let is_built_in = ScriptOutput::ty().as_object().is_some_and(|it| it.members.contains_key(new));
    for family in declarations::families(&tops) {
        for renamed in family.iter().filter(is_renamed) {
            let namespace = renamed.kind.namespace();
            if namespace == Kind::Server {
                return Err(
                    "an MCP server cannot be renamed here, since its lock file has the name too"
                        .into(),
                );
            }
            let reserved = [WORKFLOW, CONTEXT, OUTPUT, INDEX, KEY, "self"];
            if matches!(namespace, Kind::Step | Kind::Item) && reserved.contains(&new) {
                return Err(format!("`{new}` is a built-in name"));
            }
            if let Some(other) =
                family.iter().find(|it| it.kind.namespace() == namespace && **it.name == new)
            {
                return Err(format!("the {} `{new}` already exists", other.kind));
            }
        }
        let mut scripts = family.iter().filter(|step| step.variety == "script");
        if is_built_in && scripts.any(|step| step.children.iter().any(|field| is_renamed(&field))) {
            return Err(format!("every script step already has `{new}`"));
        }
    }
    Ok(())
}

/// Catches what the declarations do not show, such as a template's own variable of that name.
fn rehearse(workspace: &mut Workspace, symbol: &Symbol, new: &str) -> Result<(), Refusal> {
    let mut renamed = HashMap::new();
    for ((path, start), written) in symbol.sites.iter().rev() {
        let text = renamed.entry(path.clone()).or_insert_with(|| written.file_text.to_string());
        text.replace_range(*start..written.end, new);
    }
    let mut texts: Texts = workspace.texts();
    texts.extend(renamed.into_iter().map(|(path, text)| (path, text.into())));
    // Nothing has moved in front of the first place in a file.
    let first = symbol.sites.keys().next();
    let after = first.and_then(|(path, start)| Symbol::at(workspace, &texts, path, *start));
    let Some(after) = after.filter(|after| after.sites.len() == symbol.sites.len()) else {
        return Err(format!(
            "`{new}` already means something else in a template that it would reach"
        ));
    };
    fn errors(symbol: &Symbol) -> impl Iterator<Item = &Diagnostic> {
        symbol.views.iter().flat_map(|view| &view.analysis.diagnostics).filter(|it| it.is_error())
    }
    let count = |symbol: &Symbol, like: &Diagnostic| {
        errors(symbol).filter(|it| it.rule == like.rule).count()
    };
    match errors(&after).find(|found| count(&after, found) > count(symbol, found)) {
        Some(found) => Err(format!("the new name would cause an error: {}", found.message)),
        None => Ok(()),
    }
}
