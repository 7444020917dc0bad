//! The skills that model steps list, take from plugins or discover. Only this pass reads files.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::capabilities::with_choice;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{self, Model, Program, Runtime, SkillSupport, StepKind};
use crate::skills::{self, Origin, Skill, Skills};
use crate::source::{Files, Sources, Span};

pub fn check(program: &Program, sources: &Sources, files: &dyn Files, out: &mut Vec<Diagnostic>) {
    let mut seen = FxHashSet::default();
    for (workflow, step) in program.steps() {
        let StepKind::Model(model) = &step.kind else { continue };
        let places = [
            model.skills.first().map(|skill| skill.span),
            model.plugins.first().map(|plugin| plugin.span),
            model.skill_discovery.as_ref().map(|discovery| discovery.span),
        ];
        let Some(place) = places.into_iter().flatten().next() else { continue };
        // Steps that inherit the runtime's skills would all give the same findings.
        if !step.gaps.provider && seen.insert((places, workflow.file, model.provider.name)) {
            let folder = folder_of(&sources[workflow.file].path, files);
            check_step(&program.runtime, model, place, &folder, files, out);
        }
    }
}

/// The folder of the real file, as the shorter path if that resolves to it.
fn folder_of(workflow: &Path, files: &dyn Files) -> PathBuf {
    let short = workflow.parent().unwrap_or(workflow);
    let real = files.canonical(workflow).ok().and_then(|real| Some(real.parent()?.to_owned()));
    real.filter(|real| files.canonical(short).ok().as_ref() != Some(real))
        .unwrap_or_else(|| short.to_owned())
}

fn check_step(
    runtime: &Runtime,
    model: &Model,
    place: Span,
    folder: &Path,
    files: &dyn Files,
    out: &mut Vec<Diagnostic>,
) {
    let support = model.provider.name.capabilities().skills;
    let mut skills = Skills::default();
    let report = |skills: &mut Skills, known: usize, span: Span, out: &mut Vec<Diagnostic>| {
        out.extend(skills.skipped.drain(..).map(|why| {
            Diagnostic::new(rules::SKIPPED_SKILL, span, format!("{why}, so it is left out"))
        }));
        for skill in skills.found[known..].iter().filter(|_| support == SkillSupport::InPlugins) {
            out.extend(
                outside_plugin(skill, span, files).map(|found| with_choice(found, model.provider)),
            );
        }
    };

    for entry in &model.skills {
        let known = skills.found.len();
        let added = match &entry.value {
            ir::Skill::Builtin => skills.add_builtin(None, files),
            // The home folder and the variables are those of whoever runs the workflow.
            ir::Skill::Path(path)
                if path.starts_with("~") || path.to_string_lossy().contains("${") =>
            {
                continue;
            }
            ir::Skill::Path(path) => skills.add(&folder.join(path), files),
        };
        out.extend(added.err().map(|why| Diagnostic::new(rules::INVALID_SKILL, entry.span, why)));
        report(&mut skills, known, entry.span, out);
    }

    for used in model.plugin_uses.iter().filter(|used| used.parts.skills) {
        let known = skills.found.len();
        let added = skills.add_plugin(&runtime.plugin(used.plugin).root, files);
        out.extend(added.err().map(|why| Diagnostic::new(rules::INVALID_PLUGIN, used.span, why)));
        report(&mut skills, known, used.span, out);
    }

    let discovers = matches!(support, SkillSupport::Native | SkillSupport::InPlugins);
    if let Some(discovery) =
        model.skill_discovery.as_ref().filter(|found| discovers && found.project)
    {
        let known = skills.found.len();
        let folders = skills::project_folders(&files.canonical(folder).unwrap_or_default(), files);
        if !skills.discover(&folders, &discovery.exclude, files) {
            let found = Diagnostic::new(
                rules::SKIPPED_SKILL,
                discovery.span,
                "the project has no skills to discover",
            );
            out.push(found.help("they go in `.github/skills` or `.claude/skills`, at or above the workflow's folder"));
        }
        report(&mut skills, known, discovery.span, out);
    }

    if support == SkillSupport::Injected {
        out.extend(size(&skills, model, place, files));
    }
}

fn outside_plugin(skill: &Skill, span: Span, files: &dyn Files) -> Option<Diagnostic> {
    let name = &skill.name;
    let (message, help) = if matches!(skill.origin, Origin::Listed | Origin::Discovered)
        && skill.plugin(files).is_none()
    {
        (
            format!("the skill `{name}` is not in a plugin, so this provider cannot load it"),
            format!(
                "move it to `skills/{name}` beside a `.claude-plugin/plugin.json`, or use `copilot`"
            ),
        )
    } else if skill.declared_name != *name {
        (
            format!(
                "the skill in `{name}` calls itself `{}`, so this provider cannot find it",
                skill.declared_name
            ),
            format!("write `name: {name}` in its `SKILL.md`"),
        )
    } else {
        return None;
    };
    let rule = if skill.origin == Origin::Discovered {
        rules::SKIPPED_SKILL
    } else {
        rules::UNSUPPORTED_SKILLS
    };
    Some(Diagnostic::new(rule, span, message).help(help))
}

fn size(skills: &Skills, model: &Model, place: Span, files: &dyn Files) -> Option<Diagnostic> {
    let bytes = match skills.injected_text(files) {
        Ok(text) => text.len() as u64,
        Err(message) => return Some(Diagnostic::new(rules::INVALID_SKILL, place, message)),
    };
    let (rule, key, limit) = [
        (rules::OVERSIZED_SKILLS, "max_bytes", model.skill_limits.max_bytes),
        (rules::LARGE_SKILLS, "warn_bytes", model.skill_limits.warn_bytes),
    ]
    .into_iter()
    .find_map(|(rule, key, limit)| Some((rule, key, limit.filter(|&limit| bytes > limit)?)))?;
    let message = format!("these skills add {bytes} bytes to each request, and `{key}` is {limit}");
    let found = Diagnostic::new(rule, place, message)
        .help(format!("list fewer skills, or raise `runtime.skill_injection.{key}`"));
    Some(with_choice(found, model.provider))
}
