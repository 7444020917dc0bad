//! A step's executions: the first, and those that its retry routes add.

use std::time::Duration;

use super::{iterations, perform, save_progress};
use crate::data::Data;
use crate::event;
use crate::ir::ErrorAction;
use crate::run::context::StepRun;
use crate::run::failure::{Failure, Halt};
use crate::run::route;
use crate::run::state::Work;

pub enum Ending {
    Output(Data),
    /// A route with `to` takes the failure.
    Handled(Failure),
}

/// Executes `this` until it succeeds or no retry is left. It then stands for the last execution.
pub async fn execute(this: &mut StepRun<'_>) -> Result<Ending, Halt> {
    loop {
        if let Some(due) = this.retries().due {
            this.parent.check_budgets()?;
            iterations::require(this).await?;
            this.run().host.effects.sleep_until(due).await;
            this.edit_retries(|retries| retries.due = None);
            this.restart();
        }
        this.take_turn().await;
        let failure = match perform(this).await {
            Ok(output) => return Ok(Ending::Output(output)),
            Err(Halt::Failed(failure)) if failure.error().is_some() => failure,
            Err(halt) => return Err(halt),
        };
        match error_route(this, &failure) {
            Ok(Some(index)) if this.step.error_routes[index].retry().is_some() => {
                schedule(this, index, &failure).await;
            }
            Ok(Some(_)) => return Ok(Ending::Handled(failure)),
            unhandled => {
                // Whatever runs the step again, be it a resume or its group, starts with new counts.
                this.forget_retries();
                return Err(unhandled.err().unwrap_or(failure).into());
            }
        }
    }
}

/// The first route that takes the failure. A spent retry does not, nor does a `to` inside a group.
fn error_route(this: &StepRun, failure: &Failure) -> Result<Option<usize>, Failure> {
    if this.step.error_routes.is_empty() {
        return Ok(None);
    }
    let retries = this.retries();
    let is_open = |index: usize| match &this.step.error_routes[index].action {
        ErrorAction::Retry(policy) => retries.taken_by(index) < policy.max.get(),
        ErrorAction::Leave { .. } => this.group.is_none(),
    };
    // The routes see what they would once the failure is stored, which it may never be.
    let (mut frame, result) = (this.parent.frame().without_work(), failure.result(this.step));
    if this.group.is_none() {
        frame.store(&this.step.name, result.clone(), this.retry);
    }
    let failed = route::Failed { id: this.id, result: &result, retry: this.retry, item: this.item };
    route::error_route(this.parent.env(), &frame, failed, is_open).map_err(|mut broken| {
        broken.fatal_from_depth = Some(this.parent.path.len());
        broken.note(format!("the error was: {}", failure.diagnostic.message)).of_workflow()
    })
}

/// Counts the retry and saves when it is due, so that a resumed run waits only for what is left.
async fn schedule(this: &StepRun<'_>, route: usize, failure: &Failure) {
    let Some(policy) = this.step.error_routes[route].retry() else { return };
    let number = this.retries().taken_by(route) + 1;
    let delay = policy.delay(number, this.chance.fraction());
    let due = this.run().now() + Duration::try_from_secs_f64(delay).unwrap_or(Duration::MAX);
    this.edit_retries(|retries| {
        retries.taken.insert(route, number);
        retries.due = Some(due);
    });
    this.parent.edit(|frame| {
        frame.iterations += 1;
        if this.step.kind.is_group() {
            frame.retries.retain(|key, _| *key == *this.step.name);
        }
    });
    this.run().edit(&this.address, |work| match work {
        Work::Group(parts) => parts.retain(|_, part| matches!(part, Work::Done(_))),
        _ => *work = Work::Fresh,
    });
    let error_kind = failure.error().map(|error| error.kind.clone()).unwrap_or_default();
    this.emit(event::StepRetrying { route, number, max: policy.max.get(), delay, error_kind });
    save_progress(this).await;
}
