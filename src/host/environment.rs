//! What a run needs of its environment, found before its first step.

use crate::check;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{DEFAULT_PROFILE, Program, Runtime, SecretUse};
use crate::template::Variables;

const CHOOSE: &str = "name the environment that has it with `--environment`";

/// Profiles that cannot be run, and secrets that have no value.
pub fn refusals(program: &Program, variables: &Variables) -> Vec<Diagnostic> {
    let backends = program.needs_other_backends().map(|(span, what)| {
        Diagnostic::new(rules::CANNOT_RUN, span, format!("{what} cannot be run yet"))
    });
    let profiles = (program.executable_steps())
        .filter_map(|step| step.execution.profile.as_ref())
        .filter(|name| program.runtime.environment.is_none() && ***name != DEFAULT_PROFILE)
        .map(|name| {
            let message = format!("without an environment there is no profile `{}`", **name);
            Diagnostic::new(rules::UNKNOWN_PROFILE, name.span, message).help(CHOOSE)
        });
    let secrets = secrets(&program.runtime, program.secrets_in_use(), variables);
    let mut found: Vec<_> = backends.chain(profiles).chain(secrets).collect();
    // A default is one mistake, however many steps it reaches.
    found.sort_by_key(|found| found.span);
    found.dedup();
    found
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
