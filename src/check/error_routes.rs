//! Error routes that can never be taken, and declared errors that nothing takes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::ProgramFacts;
use crate::diagnostic::{Diagnostic, Fix, rules, wording};
use crate::ir::error_kind::{self, GROUP_FAILED};
use crate::ir::{
    Callee, Escapes, FailureMode, Program, Raised, Step, StepKind, Workflow, WorkflowId,
};
use crate::source::{Span, Spanned};

pub fn check(program: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    let declares =
        |step: &Step| matches!(&step.kind, StepKind::Script(it) if !it.raises.is_empty());
    if !program.steps().any(|(_, step)| !step.error_routes.is_empty() || declares(step)) {
        return;
    }
    let (escapes, mut callers) = (Escapes::new(program), Callers::new(program));
    for facts in &facts.workflows {
        for (id, step) in facts.workflow.steps().filter(|(_, step)| !step.gaps.routes) {
            let is_in_group =
                step.inline_in.is_some() || !facts.flow.graph.groups_of(id).is_empty();
            if !is_in_group {
                out.extend(no_success_route(step));
            }
            dead_routes(step, out);
            let named = Vec::from_iter(step.error_routes.iter().flat_map(|route| &route.kinds));
            if !named.is_empty() {
                let raised = escapes.of_step(step);
                out.extend(named.into_iter().filter_map(|kind| never_raised(step, kind, &raised)));
            }
            let StepKind::Script(script) = &step.kind else { continue };
            // A misspelt handler has been reported, and was probably meant for one of these.
            let has_stray = step.error_routes.iter().flat_map(|route| &route.kinds).any(|kind| {
                wording::closest(kind, script.raises.iter().map(|it| it.as_str()))
                    .is_some_and(|_| script.raises.iter().all(|it| **it != **kind))
            });
            for kind in script.raises.iter().filter(|_| !has_stray) {
                if !takes(step, kind) && !callers.take(facts.id, kind) {
                    out.push(unhandled(step, kind));
                }
            }
        }
    }
}

fn takes(step: &Step, kind: &str) -> bool {
    step.gaps.routes || step.error_routes.iter().any(|route| route.takes(kind))
}

fn no_success_route(step: &Step) -> Option<Diagnostic> {
    let first = step.error_routes.first().filter(|_| step.routes.is_empty())?;
    let message = format!("`{}` has error routes, but none for success", *step.name);
    let found = Diagnostic::new(rules::NO_SUCCESS_ROUTE, first.span, message);
    (!matches!(step.kind, StepKind::Gate(_)))
        .then(|| found.help("add a route without `on_error`; to end there, `to: $end`"))
}

fn dead_routes(step: &Step, out: &mut Vec<Diagnostic>) {
    let (mut catch_all, mut taken) = (None, FxHashMap::<&str, Span>::default());
    for route in &step.error_routes {
        let message = "this error route is never taken";
        let earlier: Option<Vec<_>> = route.kinds.iter().map(|it| taken.get(it.as_str())).collect();
        if let Some(first) = catch_all {
            let found = Diagnostic::new(rules::DEAD_ERROR_ROUTE, route.span, message)
                .related(first, "this earlier route takes every error");
            out.push(found.help("put the route with `on_error: true` last"));
        } else if let Some(&&first) = earlier.iter().flatten().next() {
            let found = Diagnostic::new(rules::DEAD_ROUTE, route.span, message)
                .related(first, "this earlier route has no `when`, so it always wins");
            out.push(
                found.help("error routes are tried in order; put retries and conditions first"),
            );
        } else if route.is_final() {
            catch_all = route.kinds.is_empty().then_some(route.span);
            route.kinds.iter().for_each(|kind| _ = taken.entry(kind).or_insert(kind.span));
        }
    }
}

fn never_raised(step: &Step, kind: &Spanned<String>, raised: &Raised) -> Option<Diagnostic> {
    if raised.may_be(kind) {
        return None;
    }
    let (name, builtin) = (step.name.as_str(), error_kind::named(kind));
    let found = match &step.kind {
        StepKind::Script(script) if !error_kind::is_reserved(kind) => {
            let message = format!("`{name}` does not list `{}` in its `raises`", **kind);
            Diagnostic::new(rules::UNDECLARED_ERROR, kind.span, message)
                .related(script.raises.first()?.span, "the list")
        }
        _ => {
            let message = format!("`{name}` cannot raise `{}`", **kind);
            Diagnostic::new(rules::IMPOSSIBLE_ERROR, kind.span, message)
        }
    };
    let is_of_its_type = builtin.is_some_and(|it| it.raised_by.contains(&step.kind.name()));
    Some(match (builtin, &step.kind) {
        (None, _) => found.suggest(kind, raised.kinds.iter().copied(), "it can raise"),
        (Some(_), StepKind::Call(call)) => {
            found.note(format!("nothing in `{}` ends with this error", call.written))
        }
        (Some(it), _) if is_of_its_type && it == error_kind::TIMEOUT => {
            found.help("give the step a `timeout`")
        }
        (Some(_), _) if is_of_its_type => found.help("give the step an `output` schema"),
        (Some(_), kind_of_step) if kind_of_step.is_group() => found
            .help(format!("whatever fails inside it, a group raises `{}`", GROUP_FAILED.name))
            .fix(Fix::suggested(kind.span, GROUP_FAILED.name)),
        (Some(_), _) => found.help(format!("it can raise {}", wording::or_list(&raised.kinds))),
    })
}

fn unhandled(step: &Step, kind: &Spanned<String>) -> Diagnostic {
    let message = format!("no route takes `{}`, which `{}` raises", **kind, *step.name);
    Diagnostic::new(rules::UNHANDLED_ERROR, kind.span, message)
        .label("this error would end the run")
        .help(format!(
            "add a route with `on_error: {}`, here or on a step that calls this workflow",
            **kind
        ))
}

/// The steps that call each workflow.
struct Callers<'p> {
    of: FxHashMap<WorkflowId, Vec<(WorkflowId, &'p Workflow, &'p Step)>>,
    answers: FxHashMap<(WorkflowId, &'p str), bool>,
}

impl<'p> Callers<'p> {
    fn new(program: &'p Program) -> Self {
        let mut of = FxHashMap::<_, Vec<_>>::default();
        for (id, workflow) in (0..).map(WorkflowId).zip(&program.workflows) {
            for step in &workflow.steps {
                if let StepKind::Call(call) = &step.kind
                    && let Callee::Local(callee) = *call.callee
                {
                    of.entry(callee).or_default().push((id, workflow, step));
                }
            }
        }
        Self { of, answers: FxHashMap::default() }
    }

    /// Whether some caller, at any depth, deals with an error that leaves `workflow`.
    fn take(&mut self, workflow: WorkflowId, kind: &'p str) -> bool {
        let of = &self.of;
        *self.answers.entry((workflow, kind)).or_insert_with(|| {
            let (mut pending, mut seen) = (vec![(workflow, kind)], FxHashSet::default());
            while let Some((callee, kind)) = pending.pop() {
                for &(id, caller, call) in of.get(&callee).into_iter().flatten() {
                    let group = call.inline_in.map(|group| &caller[group]);
                    if takes(call, kind) || group.is_some_and(deals_with_items) {
                        return true;
                    }
                    let onward = (id, if group.is_some() { GROUP_FAILED.name } else { kind });
                    pending.extend(seen.insert(onward).then_some(onward));
                }
            }
            false
        })
    }
}

fn deals_with_items(group: &Step) -> bool {
    takes(group, GROUP_FAILED.name)
        || matches!(&group.kind, StepKind::ForEach(it) if it.failure_mode == FailureMode::ContinueOnError)
}
