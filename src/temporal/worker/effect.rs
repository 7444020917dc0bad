//! One effect as an activity: performing it, telling the workflow how it goes, and delivering its result.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use temporalio_client::errors::{AsyncActivityError, WorkflowInteractionError, WorkflowQueryError};
use temporalio_client::tonic::Code;
use temporalio_client::{ActivityIdentifier, RpcOptions};
use temporalio_common::data_converters::RawValue;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use super::Shared;
use super::session::Session;
use crate::event::{Activity, Timestamp};
use crate::host::Local;
use crate::run::effect::{EffectError, EffectErrorKind, Request};
use crate::run::{Budget, Effects, Reporter};
use crate::temporal::activities::give_up;
use crate::temporal::connection::causes;
use crate::temporal::message::{Effect, News, Performed};
use crate::temporal::payload::{self, Payload};
use crate::temporal::workflow::RunWorkflow;

/// News is first sent after this long. Each wait is then half as long again, since signals fill the history.
const FIRST_NEWS: Duration = Duration::from_secs(2);

const RETRY_DELAY: Duration = Duration::from_millis(250);

/// The worker's side of a step in progress.
struct StepReporter<'a> {
    session: &'a Session,
    local: &'a Local<'a>,
    ctx: &'a ActivityContext,
    reports: RefCell<Vec<(Timestamp, Activity)>>,
    /// How many reports came before those, and have reached the workflow.
    sent: Cell<usize>,
    /// Whether a request was made since the budget was last asked about.
    has_spent: Cell<bool>,
    may_spend: Cell<bool>,
    questions: Cell<u32>,
}

pub async fn perform(
    session: &Session,
    local: &Local<'_>,
    ctx: &ActivityContext,
    Effect { id, mut request, limit, .. }: Effect,
) -> ActivityError {
    if let Request::Script(script) = &mut request {
        // The worker's own directory and input are not the run's.
        let directory = &session.options.directory;
        let inside = script.working_dir.take().map(|written| directory.join(written));
        script.working_dir = inside.or_else(|| Some(directory.clone()));
        script.stdin.get_or_insert_default();
    }
    let (shared, address) = (&*session.shared, id.step.address());
    let (reports, sent, has_spent, questions) = Default::default();
    let may_spend = true.into();
    let step = StepReporter { session, local, ctx, reports, sent, has_spent, may_spend, questions };
    let work = async {
        let _slot = shared.slots.acquire().await;
        let began = local.now();
        let limited = local.perform_until(limit.map(|it| began + it), id, request, &step).await;
        Performed {
            result: limited.result,
            took: local.now().since(began),
            news: step.unsent(None),
        }
    };
    let performed = tokio::select! {
        performed = work => Some(performed),
        never = step.send_news_periodically() => match never {},
        () = ctx.cancelled() => None,
        () = shared.config.abort.cancelled() => None,
    };
    if let Some(performed) = performed {
        return deliver(shared, ctx, step.response(performed, &address)).await;
    }
    local.settle().await;
    if ctx.is_cancelled() {
        return ActivityError::cancelled_with_details(RawValue::new(vec![step.news(None).0]));
    }
    give_up("it was stopped")
}

/// The SDK gives up on a result after ten seconds, and names the attempt, which an outage may have
/// timed out. This names the activity and keeps trying, so that finished work is not done again.
pub async fn deliver(shared: &Shared, ctx: &ActivityContext, result: Payload) -> ActivityError {
    let info = ctx.info();
    let activity = ActivityIdentifier::by_id_workflow(
        info.workflow_id.clone().unwrap_or_default(),
        info.workflow_run_id.clone().unwrap_or_default(),
        &info.activity_id,
    );
    let mut client = shared.connection.client.clone();
    *client.connection_mut().retry_options_mut() = temporalio_client::RetryOptions::no_retries();
    let activity = client.get_async_activity_handle(activity);
    loop {
        let result = Some(RawValue::new(vec![result.clone()]));
        let error = match activity.complete(result, RpcOptions::default()).await {
            Ok(()) | Err(AsyncActivityError::NotFound(_)) => {
                shared.is_cut_off.store(false, Ordering::Relaxed);
                return ActivityError::WillCompleteAsync;
            }
            Err(AsyncActivityError::Rpc(status)) if status.code() == Code::InvalidArgument => {
                return give_up(&format!("Temporal refused its result: {}", status.message()));
            }
            Err(error) => error,
        };
        if !shared.is_cut_off.swap(true, Ordering::Relaxed) {
            (shared.config.warn)(&format!("results wait to be delivered: {}", causes(&error)));
        }
        let waited = shared.config.abort.run_until_cancelled(tokio::time::sleep(RETRY_DELAY));
        if waited.await.is_none() {
            return give_up("it was stopped");
        }
    }
}

impl StepReporter<'_> {
    fn response(&self, mut performed: Performed, address: &str) -> Payload {
        let (binder, has_store) = (&self.session.binder, self.session.start.store.is_some());
        let what = format!("the output of `{address}`");
        let packed = binder.pack(&performed);
        if payload::check_size(&what, [&packed], has_store).is_ok() {
            return packed;
        }
        shorten(&mut performed.news);
        let packed = binder.pack(&performed);
        let Err(problem) = payload::check_size(&what, [&packed], has_store) else { return packed };
        performed.result = Some(Err(EffectError::new(EffectErrorKind::Host, problem)));
        binder.pack(&performed)
    }

    fn unsent(&self, asks: Option<String>) -> News {
        let (info, reports) = (self.ctx.info(), self.reports.borrow().clone());
        let (activity_id, attempt) = (info.activity_id.clone(), info.attempt);
        News { activity_id, attempt, from: self.sent.get(), reports, asks }
    }

    /// With it comes how many reports have been sent once it has arrived.
    fn news(&self, asks: Option<String>) -> (Payload, usize) {
        let mut news = self.unsent(asks);
        let mut packed = self.session.binder.pack(&news);
        if payload::check_size("", [&packed], self.session.start.store.is_some()).is_err() {
            shorten(&mut news);
            packed = self.session.binder.pack(&news);
        }
        (packed, news.from + news.reports.len())
    }

    async fn send_news(&self, asks: Option<String>) -> Result<(), WorkflowInteractionError> {
        let Some(run) = self.ctx.workflow_handle::<RunWorkflow>() else { return Ok(()) };
        let (news, end) = self.news(asks);
        run.signal(RunWorkflow::news, RawValue::new(vec![news]), Default::default()).await?;
        let arrived = end.saturating_sub(self.sent.get());
        self.reports.borrow_mut().drain(..arrived);
        self.sent.update(|sent| sent + arrived);
        Ok(())
    }

    async fn send_news_periodically(&self) -> Infallible {
        let mut wait = FIRST_NEWS;
        loop {
            tokio::time::sleep(wait).await;
            // A step that only waits for its first answer has nothing to show.
            if self.reports.borrow().iter().any(|(_, report)| is_notable(report)) {
                // What does not arrive goes with the result.
                let _ = self.send_news(None).await;
                wait += wait / 2;
            }
        }
    }

    /// Only the workflow knows what all workers have spent.
    async fn ask_about_budget(&self) -> bool {
        let Some(run) = self.ctx.workflow_handle::<RunWorkflow>() else { return false };
        self.questions.update(|count| count + 1);
        let info = self.ctx.info();
        let name = format!("{}.{}.{}", info.activity_id, info.attempt, self.questions.get());
        while let Err(error) = self.send_news(Some(name.clone())).await {
            match error {
                WorkflowInteractionError::Rpc(status) if status.code() != Code::InvalidArgument => {
                    tokio::time::sleep(RETRY_DELAY).await;
                }
                error => {
                    let message = format!("cannot ask about the budget: {}", causes(&error));
                    self.report(Activity::Warning(message));
                    return false;
                }
            }
        }
        loop {
            match run.query(RunWorkflow::may_spend, name.clone(), Default::default()).await {
                Ok(Some(may_spend)) => return may_spend,
                Err(WorkflowQueryError::NotFound(_)) => return false,
                Ok(None) | Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            }
        }
    }
}

impl Reporter for StepReporter<'_> {
    fn report(&self, activity: Activity) {
        self.has_spent.update(|earlier| earlier || counts(&activity));
        self.reports.borrow_mut().push((self.local.now(), activity));
    }
}

impl Budget for StepReporter<'_> {
    fn may_spend(&self) -> LocalBoxFuture<'_, bool> {
        Box::pin(async {
            let is_enforced = self.session.plan.program.enforces_budget();
            // The step may have waited for a slot since the interpreter let it start.
            if is_enforced && (self.has_spent.take() || self.questions.get() == 0) {
                self.may_spend.set(self.ask_about_budget().await);
            }
            self.may_spend.get()
        })
    }
}

fn counts(activity: &Activity) -> bool {
    matches!(activity, Activity::Spent { .. } | Activity::Uncounted { .. })
}

fn is_notable(activity: &Activity) -> bool {
    !matches!(
        activity,
        Activity::TurnStart { .. } | Activity::RequestStart { .. } | Activity::Compaction(_)
    )
}

/// Keeps the number of reports, by which the workflow knows them, and all that the budget needs.
fn shorten(news: &mut News) {
    const LEFT_OUT: &str = "[too large for Temporal without `--store`]";
    for (_, report) in &mut news.reports {
        match report {
            Activity::Message(text)
            | Activity::Reasoning(text)
            | Activity::ToolComplete { result: text, .. } => *text = LEFT_OUT.into(),
            Activity::ToolStart { arguments: value, .. }
            | Activity::Refused { answer: value, .. } => *value = LEFT_OUT.into(),
            _ => {}
        }
    }
}
