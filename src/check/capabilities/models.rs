//! Holds each model that a step names against the catalogue.

use rustc_hash::FxHashSet;

use crate::catalogue::{self, ModelInfo, ModelUse, Origin, Wire};
use crate::diagnostic::wording::or_list;
use crate::diagnostic::{Diagnostic, Fix, Remedy, rules};
use crate::ir::{Effort, Model, Program, Provider, Setting, Step, Support, WireApi};
use crate::source::{Sources, Span};

/// What a model that takes no temperature samples at.
const USUAL_TEMPERATURE: f64 = 1.0;

pub fn check(program: &Program, sources: &Sources, out: &mut Vec<Diagnostic>) {
    let mut found = Vec::new();
    let mut judged = FxHashSet::default();
    for (step, model) in program.model_steps().filter(|(step, _)| !step.gaps.provider) {
        for used in ModelUse::all(program, model).filter(|used| !used.has_base_url) {
            // Today's defaults are tested, which saves most checks from reading the catalogue.
            let is_default = Some(used.name) == used.provider.capabilities().default_model;
            if !is_default && judged.insert((used.provider, used.name, place(used, step, sources)))
            {
                found.extend(name(used, step, sources));
            }
        }
        found.extend(settings(program, step, model, sources));
        if let Some(used) = ModelUse::of_step(program, model) {
            let lost = [dropped_effort(used, model), tier(used, model)].into_iter().flatten();
            found.extend(lost.map(|it| with_model(it, used, place(used, step, sources))));
        }
    }
    // The workflow's temperature is removed only if no step can use it.
    if let Some(span) = program.runtime.temperature.map(|it| it.span) {
        let ignored = Vec::from_iter(found.iter_mut().filter(|it| it.span == span));
        if ignored.len() == program.model_steps().count() {
            ignored.into_iter().for_each(|it| it.remedy = Some(Remedy::Remove(span).into()));
        }
    }
    // A setting in `runtime` is one mistake, however many steps it reaches.
    let mut reported = FxHashSet::default();
    out.extend(found.into_iter().filter(|it| reported.insert((it.span, it.message.clone()))));
}

/// The model's name where it is written, else the nearest place that leads to it.
pub(super) fn place(used: ModelUse, step: &Step, sources: &Sources) -> Span {
    let Origin::Written(span) = used.origin else { return step.name.span };
    let start = sources.slice(span).rfind(used.name).map(|at| span.start as usize + at);
    start.map_or(span, |start| Span::new(span.file, start..start + used.name.len()))
}

fn name(used: ModelUse, step: &Step, sources: &Sources) -> Option<Diagnostic> {
    let (written, span) = (used.name, place(used, step, sources));
    let (found, meant) = match catalogue::near_miss(used.provider.capabilities().vendor?, written) {
        Some(meant) => {
            let message = format!("`{}` has no known model `{written}`", used.provider);
            let found = Diagnostic::new(rules::MISSPELT_MODEL, span, message);
            (found.help(format!("did you mean `{}`?", meant.name)), Some(meant))
        }
        None => retired(used, used.entry()?, span)?,
    };
    let found = match used.origin {
        Origin::Written(_) => found,
        Origin::Validator => found.label("this step's validator names it"),
        Origin::ProviderDefault => found.note("it was the default when this plan was compiled"),
    };
    let is_replaceable =
        matches!(used.origin, Origin::Written(_)) && sources.slice(span) == written;
    let fix = meant.filter(|_| is_replaceable).map(|meant| Fix::suggested(span, meant.name));
    Some(Diagnostic { fix, ..found })
}

fn retired(
    used: ModelUse,
    entry: &ModelInfo,
    span: Span,
) -> Option<(Diagnostic, Option<&'static ModelInfo>)> {
    let (end, successor) = (entry.ending()?, entry.successor());
    let verb = if end.is_past() { "was" } else { "will be" };
    let message =
        format!("`{}` {verb} retired from `{}` on {}", used.name, used.provider, end.date);
    let help = match successor {
        Some(next) => format!("use its successor, `{}`", next.name),
        None => "choose another model".to_owned(),
    };
    Some((Diagnostic::new(rules::RETIRED_MODEL, span, message).help(help), successor))
}

/// A vendor's program adapts these settings to the model itself, so only an API is judged.
fn settings(program: &Program, step: &Step, model: &Model, sources: &Sources) -> Vec<Diagnostic> {
    let (runtime, provider) = (&program.runtime, model.provider.name);
    let is_completions = runtime.provider.name == provider
        && runtime.endpoint.wire_api == Some(WireApi::Completions);
    let sets_any = model.effort.is_some()
        || runtime.temperature.is_some()
        || runtime.max_tokens.is_some()
        || is_completions;
    let used =
        ModelUse::of_step(program, model).filter(|_| sets_any && provider.capabilities().is_api);
    let Some((used, entry)) = used.and_then(|used| Some((used, used.entry()?))) else {
        return Vec::new();
    };
    let (name, place) = (used.name, place(used, step, sources));
    let api = (is_completions && entry.wire == Wire::Responses).then(|| {
        let message = format!("`{name}` is served only by the Responses API");
        Diagnostic::new(rules::UNSUPPORTED_BY_MODEL, place, message)
            .help("remove `wire_api: completions`")
            .remedy(
                super::place_of(runtime.provider)
                    .map(|name| Remedy::set(name, &["wire_api"], "responses")),
            )
    });
    let others = [
        model
            .effort
            .as_ref()
            .and_then(|setting| effort(name, &entry.efforts, setting, is_completions)),
        runtime
            .temperature
            .filter(|it| it.value != USUAL_TEMPERATURE)
            .and_then(|it| temperature(name, entry, it.span, model.effort.is_some())),
        runtime.max_tokens.and_then(|it| max_tokens(name, entry, it.span, it.value)),
    ];
    others.into_iter().flatten().map(|found| with_model(found, used, place)).chain(api).collect()
}

fn with_model(found: Diagnostic, used: ModelUse, place: Span) -> Diagnostic {
    match used.origin {
        Origin::Written(_) => found.related(place, "the model is chosen here"),
        _ => found.note(format!("`{}` is the default model of `{}`", used.name, used.provider)),
    }
}

fn dropped_effort(used: ModelUse, model: &Model) -> Option<Diagnostic> {
    let setting = model.effort.as_ref().filter(|_| used.provider == Provider::ClaudeAgentSdk)?;
    let found = effort(used.name, catalogue::claude_code_efforts(used.name), setting, false)?;
    Some(found.label("Claude Code would drop this"))
}

fn tier(used: ModelUse, model: &Model) -> Option<Diagnostic> {
    let is_honoured = used.provider.capabilities().routing_tier == Support::Honoured;
    let routing = model.routing.as_ref().filter(|it| is_honoured && !it.inherited)?;
    (!routing.applies_to(used.name)).then(|| {
        let message = format!("`{}` takes no `{}`", used.name, routing.key());
        Diagnostic::new(rules::UNSUPPORTED_BY_MODEL, routing.span(), message)
            .help(format!("remove it, or use the model {}", or_list(routing.models())))
    })
}

fn effort(
    name: &str,
    efforts: &[Effort],
    setting: &Setting<Effort>,
    is_completions: bool,
) -> Option<Diagnostic> {
    let (span, message, help) = match setting {
        _ if efforts.is_empty() => (
            setting.span(),
            format!("`{name}` takes no reasoning effort"),
            "remove it, or choose a model that reasons".to_owned(),
        ),
        Setting::Fixed(effort) if !efforts.contains(effort) => (
            effort.span,
            format!("`{name}` does not take the reasoning effort `{}`", effort.name()),
            format!("use {}", or_list(efforts.iter().map(|effort| effort.name()))),
        ),
        Setting::Fixed(effort) if **effort == Effort::Max && is_completions => (
            effort.span,
            format!("`{name}` takes the reasoning effort `max` only through the Responses API"),
            "use `xhigh`, or remove `wire_api: completions`".to_owned(),
        ),
        _ => return None,
    };
    let remedy = efforts.is_empty().then_some(Remedy::Remove(span));
    Some(Diagnostic::new(rules::UNSUPPORTED_BY_MODEL, span, message).help(help).remedy(remedy))
}

fn temperature(name: &str, entry: &ModelInfo, span: Span, has_effort: bool) -> Option<Diagnostic> {
    let (message, help) = match entry.takes_temperature(None) {
        false => (format!("`{name}` takes no `temperature`"), "remove it"),
        true if has_effort && !entry.efforts.is_empty() => (
            format!("`{name}` takes no `temperature` together with a reasoning effort"),
            "remove one of them",
        ),
        true => return None,
    };
    let found = Diagnostic::new(rules::IGNORED_SETTING, span, message);
    Some(found.label("this is left out of the request").help(help))
}

fn max_tokens(name: &str, entry: &ModelInfo, span: Span, asked: u32) -> Option<Diagnostic> {
    let most = entry.max_output.filter(|&most| most < asked)?;
    let message = format!("`{name}` writes at most {most} tokens");
    // Anthropic refuses the request. Whether OpenAI does depends on its API.
    let rule = if entry.wire == Wire::Messages {
        rules::UNSUPPORTED_BY_MODEL
    } else {
        rules::IGNORED_SETTING
    };
    let found = Diagnostic::new(rule, span, message);
    Some(
        found
            .label("this is more than it takes")
            .help("lower it, or remove it")
            .remedy(Remedy::set(span, &["max_tokens"], most)),
    )
}
