//! Environment documents: finding the one that `--environment` names, and reading it.

pub mod names;
mod read;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::{DEFAULT_PROFILE, Environment, Program};
use crate::registry::cache;
use crate::source::{
    FileId, Files, Sources, Span, Spanned, normalize, relative, repository_folders,
};
pub use read::bad_pool_endpoint;

const FOLDER: &str = "environments";

/// The environment with this name or path, for the workflow or the plan at `root`.
pub fn load(
    wanted: &Path,
    root: &Path,
    files: &dyn Files,
    sources: &mut Sources,
    out: &mut Vec<Diagnostic>,
) -> Option<Environment> {
    let refusal =
        |message| Diagnostic::new(rules::INVALID_ENVIRONMENT, Span::new(FileId(0), 0..0), message);
    let name = wanted.to_str().filter(|name| names::DOCUMENT.allows(name));
    let folders = folders(root, files);
    let places = match name {
        Some(name) => folders.iter().map(|folder| folder.join(format!("{name}.yaml"))).collect(),
        None => vec![wanted.to_owned()],
    };
    for path in &places {
        match files.read(path) {
            Ok(text) => return read::read(&shown(path, root, files), text, files, sources, out),
            Err(error) if name.is_some() && is_absent(error.kind()) => {}
            Err(error) => {
                let path = shown(path, root, files);
                out.push(refusal(format!(
                    "cannot read the environment `{}`: {error}",
                    path.display()
                )));
                return None;
            }
        }
    }
    let name = name.unwrap_or_default();
    let known: BTreeSet<_> = (documents(&folders, files).iter())
        .filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()))
        .collect();
    let searched = folders.iter().map(|folder| shown(folder, root, files).display().to_string());
    let found = refusal(format!("there is no environment `{name}`"))
        .note(format!("`{name}.yaml` is not in {}", wording::or_list(searched)));
    out.push(match wording::closest(name, known.iter().map(String::as_str)) {
        Some(meant) => found.help(format!("did you mean `{meant}`?")),
        None if known.is_empty() => found,
        None => found.help(format!("the environments are {}", wording::and_list(known))),
    });
    None
}

/// Without `--environment`: reports each profile and secret that no document within reach has.
pub fn check_names(program: &Program, root: &Path, files: &dyn Files, out: &mut Vec<Diagnostic>) {
    let profiles = program.executable_steps().filter_map(|step| step.execution.profile.as_ref());
    let profiles: Vec<_> = profiles.filter(|name| ***name != DEFAULT_PROFILE).collect();
    let secrets: Vec<_> = program.secrets_in_use().map(|used| &used.name).collect();
    if profiles.is_empty() && secrets.is_empty() {
        return;
    }
    let Reachable { environments, unusable } = reachable(root, files);
    let mut report = |noun: &str, used: Vec<&Spanned<String>>, known: BTreeSet<&String>| {
        for name in used.into_iter().filter(|name| !known.contains(&name.value)) {
            let message = format!("no environment has the {noun} `{}`", **name);
            let mut found = Diagnostic::new(rules::NOT_IN_ANY_ENVIRONMENT, name.span, message)
                .help("define it in `.conductor/environments/NAME.yaml`, and pass `--environment NAME`")
                .suggest(name, known.iter().map(|name| name.as_str()), "they have");
            found.notes.extend(
                unusable.iter().map(|path| {
                    format!("`{path}` has mistakes, which `--environment {path}` shows")
                }),
            );
            out.push(found);
        }
    };
    report("profile", profiles, environments.iter().flat_map(|it| it.profiles.keys()).collect());
    report("secret", secrets, environments.iter().flat_map(|it| it.secrets.keys()).collect());
}

/// The documents that `--environment` could name.
#[derive(Default)]
pub struct Reachable {
    pub environments: Vec<Environment>,
    /// The paths of those that have mistakes.
    unusable: Vec<String>,
}

pub fn reachable(root: &Path, files: &dyn Files) -> Reachable {
    let mut found = Reachable::default();
    let mut paths = documents(&folders(root, files), files);
    let mut seen = BTreeSet::new();
    // A nearer document of the same name hides the others.
    paths.retain(|path| seen.insert(path.file_name().map(ToOwned::to_owned)));
    for path in paths {
        let read = |text| read::read(&path, text, files, &mut Sources::default(), &mut Vec::new());
        match files.read(&path).ok().and_then(read) {
            Some(environment) => found.environments.push(environment),
            None => found.unusable.push(shown(&path, root, files).display().to_string()),
        }
    }
    found
}

/// Where a name is looked for, nearest first.
fn folders(root: &Path, files: &dyn Files) -> Vec<PathBuf> {
    let folder = folder_of(root, files);
    // A fetched workflow must not bring a document that stands in for the user's.
    let is_fetched = cache::tree_of(&folder).is_some();
    let in_project = repository_folders(&folder, files).filter(|_| !is_fetched);
    let in_project = in_project.map(|folder| folder.join(".conductor"));
    in_project.chain(files.conductor_home()).map(|folder| folder.join(FOLDER)).collect()
}

fn documents(folders: &[PathBuf], files: &dyn Files) -> Vec<PathBuf> {
    let within = |folder: &PathBuf| -> Vec<_> {
        let names = files.list(folder).unwrap_or_default().into_iter();
        names.filter(|name| name.ends_with(".yaml")).map(|name| folder.join(name)).collect()
    };
    folders.iter().flat_map(within).collect()
}

fn folder_of(root: &Path, files: &dyn Files) -> PathBuf {
    let folder = root.with_file_name("");
    files.canonical(&folder).unwrap_or(folder)
}

/// The way to `path` from where `root` was named, so that a plan holds no path of this machine.
fn shown(path: &Path, root: &Path, files: &dyn Files) -> PathBuf {
    let folder = folder_of(root, files);
    let top = repository_folders(&folder, files).last();
    match top.is_some_and(|top| path.starts_with(top)) {
        true => normalize(&root.with_file_name(relative(&folder, path))),
        false => path.to_owned(),
    }
}

fn is_absent(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory)
}
