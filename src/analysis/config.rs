//! `conductor.toml`: a project's rule levels and policies, and the files that `check` leaves out.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::Analysis;
use crate::diagnostic::{Diagnostic, Level, rules};
use crate::source::{Files, Span};

/// Settings for the workflows in this folder and below it.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "conductor.toml")]
pub struct Config {
    /// The version of this format: 1, which is also the default.
    #[schemars(with = "Option<u32>", range(min = 1, max = 1))]
    version: Option<Spanned<u32>>,
    /// Patterns as in `.gitignore`, for what `check` skips when it searches a folder.
    #[serde(default)]
    pub exclude: Vec<String>,
    /// The level of each rule that should not have its usual one.
    #[schemars(with = "BTreeMap<String, Level>", !default)]
    #[serde(default)]
    rules: BTreeMap<Spanned<String>, Level>,
    /// Rules that `check` proves for every run.
    #[schemars(!default)]
    #[serde(default)]
    pub(super) policy: Vec<super::policy::Table>,
}

type ConfigError = (Range<usize>, String);
type Parsed = Arc<(Config, Vec<ConfigError>)>;
/// A text of a file, with what it says.
type Version = (Arc<str>, Parsed);

impl Config {
    pub const FILE_NAME: &str = "conductor.toml";
    const VERSION: u32 = 1;

    /// The settings file that applies in `folder`, which must be absolute.
    pub fn nearest(folder: &Path, files: &dyn Files) -> Option<PathBuf> {
        let tree = crate::registry::cache::tree_of(folder);
        let folders =
            folder.ancestors().take_while(|it| tree.is_none_or(|tree| it.starts_with(tree)));
        folders.map(|folder| folder.join(Self::FILE_NAME)).find(|path| {
            !files.read(path).is_err_and(|error| {
                matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
            })
        })
    }

    /// What could be read of a settings file, and what is wrong with it.
    pub fn parse(text: &str) -> (Self, Vec<ConfigError>) {
        let config: Self = match toml::from_str(text) {
            Ok(config) => config,
            Err(error) => {
                let message = error.message().replace("field", "key").replace("variant", "level");
                return (Self::default(), vec![(error.span().unwrap_or_default(), message)]);
            }
        };
        let version = config.version.iter().filter(|version| *version.get_ref() != Self::VERSION);
        let version = version.map(|version| {
            let message =
                format!("this conductor reads version {} of these settings", Self::VERSION);
            (version.span(), message)
        });
        let levels = config.rules.iter().filter_map(|(name, &level)| {
            let rule = match level {
                Level::Error => rules::known(name.get_ref()),
                Level::Warning | Level::Off => rules::allowable(name.get_ref()),
            };
            Some((name.span(), rule.err()?))
        });
        let errors = version.chain(levels).collect();
        (config, errors)
    }
}

/// The latest version of each settings file, so that many workflows share one parse.
#[derive(Clone, Debug, Default)]
pub struct ConfigCache(Arc<Mutex<FxHashMap<PathBuf, Version>>>);

impl ConfigCache {
    pub(super) fn parse(&self, path: &Path, text: &Arc<str>) -> Parsed {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, parsed)) = known.get(path).filter(|(earlier, _)| earlier == text) {
            return parsed.clone();
        }
        let parsed = Arc::new(Config::parse(text));
        known.insert(path.to_owned(), (text.clone(), parsed.clone()));
        parsed
    }
}

impl Analysis {
    /// Reads the settings that apply to `workflow`, adds their policies, and gives their levels.
    /// The file is added to the sources only if findings may point into it.
    pub(super) fn apply_config(
        &mut self,
        workflow: &Path,
        files: &dyn Files,
        cache: &ConfigCache,
    ) -> BTreeMap<String, Level> {
        let real = files.canonical(workflow).ok();
        let Some(path) = real.and_then(|real| Config::nearest(real.parent()?, files)) else {
            return BTreeMap::new();
        };
        let (text, parsed) = match files.read(&path) {
            Ok(text) => (text.clone(), cache.parse(&path, &text)),
            Err(error) => {
                let problem = (0..0, format!("cannot read `{}`: {error}", Config::FILE_NAME));
                ("".into(), Arc::new((Config::default(), vec![problem])))
            }
        };
        let (config, errors) = &*parsed;
        if !errors.is_empty() || !config.policy.is_empty() {
            let file = self.sources.add(path, text);
            self.diagnostics.extend(errors.iter().cloned().map(|(at, message)| {
                Diagnostic::new(rules::INVALID_CONFIG, Span::new(file, at), message)
            }));
            self.add_project_policies(&config.policy, file, workflow, files);
        }
        config.rules.iter().map(|(name, &level)| (name.get_ref().clone(), level)).collect()
    }
}
