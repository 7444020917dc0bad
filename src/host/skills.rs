//! The skills of a model step, in the form that its provider takes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::local::locate;
use crate::ir::{Model, Runtime, Skill, SkillSupport};
use crate::private;
use crate::run::effect::Skills;
use crate::skills;
use crate::source::Files;
use crate::template::{Text, Variables};

/// `folder` is that of the step's workflow. The error is a whole sentence.
pub fn load(
    model: &Model,
    runtime: &Runtime,
    folder: &Path,
    variables: &Variables,
    files: &dyn Files,
) -> Result<Skills, String> {
    let (support, mut loaded) =
        (model.provider.name.capabilities().skills, skills::Skills::default());
    for skill in &model.skills {
        match &skill.value {
            Skill::Path(path) => {
                let path = Text(path.to_string_lossy().into_owned()).resolve(variables);
                loaded.add(&locate(Path::new(&path), folder), files)?;
            }
            Skill::Builtin if support == SkillSupport::Injected => {
                loaded.add_builtin(None, files)?
            }
            Skill::Builtin => {
                let written = write_builtin().map_err(|error| {
                    format!(
                        "cannot write the built-in skill under `{}`: {error}",
                        private::home().display()
                    )
                });
                loaded.add_builtin(Some(written?), files)?;
            }
        }
    }
    for used in &model.plugin_uses {
        let plugin = runtime.plugin(used.plugin);
        // A plan names a plugin's folder, and does not hold it.
        if files.list(&plugin.root).is_err() {
            return Err(format!(
                "the plugin `{}` is not in `{}`",
                plugin.name,
                plugin.root.display()
            ));
        }
        if used.parts.skills {
            loaded.add_plugin(&plugin.root, files)?;
        }
    }
    if support == SkillSupport::Injected {
        let text = loaded.injected_text(files)?;
        return match model.skill_limits.max_bytes.filter(|most| text.len() as u64 > *most) {
            Some(most) => Err(format!(
                "the skills take {} bytes, and `skill_injection.max_bytes` is {most}",
                text.len()
            )),
            None => Ok(Skills { text, folders: Vec::new() }),
        };
    }
    if let Some(discovery) = &model.skill_discovery {
        let project = discovery.project.then(|| skills::project_folders(folder, files));
        let home = files.user_home().filter(|_| discovery.personal);
        let personal = home.map(|home| skills::personal_folders(&home));
        let folders = [project, personal].map(Option::unwrap_or_default).concat();
        loaded.discover(&folders, &discovery.exclude, files);
    }
    let can_load = |skill: &skills::Skill| {
        support != SkillSupport::InPlugins
            || skill.origin != skills::Origin::Discovered
            || skill.plugin(files).is_some()
    };
    let folders = loaded.found.into_iter().filter(can_load).map(|skill| skill.folder).collect();
    Ok(Skills { folders, text: String::new() })
}

/// Puts the built-in skill in the cache, inside a plugin of its name, and gives its folder.
fn write_builtin() -> io::Result<PathBuf> {
    let root = private::home().join("cache/skills").join(super::digest_of(skills::BUILTIN_TEXT));
    let folder = root.join("skills").join(skills::BUILTIN_NAME);
    let manifest = serde_json::json!({"name": skills::BUILTIN_NAME}).to_string();
    for (folder, name, text) in [
        (&root.join(".claude-plugin"), "plugin.json", &*manifest),
        (&folder, "SKILL.md", skills::BUILTIN_TEXT),
    ] {
        // An agent may have edited it.
        if !std::fs::read(folder.join(name)).is_ok_and(|found| found == text.as_bytes()) {
            private::create_folder(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(text.as_bytes())?;
            draft.persist(folder.join(name))?;
        }
    }
    Ok(folder)
}
