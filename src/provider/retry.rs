//! Attempts at one request: how long each may take, and when there is another.

use std::cell::Cell;
use std::time::Duration;

use super::{Backend, Failure, FailureKind, Reply, Request};
use crate::event::Activity;
use crate::ir::{Backoff, Bounded, Provider, Retry, RetryOn, Support};

const LONGEST_BACKOFF_SECONDS: f64 = 30.0;
const LONGEST_RETRY_AFTER_SECONDS: f64 = 60.0;

/// Asks until there is a reply. An attempt that has started a tool is the last, since a new
/// conversation would call the tool again.
pub async fn ask(
    backend: &dyn Backend,
    provider: Provider,
    request: &Request<'_>,
) -> Result<Reply, Failure> {
    let default_seconds = provider.capabilities().default_session_seconds;
    let limit = request.max_session.or(default_seconds.map(Duration::from_secs));
    if backend.retries_requests() {
        return within(limit, backend.attempt(request)).await;
    }
    let tool_started = Cell::new(false);
    let report = |activity: Activity| {
        tool_started.set(tool_started.get() || matches!(activity, Activity::ToolStart { .. }));
        (request.report)(activity);
    };
    let request = &Request { report: &report, ..request.clone() };
    let mut attempts = Attempts::new(provider, request);
    loop {
        request.check_budget().await?;
        match within(limit, backend.attempt(request)).await {
            Ok(reply) => return Ok(reply),
            Err(failure) if tool_started.get() && attempts.allow_another(&failure) => {
                let message = format!("{} (not retried, since a tool has run)", failure.message);
                return Err(attempts.give_up(Failure { message, ..failure }));
            }
            Err(failure) => attempts.wait_after(failure).await?,
        }
    }
}

/// The count of a step's attempts, against its `retry` policy.
pub struct Attempts<'a> {
    provider: Provider,
    policy: Retry,
    made: u32,
    report: &'a dyn Fn(Activity),
}

impl<'a> Attempts<'a> {
    pub fn new(provider: Provider, request: &Request<'a>) -> Self {
        Self { provider, policy: policy(provider, request.retry), made: 1, report: request.report }
    }

    /// Reports a retry and waits for its time, or gives the failure back if there is to be none.
    pub async fn wait_after(&mut self, mut failure: Failure) -> Result<(), Failure> {
        if !self.allow_another(&failure) {
            if self.made > 1 {
                failure.message += &format!(" (after {} attempts)", self.made);
            }
            return Err(self.give_up(failure));
        }
        let delay_seconds = delay(&self.policy, self.made, &failure.kind, fastrand::f64());
        let error_type = match failure.kind {
            FailureKind::BadOutput => "ValidationError",
            _ => "ProviderError",
        };
        (self.report)(Activity::Retry {
            attempt: self.made,
            max_attempts: self.policy.max_attempts.get(),
            error_type: error_type.to_owned(),
            error: failure.message,
            delay_seconds,
        });
        tokio::time::sleep(Duration::try_from_secs_f64(delay_seconds).unwrap_or_default()).await;
        self.made += 1;
        Ok(())
    }

    /// A transient failure stops being one, so that no caller starts over.
    fn give_up(&self, mut failure: Failure) -> Failure {
        if let FailureKind::Transient { .. } = failure.kind {
            failure.kind = FailureKind::Exhausted { attempts: self.made };
        }
        failure
    }

    fn allow_another(&self, failure: &Failure) -> bool {
        let covered = |cause| self.policy.retry_on.contains(&cause);
        self.made < self.policy.max_attempts.get()
            && cause(failure, self.provider).is_some_and(covered)
    }
}

fn policy(provider: Provider, declared: Option<&Retry>) -> Retry {
    let retries = provider.capabilities().retry == Support::Honoured;
    declared.filter(|_| retries).cloned().unwrap_or_else(|| Retry {
        max_attempts: if retries {
            Bounded::of::<{ crate::ir::Model::DEFAULT_ATTEMPTS }>()
        } else {
            Bounded::of::<1>()
        },
        backoff: Backoff::Exponential,
        delay_seconds: 1.0,
        retry_on: vec![RetryOn::ProviderError, RetryOn::Timeout],
        max_parse_recovery_attempts: None,
    })
}

async fn within(
    limit: Option<Duration>,
    attempt: impl Future<Output = Result<Reply, Failure>>,
) -> Result<Reply, Failure> {
    let Some(limit) = limit else { return attempt.await };
    tokio::time::timeout(limit, attempt).await.unwrap_or_else(|_| {
        let message = format!("the model was still at work after {} s", limit.as_secs_f64());
        let failure = Failure { kind: FailureKind::OutOfTime(limit), ..Failure::fatal(message) };
        Err(failure.help("raise `max_session_seconds` to give it longer"))
    })
}

/// The entry of `retry_on` that covers a failure, if any does.
fn cause(failure: &Failure, provider: Provider) -> Option<RetryOn> {
    match failure.kind {
        FailureKind::Transient { timed_out: true, .. } => Some(RetryOn::Timeout),
        FailureKind::Transient { .. } => Some(RetryOn::ProviderError),
        FailureKind::BadOutput if provider.capabilities().is_api => Some(RetryOn::ProviderError),
        FailureKind::BadOutput
        | FailureKind::Fatal
        | FailureKind::Exhausted { .. }
        | FailureKind::OutOfTime(_)
        | FailureKind::OutOfTurns(_)
        | FailureKind::OverBudget
        | FailureKind::Server(_) => None,
    }
}

/// Seconds to wait after `attempt`. `chance`, from 0 to 1, keeps steps that failed together apart.
fn delay(policy: &Retry, attempt: u32, failure: &FailureKind, chance: f64) -> f64 {
    let base = policy.delay_seconds;
    if let FailureKind::Transient { retry_after: Some(asked), .. } = failure {
        return asked.as_secs_f64().min(base.max(LONGEST_RETRY_AFTER_SECONDS));
    }
    let grown = match policy.backoff {
        Backoff::Exponential => base * 2f64.powf((attempt - 1).into()),
        Backoff::Fixed => base,
    };
    grown.min(base.max(LONGEST_BACKOFF_SECONDS)) * (1.0 + chance / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_cap_unless_the_server_names_one() {
        let usual = policy(Provider::Claude, None);
        let asking = |seconds: Option<u64>| FailureKind::Transient {
            timed_out: false,
            retry_after: seconds.map(Duration::from_secs),
        };
        let delays = [1, 2, 3, 9].map(|attempt| delay(&usual, attempt, &asking(None), 0.0));
        assert_eq!(delays, [1.0, 2.0, 4.0, 30.0]);
        assert_eq!(delay(&usual, 3, &asking(None), 1.0), 5.0);
        assert_eq!(delay(&usual, 1, &asking(Some(7)), 1.0), 7.0);
        assert_eq!(delay(&usual, 1, &asking(Some(3600)), 0.0), 60.0);
        let slow = Retry { delay_seconds: 90.0, backoff: Backoff::Fixed, ..usual };
        assert_eq!(delay(&slow, 4, &asking(None), 0.0), 90.0);
    }

    #[test]
    fn a_provider_that_ignores_retry_has_one_attempt() {
        let declared = Retry { max_attempts: Bounded::of::<5>(), ..policy(Provider::Claude, None) };
        assert_eq!(policy(Provider::Copilot, Some(&declared)).max_attempts.get(), 5);
        assert_eq!(policy(Provider::Hermes, Some(&declared)).max_attempts.get(), 1);
    }
}
