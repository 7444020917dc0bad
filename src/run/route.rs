//! The next step, and the workflow's result. Both are functions of the frame.

use super::bindings::{Bindings, Chance, Env, Item};
use super::failure::{Cause, Failure};
use super::state::Frame;
use crate::data::{Data, Map};
use crate::ir::scope::{ERROR, OUTPUT, Scope, View};
use crate::ir::shape::QuestionsOutcome;
use crate::ir::{Entry, Exit, Gate, Status, Step, StepId, StepKind, Target, Workflow};
use crate::template::convert;

/// How a finished step is left.
pub struct Transition {
    pub from: StepId,
    pub exit: Exit,
    pub to: Target,
    /// On an error route.
    pub error_kind: Option<String>,
    /// The route's `output`, which goes over the result if the workflow ends here.
    overlay: Map,
    pub used_chance: bool,
}

/// How a workflow ended, short of a failure.
#[derive(Clone, Debug)]
pub struct WorkflowResult {
    pub output: Map,
    pub terminated: Option<Termination>,
}

#[derive(Clone, Debug)]
pub struct Termination {
    pub step: StepId,
    pub status: Status,
    pub reason: String,
}

/// An execution that has failed.
#[derive(Clone, Copy)]
pub struct Failed<'a> {
    pub id: StepId,
    /// See [`Failure::result`].
    pub result: &'a Data,
    pub retry: u32,
    pub item: Option<&'a Item>,
}

/// Routes from `from`, the step that finished last. `None` if it failed, and an edit has since
/// removed the route that took its error.
pub fn route(env: Env, frame: &Frame, from: StepId) -> Result<Option<Transition>, Failure> {
    let (step, chance) = (&env.workflow[from], Chance::at(frame, "$route"));
    let (results, retry) = (frame.routed_results(), frame.last_retry.unwrap_or_default());
    let result = results.get(&*step.name).unwrap_or(&Data::Null);
    let (exit, bindings) = if result.get(ERROR).is_some() {
        let failed = Failed { id: from, result, retry, item: None };
        let leaves = |index: usize| step.error_routes[index].target().is_some();
        let Some(index) = error_route(env, frame, failed, leaves)? else { return Ok(None) };
        (Exit::Error(index), Bindings { chance: Some(&chance), ..failed.bindings(env, frame) })
    } else {
        let output = own_output(step, result).unwrap_or(&Data::Null);
        let bindings = Bindings::new(env, frame, env.workflow.view(from, Scope::Route));
        let bindings =
            Bindings { results, own: Some(output), retry, chance: Some(&chance), ..bindings };
        (choose_exit(step, output, &bindings)?, bindings)
    };
    let to = step.exits().find(|(written, _)| *written == exit).map_or(Target::End, |(_, to)| *to);
    let overlay = render_result(step.exit_output(exit), from, &bindings)?;
    let error_kind = bindings.error.map(|error| kind_of(error).to_owned());
    Ok(Some(Transition { from, exit, to, error_kind, overlay, used_chance: chance.draws() > 0 }))
}

/// The first of the step's error routes that `is_open`, takes the error's kind, and whose `when` holds.
pub fn error_route(
    env: Env,
    frame: &Frame,
    failed: Failed,
    is_open: impl Fn(usize) -> bool,
) -> Result<Option<usize>, Failure> {
    let bindings = failed.bindings(env, frame);
    let kind = bindings.error.map_or("", kind_of);
    let routes = env.workflow[failed.id].error_routes.iter().enumerate();
    for (index, route) in routes.filter(|(index, route)| route.takes(kind) && is_open(*index)) {
        // Each has its own chance, so that it gives the same whichever of the others are open.
        let item = failed.item.map(|item| item.index);
        let chance = Chance::at(frame, &format!("$error {index} {} {item:?}", failed.retry));
        let bindings = Bindings { chance: Some(&chance), ..bindings };
        if route.when.as_ref().map_or(Ok(true), |when| bindings.holds(when))? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

impl<'a> Failed<'a> {
    fn bindings(self, env: Env<'a>, frame: &'a Frame) -> Bindings<'a> {
        Bindings {
            results: frame.routed_results(),
            own: own_output(&env.workflow[self.id], self.result),
            error: self.result.get(ERROR),
            retry: self.retry,
            item: self.item,
            ..Bindings::new(env, frame, env.workflow.view(self.id, Scope::ErrorRoute))
        }
    }
}

fn own_output<'a>(step: &Step, result: &'a Data) -> Option<&'a Data> {
    if step.kind.is_group() { Some(result) } else { result.get(OUTPUT) }
}

fn kind_of(error: &Data) -> &str {
    error.get("kind").and_then(Data::as_str).unwrap_or_default()
}

/// The result of a workflow that `last` has ended.
pub fn result(env: Env, frame: &Frame, last: Transition) -> Result<WorkflowResult, Failure> {
    let (step, chance) = (&env.workflow[last.from], Chance::at(frame, "$result"));
    let results = frame.routed_results();
    let (mut entries, mut terminated) = (&env.workflow.output, None);
    if let StepKind::Terminate(terminate) = &step.kind {
        entries = terminate.output.as_ref().unwrap_or(entries);
        let reason =
            results.get(&*step.name).and_then(|it| it.get(OUTPUT)?.get("reason")?.as_str());
        let reason = reason.unwrap_or_default().to_owned();
        terminated = Some(Termination { step: last.from, status: terminate.status, reason });
    }
    let bindings =
        Bindings { results, chance: Some(&chance), ..Bindings::new(env, frame, View::EVERYTHING) };
    let mut output = render_result(entries, last.from, &bindings)?;
    output.extend(last.overlay);
    Ok(WorkflowResult { output, terminated })
}

impl WorkflowResult {
    /// The failure that a `terminate` step with `status: failed` stands for.
    pub fn failure(&self, workflow: &Workflow) -> Option<Failure> {
        let end = self.terminated.as_ref().filter(|end| end.status == Status::Failed)?;
        let name = &workflow[end.step].name;
        let message = format!("`{}` ended the workflow as failed: {}", name.value, end.reason);
        Some(Failure::new(Cause::Terminated, name.span, message))
    }
}

fn choose_exit(step: &Step, output: &Data, bindings: &Bindings) -> Result<Exit, Failure> {
    let aborted = || Data::from(serde_json::json!(QuestionsOutcome::Aborted));
    match &step.kind {
        StepKind::Gate(gate) => return chosen_option(step, gate, output, bindings),
        StepKind::Questions(_) if output.get("outcome") == Some(&aborted()) => {
            return Ok(Exit::Abort);
        }
        _ if step.routes.is_empty() => return Ok(Exit::End),
        _ => {}
    }
    for (index, route) in step.routes.iter().enumerate() {
        if route.when.as_ref().map_or(Ok(true), |when| bindings.holds(when))? {
            return Ok(Exit::Route(index));
        }
    }
    let message = format!("no route of `{}` matched", *step.name);
    let failure = Failure::new(Cause::NoRoute, step.name.span, message)
        .note(format!("its output is {}", output.preview(300)))
        .help("end its routes with one that has no `when`");
    let conditions = step.routes.iter().filter_map(|route| route.when.as_ref());
    let failure = conditions.fold(failure, |failure, when| failure.related(when.span, "false"));
    Err(bindings.with_failed_steps(failure, ""))
}

fn chosen_option(
    step: &Step,
    gate: &Gate,
    output: &Data,
    bindings: &Bindings,
) -> Result<Exit, Failure> {
    let selected = output.get("selected").and_then(Data::as_str).unwrap_or_default();
    let fits = |&index: &usize| {
        let option = gate.options.get(index);
        option.is_some_and(|it| it.value.resolve(&bindings.env.options.variables) == selected)
    };
    let index = std::iter::once(bindings.frame.option).chain(0..gate.options.len()).find(fits);
    index.map(Exit::GateOption).ok_or_else(|| {
        let message =
            format!("`{selected}` was chosen at `{}`, which has no such option now", *step.name);
        Failure::new(Cause::StaleCheckpoint, step.name.span, message)
    })
}

fn render_result(entries: &[Entry], last: StepId, bindings: &Bindings) -> Result<Map, Failure> {
    let Env { workflow, plan, .. } = bindings.env;
    let render = |Entry { name, value: template }: &Entry| {
        let text = bindings.render(template)?;
        let mut value = convert::result_value(&text).map_err(|error| {
            Failure::new(Cause::BadValue, template.span, format!("this JSON {error}"))
        })?;
        if value.is_number() && workflow.result_is_text(&plan.program, template, Some(last)) {
            value = convert::keeping_text(value, &text);
        }
        Ok((name.value.clone(), value))
    };
    entries.iter().map(render).collect()
}
