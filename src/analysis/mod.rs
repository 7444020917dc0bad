//! From files to findings: the one path that `check`, `compile`, `run` and the editor all take.

mod allow;
mod config;
mod policy;
mod remedies;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::check::{self, Inferred, Query};
use crate::diagnostic::wording::count;
use crate::diagnostic::{Diagnostic, Level, Rule, rules};
use crate::environment;
use crate::ir::Program;
use crate::limits;
use crate::lower::{self, Lowered, Purpose};
use crate::plan::Plan;
use crate::registry::{Wanted, cache};
use crate::source::{Files, Sources, Span, Spanned};

pub use config::{Config, ConfigCache};
pub use policy::Carried;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub lower: lower::Options,
    /// Levels by rule name, over those of `conductor.toml`. `--allow` sets a rule to off.
    pub levels: BTreeMap<String, Level>,
    /// The name or the path that `--environment` gave.
    pub environment: Option<PathBuf>,
    /// Rules to report even if they are off, by default or in `conductor.toml`.
    pub enabled: Vec<&'static Rule>,
    /// Whether to record the type of every step and result.
    pub types: bool,
    /// Whether to record every use of a name.
    pub uses: bool,
    /// A file and an offset in it, for which to list what could stand there.
    pub cursor: Option<(PathBuf, u32)>,
    /// The files given with `--policy`.
    pub policy_files: Vec<PathBuf>,
    /// The policies of a run that is being resumed.
    pub carried: Carried,
    pub policies: check::policy::Query,
    pub configs: ConfigCache,
}

#[derive(Debug, Default)]
pub struct Analysis {
    pub sources: Sources,
    pub program: Option<Program>,
    /// In the order of their places, without those that are off or allowed.
    pub diagnostics: Vec<Diagnostic>,
    pub inferred: Inferred,
    /// Every place that names a file, with that file's path.
    pub links: Vec<(Span, PathBuf)>,
    /// The git sources that it names and the cache lacks.
    pub wanted: Vec<Spanned<Wanted>>,
    /// Whether the sources are the copies in a plan.
    pub from_plan: bool,
    /// The rules whose findings were overridden.
    allowed: BTreeSet<String>,
    /// Findings on `--policy` files, kept apart while others are being allowed.
    mandatory: Vec<Diagnostic>,
}

/// Checks the workflow at `root`, under the nearest `conductor.toml`.
pub fn analyze(root: &Path, files: &dyn Files, settings: &Settings) -> Analysis {
    let Lowered { sources, program, diagnostics, links, comments, wanted, .. } =
        lower::lower(root, files, &settings.lower);
    let mut analysis =
        Analysis { sources, program, diagnostics, links, wanted, ..Analysis::default() };
    let mut levels = analysis.apply_config(root, files, &settings.configs);
    analysis.add_given_policies(settings, Some(root), files);
    analysis.add_carried_policies(settings);
    if let Some(program) = &mut analysis.program {
        let (sources, out) = (&mut analysis.sources, &mut analysis.diagnostics);
        choose_environment(program, root, files, settings, sources, out);
        let query = query(settings, sources, files);
        analysis.inferred = check::check(program, sources, &query, out);
        check::skills(program, sources, files, out);
    }
    analysis.hide_secrets();
    allow::apply(&mut analysis, &comments, settings);

    settings.enable(&mut levels);
    levels.extend(settings.levels.clone());
    analysis.set_levels(&levels);
    analysis.settle_policies(&levels);
    if settings.lower.purpose == Purpose::Compile {
        analysis.refuse_secrets();
    }
    let mut analysis = analysis.sorted_and_capped();
    remedies::resolve(&mut analysis);
    analysis.drop_fixes_in_cache();
    analysis
}

/// Reads the text of a plan and checks it again, since anyone may have edited it.
pub fn analyze_plan(path: &Path, text: &str, files: &dyn Files, settings: &Settings) -> Analysis {
    let plan = Plan::from_json(text).and_then(|plan| match settings.lower.provider {
        Some(name) if name != plan.program.runtime.provider.name => Err(format!(
            "it was compiled for `{}`, and `--provider` cannot change a plan",
            plan.program.runtime.provider.name
        )),
        _ => Ok(plan),
    });
    let mut analysis = Analysis::default();
    match plan {
        Ok(Plan { mut program, allowed, mut sources, .. }) => {
            let out = &mut analysis.diagnostics;
            choose_environment(&mut program, path, files, settings, &mut sources, out);
            analysis = Analysis { program: Some(program), sources, from_plan: true, ..analysis };
            analysis.add_given_policies(settings, None, files);
            analysis.add_carried_policies(settings);
            if let Some(program) = &analysis.program {
                let query = Query { cursor: None, ..query(settings, &analysis.sources, files) };
                analysis.inferred =
                    check::check(program, &analysis.sources, &query, &mut analysis.diagnostics);
            }
            analysis.hide_secrets();
            // The plan passed the rules of its day, so a newer or stricter one only warns.
            // Its policies stand, but for the findings that each records as allowed.
            let is_lowered = |rule: &Rule| rule.allowable && !rules::is_on_policies(rule);
            for found in analysis.diagnostics.iter_mut().filter(|found| is_lowered(found.rule)) {
                found.level = found.level.min(Level::Warning);
            }
            let mut levels = BTreeMap::new();
            settings.enable(&mut levels);
            levels.extend(settings.levels.clone());
            let allowed =
                allowed.into_iter().filter(|name| rules::named(name).is_some_and(is_lowered));
            levels.extend(allowed.map(|rule| (rule, Level::Off)));
            analysis.set_levels(&levels);
            analysis.settle_policies(&levels);
        }
        Err(reason) => {
            let whole = Span::new(analysis.sources.add(path.to_owned(), "".into()), 0..0);
            let message = format!("cannot use this plan: {reason}");
            let found = Diagnostic::new(rules::INVALID_PLAN, whole, message);
            analysis.diagnostics.push(found.help("make it again with `conductor compile`"));
        }
    }
    analysis.sorted_and_capped()
}

/// The flag's environment replaces the one that a plan was compiled with.
fn choose_environment(
    program: &mut Program,
    root: &Path,
    files: &dyn Files,
    settings: &Settings,
    sources: &mut Sources,
    out: &mut Vec<Diagnostic>,
) {
    if let Some(wanted) = &settings.environment {
        program.runtime.environment = environment::load(wanted, root, files, sources, out);
    } else if program.runtime.environment.is_none() {
        environment::check_names(program, root, files, out);
    }
}

fn query(settings: &Settings, sources: &Sources, files: &dyn Files) -> Query {
    let cursor = settings.cursor.as_ref().and_then(|(path, offset)| {
        let path = files.canonical(path).ok()?;
        let (file, _) = sources
            .iter()
            .find(|(_, file)| files.canonical(&file.path).is_ok_and(|real| real == path))?;
        Some((file, *offset))
    });
    let earlier = settings.carried.exposures.clone();
    let policies = check::policy::Query { earlier, ..settings.policies.clone() };
    Query { types: settings.types, uses: settings.uses, cursor, policies }
}

impl Settings {
    fn enable(&self, levels: &mut BTreeMap<String, Level>) {
        for rule in &self.enabled {
            if levels.get(rule.name) == Some(&Level::Off) {
                levels.remove(rule.name);
            }
            if rule.level == Level::Off {
                levels.entry(rule.name.to_owned()).or_insert(Level::Warning);
            }
        }
    }
}

impl Analysis {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// The plan, unless there are errors.
    pub fn into_plan(mut self) -> Option<Plan> {
        // A run quotes the sources in its log and in its failures.
        self.sources.mask_secrets();
        let sound = !self.has_errors();
        let program = self.program.filter(|_| sound)?;
        Some(Plan {
            plan_version: Plan::VERSION,
            program,
            allowed: self.allowed,
            sources: self.sources,
        })
    }

    fn hide_secrets(&mut self) {
        check::secrets::hide(self.program.as_ref(), &mut self.sources, &mut self.diagnostics);
    }

    /// A fetched file must stay what its commit says.
    fn drop_fixes_in_cache(&mut self) {
        let is_fetched = |span: Span| cache::tree_of(&self.sources[span.file].path).is_some();
        for found in &mut self.diagnostics {
            found.fix.take_if(|fix| fix.edits.iter().any(|edit| is_fetched(edit.span)));
        }
    }

    fn set_levels(&mut self, levels: &BTreeMap<String, Level>) {
        self.diagnostics.retain_mut(|found| {
            if let Some(&level) = levels.get(found.rule.name).filter(|_| found.rule.allowable) {
                if level < found.level {
                    self.allowed.insert(found.rule.name.to_owned());
                }
                found.level = level;
            }
            found.level != Level::Off
        });
    }

    fn refuse_secrets(&mut self) {
        for found in self.diagnostics.iter_mut().filter(|found| found.rule == rules::LITERAL_SECRET)
        {
            found.level = Level::Error;
            found.notes.push(format!(
                "a plan must hold no secret; if this is none, pass `--allow {}`",
                found.rule.name
            ));
        }
    }

    /// Puts the findings in order, each once, and keeps their number within the limit.
    fn sorted_and_capped(mut self) -> Self {
        let found = &mut self.diagnostics;
        found.sort_by_key(|found| (found.span, found.rule.name));
        let mut seen = rustc_hash::FxHashSet::default();
        found.retain(|found| seen.insert((found.span, found.rule.name, found.message.clone())));
        if found.len() > limits::FINDINGS {
            // Errors come first, so that leaving some out never changes the verdict.
            found.sort_by_key(|found| !found.is_error());
            let rest = found.split_off(limits::FINDINGS);
            found.sort_by_key(|found| (found.span, found.rule.name));
            let message = format!("{} not shown, starting here", count(rest.len(), "more finding"));
            let notice = Diagnostic::new(rules::TOO_MANY_FINDINGS, rest[0].span, message);
            found.push(notice.help("fix those above, and check again"));
        }
        self
    }
}
