//! A scripted failure, and the kind of error as which routes see it.

use serde_json::json;

use super::{MockResult, Resolver};
use crate::data::{Data, Map, map_of};
use crate::ir::{Step, StepKind, error_kind};
use crate::run::Raise;
use crate::testing::format::{StepResult, object};
use crate::testing::invalid;

impl Resolver<'_, '_> {
    /// `None` if the result is no failure, or one that a script raises in its error file.
    pub(super) fn failure(&mut self, step: &Step, given: &StepResult) -> Option<MockResult> {
        if let Some(span) = given.details.key().filter(|_| given.kind.key().is_none()) {
            return Some(self.refuse(invalid(span, "`details` needs `kind`")));
        }
        let Some(kind) = given.kind.clone().spanned() else {
            return Some(MockResult::Fail(given.fail.get()?.clone(), usual_error(step)));
        };
        let (name, own) = (step.name.as_str(), || step.kind.builtin_errors().map(|it| it.name));
        let builtin = error_kind::named(&kind);
        let is_custom = error_kind::is_well_formed(&kind) && !error_kind::is_reserved(&kind);
        let problem = match (&step.kind, builtin) {
            (StepKind::Script(_), _) if is_custom => return None,
            (StepKind::Call(_), _) if is_custom || builtin.is_some() => None,
            (_, Some(builtin)) if builtin.is_opt_in() && own().any(|it| it == builtin.name) => {
                let key =
                    if builtin == error_kind::EXIT { "exit_code: 1" } else { "is_error: true" };
                let message = format!("`{}` is a result that a route turns into an error", *kind);
                Some(invalid(kind.span, message).help(format!("write `{key}` instead")))
            }
            _ if own().any(|it| it == *kind) => None,
            _ => {
                let found = invalid(kind.span, format!("`{name}` cannot raise `{}`", *kind));
                Some(found.suggest(&kind, own(), "it can raise"))
            }
        };
        if let Some(problem) = problem {
            return Some(self.refuse(problem));
        }
        let mut raise = builtin.map_or_else(|| blank(&kind, &[]), |it| blank(it.name, it.details));
        raise.details.extend(given.details.get().map(object).map(map_of).unwrap_or_default());
        Some(MockResult::Fail(message(step, given), Some(raise)))
    }
}

/// What a script with a `kind` of its own writes.
pub fn error_file(step: &Step, given: &StepResult) -> Option<String> {
    let (kind, details) = (given.kind.get()?, given.details.get().map(object));
    Some(json!({"kind": kind, "message": message(step, given), "details": details}).to_string())
}

fn message(step: &Step, given: &StepResult) -> String {
    given.fail.get().cloned().unwrap_or_else(|| format!("sample failure of {}", *step.name))
}

/// For a `fail` without a `kind`. The interpreter itself knows that a script did not start.
fn usual_error(step: &Step) -> Option<Raise> {
    let kind = match step.kind {
        StepKind::Model(_) => error_kind::PROVIDER_REJECTED,
        StepKind::Tool(_) => error_kind::MCP_CALL_FAILED,
        StepKind::Call(_) => error_kind::SUBWORKFLOW_FAILED,
        _ => return None,
    };
    Some(blank(kind.name, kind.details))
}

fn blank(kind: &str, keys: &[&str]) -> Raise {
    let details: Map = keys.iter().map(|key| ((*key).to_owned(), Data::Null)).collect();
    Raise { kind: kind.to_owned(), details }
}
