//! `index.yaml`: the workflows that a registry offers.

use std::io::ErrorKind;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use super::Problem;
use crate::diagnostic::wording;
use crate::source::{Files, stays_inside};
use crate::yaml;

const FILE_NAMES: [&str; 2] = ["index.yaml", "index.json"];

#[derive(Debug)]
pub struct Index {
    pub workflows: IndexMap<String, Listing>,
}

#[derive(Debug)]
pub struct Listing {
    /// Unchecked, so that one bad entry does not stop the others.
    path: Option<String>,
    pub description: String,
}

impl Index {
    /// The error follows "the registry `NAME`".
    pub fn read(folder: &Path, files: &dyn Files) -> Result<Self, String> {
        for name in FILE_NAMES {
            let index = match files.read(&folder.join(name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => Err(error.to_string()),
                Ok(text) => Self::parse(&text).map_err(str::to_owned),
            };
            return index
                .map_err(|reason| format!("has an `{name}` that cannot be read: {reason}"));
        }
        Err(match files.list(folder) {
            Ok(_) => format!("has no {}", wording::or_list(FILE_NAMES)),
            Err(_) => format!("is the folder `{}`, which is not there", folder.display()),
        })
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let index = yaml::to_json(text).map_err(|_| "it is not valid YAML or JSON")?;
        let workflows = index["workflows"].as_object().ok_or("it has no mapping `workflows`")?;
        let listing = |entry: &Value| Listing {
            path: entry["path"].as_str().map(str::to_owned),
            description: entry["description"].as_str().unwrap_or_default().trim().to_owned(),
        };
        Ok(Self {
            workflows: workflows.iter().map(|(name, it)| (name.clone(), listing(it))).collect(),
        })
    }

    /// A workflow's path inside its registry.
    pub fn path_of(&self, name: &str, registry: &str) -> Result<&str, Problem> {
        let Some(listing) = self.workflows.get(name) else {
            let names = || self.workflows.keys().map(String::as_str);
            let help = match wording::closest(name, names()) {
                Some(meant) => Some(format!("did you mean `{meant}`?")),
                None => names().next().map(|_| format!("it has {}", wording::and_list(names()))),
            };
            let message = format!("the registry `{registry}` has no workflow `{name}`");
            return Err(Problem::Invalid { message, help });
        };
        let path = listing.path.as_deref().filter(|path| stays_inside(path));
        path.ok_or_else(|| Problem::Invalid {
            message: format!(
                "the index of `{registry}` gives `{name}` no path inside the registry"
            ),
            help: Some("an entry's `path` must be relative, with no `..`".into()),
        })
    }
}
