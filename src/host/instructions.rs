//! The files of standing instructions, which go before every prompt.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::source::Files;
use crate::yaml;

const WORKSPACE_FILES: [&str; 3] = ["AGENTS.md", ".github/copilot-instructions.md", "CLAUDE.md"];
const SCOPED_FOLDER: &str = ".github/instructions";

pub fn read(path: &Path, files: &dyn Files) -> io::Result<String> {
    Ok(files.read(path)?.replace("\r\n", "\n"))
}

/// The instruction files that apply in `directory`. Of two with one name, the nearer wins.
pub fn discover(directory: &Path, files: &dyn Files) -> Vec<PathBuf> {
    let depth = directory.ancestors().position(|folder| folder.join(".git").exists());
    let folders: Vec<&Path> = directory.ancestors().take(depth.unwrap_or(0) + 1).collect();
    let nearest =
        |name: &&str| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    let mut scoped = BTreeMap::new();
    for folder in &folders {
        let here = directory.strip_prefix(folder).unwrap_or(directory);
        let base = folder.join(SCOPED_FOLDER);
        let walk = ignore::WalkBuilder::new(&base).standard_filters(false).build().flatten();
        for path in walk.map(ignore::DirEntry::into_path) {
            let is_named = path.to_string_lossy().ends_with(".instructions.md");
            if is_named && read(&path, files).is_ok_and(|text| applies(&text, here)) {
                scoped.entry(path.strip_prefix(&base).unwrap_or(&path).to_owned()).or_insert(path);
            }
        }
    }
    WORKSPACE_FILES.iter().filter_map(nearest).chain(scoped.into_values()).collect()
}

/// Whether a glob of the file's `applyTo` could match something in `here`.
fn applies(text: &str, here: &Path) -> bool {
    let header = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---"));
    let Some(header) = header.and_then(|(header, _)| yaml::to_json(header).ok()) else {
        return false;
    };
    let globs = &header["applyTo"];
    let globs = globs.as_array().map_or(std::slice::from_ref(globs), Vec::as_slice);
    let globs = globs.iter().filter_map(Value::as_str).flat_map(|text| text.split([',', ';']));
    globs.map(str::trim).filter(|glob| !glob.is_empty()).any(|glob| {
        let parts = glob.split('/').filter(|part| !matches!(*part, "" | "."));
        let literal: PathBuf =
            parts.take_while(|part| !part.contains(['*', '?', '[', '{'])).collect();
        literal.starts_with(here) || here.starts_with(&literal)
    })
}
