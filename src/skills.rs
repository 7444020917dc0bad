//! Skills: folders with a `SKILL.md`. The checker and the interpreter both load them here.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::plugins::Manifest;
use crate::registry::cache;
use crate::source::{Files, normalize, repository_folders};
use crate::yaml;

const MANIFEST: &str = "SKILL.md";

pub const BUILTIN_NAME: &str = "conductor";
pub const BUILTIN_TEXT: &str = include_str!("skills/conductor.md");

#[derive(Clone, Debug)]
pub struct Skill {
    /// The name of its folder.
    pub name: String,
    pub folder: PathBuf,
    /// The `name` in its front matter.
    pub declared_name: String,
    pub origin: Origin,
    text: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Builtin,
    Listed,
    Plugin,
    Discovered,
}

/// The skills of one step. Add the listed ones, then those of plugins, then discover, since the first of a name wins.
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

    /// `folder` is where it has been written, for a provider that needs one.
    pub fn add_builtin(
        &mut self,
        folder: Option<PathBuf>,
        files: &dyn Files,
    ) -> Result<(), String> {
        if self.found.iter().any(|skill| skill.origin == Origin::Builtin) {
            return Ok(());
        }
        let skill = Skill {
            name: BUILTIN_NAME.into(),
            folder: folder.unwrap_or_default(),
            declared_name: BUILTIN_NAME.into(),
            origin: Origin::Builtin,
            text: BUILTIN_TEXT.into(),
        };
        self.insert(skill, files)
    }

    /// Adds the skills of the plugin in `root`. A listed one of the same name wins.
    pub fn add_plugin(&mut self, root: &Path, files: &dyn Files) -> Result<(), String> {
        let parent = root.join("skills");
        for folder in subfolders(&parent, files.list(&parent).unwrap_or_default(), files) {
            let Some(skill) = read(&folder, files)? else {
                self.skipped.push(without_manifest(&folder));
                continue;
            };
            let is_listed = |it: &Skill| it.name == skill.name && it.origin != Origin::Plugin;
            let is_shadowed = self.found.iter().any(is_listed);
            match self.insert(Skill { origin: Origin::Plugin, ..skill }, files) {
                Err(clash) if is_shadowed => self.skipped.push(clash),
                added => added?,
            }
        }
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
                    self.insert(Skill { origin: Origin::Discovered, ..skill }, files)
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
            let names = (skill.origin != Origin::Builtin).then(|| files.list(&references).ok());
            for name in names.flatten().unwrap_or_default() {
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
        let real = |skill: &Skill| {
            files.canonical(&skill.folder).ok().filter(|_| skill.origin != Origin::Builtin)
        };
        let place = |skill: &Skill| match skill.origin {
            Origin::Builtin => "that is built in".to_owned(),
            _ => format!("in `{}`", skill.folder.display()),
        };
        match self.found.iter().find(|earlier| earlier.name == skill.name) {
            None => self.found.push(skill),
            Some(earlier) if real(earlier) == real(&skill) => {}
            Some(earlier) => {
                let (this, other) = (place(&skill), place(earlier));
                return Err(format!("the skill {this} has the same name as the one {other}"));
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
        Manifest::is_in(root, files).then(|| root.to_owned())
    }
}

/// Where `project` discovery looks, from a workflow's absolute folder up to its repository's root.
/// Outside a repository it looks only beside the workflow.
pub fn project_folders(folder: &Path, files: &dyn Files) -> Vec<PathBuf> {
    let folders: Vec<&Path> = match cache::tree_of(folder) {
        Some(tree) => folder.ancestors().take_while(|it| it.starts_with(tree)).collect(),
        None => repository_folders(folder, files).collect(),
    };
    (folders.into_iter())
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
    Ok(Some(Skill { name, folder: folder.to_owned(), declared_name, origin: Origin::Listed, text }))
}

fn declared_name(text: &str) -> Result<String, String> {
    let matter = FrontMatter::parse(text)?;
    let name = matter.text("name")?;
    matter.text("description").map(|_| name.to_owned())
}

/// A Markdown file that starts with YAML. Each error follows the file's name.
pub struct FrontMatter {
    pub fields: Value,
    /// What follows it, trimmed.
    pub body: String,
}

impl FrontMatter {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_fence = |line: &&str| line.trim_end() == "---";
        let lines: Vec<&str> = text.lines().collect();
        let end =
            lines.iter().skip(1).position(is_fence).filter(|_| lines.first().is_some_and(is_fence));
        let end = end.ok_or("does not start with front matter between two `---` lines")?;
        let fields = yaml::to_json(&lines[1..=end].join("\n")).map_err(
            |_| "has front matter that is not valid YAML; a value with `: ` needs quotes",
        )?;
        Ok(Self { fields, body: lines[end + 2..].join("\n").trim().to_owned() })
    }

    pub fn text(&self, key: &str) -> Result<&str, String> {
        let text = self.fields[key].as_str().map(str::trim).filter(|text| !text.is_empty());
        text.ok_or_else(|| format!("has no `{key}` in its front matter"))
    }
}

fn without_manifest(folder: &Path) -> String {
    format!("`{}` has no `{MANIFEST}`", folder.display())
}

fn unreadable(path: &Path, error: &std::io::Error) -> String {
    format!("cannot read `{}`: {error}", path.display())
}
