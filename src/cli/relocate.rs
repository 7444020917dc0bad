//! A plan names nothing by where it lies on the machine that compiled it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::disk::{self, Disk};
use crate::ir::{Pin, Program, StepKind, TemplateRole, Workflow};
use crate::plugins::installed::{CLAUDE_PLUGINS, COPILOT_PLUGINS};
use crate::private;
use crate::registry::cache;
use crate::source::{Sources, expand_home, normalize, relative};

/// Stands for the home of whoever runs the plan.
const HOME: &str = "$CONDUCTOR_HOME";

/// A real path, as a plan in `folder` holds it.
pub fn portable(path: &Path, folder: &Path) -> PathBuf {
    let installed = [COPILOT_PLUGINS, CLAUDE_PLUGINS].into_iter().find_map(|place| {
        let real = disk::real_path(&expand_home(Path::new(place), &Disk::default()));
        Some((place, path.strip_prefix(real).ok()?.to_owned()))
    });
    match cache::from_home(path).map(|inside| (HOME, inside)).or(installed) {
        Some((place, inside)) => format!("{place}/{}", relative(Path::new(""), &inside)).into(),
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
            Err(_) => normalize(&folder.join(expand_home(path, &Disk::default()))),
        };
    }
}

/// The paths that are absolute while a program is in memory.
fn paths(program: &mut Program) -> impl Iterator<Item = &mut PathBuf> {
    let workflows = program.workflows.iter_mut().map(|workflow| &mut workflow.path);
    let plugins = program.runtime.plugins.iter_mut().map(|plugin| &mut plugin.root);
    workflows.filter(|path| cache::tree_of(path).is_some()).chain(plugins)
}

/// The pins of the trees that a plan needs beside itself, for their scripts, skills and plugins.
pub fn needed_trees<'a>(program: &'a Program, sources: &Sources) -> Vec<&'a Pin> {
    if program.pins.is_empty() {
        return Vec::new();
    }
    let in_sources = sources.iter().filter(|(_, file)| {
        ["workflow.dir", "workflow.file"].iter().any(|name| file.text.contains(name))
    });
    let workflows = program.workflows.iter().filter(|workflow| uses_its_folder(workflow));
    let paths = in_sources.map(|(_, file)| &file.path).chain(workflows.map(|it| &it.path));
    let paths = paths.chain(program.runtime.plugins.iter().map(|plugin| &plugin.root));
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
