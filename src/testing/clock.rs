//! A clock that jumps to the next deadline when nothing else can run, so that waits and limits cost no time.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::task::Poll;
use std::time::Instant;

use crate::event::Timestamp;

#[derive(Default)]
pub struct VirtualClock {
    now: Cell<Timestamp>,
    deadlines: RefCell<Vec<Timestamp>>,
    /// While any real work is in hand, time passes as it really does.
    real_work: Cell<usize>,
}

/// Time is real while one of these lives.
pub struct RealTime<'a>(&'a VirtualClock);

impl Drop for RealTime<'_> {
    fn drop(&mut self) {
        self.0.real_work.update(|count| count - 1);
    }
}

/// A deadline that something waits for.
struct Sleep<'a>(&'a VirtualClock, Timestamp);

impl Drop for Sleep<'_> {
    fn drop(&mut self) {
        let deadlines = &mut *self.0.deadlines.borrow_mut();
        if let Some(at) = deadlines.iter().position(|deadline| *deadline == self.1) {
            deadlines.swap_remove(at);
        }
    }
}

impl VirtualClock {
    pub fn now(&self) -> Timestamp {
        self.now.get()
    }

    /// It needs no waker: the interpreter polls all that it waits for, and [`Self::drive`] polls it.
    pub async fn sleep_until(&self, deadline: Timestamp) {
        self.deadlines.borrow_mut().push(deadline);
        let _sleep = Sleep(self, deadline);
        std::future::poll_fn(
            |_| if self.now() < deadline { Poll::Pending } else { Poll::Ready(()) },
        )
        .await;
    }

    pub fn real_time(&self) -> RealTime<'_> {
        self.real_work.update(|count| count + 1);
        RealTime(self)
    }

    pub async fn drive<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut work, mut timer, mut real_since) = (pin!(work), None, None::<Instant>);
        std::future::poll_fn(|context| {
            loop {
                self.now.update(|now| {
                    now + real_since.take().map(|it| it.elapsed()).unwrap_or_default()
                });
                if let Poll::Ready(value) = work.as_mut().poll(context) {
                    return Poll::Ready(value);
                }
                let next =
                    self.deadlines.borrow().iter().copied().filter(|it| *it > self.now()).min();
                real_since = (self.real_work.get() > 0).then(Instant::now);
                match (next, real_since) {
                    (None, _) => return Poll::Pending,
                    (Some(next), None) => self.now.set(next),
                    (Some(next), Some(_)) => {
                        let sleep =
                            timer.insert(Box::pin(tokio::time::sleep(next.since(self.now()))));
                        std::task::ready!(sleep.as_mut().poll(context));
                    }
                }
            }
        })
        .await
    }
}
