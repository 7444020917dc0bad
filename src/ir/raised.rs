//! Which kinds of error a step can raise, through any depth of calls.

use std::collections::BTreeSet;

use super::error_kind::{self, ErrorKind};
use super::{Callee, Program, SetValue, Status, Step, StepKind, Workflow};
use crate::template::convert::OutputType;

#[derive(Clone, Default, PartialEq)]
pub struct Raised<'p> {
    /// Built-in ones, and those in a `raises`. Opt-in ones count whether or not they are turned on.
    pub kinds: BTreeSet<&'p str>,
    /// A script without `raises` may raise any kind that is not reserved.
    pub has_undeclared: bool,
    /// It calls a workflow that could not be read, which may raise anything.
    pub is_unknown: bool,
}

/// What each workflow of a program passes to its caller.
pub struct Escapes<'p>(Vec<Raised<'p>>);

impl<'p> Raised<'p> {
    pub fn may_be(&self, kind: &str) -> bool {
        self.is_unknown
            || self.kinds.contains(kind)
            || (self.has_undeclared && !error_kind::is_reserved(kind))
    }

    fn add(&mut self, other: &Self) {
        self.kinds.extend(&other.kinds);
        self.has_undeclared |= other.has_undeclared;
        self.is_unknown |= other.is_unknown;
    }
}

impl<'p> Escapes<'p> {
    pub fn new(program: &'p Program) -> Self {
        let mut escapes = Self(vec![Raised::default(); program.workflows.len()]);
        // Calls may form a cycle, and an error comes up through only so many of them.
        for _ in 0..=crate::limits::CALL_DEPTH {
            let next: Vec<_> = program.workflows.iter().map(|it| escapes.leaving(it)).collect();
            if next == std::mem::replace(&mut escapes.0, next.clone()) {
                break;
            }
        }
        escapes
    }

    pub fn of_step(&self, step: &'p Step) -> Raised<'p> {
        let kinds = step.kind.builtin_errors().filter(|kind| has_cause(step, kind));
        let mut raised =
            Raised { kinds: kinds.map(|kind| kind.name).collect(), ..Raised::default() };
        raised.is_unknown = step.gaps.output || step.gaps.routes;
        match &step.kind {
            StepKind::Script(script) => {
                raised.kinds.extend(script.raises.iter().map(|kind| kind.as_str()));
                raised.has_undeclared = script.raises.is_empty();
            }
            StepKind::Call(call) => match *call.callee {
                Callee::Local(id) => raised.add(&self.0[id.0 as usize]),
                _ => raised.is_unknown = true,
            },
            _ => {}
        }
        raised
    }

    fn leaving(&self, workflow: &'p Workflow) -> Raised<'p> {
        let mut all = Raised { is_unknown: workflow.gaps.steps, ..Raised::default() };
        all.kinds.extend(workflow.limits.timeout_seconds.map(|_| error_kind::TIMEOUT.name));
        for (_, step) in workflow.named_steps() {
            if matches!(&step.kind, StepKind::Terminate(end) if end.status == Status::Failed) {
                all.kinds.insert(error_kind::TERMINATED.name);
            }
            let finals = || step.error_routes.iter().filter(|route| route.is_final());
            if finals().any(|route| route.kinds.is_empty()) {
                continue;
            }
            let mut raised = self.of_step(step);
            let is_off = |kind: &ErrorKind| kind.is_opt_in() && !step.names_error(kind);
            for kind in step.kind.builtin_errors().filter(|kind| is_off(kind)) {
                raised.kinds.remove(kind.name);
            }
            raised.kinds.retain(|kind| !finals().any(|route| route.names(kind)));
            all.add(&raised);
        }
        all
    }
}

/// Whether the step has the setting without which a kind cannot arise.
pub fn has_cause(step: &Step, kind: &ErrorKind) -> bool {
    let (is_timeout, is_invalid) =
        (kind == error_kind::TIMEOUT, kind == error_kind::INVALID_OUTPUT);
    match &step.kind {
        StepKind::Script(script) if is_timeout => script.timeout_seconds.is_some(),
        StepKind::Script(script) if is_invalid => script.output.is_some(),
        StepKind::Model(model) if is_invalid => model.output.is_some(),
        StepKind::Set(set) if is_invalid => {
            set.output.is_some()
                || matches!(set.value, SetValue::One(_, wanted) if wanted != OutputType::Auto)
        }
        // These two follow from the called workflow.
        StepKind::Call(_) => !is_timeout && kind != error_kind::TERMINATED,
        _ => true,
    }
}
