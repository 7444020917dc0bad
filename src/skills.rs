//! Skills: folders with a `SKILL.md`. The checker and the interpreter both load them here.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::source::repository_folders;
use crate::source::{Files, normalize};
use crate::yaml;

const MANIFEST: &str = "SKILL.md";

#[derive(Clone, Debug)]
pub struct Skill {
    /// The name of its folder.
    pub name: String,
    pub folder: PathBuf,
    /// The `name` in its front matter.
    pub declared_name: String,
    pub discovered: bool,
    text: Arc<str>,
}

/// The skills of one step. Add the listed ones first, since the first of a name wins.
#[derive(Debug, Default)]
pub struct Skills {
    pub found: Vec<Skill>,
    /// Sentences on what was left out; each deserves a warning.
    pub skipped: Vec<String>,
}

impl Skills {
    /// Adds the skill at `path`, or all the skills in that folder. The error is a whole sentence.
    pub fn add(&mut self, path: &Path, files: &dyn Files) -> Result<(), String> {
        let path = normalize(path);
        if let Some(skill) = read(&path, files)? {
            return self.insert(skill, files);
        }
        let names = files.list(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => format!("there is no skill folder `{}`", path.display()),
            ErrorKind::NotADirectory => {
                format!("`{}` is a file, but a skill is a folder", path.display())
            }
            _ => format!("cannot read the skill folder `{}`: {error}", path.display()),
        })?;
        let (mut any, mut others) = (false, Vec::new());
        for folder in subfolders(&path, names, files) {
            match read(&folder, files)? {
                Some(skill) => {
                    self.insert(skill, files)?;
                    any = true;
                }
                None => others.push(without_manifest(&folder)),
            }
        }
        if !any {
            return Err(format!(
                "`{}` has no `{MANIFEST}`, and nor has any folder in it",
                path.display()
            ));
        }
        self.skipped.extend(others);
        Ok(())
    }

    /// Adds the skills in those of `folders` that exist, and says whether there were any.
    pub fn discover(&mut self, folders: &[PathBuf], exclude: &[String], files: &dyn Files) -> bool {
        let mut any = false;
        for parent in folders {
            for folder in subfolders(parent, files.list(parent).unwrap_or_default(), files) {
                any = true;
                if exclude.iter().any(|name| folder.ends_with(name)) {
                    continue;
                }
                let added = read(&folder, files).and_then(|skill| {
                    let skill = skill.ok_or_else(|| without_manifest(&folder))?;
                    self.insert(Skill { discovered: true, ..skill }, files)
                });
                self.skipped.extend(added.err());
            }
        }
        any
    }

    /// What goes before the prompt, for a provider that cannot load skills. Empty if there are none.
    pub fn injected_text(&self, files: &dyn Files) -> Result<String, String> {
        if self.found.is_empty() {
            return Ok(String::new());
        }
        let mut text = String::from("<skills>\n");
        for skill in &self.found {
            text += &format!("<skill name=\"{}\">\n{}\n", skill.name, skill.text.trim_end());
            let references = skill.folder.join("references");
            for name in files.list(&references).unwrap_or_default() {
                if name.ends_with(".md") {
                    let path = references.join(&name);
                    let content = files.read(&path).map_err(|error| unreadable(&path, &error))?;
                    text += &format!(
                        "\n<reference name=\"{name}\">\n{}\n</reference>\n",
                        content.trim_end()
                    );
                }
            }
            text += "</skill>\n";
        }
        Ok(text.replace("\r\n", "\n") + "</skills>")
    }

    fn insert(&mut self, skill: Skill, files: &dyn Files) -> Result<(), String> {
        let real = |skill: &Skill| files.canonical(&skill.folder).ok();
        match self.found.iter().find(|earlier| earlier.name == skill.name) {
            None => self.found.push(skill),
            Some(earlier) if real(earlier) == real(&skill) => {}
            Some(earlier) => {
                return Err(format!(
                    "the skill in `{}` has the same name as the one in `{}`",
                    skill.folder.display(),
                    earlier.folder.display()
                ));
            }
        }
        Ok(())
    }
}

impl Skill {
    /// The root of the plugin that holds it, as `ROOT/skills/NAME`.
    pub fn plugin(&self, files: &dyn Files) -> Option<PathBuf> {
        let folder = files.canonical(&self.folder).ok()?;
        let root = folder.parent().filter(|parent| parent.ends_with("skills"))?.parent()?;
        let manifests = [".claude-plugin/plugin.json", ".github/plugin/plugin.json"];
        manifests.iter().any(|name| files.read(&root.join(name)).is_ok()).then(|| root.to_owned())
    }
}

/// Where `project` discovery looks, from a workflow's absolute folder up to its repository's root.
/// Outside a repository it looks only beside the workflow.
pub fn project_folders(folder: &Path, files: &dyn Files) -> Vec<PathBuf> {
    repository_folders(folder, files)
        .flat_map(|folder| [folder.join(".github/skills"), folder.join(".claude/skills")])
        .collect()
}

/// Where `personal` discovery looks.
pub fn personal_folders(home: &Path) -> Vec<PathBuf> {
    vec![home.join(".copilot/skills"), home.join(".claude/skills")]
}

fn subfolders(parent: &Path, names: Vec<String>, files: &dyn Files) -> Vec<PathBuf> {
    let shown = names.into_iter().filter(|name| !name.starts_with('.'));
    shown.map(|name| parent.join(name)).filter(|path| files.list(path).is_ok()).collect()
}

/// The skill in `folder`, if it has a `SKILL.md`.
fn read(folder: &Path, files: &dyn Files) -> Result<Option<Skill>, String> {
    let path = folder.join(MANIFEST);
    let text = match files.read(&path) {
        Ok(text) => text,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(unreadable(&path, &error)),
    };
    let declared_name =
        declared_name(&text).map_err(|fault| format!("`{}` {fault}", path.display()))?;
    // A folder given as `.` or `..` has its name only on the disk.
    let named =
        folder.file_name().map_or_else(|| files.canonical(folder).ok(), |name| Some(name.into()));
    let name = named
        .as_deref()
        .and_then(Path::file_name)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Ok(Some(Skill { name, folder: folder.to_owned(), declared_name, discovered: false, text }))
}

fn declared_name(text: &str) -> Result<String, String> {
    let is_fence = |line: &&str| line.trim_end() == "---";
    let lines: Vec<&str> = text.lines().collect();
    let end =
        lines.iter().skip(1).position(is_fence).filter(|_| lines.first().is_some_and(is_fence));
    let end = end.ok_or("does not start with front matter between two `---` lines")?;
    let matter = yaml::to_json(&lines[1..=end].join("\n"))
        .map_err(|_| "has front matter that is not valid YAML")?;
    let field = |key: &str| {
        let text = matter[key].as_str().map(str::trim).filter(|text| !text.is_empty());
        text.ok_or_else(|| format!("has no `{key}` in its front matter"))
    };
    let name = field("name")?;
    field("description").map(|_| name.to_owned())
}

fn without_manifest(folder: &Path) -> String {
    format!("`{}` has no `{MANIFEST}`", folder.display())
}

fn unreadable(path: &Path, error: &std::io::Error) -> String {
    format!("cannot read `{}`: {error}", path.display())
}
