//! Bounds the work done inside hooks, where minijinja's fuel cannot see it.
//!
//! A rendering never leaves its thread, so the count need not be passed to every operation.

use std::cell::Cell;

use super::value::{Outcome, fail};
use crate::limits;

/// What one item of a list costs.
pub const ITEM_BYTES: usize = 32;

thread_local! {
    static LEFT: Cell<usize> = const { Cell::new(0) };
}

pub fn refill() {
    LEFT.set(limits::RENDER_WORK_BYTES);
}

pub fn spend(bytes: usize) -> Outcome<()> {
    let left = LEFT.get().checked_sub(bytes);
    LEFT.set(left.unwrap_or(0));
    let limit = limits::RENDER_WORK_BYTES >> 20;
    left.map(drop)
        .ok_or_else(|| fail(format!("the template handles more than {limit} MiB of data")))
}

/// To be asked before a value of this size is made.
pub fn fits(bytes: usize) -> Outcome<()> {
    if bytes <= limits::RENDER_VALUE_BYTES {
        return Ok(());
    }
    Err(fail(format!("the result would be larger than {} MiB", limits::RENDER_VALUE_BYTES >> 20)))
}

pub fn fits_items(count: usize) -> Outcome<()> {
    fits(count.saturating_mul(ITEM_BYTES))
}

/// To be asked before text is quoted, which makes each control character several times longer.
pub fn fits_quoted(text: &str) -> Outcome<()> {
    fits(text.len() + text.bytes().filter(u8::is_ascii_control).count() * 3)
}

/// The next level down in a value.
pub fn deeper(depth: usize) -> Outcome<usize> {
    spend(ITEM_BYTES / 2)?;
    if depth < limits::RENDER_VALUE_DEPTH {
        return Ok(depth + 1);
    }
    Err(fail("the value holds itself, or is nested too deeply"))
}
