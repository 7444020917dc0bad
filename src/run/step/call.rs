//! A step of `type: workflow`.

use serde_json::{Map, Value, json};

use super::Task;
use crate::ir::{Call, Callee, WorkflowId};
use crate::limits::CALL_DEPTH;
use crate::run::record::merged;
use crate::run::state::Work;
use crate::run::workflow::Instance;
use crate::run::{Cause, Failure};
use crate::template::convert;

pub async fn run(task: &Task<'_>, call: &Call) -> Result<Value, Failure> {
    task.record("subworkflow_started", merged(task.call_site(), json!({"workflow": call.written})));
    let inputs = inputs(task, call)?;
    let output = match (task.run().around.world.stand_in(&task.site, &inputs), *call.callee) {
        (Some(scripted), _) => {
            scripted.map_err(|message| task.failure(Cause::Execution, message))?
        }
        (None, Callee::Local(id)) => enter(task, call, id, inputs).await?,
        (None, Callee::Registry) => {
            let message = format!("the registry reference `{}` cannot be run yet", call.written);
            return Err(Failure::new(Cause::Execution, call.callee.span, message));
        }
    };
    let data = json!({"elapsed": task.elapsed(), "output": output});
    task.record("subworkflow_completed", merged(task.call_site(), data));
    Ok(output)
}

fn inputs(task: &Task, call: &Call) -> Result<Map<String, Value>, Failure> {
    let Some(mapping) = &call.input_mapping else {
        return Ok(task.instance.frame().inputs.clone());
    };
    (mapping.iter())
        .map(|entry| {
            Ok((entry.name.value.clone(), convert::mapped_input(&task.render(&entry.value)?)))
        })
        .collect()
}

async fn enter(
    task: &Task<'_>,
    call: &Call,
    id: WorkflowId,
    inputs: Map<String, Value>,
) -> Result<Value, Failure> {
    let (depth, limit) =
        (task.site.path.len(), call.max_depth.map_or(CALL_DEPTH, |depth| depth.get()));
    if depth >= limit as usize {
        let message =
            format!("sub-workflows may go to a depth of {limit}, and this call goes deeper");
        return Err(Failure::new(Cause::Execution, call.callee.span, message));
    }
    let child = Instance::new(task.run(), id, Some(task));
    let forget_spend =
        || task.run().state.borrow_mut().totals.against_budget.remove(&child.budget_key());
    if task.run().work(&task.address).frame().is_none() {
        forget_spend();
    }
    // On a resume the child keeps its steps, and a mended `input_mapping` applies to those still to come.
    child.edit(|frame| frame.inputs = inputs);
    let trace = |failure: Failure| match task.site.item_key {
        None if depth < 3 => failure.related(call.callee.span, "called from here"),
        _ => failure,
    };
    let ending = child.execute(std::future::pending()).await.map_err(trace)?;
    forget_spend();
    let Some(failure) = ending.failure(child.workflow) else { return Ok(ending.output.into()) };
    // The child has reached its end, so only starting it again could give another result.
    task.run().edit(&task.address, |work| *work = Work::Fresh);
    Err(trace(failure))
}
