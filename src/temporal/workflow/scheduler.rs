//! Activities and timers, started no faster than Temporal's limits allow.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{self, Poll};
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use temporalio_common::data_converters::RawValue;
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, TimerOptions,
    WorkflowCancellationToken,
};

use super::Context;
use super::history::History;
use super::inbox::Inbox;
use super::outbox::Outbox;
use crate::event::Timestamp;
use crate::temporal::activities::Activities;
use crate::temporal::payload::{self, MAX_BYTES, Payload};

/// Temporal allows 2,000, and reports count too.
const MAX_ACTIVITIES: usize = 1000;

/// Steps that may start in one workflow task, which has a time limit.
const STEPS_PER_TASK: usize = 1000;

/// A report has done its work once it is in the history, so it does not wait long for a slot.
const REPORT_TIME: Duration = Duration::from_secs(10);

/// Stands for no limit, where Temporal wants one.
pub const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub type Resolution = Result<RawValue, ActivityExecutionError>;

pub struct Scheduler {
    pub ctx: Context,
    pub inbox: Rc<Inbox>,
    pub outbox: Outbox,
    pub has_store: bool,
    pub history: History,
    /// What may still be started before a timer must end the workflow task.
    bytes_left: Cell<usize>,
    steps_left: Cell<usize>,
    pause: RefCell<Option<LocalBoxFuture<'static, ()>>>,
    activities: Cell<u64>,
    in_flight: Cell<usize>,
    /// Those whose futures were dropped, until they have ended.
    abandoned: RefCell<Vec<(String, Scheduled)>>,
    /// How those have ended, until that is taken.
    resolved: RefCell<Vec<(String, Resolution)>>,
    /// Something has changed that a future may be waiting for.
    pub has_changed: Cell<bool>,
}

struct Scheduled {
    token: WorkflowCancellationToken,
    resolution: LocalBoxFuture<'static, Resolution>,
}

/// An activity in progress. Dropping it cancels it.
pub struct Activity<'a> {
    pub id: String,
    scheduler: &'a Scheduler,
    scheduled: Option<Scheduled>,
}

struct CancelOnDrop(WorkflowCancellationToken);

/// Waits until `check` gives something.
pub fn wait_for<T>(mut check: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
    poll_fn(move |_| check().map_or(Poll::Pending, Poll::Ready))
}

pub fn wait_until(mut holds: impl FnMut() -> bool) -> impl Future<Output = ()> {
    wait_for(move || holds().then_some(()))
}

impl Scheduler {
    pub fn new(ctx: &Context, has_store: bool) -> Self {
        Self {
            ctx: ctx.clone(),
            inbox: ctx.state(|it| it.inbox.clone()),
            outbox: Outbox::new(has_store),
            has_store,
            history: History::new(ctx),
            bytes_left: MAX_BYTES.into(),
            steps_left: STEPS_PER_TASK.into(),
            pause: None.into(),
            activities: 0.into(),
            in_flight: 0.into(),
            abandoned: RefCell::default(),
            resolved: RefCell::default(),
            has_changed: false.into(),
        }
    }

    /// Polls `work` until nothing more can happen. So a poll that only one replay has, as for an
    /// answer that was refused, changes nothing.
    pub async fn drive<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            loop {
                self.poll_own(context);
                if let Poll::Ready(value) = work.as_mut().poll(context) {
                    return Poll::Ready(value);
                }
                self.send_reports();
                if !self.has_changed.take() {
                    return Poll::Pending;
                }
            }
        })
        .await
    }

    pub fn now(&self) -> Timestamp {
        let time = self.ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH);
        Timestamp(0) + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }

    /// Dropping it cancels the timer.
    pub fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        let (ctx, token) = (self.ctx.clone(), WorkflowCancellationToken::new());
        let options = TimerOptions::builder(duration.clamp(Duration::from_millis(1), FOREVER));
        Box::pin(async move {
            let mut timer = pin!(ctx.timer(options.cancellation_token(token.clone()).build()));
            let _guard = CancelOnDrop(token);
            timer.as_mut().await;
        })
    }

    /// Whether a step may start in this workflow task. If so, it is counted.
    pub fn claim_step(&self) -> bool {
        self.claim(&self.steps_left, 1)
    }

    /// The same for payloads that a command is to carry.
    pub fn claim_bytes(&self, payloads: &[Payload]) -> bool {
        let bytes = payload::weight(payloads, self.has_store).min(MAX_BYTES);
        let is_claimed = self.claim(&self.bytes_left, bytes);
        self.history.add_bytes(if is_claimed { bytes } else { 0 });
        is_claimed
    }

    /// Counts payloads that a worker has added to the history.
    pub fn count_bytes(&self, payloads: &[Payload]) {
        self.history.add_bytes(payload::weight(payloads, self.has_store));
    }

    /// Starts the activity of a step, unless there is no room for it now.
    pub fn try_start(&self, task: &Payload, options: &ActivityOptions) -> Option<Activity<'_>> {
        if self.in_flight.get() >= MAX_ACTIVITIES || !self.claim_bytes(std::slice::from_ref(task)) {
            return None;
        }
        let (ctx, input) = (self.ctx.clone(), [vec![task.clone()], self.take_reports()].concat());
        let (id, token, mut options) =
            (self.next_id(), WorkflowCancellationToken::new(), options.clone());
        (options.activity_id, options.cancellation_token) = (Some(id.clone()), Some(token.clone()));
        options.cancellation_type = ActivityCancellationType::WaitCancellationCompleted;
        // Otherwise the worker that runs the workflow would get more than its share.
        options.do_not_eagerly_execute = true;
        let resolution = Box::pin(async move {
            ctx.execute_activity(Activities::step, RawValue::new(input), options).await
        });
        self.in_flight.update(|count| count + 1);
        let scheduled = Some(Scheduled { token, resolution });
        Some(Activity { id, scheduler: self, scheduled })
    }

    /// Whether all that was cancelled has ended.
    pub fn has_settled(&self) -> bool {
        self.abandoned.borrow().is_empty()
    }

    /// The abandoned activities that have ended since the last call, with their ids.
    pub fn take_abandoned(&self) -> Vec<(String, Resolution)> {
        self.resolved.take()
    }

    /// Whether all events so far are in the history, or will be with this workflow task.
    pub fn has_reported(&self) -> bool {
        self.send_reports();
        self.outbox.is_empty()
    }

    fn claim(&self, left: &Cell<usize>, amount: usize) -> bool {
        let rest = left.get().checked_sub(amount);
        rest.map_or_else(|| self.start_pause(), |rest| left.set(rest));
        rest.is_some()
    }

    fn start_pause(&self) {
        self.pause.borrow_mut().get_or_insert_with(|| {
            self.has_changed.set(true);
            self.sleep(Duration::ZERO)
        });
    }

    fn next_id(&self) -> String {
        self.activities.update(|count| count + 1);
        self.activities.get().to_string()
    }

    fn take_reports(&self) -> Vec<Payload> {
        self.outbox.seal(self.inbox.changed_questions());
        let reports = self.outbox.take(self.bytes_left.get());
        self.claim_bytes(&reports);
        reports
    }

    /// What no step has taken along gets an activity of its own, which does nothing.
    fn send_reports(&self) {
        let reports = self.take_reports();
        if !reports.is_empty() {
            let options = ActivityOptions::with_schedule_to_close_timeout(REPORT_TIME)
                .activity_id(self.next_id())
                .cancellation_token(WorkflowCancellationToken::new());
            let (activity, input) = (Activities::report, RawValue::new(reports));
            // The call has given the command, and nobody waits for its result.
            drop(self.ctx.execute_activity(activity, input, options.build()));
        }
        if !self.outbox.is_empty() {
            self.start_pause();
        }
    }

    fn poll_own(&self, context: &mut task::Context) {
        if self.pause.borrow_mut().take_if(|pause| pause.poll_unpin(context).is_ready()).is_some() {
            self.bytes_left.set(MAX_BYTES);
            self.steps_left.set(STEPS_PER_TASK);
        }
        // One that has just ended must not be cancelled, so each is polled first.
        self.abandoned.borrow_mut().retain_mut(|(id, it)| {
            match it.resolution.poll_unpin(context) {
                Poll::Ready(resolution) => {
                    self.resolved.borrow_mut().push((id.clone(), resolution));
                    self.in_flight.update(|count| count - 1);
                    false
                }
                Poll::Pending => {
                    it.token.cancel();
                    true
                }
            }
        });
    }
}

impl Activity<'_> {
    /// Asks it to stop. It may still succeed.
    pub fn cancel(&self) {
        self.scheduled.iter().for_each(|it| it.token.cancel());
    }
}

impl Future for Activity<'_> {
    type Output = Resolution;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context) -> Poll<Resolution> {
        let Some(scheduled) = &mut self.scheduled else { return Poll::Pending };
        let resolution = task::ready!(scheduled.resolution.poll_unpin(context));
        self.scheduled = None;
        self.scheduler.in_flight.update(|count| count - 1);
        self.scheduler.has_changed.set(true);
        Poll::Ready(resolution)
    }
}

impl Drop for Activity<'_> {
    fn drop(&mut self) {
        let unresolved = self.scheduled.take().map(|it| (self.id.clone(), it));
        self.scheduler.abandoned.borrow_mut().extend(unresolved);
        self.scheduler.has_changed.set(true);
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
