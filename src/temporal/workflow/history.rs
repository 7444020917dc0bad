//! When a run must go on in a new history.

use std::cell::{Cell, RefCell};

use super::Context;

/// Beyond this, steps wait for a handover however the server is set up.
const LONG: Size = Size { events: 20_000, bytes: 12_000_000 };

/// Temporal ends a workflow at 51,200 events or 50 MB. Steps in progress need the rest.
const FULL: Size = Size { events: 40_000, bytes: 35_000_000 };

struct Size {
    events: u32,
    bytes: usize,
}

/// Ask it only when the run moves, since the answers depend on the workflow task.
pub struct History {
    ctx: Context,
    /// Its length in the first workflow task, and when the server first suggested a new one.
    first_length: u32,
    suggested_at: Cell<Option<u32>>,
    /// Those of our payloads.
    bytes: Cell<usize>,
    /// Why no handover can be made.
    pub obstacle: RefCell<Option<String>>,
}

impl History {
    pub fn new(ctx: &Context) -> Self {
        let (suggested_at, bytes, obstacle) = Default::default();
        Self { ctx: ctx.clone(), first_length: ctx.history_length(), suggested_at, bytes, obstacle }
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
        if self.ctx.continue_as_new_suggested() {
            self.suggested_at.update(|earlier| earlier.or(Some(length)));
        }
        let is_due = |suggested_at| !has_steps_in_progress || length >= 2 * suggested_at;
        self.suggested_at.get().is_some_and(is_due) || self.exceeds(LONG)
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
