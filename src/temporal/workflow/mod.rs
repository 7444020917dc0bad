//! A run as a Temporal workflow.
//!
//! All of this is replayed from the history, and must then give the same commands. Guard a change
//! to their order with `ctx.patched`; the histories in `fixtures/temporal` show when that is needed.
//!
//! The SDK polls a workflow after everything that happens to it, and the interpreter then polls all
//! its futures in order. So ours wait for a condition without a waker.

mod attempts;
mod execution;
mod history;
mod host;
mod inbox;
mod news;
mod outbox;
mod scheduler;

use std::rc::Rc;
use std::sync::Arc;

use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use super::message::Reply;
use crate::template::Variables;
use inbox::Inbox;
pub use inbox::NOT_READY;

/// What workflow code knows of the worker that runs it.
#[derive(Clone)]
pub struct Worker {
    pub name: String,
    pub variables: Arc<Variables>,
    /// The id of its store.
    pub store: Option<String>,
    pub warn: fn(&str),
}

#[workflow]
pub struct RunWorkflow {
    worker: Worker,
    inbox: Rc<Inbox>,
}

/// Stands for the workflow in a handle that goes between threads.
pub type Definition = run_workflow::Run;

type Context = WorkflowContext<RunWorkflow>;

impl RunWorkflow {
    pub fn on(worker: Worker) -> Self {
        Self { worker, inbox: Rc::default() }
    }
}

#[workflow_methods(factory_only)]
impl RunWorkflow {
    #[run(name = "conductor.run")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, input: RawValue) -> WorkflowResult<RawValue> {
        execution::run(ctx, input.payloads).await
    }

    #[update_validator(answer)]
    fn check_answer(
        &self,
        _: &WorkflowContextView,
        reply: &Reply,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        Ok(self.inbox.check(reply).map(drop)?)
    }

    /// Gives the reason for a refusal.
    #[update]
    pub fn answer(&mut self, _ctx: &mut SyncWorkflowContext<Self>, reply: Reply) -> Option<String> {
        self.inbox.answer(&reply).err()
    }

    #[signal]
    pub fn guide(&mut self, _ctx: &mut SyncWorkflowContext<Self>, text: String) {
        self.inbox.guidance.borrow_mut().push(text);
    }

    #[signal]
    pub fn news(&mut self, _ctx: &mut SyncWorkflowContext<Self>, news: RawValue) {
        self.inbox.news.borrow_mut().push(news.payloads);
    }

    /// The answer to the question about the budget that news has asked under this name.
    #[query]
    pub fn may_spend(&self, _ctx: &WorkflowContextView, name: String) -> Option<bool> {
        self.inbox.verdicts.borrow().get(&name).copied()
    }
}
