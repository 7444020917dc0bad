//! From an entry or a source to its folder.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::{PluginSource, Provider, Runtime};
use crate::lower::Lowerer;
use crate::lower::skills::is_path;
use crate::plugins::{Manifest, installed, marketplace};
use crate::registry::{GitSource, Repository};
use crate::source::{FileId, Spanned, expand_home, normalize};

impl Lowerer<'_> {
    /// Finds each source's folder, and reports one that cannot be used or is not used.
    pub(super) fn open_sources(&mut self, runtime: &mut Runtime) {
        let entries = self.plugins.entries.values();
        let used: FxHashSet<String> =
            entries.filter_map(|(name, _)| Some(qualified(name)?.1.to_owned())).collect();
        let mut sources = std::mem::take(&mut self.plugins.sources);
        for source in &mut sources {
            let (name, Some(written)) = (&source.name, &source.source) else { continue };
            let shown = Repository::without_credentials(written);
            runtime.plugin_sources.push(PluginSource { name: name.value.clone(), source: shown });
            if !used.contains(&name.value) {
                let message = format!("no plugin is taken from `{}`", **name);
                let help = format!("list one under `plugins`, as `PLUGIN@{}`", **name);
                self.report_with_help(rules::UNUSED_PLUGIN_SOURCE, name.span, message, help);
            }
            let Some(mut folder) = self.source_folder(written, source.file) else { continue };
            folder.extend(&source.path);
            let (only, provider) = (source.plugin.as_deref(), runtime.provider.name);
            match marketplace::read(&folder, only, provider, self.reader.files) {
                Err(message) => self.report_message(rules::INVALID_PLUGIN, written.span, message),
                Ok(plugins) => {
                    if plugins.is_empty() {
                        let message = format!(
                            "the catalogue of `{}` lists no plugin that lies in it",
                            **name
                        );
                        self.report_message(rules::UNUSED_PLUGIN_SOURCE, written.span, message);
                    }
                    source.folder = Some(folder);
                }
            }
        }
        self.plugins.sources = sources;
    }

    fn source_folder(&mut self, written: &Spanned<String>, file: FileId) -> Option<PathBuf> {
        let Some(source) = GitSource::parse(written) else {
            return self.local_folder(written, file);
        };
        match self.resolver.tree(&Repository::without_credentials(written), source) {
            Ok(tree) => Some(tree),
            Err(problem) => {
                let found = self.unresolved(problem, written.span);
                self.report(found.label("its plugins go unchecked"));
                None
            }
        }
    }

    /// The folder that a workflow names by its path.
    fn local_folder(&mut self, written: &Spanned<String>, file: FileId) -> Option<PathBuf> {
        let (path, files) = (Path::new(written.as_str()), self.reader.files);
        if !self.may_name_folder(file, written) {
            return None;
        }
        let (folder, rule) = match path.starts_with("~") {
            true => (expand_home(path, files), rules::PLUGIN_NOT_INSTALLED),
            false => (self.reader.folder_beside(file, path), rules::INVALID_PLUGIN),
        };
        if files.list(&folder).is_err() {
            self.report_message(rule, written.span, format!("there is no folder `{}`", **written));
            return None;
        }
        Some(normalize(&folder))
    }

    pub(super) fn locate_plugin(
        &mut self,
        entry: &Spanned<String>,
        file: FileId,
        provider: Provider,
    ) -> Option<PathBuf> {
        let files = self.reader.files;
        let found = match qualified(entry) {
            _ if is_path(entry) => return self.local_folder(entry, file),
            None => installed::named(entry, provider, files),
            Some((name, market)) => {
                let installed = installed::under(market, name, provider, files);
                if let Some(source) = self.declared_source(market, file) {
                    return self.plugin_in_source(entry, source, installed, provider);
                }
                match installed {
                    None if provider == Provider::Copilot => {
                        installed::known_to_copilot(market, name, files)
                    }
                    installed => Ok(installed),
                }
            }
        };
        match found {
            Ok(Some(root)) => return Some(root),
            Ok(None) => self.report(self.not_installed(entry, file)),
            Err(message) => self.report_message(rules::INVALID_PLUGIN, entry.span, message),
        }
        None
    }

    /// The index of the source of that name: the workflow's own, or else a caller's.
    fn declared_source(&self, market: &str, file: FileId) -> Option<usize> {
        let mut lineage =
            std::iter::successors(Some(file), |it| self.plugins.callers.get(it).copied());
        lineage.find_map(|file| {
            self.plugins.sources.iter().position(|it| it.file == file && *it.name == market)
        })
    }

    fn plugin_in_source(
        &mut self,
        entry: &Spanned<String>,
        source: usize,
        installed: Option<PathBuf>,
        provider: Provider,
    ) -> Option<PathBuf> {
        let ((name, market), source) = (qualified(entry)?, &self.plugins.sources[source]);
        let (folder, only, declared) =
            (source.folder.as_ref()?, source.plugin.as_deref(), source.name.span);
        let root =
            marketplace::read(folder, only, provider, self.reader.files).and_then(|mut plugins| {
                plugins.shift_remove(name).ok_or_else(|| match wording::and_list(plugins.keys()) {
                    none if none.is_empty() => format!("`{market}` has no plugin `{name}`"),
                    all => format!("`{market}` has no plugin `{name}`; it has {all}"),
                })
            });
        if let Some(installed) = installed.filter(|_| root.is_ok()) {
            let message = format!(
                "the installed `{}` is not used: a source has its marketplace's name",
                **entry
            );
            let found = Diagnostic::new(rules::SHADOWED_PLUGIN, entry.span, message)
                .related(declared, "this source wins")
                .note(format!("the installed one is in `{}`", installed.display()));
            self.report(found);
        }
        root.map_err(|message| self.report_message(rules::INVALID_PLUGIN, entry.span, message)).ok()
    }

    fn not_installed(&self, entry: &Spanned<String>, file: FileId) -> Diagnostic {
        let beside = self.reader.folder_beside(file, Path::new(entry.as_str()));
        let sources = self.plugins.sources.iter().map(|source| source.name.as_str());
        let meant = qualified(entry)
            .and_then(|(name, market)| Some((name, wording::closest(market, sources)?)));
        let help = match meant {
            _ if Manifest::is_in(&beside, self.reader.files) => format!("did you mean `./{}`?", **entry),
            Some((name, market)) => format!("did you mean `{name}@{market}`?"),
            None => "install it, or name its repository under `runtime.plugin_sources` and write `PLUGIN@SOURCE`".into(),
        };
        let message = format!("the plugin `{}` is not installed", **entry);
        let places = wording::and_list([installed::COPILOT_PLUGINS, installed::CLAUDE_PLUGINS]);
        Diagnostic::new(rules::PLUGIN_NOT_INSTALLED, entry.span, message)
            .note(format!("plugins are looked for under {places}"))
            .help(help)
    }
}

/// `PLUGIN@MARKETPLACE`
fn qualified(entry: &str) -> Option<(&str, &str)> {
    entry.split_once('@').filter(|_| !is_path(entry))
}
