//! Subagents and commands that go on after the program's result, and wake the model when they end.
//! The program's input stays open for them, since without it no hook can check the budget.

use std::time::Duration;

use serde_json::Value;

use crate::provider::vendor::{items, text};
use crate::template::Variables;

/// The program's own limit on the wait, where 0 is none. It applies that only once its input is
/// closed, and not to commands.
const WAIT_VARIABLE: &str = "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS";
const DEFAULT_WAIT: Duration = Duration::from_secs(600);
/// The model is woken within this time of a task's end, if at all.
const WAKING: Duration = Duration::from_secs(10);

pub struct Background {
    longest_wait: Duration,
    /// Whether an agent is at work. A command alone leaves the program idle.
    is_busy: bool,
    has_tasks: bool,
    /// Whether a task has ended since the model was last asked.
    may_wake: bool,
}

impl Background {
    pub fn new(variables: &Variables) -> Self {
        let longest_wait = match variables.get(WAIT_VARIABLE).and_then(|it| it.parse().ok()) {
            Some(0) => Duration::MAX,
            Some(milliseconds) => Duration::from_millis(milliseconds),
            None => DEFAULT_WAIT,
        };
        Self { longest_wait, is_busy: false, has_tasks: false, may_wake: false }
    }

    pub fn note(&mut self, line: &Value) {
        match text(&line["subtype"]) {
            "session_state_changed" => self.is_busy = line["state"] != "idle",
            "status" if line["status"] == "requesting" => self.may_wake = false,
            "background_tasks_changed" => {
                self.may_wake |= self.has_tasks;
                self.has_tasks = items(&line["tasks"]).any(|task| task["ambient"] != true);
            }
            _ => {}
        }
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    pub fn has_tasks(&self) -> bool {
        self.has_tasks
    }

    /// How long a silence after the result is waited out. `None` if nothing more is to come.
    pub fn patience(&self) -> Option<Duration> {
        if self.is_busy || self.has_tasks {
            return Some(self.longest_wait);
        }
        self.may_wake.then_some(WAKING)
    }
}
