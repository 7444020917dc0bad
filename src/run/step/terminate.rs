//! A step of `type: terminate`.

use crate::data::Data;
use crate::event;
use crate::ir::{Status, Terminate, shape};
use crate::run::context::StepRun;
use crate::run::failure::Failure;

/// Only notes the reason. The workflow then ends because the step has no routes.
pub fn run(this: &StepRun, terminate: &Terminate) -> Result<Data, Failure> {
    let (name, reason) = (this.step_ref.name.clone(), this.render(&terminate.reason)?);
    let (elapsed, agent_type, status) =
        (this.elapsed(), this.step.kind.name().to_owned(), Some(terminate.status));
    match terminate.status {
        Status::Success => this.emit(event::AgentCompleted {
            elapsed,
            agent_type: Some(agent_type),
            termination_reason: Some(reason.clone()),
            terminated_by: Some(name.clone()),
            is_explicit: Some(true),
            status,
            ..Default::default()
        }),
        Status::Failed => this.emit(event::AgentFailed {
            elapsed,
            agent_type,
            termination_reason: reason.clone(),
            terminated_by: name.clone(),
            is_explicit: true,
            status,
            error_type: "WorkflowTerminated".to_owned(),
            message: reason.clone(),
        }),
    }
    let status = if terminate.status == Status::Failed { "failed" } else { "success" };
    Ok(shape::TerminateOutput { status: status.to_owned(), reason, terminated_by: name }.into())
}
