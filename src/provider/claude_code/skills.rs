//! Claude Code loads skills only from plugins. A skill's real plugin would bring its hooks, agents
//! and other skills along, so each gets a stand-in that links to the declared skills alone.

#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::plugins::{CLAUDE_FOLDER, COPILOT_FOLDER};
use crate::source::decode;

const MANIFEST: &str = ".claude-plugin/plugin.json";
/// The plugin of a skill that has none.
const FALLBACK: &str = "workflow";

/// Makes the plugins under `parent`, and returns their folders.
pub fn as_plugins(skills: &[PathBuf], parent: &Path) -> io::Result<Vec<PathBuf>> {
    let mut plugins = IndexMap::new();
    for skill in skills {
        let (name, next) = (plugin_name(skill), parent.join(plugins.len().to_string()));
        let plugin = plugins.entry(name.clone()).or_insert(next);
        for folder in [".claude-plugin", "skills"] {
            fs::create_dir_all(plugin.join(folder))?;
        }
        fs::write(plugin.join(MANIFEST), json!({"name": name}).to_string())?;
        symlink(skill, plugin.join("skills").join(skill.file_name().unwrap_or_default()))?;
    }
    Ok(plugins.into_values().collect())
}

/// The model knows a skill as `PLUGIN:SKILL`, and a prompt may name it so.
fn plugin_name(skill: &Path) -> String {
    let mut manifests = skill.ancestors().flat_map(|folder| {
        [CLAUDE_FOLDER, COPILOT_FOLDER].map(|place| folder.join(place).join("plugin.json"))
    });
    let named = manifests.find_map(|path| {
        let manifest: Value = serde_json::from_str(&decode(&fs::read(path).ok()?).ok()?).ok()?;
        manifest["name"].as_str().map(str::to_owned)
    });
    named.unwrap_or_else(|| FALLBACK.into())
}
