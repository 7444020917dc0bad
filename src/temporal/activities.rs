//! The two activities, as Temporal knows them.

use std::sync::Arc;
use std::time::Duration;

use temporalio_common::data_converters::RawValue;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::{mpsc, oneshot};

use super::payload::Payload;

/// A cancellation reaches an activity only as the answer to a heartbeat.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// The local engine cannot go between threads, so its thread is sent the work.
#[derive(Clone)]
pub struct Activities(pub mpsc::UnboundedSender<Job>);

pub struct Job {
    pub ctx: ActivityContext,
    pub input: Vec<Payload>,
    /// Even success is an error here: the one that tells the SDK that we deliver the result.
    pub done: oneshot::Sender<ActivityError>,
}

#[activities]
impl Activities {
    #[activity(name = "conductor.step")]
    pub async fn step(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: RawValue,
    ) -> Result<RawValue, ActivityError> {
        let (done, mut ending) = oneshot::channel();
        let _ = self.0.send(Job { ctx: ctx.clone(), input: input.payloads, done });
        loop {
            match tokio::time::timeout(HEARTBEAT, &mut ending).await {
                Ok(ending) => return Err(ending.unwrap_or_else(|_| give_up("it is stopping"))),
                Err(_) => _ = ctx.record_heartbeat(()).await,
            }
        }
    }

    /// Its input is for those who read the history.
    #[activity(name = "conductor.report")]
    pub async fn report(_ctx: ActivityContext, _input: RawValue) -> Result<(), ActivityError> {
        Ok(())
    }
}

/// Fails the attempt, so that Temporal offers the step again.
pub fn give_up(problem: &str) -> ActivityError {
    ApplicationFailure::new(format!("a worker could not take it: {problem}")).into()
}
