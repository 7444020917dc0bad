//! How long a session may be silent, and how often it is then asked to go on.

use std::time::Duration;

use crate::diagnostic::wording;
use crate::event::Activity;
use crate::ir::{Backoff, IdleRecovery};
use crate::provider::Failure;

pub struct IdleWatch {
    /// Plans of the first release have none.
    policy: Option<IdleRecovery>,
    recoveries: u64,
}

impl IdleWatch {
    pub fn new(policy: Option<IdleRecovery>) -> Self {
        Self { policy, recoveries: 0 }
    }

    pub fn timeout(&self) -> Duration {
        let seconds = self.policy.map_or(f64::INFINITY, |policy| match policy.backoff {
            Backoff::Fixed => *policy.timeout_seconds,
            Backoff::Exponential => *policy.timeout_seconds * 2f64.powf(self.recoveries as f64),
        });
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
    }

    /// How long commands in the background are waited for. No request is made again for them.
    pub fn timeout_for_commands(&self) -> Duration {
        let attempts = self.policy.map_or(0, |policy| *policy.max_attempts);
        self.timeout().saturating_mul(u32::try_from(attempts).unwrap_or(u32::MAX).saturating_add(1))
    }

    /// Counts a silence, or fails if it is one too many.
    pub fn recover(&mut self, report: &dyn Fn(Activity)) -> Result<(), Failure> {
        let silence = format!("`copilot` was silent for {} s", self.timeout().as_secs_f64());
        if self.policy.is_some_and(|policy| self.recoveries < *policy.max_attempts) {
            self.recoveries += 1;
            report(Activity::Warning(format!("{silence}, so it is asked to go on")));
            return Ok(());
        }
        let message = match self.recoveries as usize {
            0 => silence,
            made => format!("{silence}, after {} to go on", wording::count(made, "request")),
        };
        Err(Failure::fatal(message)
            .help("raise `runtime.idle_timeout_seconds` if the model needs longer to think"))
    }
}
