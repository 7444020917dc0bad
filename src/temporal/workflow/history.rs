//! When a run must go on in a new history.

use std::cell::{Cell, RefCell};
use std::time::{Duration, SystemTime};

use super::Context;

/// Beyond this, steps wait for a handover however the server is set up, and however long that takes.
const LONG: Size = Size { events: 20_000, bytes: 12_000_000 };

/// Temporal ends a workflow at 51,200 events or 50 MB. Steps in progress need the rest.
const FULL: Size = Size { events: 40_000, bytes: 35_000_000 };

/// Bounds on how long new steps wait for one try at a handover.
const SHORTEST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

struct Size {
    events: u32,
    bytes: usize,
}

/// Ask it only when the run moves, since the answers depend on the workflow task.
pub struct History {
    ctx: Context,
    /// These two are of the first workflow task.
    first_length: u32,
    began: Option<SystemTime>,
    /// Once the server has suggested a new one: the length from which new steps wait for that.
    due_at: Cell<Option<u32>>,
    /// Those of our payloads.
    bytes: Cell<usize>,
    /// Why no handover can be made.
    pub obstacle: RefCell<Option<String>>,
}

impl History {
    pub fn new(ctx: &Context) -> Self {
        let (first_length, began) = (ctx.history_length(), ctx.workflow_time());
        let (due_at, bytes, obstacle) = Default::default();
        Self { ctx: ctx.clone(), first_length, began, due_at, bytes, obstacle }
    }

    pub fn add_bytes(&self, bytes: usize) {
        self.bytes.update(|sum| sum + bytes);
    }

    /// Steps in progress hold up all others until the handover, so while there are any it is put off.
    pub fn wants_handover(&self, has_steps_in_progress: bool) -> bool {
        let length = self.ctx.history_length();
        // Each execution does some work, however large its input has made its history.
        if length == self.first_length || self.obstacle.borrow().is_some() {
            return false;
        }
        if self.ctx.continue_as_new_suggested() && self.due_at.get().is_none() {
            self.put_off();
        }
        let is_due = |due_at| !has_steps_in_progress || length >= due_at;
        self.due_at.get().is_some_and(is_due) || self.is_long()
    }

    /// How long new steps wait for those in progress, which may be slow or be waiting for them.
    /// It is a tenth of the history's age, so it grows with the time that steps take.
    pub fn wait_for_handover(&self) -> Duration {
        let age = self.ctx.workflow_time().and_then(|now| now.duration_since(self.began?).ok());
        (age.unwrap_or_default() / 10).clamp(SHORTEST_WAIT, LONGEST_WAIT)
    }

    /// No step waits for a handover until the history is twice as long.
    pub fn put_off(&self) {
        self.due_at.set(Some(2 * self.ctx.history_length()));
    }

    pub fn is_long(&self) -> bool {
        self.exceeds(LONG)
    }

    /// Fails if no further step fits.
    pub fn check_room(&self) -> Result<(), String> {
        match &*self.obstacle.borrow() {
            Some(obstacle) if self.exceeds(FULL) => Err(format!(
                "the run is near Temporal's limit for a history, 51,200 events or 50 MB, \
                 and cannot start a new one: {obstacle}"
            )),
            _ => Ok(()),
        }
    }

    fn exceeds(&self, size: Size) -> bool {
        self.ctx.history_length() > size.events || self.bytes.get() > size.bytes
    }
}
