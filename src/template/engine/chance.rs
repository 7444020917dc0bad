//! The random numbers of one rendering. They follow from its seed, so a resumed run draws the same.
//!
//! A rendering never leaves its thread, so the generator need not be passed to every operation.

use std::cell::Cell;

use fastrand::Rng;

thread_local! {
    static STATE: Cell<u64> = const { Cell::new(0) };
}

/// Gives what `render` does, and whether it drew a number.
pub fn seeded<T>(seed: u64, render: impl FnOnce() -> T) -> (T, bool) {
    STATE.set(seed);
    (render(), STATE.get() != seed)
}

pub fn draw<T>(action: impl FnOnce(&mut Rng) -> T) -> T {
    let mut rng = Rng::with_seed(STATE.get());
    let drawn = action(&mut rng);
    STATE.set(rng.get_seed());
    drawn
}
