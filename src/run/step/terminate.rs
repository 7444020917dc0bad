use serde_json::{Value, json};

use super::Task;
use crate::ir::{Status, Terminate, shape};
use crate::run::Failure;
use crate::run::record::{merged, termination};

/// Only notes the reason. The workflow then ends because the step has no routes.
pub fn run(task: &Task, terminate: &Terminate) -> Result<Value, Failure> {
    let (name, reason) = (task.site.name(), task.render(&terminate.reason)?);
    let (status, event) = match terminate.status {
        Status::Success => ("success", "agent_completed"),
        Status::Failed => ("failed", "agent_failed"),
    };
    let data = json!({"elapsed": task.elapsed(), "agent_type": "terminate"});
    task.record(event, merged(data, termination(name, terminate.status, &reason)));
    Ok(shape::TerminateOutput { status: status.to_owned(), reason, terminated_by: name.to_owned() }
        .into())
}
