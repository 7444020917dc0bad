//! How skills and plugins are named. What their folders hold is checked later.

use rustc_hash::FxHashSet;

use super::Lowerer;
use crate::diagnostic::rules;
use crate::ir::{Skill, SkillDiscovery, SkillLimits};
use crate::registry::{GitSource, is_local, is_safe_name};
use crate::source::Spanned;
use crate::syntax::{self, Either, Entry, List, Map, Name, Optional, OrMapping, SkillSource};

const DEFAULT_WARN_BYTES: u64 = 64 << 10;
const DEFAULT_MAX_BYTES: u64 = 160 << 10;

impl Lowerer<'_> {
    pub fn skills(&mut self, names: List<Name>) -> Vec<Spanned<Skill>> {
        names.into_iter().filter_map(|name| self.skill(name.name()?)).collect()
    }

    fn skill(&mut self, name: Spanned<String>) -> Option<Spanned<Skill>> {
        let (text, span) = (name.trim(), name.span);
        if is_path(text) {
            return Some(Spanned::new(Skill::Path(text.into()), span));
        }
        if text == "conductor" {
            self.report_message(
                rules::NOT_RUN_YET,
                span,
                "the built-in skill `conductor` is not available yet",
            );
            return Some(Spanned::new(Skill::Builtin, span));
        }
        let help = format!("a skill's folder is written as a path, such as `./skills/{text}`");
        self.report_with_help(
            rules::INVALID_VALUE,
            span,
            format!("there is no built-in skill `{text}`"),
            help,
        );
        None
    }

    /// `None` if it searches nowhere.
    pub fn skill_discovery(
        &mut self,
        written: Spanned<syntax::SkillDiscovery>,
    ) -> Option<Spanned<SkillDiscovery>> {
        let mut discovery = SkillDiscovery { project: false, personal: false, exclude: Vec::new() };
        for source in written.value.sources.value().into_iter().flatten().filter_map(Entry::spanned)
        {
            let searched = match *source {
                SkillSource::Project => &mut discovery.project,
                SkillSource::Personal => &mut discovery.personal,
            };
            if std::mem::replace(searched, true) {
                self.report_message(
                    rules::INVALID_VALUE,
                    source.span,
                    "this source is listed twice",
                );
            }
        }
        for name in written.value.exclude.value().into_iter().flatten().filter_map(Entry::name) {
            if name.trim().is_empty() {
                self.report_message(
                    rules::INVALID_VALUE,
                    name.span,
                    "a skill's name cannot be blank",
                );
            }
            discovery.exclude.push(name.trim().to_owned());
        }
        (discovery.project || discovery.personal).then(|| Spanned::new(discovery, written.span))
    }

    pub fn skill_limits(&mut self, written: Optional<syntax::SkillInjection>) -> SkillLimits {
        let key = written.key();
        let written = written.value().unwrap_or_default();
        let bytes = |limit: Optional<Option<syntax::Whole<0>>>, default| {
            limit.entry().map_or(Some(default), |limit| Some(limit.value??.0))
        };
        let warn_bytes = bytes(written.warn_bytes, DEFAULT_WARN_BYTES);
        let max_bytes = bytes(written.max_bytes, DEFAULT_MAX_BYTES);
        if let (Some(key), Some(warn), Some(max)) = (key, warn_bytes, max_bytes)
            && warn > max
        {
            let message = format!("`warn_bytes` ({warn}) is more than `max_bytes` ({max})");
            self.report_message(rules::CONFLICTING_KEYS, key, message);
        }
        SkillLimits { warn_bytes, max_bytes }
    }

    /// `list` spans its key.
    pub fn plugins(&mut self, list: Spanned<syntax::Plugins>) -> Vec<Spanned<String>> {
        if !list.is_empty() {
            self.report_message(
                rules::NOT_RUN_YET,
                list.span,
                "plugins can be checked, but not run yet",
            );
        }
        let name = |entry: Entry<OrMapping<Name, syntax::Plugin>>| match entry.value? {
            Either::Usual(name) => Some(Spanned::new(name.0, entry.span)),
            Either::Special(plugin) => plugin.name.name(),
        };
        let names: Vec<_> = list.value.into_iter().filter_map(name).collect();
        let mut seen = FxHashSet::default();
        for name in &names {
            if !is_plugin(name.trim()) {
                let message = format!("`{}` does not name a plugin", **name);
                self.report_with_help(
                    rules::INVALID_VALUE,
                    name.span,
                    message,
                    "write a path, `PLUGIN` or `PLUGIN@MARKETPLACE`",
                );
            } else if !seen.insert(name.trim()) {
                self.report_message(
                    rules::INVALID_VALUE,
                    name.span,
                    format!("the plugin `{}` is listed twice", **name),
                );
            }
        }
        names
    }

    pub fn check_plugin_sources(&mut self, sources: Map<OrMapping<Name, syntax::PluginSource>>) {
        for (name, entry) in sources.read() {
            if !is_safe_name(&name) {
                let message = format!("`{}` cannot name a marketplace", *name);
                self.report_with_help(
                    rules::INVALID_VALUE,
                    name.span,
                    message,
                    "use letters, digits, `_`, `.` and `-`",
                );
            }
            let source = match entry.value {
                Either::Usual(source) => Some(Spanned::new(source.0, entry.span)),
                Either::Special(written) => {
                    let parts = [written.path.name(), written.plugin.name()].into_iter().flatten();
                    for blank in parts.filter(|part| part.trim().is_empty()) {
                        self.report_message(
                            rules::INVALID_VALUE,
                            blank.span,
                            "this cannot be blank",
                        );
                    }
                    written.source.name()
                }
            };
            if let Some(source) = source.filter(|source| !is_plugin_source(source.trim())) {
                let help =
                    "write a path, `OWNER/REPO` or a git address; the last two may end in `#REF`";
                let message = format!("`{}` is not a source of plugins", *source);
                self.report_with_help(rules::INVALID_VALUE, source.span, message, help);
            }
        }
    }
}

fn is_path(name: &str) -> bool {
    name.starts_with(['.', '~']) || name.contains(['/', '\\'])
}

fn is_plugin(name: &str) -> bool {
    match name.split_once('@') {
        _ if is_path(name) => true,
        Some((plugin, marketplace)) => is_safe_name(plugin) && is_safe_name(marketplace),
        None => !name.is_empty() && !name.contains(['*', '?', '[', ']']),
    }
}

fn is_plugin_source(source: &str) -> bool {
    if is_local(source) { !source.contains('#') } else { GitSource::parse(source).is_some() }
}
