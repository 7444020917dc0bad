//! A plan names nothing by where it lies on the machine that compiled it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::ir::{Pin, Program, StepKind, TemplateRole, Workflow};
use crate::private;
use crate::registry::cache;
use crate::source::{Sources, normalize, relative};

/// Stands for the home of whoever runs the plan.
const HOME: &str = "$CONDUCTOR_HOME";

/// A real path, as a plan in `folder` holds it.
pub fn portable(path: &Path, folder: &Path) -> PathBuf {
    match cache::from_home(path) {
        Some(inside) => format!("{HOME}/{}", relative(Path::new(""), &inside)).into(),
        None => relative(folder, path).into(),
    }
}

pub fn make_portable(program: &mut Program, folder: &Path) {
    for path in paths(program) {
        *path = portable(path, folder);
    }
}

/// Undoes [`make_portable`], for a plan that now lies in `folder`.
pub fn make_local(program: &mut Program, folder: &Path) {
    for path in paths(program) {
        *path = match path.strip_prefix(HOME) {
            Ok(inside) => private::home().join(inside),
            Err(_) => normalize(&folder.join(&path)),
        };
    }
}

/// The paths that are absolute while a program is in memory.
fn paths(program: &mut Program) -> impl Iterator<Item = &mut PathBuf> {
    let workflows = program.workflows.iter_mut().map(|workflow| &mut workflow.path);
    workflows.filter(|path| cache::tree_of(path).is_some())
}

/// The pins of the trees that a plan needs beside itself, for their scripts and skills.
pub fn needed_trees<'a>(program: &'a Program, sources: &Sources) -> Vec<&'a Pin> {
    let in_sources = sources.iter().filter(|(_, file)| {
        ["workflow.dir", "workflow.file"].iter().any(|name| file.text.contains(name))
    });
    let workflows = program.workflows.iter().filter(|workflow| uses_its_folder(workflow));
    let paths = in_sources.map(|(_, file)| &file.path).chain(workflows.map(|it| &it.path));
    let commits: BTreeSet<_> = paths.filter_map(|path| cache::tree_of(path)?.file_name()).collect();
    program
        .pins
        .values()
        .filter(|pin| commits.iter().any(|it| *it == pin.commit.as_str()))
        .collect()
}

fn uses_its_folder(workflow: &Workflow) -> bool {
    workflow.steps.iter().any(|step| {
        step.templates().any(|(role, _)| matches!(role, TemplateRole::WorkingDir))
            || matches!(&step.kind, StepKind::Model(model)
                if !model.skills.is_empty() || model.skill_discovery.is_some())
    })
}
