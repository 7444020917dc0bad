//! How long Temporal waits for an activity, how often it tries, and what to say when it gives up.

use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_common::protos::temporal::api::enums::v1::TimeoutType;
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_sdk::ActivityOptions;

use super::scheduler::FOREVER;
use crate::diagnostic::wording::truncate;

/// A worker that is silent for this long is lost.
const HEARTBEAT_TIME: Duration = Duration::from_secs(30);

/// Only a lost worker uses one up: a step's own failure is its activity's result.
const ATTEMPTS: u32 = 3;

/// After an outage, this lets a worker deliver a result before the step is given to another.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// How long a step of a pinned run waits for its worker.
const PINNED_WAIT: Duration = Duration::from_secs(60);

/// How long the start of a run waits for a worker that the server lists, which may have gone.
const PEER_WAIT: Duration = Duration::from_secs(5);

/// For any worker, or else the one to whose `queue` the run is pinned.
pub fn for_step(summary: &str, queue: Option<String>, is_repeatable: bool) -> ActivityOptions {
    let attempts = if is_repeatable { ATTEMPTS } else { 1 };
    options(summary, queue.map(|queue| (queue, PINNED_WAIT)), attempts)
}

pub fn for_admission() -> ActivityOptions {
    options("checks before the run", None, ATTEMPTS)
}

pub fn for_peer(queue: String) -> ActivityOptions {
    options("checks on a further worker", Some((queue, PEER_WAIT)), 1)
}

/// With a worker's own queue comes how long to wait for that worker.
fn options(summary: &str, queue: Option<(String, Duration)>, attempts: u32) -> ActivityOptions {
    let (queue, wait) = queue.unzip();
    let retries = RetryPolicy::builder().initial_interval(RETRY_DELAY).maximum_attempts(attempts);
    ActivityOptions::with_start_to_close_timeout(FOREVER)
        .heartbeat_timeout(HEARTBEAT_TIME)
        .retry_policy(retries.build())
        // Temporal takes 400 bytes.
        .summary(truncate(summary, 60).into_owned())
        .maybe_schedule_to_start_timeout(wait)
        .maybe_task_queue(queue)
        .build()
}

pub fn why_lost(failure: Option<&Failure>, options: &ActivityOptions) -> String {
    let cause = failure.map(|failure| failure.cause.as_deref().unwrap_or(failure));
    let attempts = options.retry_policy.as_ref().map_or(1, RetryPolicy::maximum_attempts);
    match (cause.and_then(|it| it.failure_info.as_ref()), &options.task_queue) {
        (Some(FailureInfo::TimeoutFailureInfo(timeout)), Some(queue))
            if timeout.timeout_type() == TimeoutType::ScheduleToStart =>
        {
            format!("the worker to which the run is pinned, `{queue}`, has gone")
        }
        (Some(FailureInfo::TimeoutFailureInfo(_)), _) if attempts == 1 => {
            "its worker was lost, and its `restart` mode forbids a second try".into()
        }
        (Some(FailureInfo::TimeoutFailureInfo(_)), _) => {
            format!("its worker was lost in the last of {attempts} tries")
        }
        _ => cause.map_or("it could not be sent".into(), |it| it.message.clone()),
    }
}
