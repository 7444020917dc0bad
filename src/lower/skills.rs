//! How skills are named. What their folders hold is checked later.

use std::path::Path;

use super::Lowerer;
use crate::diagnostic::rules;
use crate::ir::{Skill, SkillDiscovery, SkillLimits};
use crate::skills::BUILTIN_NAME;
use crate::source::{FileId, Spanned};
use crate::syntax::{self, Entry, List, Name, Optional, SkillSource};

const DEFAULT_WARN_BYTES: u64 = 64 << 10;
const DEFAULT_MAX_BYTES: u64 = 160 << 10;

impl Lowerer<'_> {
    pub fn skills(&mut self, names: List<Name>) -> Vec<Spanned<Skill>> {
        names.into_iter().filter_map(|name| self.skill(name.name()?)).collect()
    }

    fn skill(&mut self, name: Spanned<String>) -> Option<Spanned<Skill>> {
        let (text, span) = (name.trim(), name.span);
        if is_path(text) {
            let skill = Spanned::new(Skill::Path(text.into()), span);
            return self.may_name_folder(self.names.file, &name).then_some(skill);
        }
        if text == BUILTIN_NAME {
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

    /// Reports a skill or a plugin that a fetched file names outside its repository.
    /// One under `~` is plainly the user's own.
    pub fn may_name_folder(&mut self, file: FileId, path: &Spanned<String>) -> bool {
        let leaves = self.reader.leaves_its_repository(file, Path::new(path.trim()));
        if leaves {
            let message =
                format!("`{}` lies outside the repository that this file was fetched from", **path);
            self.report_message(rules::UNREADABLE_FILE, path.span, message);
        }
        !leaves
    }
}

pub fn is_path(name: &str) -> bool {
    name.starts_with(['.', '~']) || name.contains(['/', '\\'])
}
