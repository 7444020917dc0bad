//! The interpreter's effects, as activities and timers.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_sdk::ActivityOptions;

use super::attempts;
use super::execution::give_way;
use super::news::Unread;
use super::scheduler::{Resolution, Scheduler, wait_for, wait_until};
use crate::event::{Activity, StepRef, Timestamp};
use crate::ir::{Program, RestartMode};
use crate::run::effect::{EffectError, EffectErrorKind, EffectId, Request, Response};
use crate::run::{Effects, Limited, Reporter};
use crate::temporal::message::{Effect, LAUNCH, News, Performed, Placement, Task};
use crate::temporal::payload::{self, Binder, Message, Payload};

pub struct Hosted<'a> {
    pub scheduler: &'a Scheduler,
    program: &'a Program,
    binder: &'a Binder,
    launch: &'a str,
    /// Set once the run is admitted.
    pub placement: OnceCell<Placement>,
    /// No new step starts, so that the run comes to rest for a handover.
    pub is_draining: Cell<bool>,
    /// Cloned by each effect in progress.
    busy: Rc<()>,
    /// By the id of each activity that has not ended.
    unread: RefCell<BTreeMap<String, Unread>>,
    /// While a report is passed on: when it was made.
    report_time: Cell<Option<Timestamp>>,
}

impl<'a> Hosted<'a> {
    pub fn new(
        scheduler: &'a Scheduler,
        program: &'a Program,
        binder: &'a Binder,
        launch: &'a str,
    ) -> Self {
        let (placement, is_draining, busy, unread, report_time) = Default::default();
        Self {
            scheduler,
            program,
            binder,
            launch,
            placement,
            is_draining,
            busy,
            unread,
            report_time,
        }
    }

    /// Whether no activity of a step is in progress or about to be.
    pub fn is_at_rest(&self) -> bool {
        !self.is_busy() && self.scheduler.has_settled() && !self.scheduler.has_changed.get()
    }

    pub fn is_stopping(&self) -> bool {
        self.scheduler.ctx.cancellation_token().is_cancelled()
    }

    pub fn steps_in_progress(&self) -> Vec<StepRef> {
        self.unread.borrow().values().filter_map(|it| it.step.clone()).collect()
    }

    /// Has a worker do the task. It never returns if the run is stopped before that is done.
    pub async fn call<T: Message + DeserializeOwned>(
        &self,
        task: Task,
        options: ActivityOptions,
        reporter: Option<&dyn Reporter>,
        last_news: fn(&mut T) -> Option<News>,
    ) -> Result<T, String> {
        let mut input = self.binder.pack(&task);
        input.metadata.insert(LAUNCH.into(), self.launch.into());
        payload::check_size("its request", [&input], self.scheduler.has_store)?;
        self.scheduler.history.check_room()?;
        let step = if let Task::Effect(effect) = task { Some(effect.id.step) } else { None };

        let (busy, began) = (self.busy.clone(), self.now());
        let started = wait_for(|| match self.is_stopping() {
            true => Some(None),
            false => self.scheduler.try_start(&input, &options).map(Some),
        });
        if let Some(mut activity) = started.await {
            let id = activity.id.clone();
            self.unread.borrow_mut().insert(id.clone(), Unread::of(step));
            let pass_on = |unread: Option<&mut Unread>| {
                unread.zip(reporter).into_iter().for_each(|(it, to)| self.pass_on(it, began, to));
            };
            let resolution = poll_fn(|context| {
                self.read_inbox();
                pass_on(self.unread.borrow_mut().get_mut(&id));
                let resolution = activity.poll_unpin(context);
                if self.is_stopping() {
                    activity.cancel();
                }
                resolution
            });
            let resolution = resolution.await;
            let close = |news| pass_on(self.close(&id, news).as_mut());
            match &resolution {
                Ok(result) => {
                    let mut result = self.read::<T>(&result.payloads).await;
                    close(result.as_mut().ok().and_then(last_news));
                    return result;
                }
                Err(_) if self.is_stopping() => close(self.news_in(&resolution)),
                Err(error) => {
                    close(None);
                    return Err(attempts::why_lost(error.failure(), &options));
                }
            }
        }
        drop(busy);
        pending().await
    }

    /// What activities had left to say that have ended after the interpreter dropped their steps.
    pub fn late_reports(&self) -> Vec<(StepRef, Activity)> {
        let mut late = Vec::new();
        for (id, resolution) in self.scheduler.take_abandoned() {
            self.read_inbox();
            if let Some(Unread { step: Some(step), reports, .. }) =
                self.close(&id, self.news_in(&resolution))
            {
                late.extend(reports.into_iter().map(|(_, report)| (step.clone(), report)));
            }
        }
        late
    }

    fn is_busy(&self) -> bool {
        Rc::strong_count(&self.busy) > 1
    }

    async fn read<T: Message + DeserializeOwned>(&self, result: &[Payload]) -> Result<T, String> {
        self.scheduler.count_bytes(result);
        match self.binder.unpack(result) {
            // The worker that wrote it had the store, so the fault is this one's.
            Err(problem) if result.iter().any(|it| it.metadata.contains_key(payload::PROBLEM)) => {
                give_way(&self.scheduler.ctx, problem).await
            }
            read => read,
        }
    }

    fn options_for(&self, step: &StepRef) -> ActivityOptions {
        let restart = step.id.map(|(workflow, id)| *self.program[workflow][id].execution.restart);
        let summary = self.binder.mask.secrets().redact(&step.address());
        let queue = self.placement.get().and_then(|it| it.queue.clone());
        attempts::for_step(&summary, queue, restart != Some(RestartMode::Fail))
    }

    /// The last news of an activity that was cancelled. It may have finished all the same.
    fn news_in(&self, resolution: &Resolution) -> Option<News> {
        let failure = match resolution {
            Ok(result) => {
                return Some(self.binder.unpack::<Performed>(&result.payloads).ok()?.news);
            }
            Err(error) => error.failure(),
        };
        let mut causes = std::iter::successors(failure, |it| it.cause.as_deref());
        causes.find_map(|failure| match failure.failure_info.as_ref()? {
            FailureInfo::CanceledFailureInfo(info) => {
                self.binder.unpack(&info.details.as_ref()?.payloads).ok()
            }
            _ => None,
        })
    }

    fn read_inbox(&self) {
        for signal in self.scheduler.inbox.news.take() {
            self.scheduler.count_bytes(&signal);
            if let Ok(news) = self.binder.unpack::<News>(&signal)
                && let Some(unread) = self.unread.borrow_mut().get_mut(&news.activity_id)
            {
                unread.add(news);
            }
        }
    }

    /// Forgets an activity that has ended, and gives what its step has not been told.
    fn close(&self, id: &str, last: Option<News>) -> Option<Unread> {
        let mut unread = self.unread.borrow_mut().remove(id)?;
        last.into_iter().for_each(|news| unread.add(news));
        Some(unread)
    }

    /// Gives the step the news of its activity, and answers that activity's questions.
    fn pass_on(&self, unread: &mut Unread, began: Timestamp, reporter: &dyn Reporter) {
        for (time, report) in unread.reports.drain(..) {
            // The worker's clock may differ from the server's.
            self.report_time.set(Some(time.max(began).min(self.scheduler.now())));
            reporter.report(report);
        }
        self.report_time.set(None);
        for name in unread.asks.drain(..) {
            let may_spend = reporter.may_spend().now_or_never().unwrap_or(false);
            self.scheduler.inbox.verdicts.borrow_mut().insert(name, may_spend);
        }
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
            let options = self.options_for(&id.step);
            let directory = self.placement.get().and_then(|it| it.directory.clone());
            let task = Task::Effect(Effect { id, request, limit, directory }.into());
            let last_news = |it: &mut Performed| Some(std::mem::take(&mut it.news));
            match self.call(task, options, Some(reporter), last_news).await {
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
        if scheduler.history.wants_handover(self.is_busy()) {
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
