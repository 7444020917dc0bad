//! `agents/*.md`: front matter, and then a prompt.

use std::path::Path;

use serde_json::Value;

use super::{CLAUDE_FOLDER, Manifest};
use crate::ir::Subagent;
use crate::registry::is_safe_name;
use crate::skills::FrontMatter;
use crate::source::Files;

/// A plugin's subagents. `skipped` gets a sentence on each file that is left out.
pub fn read(
    manifest: &Manifest,
    files: &dyn Files,
    skipped: &mut Vec<String>,
) -> Result<Vec<Subagent>, String> {
    const OWN_ENDING: &str = ".agent.md";
    let folder = manifest.root.join("agents");
    let is_claudes = manifest.path.parent().is_some_and(|it| it.ends_with(CLAUDE_FOLDER));
    let ending = if is_claudes { ".md" } else { OWN_ENDING };
    let mut found: Vec<Subagent> = Vec::new();
    for name in files.list(&folder).unwrap_or_default() {
        if !name.ends_with(ending) || name.starts_with('.') {
            continue;
        }
        let path = folder.join(&name);
        let text =
            files.read(&path).map_err(|error| fault(&path, format!("cannot be read: {error}")))?;
        if !name.ends_with(OWN_ENDING) && !text.starts_with("---") {
            // Such as a README.
            skipped.push(fault(&path, "has no front matter, so it is no subagent"));
            continue;
        }
        let subagent = parse(&manifest.name, &text).map_err(|why| fault(&path, why))?;
        if found.iter().any(|other| other.name == subagent.name) {
            return Err(fault(&path, format!("is a second subagent named `{}`", subagent.name)));
        }
        found.push(subagent);
    }
    Ok(found)
}

fn parse(plugin: &str, text: &str) -> Result<Subagent, String> {
    let matter = FrontMatter::parse(text)?;
    let name = matter.text("name")?;
    if !is_safe_name(name) {
        return Err("needs a `name` of letters, digits, `_`, `.` and `-`".into());
    }
    if matter.body.is_empty() {
        return Err("has no prompt after its front matter".into());
    }
    let tool = |name: &str| Some(name.trim().to_owned()).filter(|name| !name.is_empty());
    let tools = match &matter.fields["tools"] {
        Value::Null => Some(None),
        Value::Array(names) => {
            names.iter().map(|it| tool(it.as_str()?)).collect::<Option<_>>().map(Some)
        }
        // As Claude Code writes them.
        Value::String(names) => names.split(',').map(tool).collect::<Option<_>>().map(Some),
        _ => None,
    };
    Ok(Subagent {
        name: format!("{plugin}:{name}"),
        description: matter.text("description")?.into(),
        tools: tools.ok_or("has `tools` that are not a list of names")?,
        prompt: matter.body,
    })
}

fn fault(path: &Path, why: impl std::fmt::Display) -> String {
    format!("`{}` {why}", path.display())
}
