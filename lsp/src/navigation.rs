//! Which places mean the same thing: definitions and references.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tower_lsp_server::ls_types::{Location, Range};

use super::declarations;
use super::diagnostics::Locator;
use super::templates;
use super::view::{Texts, View, Want};
use super::workspace::{File, Workspace};
use crate::cli;
use crate::ir::{Call, Callee, Program, StepKind, Target, Tools, Workflow, tool_of};
use crate::source::Span;

/// A name, and the declaration that it stands for. A declaration also mentions itself.
#[derive(Clone, Copy)]
pub struct Mention {
    pub span: Span,
    pub declared: Span,
}

/// Every place that must have the same name, in all the workflows that have one of those places.
/// A prompt that two workflows share joins what it names in the one to what it names in the other.
pub struct Symbol {
    pub sites: BTreeMap<FileOffset, Written>,
    pub views: Vec<View>,
}

/// A real path, and an offset in that file.
pub type FileOffset = (PathBuf, usize);

pub struct Written {
    pub file_text: Arc<str>,
    pub end: usize,
    pub is_declaration: bool,
}

pub fn definitions(workspace: &mut Workspace, file: &File, offset: usize) -> Vec<Location> {
    let views = workspace.views(file, Want::Uses);
    let (mut locator, mut found) = (Locator::new(workspace), Vec::new());
    for view in views {
        for Mention { declared, .. } in mentions_at(&view, &file.path, offset) {
            found.extend(locator.locate(
                view.path(declared.file),
                view.text(declared.file),
                declared.range(),
            ));
        }
        let is_here = |span: Span| {
            view.path(span.file) == file.path && span.touches(span.file, offset as u32)
        };
        let paths = view.analysis.links.iter().filter(|(span, _)| is_here(*span));
        let uris = paths.filter_map(|(_, path)| workspace.uri_of(&cli::real_path(path)));
        found.extend(uris.map(|uri| Location::new(uri, Range::default())));
    }
    found.sort_by_key(|location| (location.uri.clone(), location.range.start));
    found.dedup();
    found
}

pub fn references(
    workspace: &mut Workspace,
    file: &File,
    offset: usize,
    with_declarations: bool,
) -> Option<Vec<Location>> {
    workspace.forget_disk();
    let symbol = Symbol::at(workspace, &workspace.texts(), &file.path, offset)?;
    let mut locator = Locator::new(workspace);
    let sites =
        symbol.sites.iter().filter(|(_, written)| with_declarations || !written.is_declaration);
    Some(
        sites
            .filter_map(|((path, start), it)| locator.locate(path, &it.file_text, *start..it.end))
            .collect(),
    )
}

impl Symbol {
    pub fn at(
        workspace: &mut Workspace,
        texts: &Texts,
        path: &Path,
        offset: usize,
    ) -> Option<Self> {
        let mut symbol = Self { sites: BTreeMap::new(), views: Vec::new() };
        let (mut searched, mut roots) = (BTreeSet::new(), BTreeSet::new());
        let mut files = vec![path.to_owned()];
        while !files.is_empty() {
            let users = files.iter().flat_map(|file| workspace.users(file));
            let new = users.filter(|root| roots.insert(root.clone()));
            symbol.views.extend(new.map(|root| View::new(&root, texts, &Want::Uses)));
            searched.extend(files);
            symbol.sites = joined(&symbol.views, path, offset);
            files = symbol.sites.keys().map(|(file, _)| file.clone()).collect();
            files.dedup();
            files.retain(|file| !searched.contains(file));
        }
        Some(symbol).filter(|symbol| !symbol.sites.is_empty())
    }

    pub fn has(&self, view: &View, span: Span) -> bool {
        self.sites.contains_key(&(view.path(span.file).to_owned(), span.start as usize))
    }
}

/// The places that can be reached from the cursor's, through mentions and linked names.
fn joined(views: &[View], path: &Path, offset: usize) -> BTreeMap<FileOffset, Written> {
    let mut neighbours: HashMap<_, Vec<_>> = HashMap::new();
    let (mut waiting, mut declarations) = (Vec::new(), BTreeSet::new());
    for view in views {
        let key = |span: Span| (view.path(span.file), span.start);
        let mentions = mentions(view);
        for &Mention { span, declared } in mentions.iter().chain(&linked_names(view)) {
            neighbours.entry(key(span)).or_default().push((view, declared));
            neighbours.entry(key(declared)).or_default().push((view, span));
        }
        declarations.extend(mentions.iter().map(|mention| key(mention.declared)));
        waiting.extend(at_cursor(mentions, view, path, offset).iter().map(|it| (view, it.span)));
    }
    let mut sites = BTreeMap::new();
    while let Some((view, span)) = waiting.pop() {
        let key = (view.path(span.file), span.start);
        waiting.extend(neighbours.remove(&key).unwrap_or_default());
        let (file_text, is_declaration) =
            (view.text(span.file).clone(), declarations.contains(&key));
        let written = Written { file_text, end: span.end as usize, is_declaration };
        sites.insert((key.0.to_owned(), span.start as usize), written);
    }
    sites
}

pub fn mentions_at(view: &View, path: &Path, offset: usize) -> Vec<Mention> {
    at_cursor(mentions(view), view, path, offset)
}

fn at_cursor(mut mentions: Vec<Mention>, view: &View, path: &Path, offset: usize) -> Vec<Mention> {
    let file = view.id(path);
    mentions.retain(|mention| file.is_some_and(|file| mention.span.touches(file, offset as u32)));
    mentions
}

fn mentions(view: &View) -> Vec<Mention> {
    let uses = view.analysis.inferred.uses.iter();
    let mut found: Vec<_> = uses.filter_map(|it| Some((it.span, it.declared?))).collect();
    let tops = declarations::all(view);
    found.extend(
        declarations::families(&tops).into_iter().flatten().map(|it| (it.name.span, it.name.span)),
    );
    if let Some(program) = &view.analysis.program {
        for workflow in &program.workflows {
            found.extend(steps_named(workflow));
            found.extend(servers_named(program, workflow));
        }
    }
    found.retain(|(span, _)| !span.is_empty());
    found.into_iter().map(|(span, declared)| Mention { span, declared }).collect()
}

fn steps_named(workflow: &Workflow) -> impl Iterator<Item = (Span, Span)> {
    let mut targets =
        Vec::from_iter((!workflow.gaps.entry).then(|| workflow.entry.map(Target::Step)));
    for step in &workflow.steps {
        targets.extend(step.exits().map(|(_, target)| target));
        if let StepKind::Parallel(group) = &step.kind {
            targets.extend(group.members.iter().map(|member| member.map(Target::Step)));
        }
    }
    targets.into_iter().filter_map(|target| match *target {
        Target::Step(step) => Some((target.span, workflow[step].name.span)),
        Target::End => None,
    })
}

fn servers_named(program: &Program, workflow: &Workflow) -> Vec<(Span, Span)> {
    let mut found = Vec::new();
    for step in &workflow.steps {
        match &step.kind {
            StepKind::Tool(call) => {
                found.push((call.server.span, program.runtime.server(*call.server).name.span))
            }
            StepKind::Model(model) => {
                let Tools::Only { names, .. } = &model.tools else { continue };
                for name in names.iter() {
                    let server =
                        program.runtime.servers.iter().find(|it| tool_of(name, &it.name).is_some());
                    found.extend(server.map(|server| {
                        let end = name.span.end.min(name.span.start + server.name.len() as u32);
                        (Span { end, ..name.span }, server.name.span)
                    }));
                }
            }
            _ => {}
        }
    }
    found
}

/// Pairs of places that must agree, though neither is a use of the other.
fn linked_names(view: &View) -> Vec<Mention> {
    let mut found = Vec::new();
    let tops = declarations::all(view);
    for family in declarations::families(&tops) {
        let mut first = HashMap::new();
        for it in family {
            let declared = *first.entry((it.kind, it.name.as_str())).or_insert(it.name.span);
            found.push(Mention { span: it.name.span, declared });
        }
    }
    for (caller, step) in view.analysis.program.iter().flat_map(Program::steps) {
        if let StepKind::Call(Call { callee, input_mapping: None, .. }) = &step.kind
            && let Callee::Local(callee) = **callee
        {
            found.extend(forwarded_inputs(view, caller, &view.workflows()[callee.0 as usize]));
        }
    }
    found
}

/// Without `input_mapping` a sub-workflow gets its caller's inputs, whether or not it declares them.
fn forwarded_inputs(view: &View, caller: &Workflow, callee: &Workflow) -> Vec<Mention> {
    let mut places: Vec<Span> = callee.inputs.iter().map(|input| input.name.span).collect();
    if places.is_empty() {
        let codes = templates::of_workflow(callee);
        let reads_input = |span: &Span| {
            let before = view.slice(Span { start: 0, end: span.start, ..*span });
            let owner = before.trim_end_matches(['.', '[', '\'', '"', '\\']);
            ["workflow.input", "workflow_input"].iter().any(|inputs| owner.ends_with(inputs))
                && (span.file == callee.file
                    || codes.iter().any(|code| code.template.span.file == span.file))
        };
        places.extend(view.analysis.inferred.uses.iter().map(|it| it.span).filter(reads_input));
    }
    let linked = |span| Some(Mention { span, declared: caller.input(view.slice(span))?.name.span });
    places.into_iter().filter_map(linked).collect()
}
