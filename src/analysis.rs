//! From files to findings: the one path that `check`, `compile`, `run` and the editor all take.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::check::{self, Inferred, Query};
use crate::diagnostic::{Diagnostic, Level};
use crate::ir::{Plan, Program};
use crate::lower::{self, Lowered};
use crate::source::{Files, Sources, Span};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub lower: lower::Options,
    /// Levels by rule name, over the rules' own. `--allow` sets a rule to off.
    pub levels: BTreeMap<String, Level>,
    /// Whether to record every use of a name.
    pub uses: bool,
    /// A file and an offset in it, for which to list what could stand there.
    pub cursor: Option<(PathBuf, u32)>,
}

#[derive(Debug)]
pub struct Analysis {
    pub sources: Sources,
    pub program: Option<Program>,
    /// In the order of their places, without those that are off or allowed.
    pub diagnostics: Vec<Diagnostic>,
    pub inferred: Inferred,
    /// Every place that names a file, with that file's path.
    pub links: Vec<(Span, PathBuf)>,
    /// The rules whose findings were overridden.
    allowed: BTreeSet<String>,
}

pub fn analyze(root: &Path, files: &dyn Files, settings: &Settings) -> Analysis {
    let Lowered { sources, program, mut diagnostics, links, .. } =
        lower::lower(root, files, &settings.lower);
    let cursor = settings.cursor.as_ref().and_then(|(path, offset)| {
        let path = files.canonical(path).ok()?;
        let (file, _) = sources
            .iter()
            .find(|(_, file)| files.canonical(&file.path).is_ok_and(|real| real == path))?;
        Some((file, *offset))
    });
    let query = Query { uses: settings.uses, cursor };
    let inferred =
        program.as_ref().map(|program| check::check(program, &sources, &query, &mut diagnostics));
    let mut allowed = BTreeSet::new();
    diagnostics.retain_mut(|found| {
        if let Some(&level) = settings.levels.get(found.rule.name).filter(|_| found.rule.allowable)
        {
            if level < found.level {
                allowed.insert(found.rule.name.to_owned());
            }
            found.level = level;
        }
        found.level != Level::Off
    });
    diagnostics.sort_by_key(|found| (found.span, found.rule.name));
    diagnostics.dedup_by(|a, b| (a.span, a.rule, &a.message) == (b.span, b.rule, &b.message));
    Analysis {
        sources,
        program,
        diagnostics,
        inferred: inferred.unwrap_or_default(),
        links,
        allowed,
    }
}

impl Analysis {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// The plan, unless there are errors.
    pub fn into_plan(self) -> Option<Plan> {
        let sound = !self.has_errors();
        let program = self.program.filter(|_| sound)?;
        Some(Plan {
            plan_version: Plan::VERSION,
            program,
            allowed: self.allowed,
            sources: self.sources,
        })
    }
}
