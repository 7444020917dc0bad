use serde_json::{Value, json};

use super::{Task, seconds};
use crate::ir::{Wait, shape};
use crate::run::{Cause, Failure};
use crate::template::convert;

pub async fn run(task: &Task<'_>, wait: &Wait) -> Result<Value, Failure> {
    let requested = convert::duration(&task.render(&wait.duration)?)
        .map_err(|problem| Failure::new(Cause::BadValue, wait.duration.span, problem))?;
    let reason = task.render_optional(&wait.reason)?;
    task.record(
        "wait_started",
        json!({"iteration": task.round(), "duration_seconds": requested, "reason": reason}),
    );
    let waited_seconds =
        task.run().around.world.wait(&task.site, seconds(requested)).await.as_secs_f64();
    task.record(
        "wait_completed",
        json!({
            "elapsed": task.elapsed(), "waited_seconds": waited_seconds,
            "requested_seconds": requested, "reason": reason, "interrupted": false,
        }),
    );
    Ok(shape::WaitOutput { waited_seconds }.into())
}
