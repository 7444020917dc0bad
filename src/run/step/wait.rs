//! A step of `type: wait`.

use super::seconds;
use crate::data::Data;
use crate::event;
use crate::ir::{Wait, shape};
use crate::run::context::StepRun;
use crate::run::failure::{Cause, Failure, Halt};
use crate::run::host::Trigger;
use crate::run::state::Work;
use crate::template::convert;

/// A shorter wait is not worth a checkpoint of its own.
const SAVED_FROM_SECONDS: f64 = 1.0;

pub async fn run(this: &StepRun<'_>, wait: &Wait) -> Result<Data, Halt> {
    let requested_seconds = convert::duration(&this.render(&wait.duration)?)
        .map_err(|problem| Failure::new(Cause::BadValue, wait.duration.span, problem))?;
    let (run, reason) = (this.run(), this.render_optional(wait.reason.as_ref())?);
    this.emit(event::WaitStarted {
        iteration: this.round(),
        duration_seconds: requested_seconds,
        reason: reason.clone(),
    });
    // A resumed run waits only for what is left.
    let since = if let Work::Waiting { since } = this.saved_work() { since } else { run.now() };
    run.edit(&this.address, |work| *work = Work::Waiting { since });
    if requested_seconds >= SAVED_FROM_SECONDS {
        this.save(Trigger::Progress).await;
    }
    run.host.effects.sleep_until(since + seconds(requested_seconds)).await;
    let (elapsed, waited_seconds) = (this.elapsed(), run.now().since(since).as_secs_f64());
    this.emit(event::WaitCompleted {
        elapsed,
        waited_seconds,
        requested_seconds,
        reason,
        interrupted: false,
    });
    Ok(shape::WaitOutput { waited_seconds }.into())
}
