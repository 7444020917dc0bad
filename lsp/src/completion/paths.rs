//! Completion of the paths of files, and of the dotted paths in `input`, `source` and `key_by`.

use std::path::Path;

use tower_lsp_server::ls_types::CompletionItemKind as Icon;

use super::expression::{self, typed_offer};
use super::{Choices, Request};
use crate::cli::{self, Disk};
use crate::ir::scope::{OUTPUT, WORKFLOW};
use crate::ir::{Object, Type, Workflow};
use crate::lsp::grammar::{self, Slot};
use crate::lsp::offers::Offer;
use crate::lsp::trail::Trail;
use crate::lsp::view::Want;
use crate::source::Files;

pub fn files(request: &Request, trail: &Trail, slot: &Slot, typed: &str) -> Option<Choices> {
    let wanted: fn(&Path) -> bool = match (slot.owner, slot.key, slot.depth) {
        _ if trail.is_file => |_| true,
        _ if typed.contains('{') => return None,
        ("WorkflowStep", "workflow", 0) => {
            |path| cli::has_workflow_name(path) && !path.to_string_lossy().ends_with(".lock.json")
        }
        ("ModelStep" | "Runtime", "skills" | "plugins", 1)
        | ("ModelStep" | "Runtime", "working_dir" | "settings_dir", 0) => |_| false,
        _ => return None,
    };
    Some(list(request.file.path.parent()?, typed, wanted))
}

/// The folders, and the files that are wanted, with which `typed` could go on from `base`.
pub fn list(base: &Path, typed: &str, wanted: fn(&Path) -> bool) -> Choices {
    let (folder, name) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let folder = base.join(folder);
    let entries = Disk::default().list(&folder).unwrap_or_default().into_iter();
    let offers = entries
        .filter(|entry| name.starts_with('.') || !entry.starts_with('.'))
        .filter_map(|entry| {
            let path = folder.join(&entry);
            match path.is_dir() {
                true => Some(Offer::new(entry + "/", Icon::FOLDER)),
                false => wanted(&path).then(|| Offer::new(entry, Icon::FILE)),
            }
        });
    Choices { typed: name.len(), offers: offers.collect() }
}

/// Whole references until a dot has been typed, and from then on the next key.
pub fn references(request: &Request, text: &str, slot: &Slot, typed: &str) -> Option<Choices> {
    let (owner, last) = typed.rsplit_once('.').unwrap_or(("", typed));
    match (slot.key, slot.depth) {
        ("input", 1) if slot.owner.ends_with("Step") => {}
        ("source", 0) if matches!(slot.owner, "ForEach" | "QuestionsStep") => {}
        ("key_by", 0) => {
            return Some(Choices {
                typed: last.len(),
                offers: expression::candidates(request, text),
            });
        }
        _ => return None,
    }
    let view = request.views(text, Want::Types).next()?;
    let (_, host) = grammar::role(&view, view.id(&request.file.path)?)?;
    let index = view.workflows().iter().position(|workflow| workflow.file == host)?;
    let scope =
        scope(&view.workflows()[index], &view.analysis.inferred.workflows.get(index)?.steps);
    let mut offers = Vec::new();
    if owner.is_empty() {
        for (root, keys) in members(&scope) {
            for (key, ty) in members(keys).filter(|(key, _)| *key != "type") {
                let path = format!("{root}.{key}");
                offers.extend(
                    (root != WORKFLOW).then(|| typed_offer(path.clone(), Icon::REFERENCE, ty)),
                );
                let fields = members(ty).filter(|_| key != "errors");
                offers
                    .extend(fields.map(|(field, ty)| {
                        typed_offer(format!("{path}.{field}"), Icon::FIELD, ty)
                    }));
            }
        }
    } else {
        let ty = owner
            .split('.')
            .try_fold(&scope, |ty, key| Some(members(ty).find(|it| it.0 == key)?.1));
        offers.extend(members(ty?).map(|(key, ty)| typed_offer(key.to_owned(), Icon::FIELD, ty)));
    }
    Some(Choices { typed: last.len(), offers })
}

/// All that a dotted path can reach, as one object.
fn scope(workflow: &Workflow, outputs: &[Type]) -> Type {
    let holding = |key, ty| Type::from(Object::closed([(key, ty)]));
    let inputs =
        workflow.inputs.iter().map(|input| (input.name.as_str(), Type::of_kind(input.kind)));
    let steps = workflow.named_steps().map(|(id, step)| {
        let output = outputs[id.index()].clone();
        (step.name.as_str(), if step.kind.is_group() { output } else { holding(OUTPUT, output) })
    });
    let inputs = holding("input", Object::closed(inputs).into());
    Object::closed(std::iter::once((WORKFLOW, inputs)).chain(steps)).into()
}

fn members(ty: &Type) -> impl Iterator<Item = (&str, &Type)> {
    let objects = ty.variants().iter().filter_map(Type::as_object);
    objects.flat_map(|object| &object.members).map(|(name, member)| (name.as_str(), &member.ty))
}
