//! The members or items of a group that are running now.

use std::pin::Pin;
use std::task::Poll;

/// Futures are polled in the order in which they were added, with the caller's own waker. So the
/// same responses give the same run, which an engine that replays a run depends on.
pub struct Window<F>(Vec<Pin<Box<F>>>);

impl<F: Future> Window<F> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, future: F) {
        self.0.push(Box::pin(future));
    }

    /// What the futures give that are done next. It is empty only if the window is.
    /// After one for which `is_final` holds, no other is polled.
    pub async fn next(&mut self, is_final: impl Fn(&F::Output) -> bool) -> Vec<F::Output> {
        std::future::poll_fn(|context| {
            let mut done = Vec::new();
            self.0.retain_mut(|future| {
                done.last().is_some_and(&is_final)
                    || future.as_mut().poll(context).map(|output| done.push(output)).is_pending()
            });
            if done.is_empty() && !self.0.is_empty() { Poll::Pending } else { Poll::Ready(done) }
        })
        .await
    }
}
