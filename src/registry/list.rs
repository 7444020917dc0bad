//! `registries.toml`, which microsoft/conductor reads too.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Repository, is_safe_name};
use crate::diagnostic::wording;
use crate::source::{Files, expand_home};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Registries {
    pub default: Option<String>,
    #[serde(default)]
    pub registries: IndexMap<String, Entry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub source: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A git repository, on GitHub or anywhere else
    #[cfg_attr(feature = "cli", value(alias = "git"))]
    Github,
    /// A folder, which is read in place
    Path,
}

pub enum Location {
    Folder(PathBuf),
    Git(Repository),
}

impl Registries {
    pub const FILE_NAME: &str = "registries.toml";

    /// The error is a whole sentence.
    pub fn read(files: &dyn Files) -> Result<Self, String> {
        let Some(home) = files.conductor_home() else { return Ok(Self::default()) };
        let path = home.join(Self::FILE_NAME);
        let list = match files.read(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(Self::default())
            }
            Err(error) => Err(error.to_string()),
            // The parser's own excerpt could show a credential.
            Ok(text) => toml::from_str(&text).map_err(|error| {
                let before = &text.as_bytes()[..error.span().unwrap_or_default().start];
                let line = before.split(|&byte| byte == b'\n').count();
                format!("{}, on line {line}", error.message())
            }),
        };
        list.map_err(|reason| format!("cannot read `{}`: {reason}", path.display()))
    }

    pub fn is_name(name: &str) -> bool {
        is_safe_name(name) && !["_adhoc", "_meta"].contains(&name)
    }

    /// What to say of a name that is not in the list.
    pub fn unknown(&self, name: &str) -> String {
        match wording::closest(name, self.registries.keys().map(String::as_str)) {
            Some(meant) => format!("there is no registry `{name}`; did you mean `{meant}`?"),
            None => format!("there is no registry `{name}`"),
        }
    }
}

impl Entry {
    /// The error is a whole sentence.
    pub fn location(&self, name: &str, files: &dyn Files) -> Result<Location, String> {
        match self.kind {
            Kind::Path => Ok(Location::Folder(expand_home(Path::new(&self.source), files))),
            Kind::Github => Repository::parse(&self.source).map(Location::Git).ok_or_else(|| {
                format!("the source of the registry `{name}` is not `OWNER/REPO` or a git address")
            }),
        }
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Github => "github",
            Self::Path => "path",
        }
    }
}
