//! The interpreter's effects, as activities and timers.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::{pending, poll_fn};
use std::rc::{Rc, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use temporalio_common::RetryPolicy;
use temporalio_common::protos::temporal::api::enums::v1::TimeoutType;
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_sdk::ActivityOptions;

use super::execution::give_way;
use super::scheduler::{FOREVER, Scheduler, wait_for, wait_until};
use crate::diagnostic::wording::truncate;
use crate::event::{Activity, Timestamp};
use crate::ir::{Program, RestartMode};
use crate::run::effect::{EffectError, EffectErrorKind, EffectId, Request, Response};
use crate::run::{Effects, Limited, Reporter};
use crate::temporal::message::{LAUNCH, News, Performed, Task};
use crate::temporal::payload::{self, Binder, Message, Payload};

/// A worker that is silent for this long is lost.
const HEARTBEAT_TIME: Duration = Duration::from_secs(30);

/// Only a lost worker uses one up: a step's own failure is its activity's result.
const ATTEMPTS: u32 = 3;

/// After an outage, this lets a worker deliver a result before the step is given to another.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// How long a step of a pinned run waits for its worker.
const PINNED_WAIT: Duration = Duration::from_secs(60);

pub struct Hosted<'a> {
    pub scheduler: &'a Scheduler,
    program: &'a Program,
    binder: &'a Binder,
    launch: &'a str,
    /// That of the worker to which the run is pinned.
    pub queue: RefCell<Option<String>>,
    /// No new step starts, so that the run comes to rest for a handover.
    pub is_draining: Cell<bool>,
    /// Cloned by each effect in progress.
    busy: Rc<()>,
    /// By activity.
    calls: RefCell<HashMap<String, Weak<RefCell<Call>>>>,
    /// While a report is passed on: when it was made.
    report_time: Cell<Option<Timestamp>>,
}

#[derive(Default)]
struct Call {
    /// By attempt: how many of its reports have come.
    received: HashMap<u32, usize>,
    unread: Vec<(Timestamp, Activity)>,
    asks: Vec<String>,
}

impl<'a> Hosted<'a> {
    pub fn new(
        scheduler: &'a Scheduler,
        program: &'a Program,
        binder: &'a Binder,
        launch: &'a str,
    ) -> Self {
        let (queue, is_draining, busy, calls, report_time) = Default::default();
        Self { scheduler, program, binder, launch, queue, is_draining, busy, calls, report_time }
    }

    /// Whether no activity of a step is in progress or about to be.
    pub fn is_at_rest(&self) -> bool {
        Rc::strong_count(&self.busy) == 1
            && self.scheduler.has_settled()
            && !self.scheduler.has_changed.get()
    }

    pub fn is_stopping(&self) -> bool {
        self.scheduler.ctx.cancellation_token().is_cancelled()
    }

    /// Has a worker do the task. It never returns if the run is stopped before that is done.
    pub async fn call<T: Message + DeserializeOwned>(
        &self,
        task: Task,
        reporter: Option<&dyn Reporter>,
        last_news: fn(&mut T) -> Option<News>,
    ) -> Result<T, String> {
        let effect = if let Task::Effect { id, .. } = &task { Some(id) } else { None };
        let (options, mut input) = (self.options(effect), self.binder.pack(&task));
        input.metadata.insert(LAUNCH.into(), self.launch.into());
        payload::check_size("its request", [&input], self.scheduler.has_store)?;
        self.scheduler.history.check_room()?;

        let (busy, began) = (self.busy.clone(), self.now());
        let started = wait_for(|| match self.is_stopping() {
            true => Some(None),
            false => self.scheduler.try_start(&input, &options).map(Some),
        });
        if let Some(mut activity) = started.await {
            let call = Rc::new(RefCell::new(Call::default()));
            self.calls.borrow_mut().insert(activity.id.clone(), Rc::downgrade(&call));
            let pass_on = |news: Option<News>| {
                self.read_inbox();
                news.into_iter().for_each(|news| call.borrow_mut().add(news));
                reporter.into_iter().for_each(|it| self.pass_on(&mut call.borrow_mut(), began, it));
            };
            let resolution = poll_fn(|context| {
                pass_on(None);
                let resolution = activity.poll_unpin(context);
                if self.is_stopping() {
                    activity.cancel();
                }
                resolution
            });
            match resolution.await {
                Ok(result) => {
                    let mut result = self.read(&result.payloads).await?;
                    pass_on(last_news(&mut result));
                    return Ok(result);
                }
                Err(error) if self.is_stopping() => pass_on(self.news_in(error.failure())),
                Err(error) => return Err(lost(error.failure(), &options)),
            }
        }
        drop(busy);
        pending().await
    }

    async fn read<T: Message + DeserializeOwned>(&self, result: &[Payload]) -> Result<T, String> {
        self.scheduler.history.add_bytes(payload::weight(result, self.scheduler.has_store));
        match self.binder.unpack(result) {
            // The worker that wrote it had the store, so the fault is this one's.
            Err(problem) if result.iter().any(|it| it.metadata.contains_key(payload::PROBLEM)) => {
                give_way(&self.scheduler.ctx, problem).await
            }
            read => read,
        }
    }

    fn options(&self, effect: Option<&EffectId>) -> ActivityOptions {
        let step =
            effect.and_then(|it| it.step.id).map(|(workflow, id)| &self.program[workflow][id]);
        let is_unrepeatable = step.is_some_and(|it| *it.execution.restart == RestartMode::Fail);
        let retries = RetryPolicy::builder()
            .initial_interval(RETRY_DELAY)
            .maximum_attempts(if is_unrepeatable { 1 } else { ATTEMPTS });
        let summary = effect.map_or("checks before the run".into(), |it| it.step.address());
        let (summary, queue) = (self.binder.mask.secrets().redact(&summary), self.queue.borrow());
        ActivityOptions::with_start_to_close_timeout(FOREVER)
            .heartbeat_timeout(HEARTBEAT_TIME)
            .retry_policy(retries.build())
            // Temporal takes 400 bytes.
            .summary(truncate(&summary, 60).into_owned())
            .maybe_schedule_to_start_timeout(queue.as_ref().map(|_| PINNED_WAIT))
            .maybe_task_queue(queue.clone())
            .build()
    }

    /// What an activity had left to say when it was cancelled.
    fn news_in(&self, failure: Option<&Failure>) -> Option<News> {
        let mut causes = std::iter::successors(failure, |it| it.cause.as_deref());
        causes.find_map(|failure| match failure.failure_info.as_ref()? {
            FailureInfo::CanceledFailureInfo(info) => {
                self.binder.unpack(&info.details.as_ref()?.payloads).ok()
            }
            _ => None,
        })
    }

    fn read_inbox(&self) {
        for news in
            self.scheduler.inbox.news.take().iter().flat_map(|it| self.binder.unpack::<News>(it))
        {
            let call = self.calls.borrow().get(&news.activity_id).and_then(Weak::upgrade);
            call.into_iter().zip([news]).for_each(|(call, news)| call.borrow_mut().add(news));
        }
    }

    /// Gives the step the news of its activity, and answers that activity's questions.
    fn pass_on(&self, call: &mut Call, began: Timestamp, reporter: &dyn Reporter) {
        for (time, report) in call.unread.drain(..) {
            // The worker's clock may differ from the server's.
            self.report_time.set(Some(time.max(began).min(self.scheduler.now())));
            reporter.report(report);
        }
        self.report_time.set(None);
        for name in call.asks.drain(..) {
            let may_spend = reporter.may_spend().now_or_never().unwrap_or(false);
            self.scheduler.inbox.verdicts.borrow_mut().insert(name, may_spend);
        }
    }
}

impl Call {
    fn add(&mut self, News { attempt, from, reports, asks, .. }: News) {
        // News is sent again if its worker cannot tell whether it arrived.
        let (received, end) = (self.received.entry(attempt).or_default(), from + reports.len());
        self.unread.extend(reports.into_iter().skip(received.saturating_sub(from)));
        *received = end.max(*received);
        self.asks.extend(asks);
    }
}

fn lost(failure: Option<&Failure>, options: &ActivityOptions) -> String {
    let cause = failure.map(|failure| failure.cause.as_deref().unwrap_or(failure));
    let attempts = options.retry_policy.as_ref().map_or(1, RetryPolicy::maximum_attempts);
    match (cause.and_then(|it| it.failure_info.as_ref()), &options.task_queue) {
        (Some(FailureInfo::TimeoutFailureInfo(timeout)), Some(queue))
            if timeout.timeout_type() == TimeoutType::ScheduleToStart =>
        {
            format!("the worker to which the run is pinned, `{queue}`, has gone")
        }
        (Some(FailureInfo::TimeoutFailureInfo(_)), _) if attempts == 1 => {
            "its worker was lost, and its `restart` mode forbids a second try".into()
        }
        (Some(FailureInfo::TimeoutFailureInfo(_)), _) => {
            format!("its worker was lost in the last of {attempts} tries")
        }
        _ => cause.map_or("it could not be sent".into(), |it| it.message.clone()),
    }
}

impl Effects for Hosted<'_> {
    fn perform<'a>(
        &'a self,
        id: EffectId,
        request: Request,
        reporter: &'a dyn Reporter,
    ) -> LocalBoxFuture<'a, Result<Response, EffectError>> {
        Box::pin(async move {
            if let Request::Workflow { .. } = request {
                return Ok(Response::Workflow(None));
            }
            let result = self.perform_until(None, id, request, reporter).await.result;
            result.unwrap_or_else(|| Err(EffectError::new(EffectErrorKind::Host, "it timed out")))
        })
    }

    fn perform_until<'a>(
        &'a self,
        deadline: Option<Timestamp>,
        id: EffectId,
        request: Request,
        reporter: &'a dyn Reporter,
    ) -> LocalBoxFuture<'a, Limited<Response>> {
        Box::pin(async move {
            let (address, began) = (id.step.address(), self.now());
            let limit = deadline.map(|deadline| deadline.since(began));
            let task = Task::Effect { id, request: request.into(), limit };
            let last_news = |it: &mut Performed| Some(std::mem::take(&mut it.news));
            match self.call(task, Some(reporter), last_news).await {
                Ok(Performed { result, took, .. }) => {
                    Limited { result, delay: self.now().since(began + took) }
                }
                Err(problem) => {
                    let message = format!("`{address}` failed: {problem}");
                    let error = EffectError::new(EffectErrorKind::Host, message);
                    Limited { result: Some(Err(error)), delay: Duration::ZERO }
                }
            }
        })
    }

    fn now(&self) -> Timestamp {
        self.report_time.get().unwrap_or_else(|| self.scheduler.now())
    }

    fn sleep_until(&self, deadline: Timestamp) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            while self.now() < deadline {
                self.scheduler.sleep(deadline.since(self.now())).await;
            }
        })
    }

    fn admit_step(&self) -> LocalBoxFuture<'_, ()> {
        let scheduler = self.scheduler;
        if scheduler.history.wants_handover(Rc::strong_count(&self.busy) > 1) {
            self.is_draining.set(true);
        }
        Box::pin(wait_until(|| {
            let is_held = self.is_draining.get() || scheduler.outbox.is_reentering.get();
            !is_held && !self.is_stopping() && scheduler.claim_step()
        }))
    }

    fn settle(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(wait_until(|| self.scheduler.has_settled()))
    }
}
