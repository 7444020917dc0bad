//! What a run needs of its environment, found before its first step.

use crate::check;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{DEFAULT_PROFILE, Program, Runtime, SecretUse, Step, StepKind};
use crate::source::Span;
use crate::template::Variables;

const CHOOSE: &str = "name the environment that has it with `--environment`";

/// Profiles that cannot be run, and secrets that have no value.
pub fn refusals(program: &Program, variables: &Variables) -> Vec<Diagnostic> {
    let runtime = &program.runtime;
    let mut found: Vec<_> = program.other_backends().map(cannot_run).collect();
    found.extend(program.executable_steps().filter_map(|step| missing_profile(runtime, step)));
    found.extend(secrets(runtime, program.secrets_in_use(), variables));
    // A default is one mistake, however many steps it reaches.
    found.sort_by_key(|found| found.span);
    found.dedup();
    found
}

/// The first of those for one step, where a test runs only some steps for real.
pub fn refusal(program: &Program, step: &Step, variables: &Variables) -> Option<Diagnostic> {
    let runtime = &program.runtime;
    let servers = match &step.kind {
        StepKind::Model(model) => program.servers_of(model).map(|(_, server)| server).collect(),
        StepKind::Tool(call) => vec![runtime.server(*call.server)],
        _ => Vec::new(),
    };
    let uses = step.execution.secrets.iter().chain(servers.iter().flat_map(|it| &it.secrets));
    (runtime.other_backend(step).map(cannot_run))
        .or_else(|| missing_profile(runtime, step))
        .or_else(|| secrets(runtime, uses, variables).into_iter().next())
}

fn cannot_run((span, what): (Span, String)) -> Diagnostic {
    Diagnostic::new(rules::CANNOT_RUN, span, format!("{what} cannot be run yet"))
}

fn missing_profile(runtime: &Runtime, step: &Step) -> Option<Diagnostic> {
    let name = step.execution.profile.as_ref();
    let name = name.filter(|name| runtime.environment.is_none() && ***name != DEFAULT_PROFILE)?;
    let message = format!("without an environment there is no profile `{}`", **name);
    Some(Diagnostic::new(rules::UNKNOWN_PROFILE, name.span, message).help(CHOOSE))
}

/// Why any of `uses` cannot be delivered.
/// An empty value counts as none: it is what CI systems give for a secret that is not set.
pub fn secrets<'a>(
    runtime: &Runtime,
    uses: impl Iterator<Item = &'a SecretUse>,
    variables: &Variables,
) -> Vec<Diagnostic> {
    let missing = |used @ SecretUse { name, .. }: &SecretUse| {
        let Some(environment) = &runtime.environment else {
            let message = format!("the secret `{}` needs an environment that has it", **name);
            return Some(Diagnostic::new(rules::UNKNOWN_SECRET, name.span, message).help(CHOOSE));
        };
        if let Some(refusal) = check::execution::secret(environment, used) {
            return Some(refusal);
        }
        let variable = &environment.secrets.get(name.as_str())?.variable;
        let state = match variables.get(variable.as_str()) {
            None => "is not set",
            Some(value) if value.trim().is_empty() => "is empty",
            Some(_) => return None,
        };
        let message = format!("the secret `{}` has no value: `{}` {state}", **name, **variable);
        let found = Diagnostic::new(rules::VARIABLE_NOT_SET, name.span, message);
        Some(found.related(variable.span, "it comes from this variable"))
    };
    uses.filter_map(missing).collect()
}
