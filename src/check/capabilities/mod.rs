//! Holds each model step against what its provider and its model can do.

mod features;
mod models;
mod prices;
mod sessions;
mod subagents;

use indexmap::IndexMap;

use crate::diagnostic::wording::{and_list, or_list};
use crate::diagnostic::{Diagnostic, Remedy, Rule, rules};
use crate::ir::{Capabilities, Choice, Chosen, Program, Provider};
use crate::source::{Sources, Span};

pub fn check(program: &Program, sources: &Sources, out: &mut Vec<Diagnostic>) {
    // A setting in `runtime` is one mistake, however many steps it reaches.
    let mut conflicts: IndexMap<_, (Conflict, Choice, Vec<&str>)> = IndexMap::new();
    for (step, model) in program.model_steps().filter(|(step, _)| !step.gaps.provider) {
        let choice = model.provider;
        for conflict in features::conflicts(program, model) {
            let key = (conflict.span, conflict.rule.name, choice.name, place_of(choice));
            conflicts.entry(key).or_insert((conflict, choice, Vec::new())).2.push(&step.name);
        }
    }
    out.extend(conflicts.into_values().map(|(conflict, choice, steps)| {
        let remedy = conflict.remedy(program, steps.len());
        conflict.report(choice, &steps).remedy(remedy)
    }));
    program.workflows.iter().for_each(|workflow| sessions::check(workflow, out));
    models::check(program, sources, out);
    prices::check(program, sources, out);
}

/// Something that a step asks for and its provider will not give.
struct Conflict {
    rule: &'static Rule,
    span: Span,
    /// What the provider does, as in "cannot use the http server `wiki`".
    problem: String,
    /// What would follow from it.
    label: &'static str,
    /// How to fix it and keep the provider.
    advice: String,
    /// The providers with which it would work.
    alternatives: Vec<Provider>,
}

impl Conflict {
    /// A setting is removed only if no step can use it. `affected` is how many cannot.
    fn remedy(&self, program: &Program, affected: usize) -> Option<Remedy> {
        if self.rule == rules::UNCAPPED_TOOL_OUTPUT {
            return Some(Remedy::set(self.span, &["spill_to_file"], true));
        }
        let is_unused = || {
            program.model_steps().count() == affected
                || program
                    .model_steps()
                    .any(|(step, _)| step.span.touches(self.span.file, self.span.start))
        };
        (self.advice.starts_with("remove it") && is_unused()).then_some(Remedy::Remove(self.span))
    }

    fn report(self, choice: Choice, steps: &[&str]) -> Diagnostic {
        let Self { rule, span, problem, label, advice, alternatives } = self;
        let message = match choice.chosen {
            Chosen::InStep(_) => {
                format!("`{}` runs on `{}`, which {problem}", steps[0], choice.name)
            }
            _ => format!("`{}` {problem}", choice.name),
        };
        let help = match alternatives.is_empty() {
            true => advice,
            false => format!("use {}, or {advice}", or_list(alternatives)),
        };
        let found =
            with_choice(Diagnostic::new(rule, span, message).label(label).help(help), choice);
        match choice.chosen {
            Chosen::InStep(_) => found,
            _ => found.note(format!("this affects {}", and_list(steps))),
        }
    }
}

/// The providers that we can run and that pass `test`.
fn providers_that(test: impl Fn(&Capabilities) -> bool) -> Vec<Provider> {
    let passes =
        |provider: &Provider| provider.capabilities().runs && test(provider.capabilities());
    Provider::ALL.into_iter().filter(passes).collect()
}

/// Says how the provider came to apply.
pub(super) fn with_choice(found: Diagnostic, choice: Choice) -> Diagnostic {
    let name = choice.name;
    match choice.chosen {
        Chosen::ByDefault => found.note(format!("`{name}` is the provider when none is named")),
        Chosen::ByFlag => found.note(format!("`{name}` was chosen with `--provider`")),
        Chosen::InRuntime(span) | Chosen::InStep(span) => {
            found.related(span, "the provider is chosen here")
        }
    }
}

fn place_of(choice: Choice) -> Option<Span> {
    match choice.chosen {
        Chosen::ByDefault | Chosen::ByFlag => None,
        Chosen::InRuntime(span) | Chosen::InStep(span) => Some(span),
    }
}
