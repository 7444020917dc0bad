//! A step of `type: workflow`.

use super::{is_unrepeatable, run_workflow};
use crate::data::{Data, Map};
use crate::event;
use crate::ir::{Call, Callee, Entry, ValueKind, WorkflowId, error_kind};
use crate::limits::CALL_DEPTH;
use crate::run::context::{StepRun, WorkflowRun};
use crate::run::effect::Request;
use crate::run::error::Raise;
use crate::run::failure::{Cause, Failure, Halt};
use crate::run::state::Work;
use crate::template::convert;

pub async fn run(this: &StepRun<'_>, call: &Call) -> Result<Data, Halt> {
    this.emit(event::SubworkflowStarted { call: this.call_info(), workflow: call.written.clone() });
    let inputs = inputs(this, call)?;
    let mocked = this.perform("workflow", Request::Workflow { inputs: inputs.clone() }).await;
    let output: Data =
        match (mocked.map_err(|error| Halt::of_effect(error, this.span()))?, *call.callee) {
            (Some(output), _) => {
                this.run().guard.is_blind.set(true);
                output
            }
            (None, Callee::Local(id)) => enter(this, call, id, inputs).await?,
            (None, Callee::Registry) => {
                let message =
                    format!("`{}` has not been fetched; `conductor fetch` gets it", call.written);
                return Err(Failure::new(Cause::Execution, call.callee.span, message).into());
            }
        };
    let elapsed = this.elapsed();
    this.emit(event::SubworkflowCompleted {
        call: this.call_info(),
        elapsed,
        output: output.clone(),
    });
    Ok(output)
}

fn inputs(this: &StepRun, call: &Call) -> Result<Map, Failure> {
    let Some(mapping) = &call.input_mapping else { return Ok(this.parent.frame().inputs.clone()) };
    let input = |(index, entry): (usize, &Entry)| {
        let value = match this.group.zip(this.item) {
            None => mapped(this, call, entry)?,
            // What depends on neither the item nor chance is made once, and all items share it.
            Some((group, _)) if let Some(value) = group.shared_inputs.borrow().get(&index) => {
                value.clone()
            }
            Some((group, item)) => {
                let draws = this.chance.draws();
                item.was_read.set(false);
                let value = mapped(this, call, entry)?;
                if !item.was_read.get() && this.chance.draws() == draws {
                    group.shared_inputs.borrow_mut().insert(index, value.clone());
                }
                value
            }
        };
        Ok((entry.name.value.clone(), value))
    };
    mapping.iter().enumerate().map(input).collect()
}

fn mapped(
    this: &StepRun,
    call: &Call,
    Entry { name, value: template }: &Entry,
) -> Result<Data, Failure> {
    let text = this.render(template)?;
    let value = convert::mapped_input(&text).map_err(|error| {
        Failure::new(Cause::BadValue, template.span, format!("this JSON {error}"))
    })?;
    let declared = match *call.callee {
        Callee::Local(id) => this.run().plan.program[id].input(name).map(|input| input.kind),
        Callee::Registry => None,
    };
    Ok(if declared == Some(ValueKind::String) {
        convert::keeping_text(value, &text)
    } else {
        value
    })
}

async fn enter(this: &StepRun<'_>, call: &Call, id: WorkflowId, inputs: Map) -> Result<Data, Halt> {
    let depth = this.parent.path.len();
    let limit = call.max_depth.map_or(CALL_DEPTH, |limit| limit.get().min(CALL_DEPTH));
    if depth >= limit as usize {
        let message =
            format!("sub-workflows may go to a depth of {limit}, and this call goes deeper");
        return Err(Failure::new(Cause::Execution, call.callee.span, message).into());
    }
    let child = WorkflowRun::new(this.run(), id, Some(this));
    if this.run().work(&this.address).frame().is_none() {
        child.forget_spend();
        child.edit(|frame| frame.seed = this.chance.seed());
    }
    // On a resume the child keeps its steps, and an edited `input_mapping` applies to those still to come.
    child.edit(|frame| frame.inputs = inputs);
    let trace = |failure: Failure| match this.item {
        None if depth < 3 => failure.related(call.callee.span, "called from here"),
        _ => failure,
    };
    let result = run_workflow(&child, std::future::pending())
        .await
        .map_err(|halt| halt.map_failure(|failure| trace(failure.in_caller())))?;
    child.forget_spend();
    let Some(failure) = result.failure(child.workflow) else { return Ok(result.output.into()) };
    // The child has reached its end, so only starting it again could give another result.
    let left = if is_unrepeatable(this) { Work::Started } else { Work::Fresh };
    this.run().edit(&this.address, |work| *work = left);
    let reason = result.terminated.map(|end| end.reason).unwrap_or_default();
    let error = Raise::of(error_kind::TERMINATED, [result.output.into()]).with_message(reason);
    Err(trace(failure.raising_error(error)).into())
}
