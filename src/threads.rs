//! Work for a second core. Where no thread can be started, the caller's does it, with the same result.

use std::panic::resume_unwind;
use std::sync::mpsc;
use std::thread::{self, Builder};

/// With fewer steps than this, starting a thread costs about what it saves.
pub const FEWEST_STEPS: usize = 128;

/// For any thread that checks a workflow: as much as the main thread has, so that the result is the same.
pub const STACK_BYTES: usize = 8 << 20;

/// How many results of a pipeline may wait for their turn.
const WAITING: usize = 4;

/// Runs `first` here and `second` beside it.
pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| {
        let started = Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &second);
        let first = first();
        let second = match started {
            Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
            Err(_) => second(),
        };
        (first, second)
    })
}

/// Calls `consume` on each item in turn, while `prepare` works on the next few.
pub fn pipeline<Item, Prepared: Send>(
    items: impl Iterator<Item = Item> + Clone + Send,
    prepare: impl Fn(&Item) -> Prepared + Sync,
    mut consume: impl FnMut(Item, Prepared),
) {
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(WAITING);
        let (mut ahead, prepare) = (items.clone(), &prepare);
        let produce = move || ahead.all(|item| sender.send(prepare(&item)).is_ok());
        let _ = Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, produce);
        for item in items {
            let prepared = receiver.recv().unwrap_or_else(|_| prepare(&item));
            consume(item, prepared);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pipeline_keeps_the_order() {
        let mut squares = Vec::new();
        pipeline(0..100, |n| n * n, |n, square| squares.push((n, square)));
        assert_eq!(squares, Vec::from_iter((0..100).map(|n| (n, n * n))));
    }

    #[test]
    #[should_panic = "a bug"]
    fn panic_of_the_consumer_ends_the_pipeline() {
        pipeline(0.., |n| n + 1, |_, _| panic!("a bug"));
    }
}
