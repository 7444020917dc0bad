//! Holds each model step against what its provider can do.

mod features;
mod sessions;

use indexmap::IndexMap;

use super::facts::ProgramFacts;
use crate::diagnostic::wording::{and_list, or_list};
use crate::diagnostic::{Diagnostic, Rule};
use crate::ir::{Capabilities, Choice, Chosen, Program, Provider};
use crate::source::Span;

pub fn check(program: &Program, _: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    // A setting in `runtime` is one mistake, however many steps it reaches.
    let mut clashes: IndexMap<_, (Clash, Choice, Vec<&str>)> = IndexMap::new();
    for (step, model) in program.model_steps().filter(|(step, _)| !step.gaps.provider) {
        let choice = model.provider;
        for clash in features::clashes(program, model) {
            let key = (clash.span, clash.rule.name, choice.name, place_of(choice));
            clashes.entry(key).or_insert((clash, choice, Vec::new())).2.push(&step.name);
        }
    }
    out.extend(clashes.into_values().map(|(clash, choice, steps)| clash.report(choice, &steps)));
    program.workflows.iter().for_each(|workflow| sessions::check(workflow, out));
}

/// Something that a step asks for and its provider will not give.
struct Clash {
    rule: &'static Rule,
    span: Span,
    /// What the provider does, as in "cannot use the http server `wiki`".
    fault: String,
    /// What would follow from it.
    label: &'static str,
    /// The way out that keeps the provider.
    remedy: String,
    /// The providers with which it would work.
    able: Vec<Provider>,
}

impl Clash {
    fn report(self, choice: Choice, steps: &[&str]) -> Diagnostic {
        let Self { rule, span, fault, label, remedy, able } = self;
        let message = match choice.chosen {
            Chosen::InStep(_) => format!("`{}` runs on `{}`, which {fault}", steps[0], choice.name),
            _ => format!("`{}` {fault}", choice.name),
        };
        let help = match able.is_empty() {
            true => remedy,
            false => format!("use {}, or {remedy}", or_list(able)),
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
