//! `plugins` and `plugin_sources`, as a workflow writes them.

use std::path::PathBuf;

use rustc_hash::FxHashSet;

use crate::diagnostic::{Diagnostic, rules};
use crate::ir::PluginParts;
use crate::lower::Lowerer;
use crate::lower::skills::is_path;
use crate::registry::{GitSource, Repository, is_local, is_safe_name};
use crate::source::{FileId, Span, Spanned, stays_inside};
use crate::syntax::{self, Either, Map, Name, OrMapping};

pub struct Source {
    /// The workflow that declares it.
    pub file: FileId,
    pub name: Spanned<String>,
    /// Absent if it is malformed, or awaits a variable.
    pub source: Option<Spanned<String>>,
    pub path: Option<String>,
    pub plugin: Option<String>,
    /// Where it lies, once that is known and it has proved usable.
    pub folder: Option<PathBuf>,
}

impl Lowerer<'_> {
    pub fn plugin_list(&mut self, list: syntax::Plugins) -> Vec<Spanned<String>> {
        let (mut names, mut seen) = (Vec::new(), FxHashSet::default());
        for entry in list {
            let all = PluginParts { skills: true, agents: true, mcp: true };
            let (name, parts) = match entry.value {
                Some(Either::Usual(name)) => (Some(Spanned::new(name.0, entry.span)), all),
                Some(Either::Special(syntax::Plugin { name, skills, agents, mcp })) => {
                    let [skills, agents, mcp] =
                        [skills, agents, mcp].map(|it| it.value() != Some(false));
                    (name.name(), PluginParts { skills, agents, mcp })
                }
                None => continue,
            };
            let Some(name) = name.map(|name| name.map(|it| it.trim().to_owned())) else { continue };
            if !is_plugin(&name) {
                let message = format!("`{}` does not name a plugin", *name);
                let help = "write a path, `PLUGIN` or `PLUGIN@MARKETPLACE`";
                self.report_with_help(rules::INVALID_VALUE, name.span, message, help);
            } else if !seen.insert(name.value.clone()) {
                let message = format!("the plugin `{}` is listed twice", *name);
                self.report_message(rules::INVALID_VALUE, name.span, message);
            } else {
                self.plugins.entries.insert(name.span, (name.value.clone(), parts));
            }
            names.push(name);
        }
        names
    }

    pub fn plugin_sources(&mut self, sources: Map<OrMapping<Name, syntax::PluginSource>>) {
        for (name, entry) in sources.0 {
            let name = Spanned::new(name, entry.key);
            if !is_safe_name(&name) {
                let message = format!("`{}` cannot name a marketplace", *name);
                let help = "use letters, digits, `_`, `.` and `-`";
                self.report_with_help(rules::INVALID_VALUE, name.span, message, help);
            }
            let (source, path, plugin) = match entry.value {
                Some(Either::Usual(source)) => {
                    (Some(Spanned::new(source.0, entry.span)), None, None)
                }
                Some(Either::Special(it)) if !it.path.is_unread() && !it.plugin.is_unread() => {
                    (it.source.name(), it.path.name(), it.plugin.name())
                }
                _ => (None, None, None),
            };
            let [source, path, plugin] =
                [source, path, plugin].map(|it| it.map(|it| it.map(|text| text.trim().to_owned())));
            source.iter().for_each(|source| self.report_credentials(source.span));
            let faults = faults(source.as_ref(), path.as_ref(), plugin.as_ref());
            self.plugins.sources.push(Source {
                file: self.names.file,
                name,
                source: source.filter(|_| faults.is_empty()),
                path: path.map(|path| path.value),
                plugin: plugin.map(|plugin| plugin.value),
                folder: None,
            });
            faults.into_iter().for_each(|found| self.report(found));
        }
    }

    fn report_credentials(&mut self, source: Span) {
        let written = self.reader.sources.slice(source);
        let literal =
            Repository::secret_in(written).filter(|at| !written[at.clone()].contains("${"));
        if let Some(at) = literal {
            let start = source.start as usize;
            let span = Span::new(source.file, start + at.start..start + at.end);
            let help = "leave it to git's credential helper, or write `${VARIABLE}`";
            self.report_with_help(
                rules::LITERAL_SECRET,
                span,
                "this address holds a credential",
                help,
            );
        }
    }
}

type Part<'a> = Option<&'a Spanned<String>>;

fn faults(source: Part, path: Part, plugin: Part) -> Vec<Diagnostic> {
    let invalid = |part: &Spanned<String>, message: &str| {
        Diagnostic::new(rules::INVALID_VALUE, part.span, message)
    };
    let blanks = path.into_iter().chain(plugin).filter(|part| part.is_empty());
    let mut faults = Vec::from_iter(blanks.map(|part| invalid(part, "this cannot be blank")));
    if let Some(path) = path.filter(|path| !path.is_empty() && !stays_inside(path)) {
        faults.push(
            invalid(path, "`path` must lie inside the source")
                .help("write a relative path, with no `..`"),
        );
    }
    if let Some(source) = source.filter(|source| !is_source(source)) {
        let message =
            format!("`{}` is not a source of plugins", Repository::without_credentials(source));
        let help = "write a path, `OWNER/REPO` or a git address; the last two may end in `#REF`";
        faults.push(invalid(source, &message).help(help));
    }
    faults
}

fn is_plugin(name: &str) -> bool {
    match name.split_once('@') {
        _ if is_path(name) => true,
        Some((plugin, market)) => {
            [plugin, market].iter().all(|it| is_safe_name(it) && !it.starts_with('.'))
        }
        None => !name.is_empty() && !name.contains(['*', '?', '[', ']']),
    }
}

fn is_source(source: &str) -> bool {
    if is_local(source) { !source.contains('#') } else { GitSource::parse(source).is_some() }
}
