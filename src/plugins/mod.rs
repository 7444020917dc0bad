//! Plugins as they lie on a disk: folders with a manifest. Every error is a whole sentence.

pub mod installed;
pub mod marketplace;
pub mod subagents;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::registry::is_safe_name;
use crate::source::{Files, stays_inside};

/// Where Claude Code and Copilot keep a plugin's manifest or a catalogue.
pub const CLAUDE_FOLDER: &str = ".claude-plugin";
pub const COPILOT_FOLDER: &str = ".github/plugin";

/// The parts that no provider is given.
pub const UNLOADED_FOLDERS: [&str; 2] = ["hooks", "commands"];
pub const SERVERS_KEY: &str = "mcpServers";

pub struct Manifest {
    pub name: String,
    root: PathBuf,
    path: PathBuf,
    json: Value,
}

/// A JSON file that holds servers.
pub struct ServerFile {
    pub path: PathBuf,
    /// Whether it is the manifest, whose own `mcpServers` holds them.
    pub is_manifest: bool,
}

impl Manifest {
    /// `None` if the folder is no plugin.
    pub fn read(root: &Path, files: &dyn Files) -> Result<Option<Self>, String> {
        let paths = [CLAUDE_FOLDER, COPILOT_FOLDER].map(|it| root.join(it).join("plugin.json"));
        let Some((path, json)) = first_object(paths, files)? else { return Ok(None) };
        let name = json["name"].as_str().filter(|name| is_safe_name(name)).ok_or_else(|| {
            format!("`{}` needs a `name` of letters, digits, `_`, `.` and `-`", path.display())
        })?;
        Ok(Some(Self { name: name.into(), root: root.into(), path, json }))
    }

    /// Whether the folder has a manifest, even a broken one.
    pub fn is_in(root: &Path, files: &dyn Files) -> bool {
        !matches!(Self::read(root, files), Ok(None))
    }

    pub fn server_file(&self, files: &dyn Files) -> Result<Option<ServerFile>, String> {
        let beside = |name| ServerFile { path: self.root.join(name), is_manifest: false };
        match &self.json[SERVERS_KEY] {
            Value::Null => {
                Ok(Some(beside(".mcp.json"))
                    .filter(|it| !files.read(&it.path).is_err_and(is_absent)))
            }
            Value::Object(_) => Ok(Some(ServerFile { path: self.path.clone(), is_manifest: true })),
            Value::String(path) if stays_inside(path) => Ok(Some(beside(path))),
            _ => Err(format!(
                "`{SERVERS_KEY}` in `{}` must be a mapping, or the path of a file in the plugin",
                self.path.display()
            )),
        }
    }

    /// Those of [`UNLOADED_FOLDERS`] that it has, as a folder or in the manifest.
    pub fn unloaded_parts(&self, files: &dyn Files) -> Vec<&'static str> {
        let has =
            |part: &&str| !self.json[*part].is_null() || files.list(&self.root.join(part)).is_ok();
        UNLOADED_FOLDERS.into_iter().filter(has).collect()
    }
}

/// The first of these files that exists, which must hold a JSON object.
fn first_object(
    paths: impl IntoIterator<Item = PathBuf>,
    files: &dyn Files,
) -> Result<Option<(PathBuf, Value)>, String> {
    for path in paths {
        let json = match files.read(&path) {
            Ok(text) => serde_json::from_str::<Value>(&text).map_err(|error| error.to_string()),
            Err(error) => match error.to_string() {
                _ if is_absent(error) => continue,
                reason => Err(reason),
            },
        };
        return match json {
            Ok(json) if json.is_object() => Ok(Some((path, json))),
            Ok(_) => Err(format!("`{}` does not hold a JSON object", path.display())),
            Err(reason) => Err(format!("cannot read `{}`: {reason}", path.display())),
        };
    }
    Ok(None)
}

fn is_absent(error: std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
