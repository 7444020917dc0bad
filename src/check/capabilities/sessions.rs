//! A conversation takes one turn at a time, so steps that run side by side cannot share one.

use rustc_hash::FxHashMap;

use crate::diagnostic::{Diagnostic, Remedy, rules};
use crate::ir::{ForEach, Parallel, Step, StepKind, Support, Workflow, scope};
use crate::source::Spanned;
use crate::template::{self, Text};

pub fn check(workflow: &Workflow, out: &mut Vec<Diagnostic>) {
    for step in &workflow.steps {
        match &step.kind {
            StepKind::Parallel(group) => parallel(workflow, group, out),
            StepKind::ForEach(group) => out.extend(for_each(workflow, group)),
            _ => {}
        }
    }
}

/// The two things that name a step's conversation: its key, and its `working_dir` as written.
fn session(step: &Step) -> Option<(&Spanned<Text>, &str)> {
    let StepKind::Model(model) = &step.kind else { return None };
    let kept = model.provider.name.capabilities().session_key == Support::Honoured;
    let key = model.session_key.as_ref().filter(|_| kept && !step.gaps.provider)?;
    match &model.working_dir {
        Some(folder) => (!folder.gap).then_some((key, &folder.text)),
        None => Some((key, "")),
    }
}

fn parallel(workflow: &Workflow, group: &Parallel, out: &mut Vec<Diagnostic>) {
    let mut first_users = FxHashMap::default();
    for step in group.members.iter().map(|member| &workflow[**member]) {
        let Some((key, folder)) = session(step) else { continue };
        let &mut (first, first_key) =
            first_users.entry((&key.value, folder)).or_insert((&step.name, key));
        if first.span != step.name.span {
            let message = format!(
                "`{}` and `{}` would continue the same session at once",
                **first, *step.name
            );
            let found = Diagnostic::new(rules::SHARED_SESSION, key.span, message)
                .related(first_key.span, "the same key, in the same folder");
            out.push(found.help("give them different keys, or run them one after the other"));
        }
    }
}

fn for_each(workflow: &Workflow, group: &ForEach) -> Option<Diagnostic> {
    let step = &workflow[group.body];
    let (key, folder) = session(step).filter(|_| group.max_concurrent.get() > 1)?;
    let varies = template::tags(folder).into_iter().any(|tag| {
        let mut words = folder[tag.range()].split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|word| [&**group.variable, scope::INDEX, scope::KEY].contains(&word))
    });
    (!varies).then(|| {
        let message = format!(
            "up to {} runs of `{}` would continue the same session at once",
            group.max_concurrent, *step.name
        );
        let help = format!(
            "set `max_concurrent: 1`, or give each `{}` a `working_dir` of its own",
            *group.variable
        );
        let one_at_a_time = Remedy::set(group.variable.span, &["max_concurrent"], 1);
        Diagnostic::new(rules::SHARED_SESSION, key.span, message).help(help).remedy(one_at_a_time)
    })
}
