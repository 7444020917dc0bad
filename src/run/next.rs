//! What follows, and what the workflow's result is. Both only read the state.

use serde_json::{Map, Value, json};

use super::names::Reader;
use super::state::Frame;
use super::workflow::Instance;
use super::{Cause, Ending, Failure, Termination};
use crate::ir::scope::{OUTPUT, Scope, View};
use crate::ir::shape::QuestionsOutcome;
use crate::ir::{Entries, Exit, Gate, Step, StepId, StepKind, Target};
use crate::template::{convert, python};

pub enum Next {
    Step(StepId),
    End(End),
}

pub struct End {
    last: StepId,
    /// The `output` of the route that ended the workflow.
    overlay: Map<String, Value>,
}

/// How the last step was left.
pub struct Left {
    pub from: StepId,
    pub way: Exit,
    pub to: Target,
    /// Gates and terminate steps have events of their own.
    pub is_logged: bool,
}

pub fn choose(instance: &Instance, frame: &Frame) -> Result<(Option<Left>, Next), Failure> {
    // A begun step that has since been removed from the file gives way to the routes that led to it.
    if let Some(begun) = frame.current.as_ref().and_then(|name| instance.find(name)) {
        return Ok((None, Next::Step(begun)));
    }
    let Some(name) = frame.history.last() else {
        return Ok((None, Next::Step(*instance.workflow.entry)));
    };
    let from = instance.find(name).ok_or_else(|| {
        let message =
            format!("the checkpoint stands after `{name}`, and there is no such step now");
        Failure::new(Cause::StaleCheckpoint, instance.workflow.name.span, message)
            .help("give the step its old name, or start again with `conductor run`")
    })?;
    let step = &instance.workflow[from];
    let stored = frame.results.get(name).unwrap_or(&Value::Null);
    let output = if step.kind.is_group() { stored } else { &stored[OUTPUT] };
    let view = instance.workflow.view(from, Scope::Route);
    let reader = Reader { own: Some(output), ..instance.reader(frame, view) };
    let (way, to) = way_out(step, output, &reader)?;
    let overlay = match way {
        Exit::Route(index) => rendered(&step.routes[index].output, &reader)?,
        _ => Map::new(),
    };
    let next = match to {
        Target::Step(id) => Next::Step(id),
        Target::End => Next::End(End { last: from, overlay }),
    };
    let is_logged = !matches!(step.kind, StepKind::Gate(_) | StepKind::Terminate(_));
    Ok((Some(Left { from, way, to, is_logged }), next))
}

pub fn result(instance: &Instance, frame: &Frame, end: End) -> Result<Ending, Failure> {
    let step = &instance.workflow[end.last];
    let mut entries = &instance.workflow.output;
    let mut terminated = None;
    if let StepKind::Terminate(terminate) = &step.kind {
        entries = terminate.output.as_ref().unwrap_or(entries);
        let reason = frame.results.get(&*step.name).and_then(|own| own[OUTPUT]["reason"].as_str());
        let reason = reason.unwrap_or_default().to_owned();
        terminated = Some(Termination { step: end.last, status: terminate.status, reason });
    }
    let mut output = rendered(entries, &instance.reader(frame, View::EVERYTHING))?;
    output.extend(end.overlay);
    Ok(Ending { output, terminated })
}

fn way_out(step: &Step, output: &Value, reader: &Reader) -> Result<(Exit, Target), Failure> {
    match &step.kind {
        StepKind::Gate(gate) => return chosen_option(step, gate, output, reader),
        StepKind::Questions(questions) if output["outcome"] == json!(QuestionsOutcome::Aborted) => {
            return Ok((Exit::Abort, questions.abort.map_or(Target::End, |to| *to)));
        }
        _ if step.routes.is_empty() => return Ok((Exit::End, Target::End)),
        _ => {}
    }
    for (index, route) in step.routes.iter().enumerate() {
        if route.when.as_ref().map_or(Ok(true), |when| reader.holds(when))? {
            return Ok((Exit::Route(index), *route.to));
        }
    }
    let message = format!("no route of `{}` matched", *step.name);
    let conditions = step.routes.iter().filter_map(|route| route.when.as_ref());
    let failure = Failure::new(Cause::NoRoute, step.name.span, message)
        .note(format!("its output is {}", super::step::cut(&python::repr(output), 300)))
        .help("end its routes with one that has no `when`");
    Err(conditions.fold(failure, |failure, when| failure.related(when.span, "false")))
}

fn chosen_option(
    step: &Step,
    gate: &Gate,
    output: &Value,
    reader: &Reader,
) -> Result<(Exit, Target), Failure> {
    let variables = &reader.instance.run.options.variables;
    let selected = &output["selected"];
    let fits = |&index: &usize| {
        gate.options.get(index).is_some_and(|option| *selected == option.value.resolve(variables))
    };
    let index = std::iter::once(reader.frame.option).chain(0..gate.options.len()).find(fits);
    index.map(|index| (Exit::GateOption(index), *gate.options[index].route)).ok_or_else(|| {
        let message =
            format!("{selected} was chosen at `{}`, which has no such option now", *step.name);
        Failure::new(Cause::StaleCheckpoint, step.name.span, message)
    })
}

fn rendered(entries: &Entries, reader: &Reader) -> Result<Map<String, Value>, Failure> {
    (entries.iter())
        .map(|entry| {
            Ok((entry.name.value.clone(), convert::result_value(&reader.render(&entry.value)?)))
        })
        .collect()
}
