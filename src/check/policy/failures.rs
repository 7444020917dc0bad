//! Where the error that a call's route takes can have begun.

use crate::ir::error_kind::{self, TERMINATED};
use crate::ir::{Status, Step, StepKind, has_cause};

/// Whether the call's error route takes only errors of steps inside it. The call's own, such as
/// a timeout, can come at any moment.
pub fn comes_from_inside(call: &Step, route: usize) -> bool {
    let kinds = &call.error_routes[route].kinds;
    let is_own = |kind: &str| {
        kind != TERMINATED.name && call.kind.builtin_errors().any(|it| it.name == kind)
    };
    !kinds.is_empty() && !kinds.iter().any(|kind| is_own(kind))
}

/// Whether the step can end its workflow with an error of this kind.
pub fn may_end_with(step: &Step, kind: &str) -> bool {
    let is_raised = match &step.kind {
        StepKind::Call(_) => true,
        StepKind::Terminate(end) => end.status == Status::Failed && kind == TERMINATED.name,
        // Its `raises` does not bind it.
        StepKind::Script(_) if !error_kind::is_reserved(kind) => true,
        _ if step.gaps.output => true,
        _ => step.kind.builtin_errors().any(|it| {
            it.name == kind && has_cause(step, it) && (!it.is_opt_in() || step.names_error(it))
        }),
    };
    is_raised && !step.error_routes.iter().any(|route| route.is_final() && route.takes(kind))
}
