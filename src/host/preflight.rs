//! All that would stop a run, found before its first step.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::Local;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Callee, Chosen, Endpoint, Model, Program, Step, StepKind, VariableUse};
use crate::run::Options;
use crate::source::Span;
use crate::template::{Reference, Variables};

/// Asks each provider that a step uses whether it is ready, and loads each step's skills.
pub async fn providers_and_skills(
    program: &Program,
    options: &Options,
    local: &Local<'_>,
) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let mut providers = IndexMap::new();
    for (workflow, step) in program.steps() {
        let StepKind::Model(model) = &step.kind else { continue };
        providers.entry(model.provider.name).or_insert_with(|| provider_span(step, model));
        if let Err(problem) = local.skills(model, &options.folder_of(workflow)) {
            found.push(Diagnostic::new(rules::STEP_FAILED, step.name.span, problem));
        }
    }
    providers.retain(|provider, _| provider.capabilities().runs);
    if awaits_a_variable(&program.runtime.endpoint, &options.variables) {
        providers.shift_remove(&program.runtime.provider.name);
    }
    let checks = providers.into_iter().map(async |(provider, span)| {
        let failure = local.providers.ready(provider).await.err()?;
        let found = Diagnostic::new(rules::PROVIDER_NOT_READY, span, failure.message);
        Some(Diagnostic { help: failure.help, ..found.label(format!("this needs `{provider}`")) })
    });
    found.extend(futures::future::join_all(checks).await.into_iter().flatten());
    found
}

/// Each variable that is needed and not set, at its first use.
pub fn variables(program: &Program, variables: &Variables) -> Vec<Diagnostic> {
    missing(program.variables_in_use(), variables)
}

pub fn missing<'a>(
    needed: impl Iterator<Item = &'a VariableUse>,
    variables: &Variables,
) -> Vec<Diagnostic> {
    let mut missing = IndexMap::new();
    for variable in needed {
        for name in
            Reference::all(&variable.reference.0).iter().filter_map(|it| it.value(variables).err())
        {
            missing.entry(name).or_insert(variable.span);
        }
    }
    let report = |(name, span)| {
        Diagnostic::new(rules::VARIABLE_NOT_SET, span, format!("the variable `{name}` is not set"))
            .help(format!(
                "set it, or give it a default as in `${{{name}:-value}}`; `$${{` is a plain `${{`"
            ))
    };
    missing.into_iter().map(report).collect()
}

/// What can be checked, but not run.
pub fn unsupported(program: &Program) -> Vec<Diagnostic> {
    let mut places = BTreeSet::new();
    for (step, model) in program.model_steps() {
        if !model.provider.name.capabilities().runs {
            let what = format!("the provider `{}`", model.provider.name);
            places.insert((provider_span(step, model), what));
        }
    }
    let report = |(span, what)| {
        Diagnostic::new(rules::CANNOT_RUN, span, format!("{what} cannot be run yet"))
    };
    places.into_iter().map(report).chain(not_fetched(program)).collect()
}

/// What the program lacks because `not-fetched` or `plugin-not-installed` was allowed.
pub fn not_fetched(program: &Program) -> Vec<Diagnostic> {
    let missing = program.steps().filter_map(|(_, step)| match &step.kind {
        StepKind::Call(call) if *call.callee == Callee::Registry => {
            Some((call.callee.span, format!("`{}` is not on this machine", call.written)))
        }
        StepKind::Model(model) if model.lacks_plugins() => {
            Some((model.plugins[0].span, "not all of these plugins have been loaded".into()))
        }
        _ => None,
    });
    let report = |(span, message)| {
        Diagnostic::new(rules::CANNOT_RUN, span, message).help(
            "`conductor fetch` gets what it can, and `conductor plugin list` shows the plugins",
        )
    };
    BTreeSet::from_iter(missing).into_iter().map(report).collect()
}

/// Such a provider cannot be judged, and the variable is reported anyway.
fn awaits_a_variable(endpoint: &Endpoint, variables: &Variables) -> bool {
    let Endpoint { base_url, api_key, bearer_token, runtime_url, runtime_token, headers, .. } =
        endpoint;
    let settings = [base_url, api_key, bearer_token, runtime_url, runtime_token];
    (settings.into_iter().flatten().chain(headers.values()))
        .flat_map(|text| Reference::all(&text.0))
        .any(|reference| reference.value(variables).is_err())
}

fn provider_span(step: &Step, model: &Model) -> Span {
    match model.provider.chosen {
        Chosen::InRuntime(span) | Chosen::InStep(span) => span,
        Chosen::ByDefault | Chosen::ByFlag => step.name.span,
    }
}
