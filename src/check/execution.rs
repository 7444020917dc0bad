//! Holds the profiles and the secrets that a workflow asks for against its environment.

use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Backend, Environment, Program, SecretUse, Step, StepKind};
use crate::source::Sources;

pub fn check(program: &Program, _: &Sources, out: &mut Vec<Diagnostic>) {
    out.extend(program.other_backends().map(|(span, what)| {
        let message = format!("{what} can be checked, but not run yet");
        Diagnostic::new(rules::NOT_RUN_YET, span, message)
    }));
    let Some(environment) = &program.runtime.environment else { return };
    let mut steps = program.executable_steps();
    out.extend(steps.find(|step| environment.profile_name(step).is_none()).map(|step| {
        let message = format!(
            "`{}` names no profile, and the environment `{}` has no `default`",
            *step.name, environment.name
        );
        Diagnostic::new(rules::UNKNOWN_PROFILE, step.name.span, message)
            .help("give the environment one, or set `workflow.defaults.execution.profile`")
    }));
    out.extend(program.executable_steps().filter_map(|step| profile(environment, step)));
    out.extend(program.secrets_in_use().filter_map(|used| secret(environment, used)));
}

fn profile(environment: &Environment, step: &Step) -> Option<Diagnostic> {
    let name = environment.profile_name(step)?;
    let Some(profile) = environment.profile_of(step) else {
        let message = format!("the environment `{}` has no profile `{}`", environment.name, **name);
        let known = environment.profiles.keys().map(String::as_str);
        let found = Diagnostic::new(rules::UNKNOWN_PROFILE, name.span, message);
        return Some(found.suggest(name, known, "it has"));
    };
    let is_local_model =
        *profile.backend == Backend::Local && matches!(step.kind, StepKind::Model(_));
    let used = step.execution.secrets.first().filter(|_| is_local_model)?;
    let message = "a model step can get a secret only on `docker` or `aca`";
    let found = Diagnostic::new(rules::FORBIDDEN_SECRET, used.scope.span, message)
        .related(profile.backend.span, format!("the profile `{}` runs here", **name));
    Some(found.help("give the secret to the MCP server or the script that needs it"))
}

pub fn secret(
    environment: &Environment,
    SecretUse { name, scope, .. }: &SecretUse,
) -> Option<Diagnostic> {
    let Some(secret) = environment.secrets.get(name.as_str()) else {
        let message = format!("the environment `{}` has no secret `{}`", environment.name, **name);
        let known = environment.secrets.keys().map(String::as_str);
        let found = Diagnostic::new(rules::UNKNOWN_SECRET, name.span, message);
        return Some(found.suggest(name, known, "it has"));
    };
    let allowed = secret.allow.as_ref().filter(|allowed| !allowed.contains(scope))?;
    let message = format!("the secret `{}` is not allowed in the scope `{}`", **name, scope.name());
    let found = Diagnostic::new(rules::FORBIDDEN_SECRET, name.span, message);
    Some(found.related(allowed.span, "only these scopes may have it"))
}
