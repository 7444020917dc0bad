//! Starting a run, or a stopped one again.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use temporalio_client::errors::WorkflowStartError;
use temporalio_client::{WorkflowIdReusePolicy, WorkflowStartOptions};
use temporalio_common::UntypedWorkflow;
use temporalio_common::data_converters::RawValue;

use super::connection::Connection;
use super::message::{Checkpoint, Start, WORKFLOW_TYPE};
use super::payload::{self, Binder, Payload};
use crate::check::secrets;
use crate::data::Data;
use crate::host::Mask;
use crate::host::record::Hosting;
use crate::plan::Plan;
use crate::run::State;

/// A worker may have been started just before the run.
const WORKER_WAIT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// For one workflow task, which may have to replay a whole history. A task whose worker is lost waits as long.
const TASK_TIME: Duration = Duration::from_secs(30);

pub enum Beginning<'a> {
    New(&'a State),
    /// The checkpoint with which the run stopped, which only workers can read.
    Resumed(Payload),
}

/// The names of the steps of which a checkpoint keeps something.
pub fn steps_begun(checkpoint: &Payload) -> Result<BTreeSet<String>, String> {
    let read = Binder::default().unpack::<Checkpoint>(std::slice::from_ref(checkpoint));
    read.map(|checkpoint| checkpoint.steps_begun())
}

pub async fn start(
    connection: &Connection,
    run_id: &str,
    queue: &str,
    start: &Start,
    plan: &Plan,
    beginning: Beginning<'_>,
) -> Result<Hosting, String> {
    let (checkpoint, reuse) = match beginning {
        Beginning::New(state) => {
            (Binder::default().pack(&Checkpoint::of(state)), WorkflowIdReusePolicy::RejectDuplicate)
        }
        Beginning::Resumed(checkpoint) => (checkpoint, WorkflowIdReusePolicy::AllowDuplicate),
    };
    let (launch, store) = (uuid::Uuid::new_v4().simple().to_string(), connection.store.id.clone());
    let start = Start { launch, store, ..start.clone() };
    let input = vec![payload::pack(&start), payload::pack(plan), checkpoint];
    payload::check_size("the plan with its inputs", &input, start.store.is_some())?;

    let options = WorkflowStartOptions::new(queue, run_id)
        .id_reuse_policy(reuse)
        .task_timeout(TASK_TIME)
        .static_summary(crate::diagnostic::wording::truncate(&start.name, 60));
    let (workflow, input) = (UntypedWorkflow::new(WORKFLOW_TYPE), RawValue::new(input));
    match connection.client.start_workflow(workflow, input, options.build()).await {
        Ok(started) => {
            Ok(Hosting { is_own: true, ..connection.hosting(started.run_id().unwrap_or_default()) })
        }
        Err(WorkflowStartError::AlreadyStarted { .. }) => {
            Err(format!("Temporal already has a run with the id `{run_id}`"))
        }
        Err(error) => Err(connection.failed(&error)),
    }
}

/// A run that waited for a worker could begin days later, when nobody expects it.
pub async fn require_worker(connection: &Connection, queue: &str) -> Result<(), String> {
    let since = Instant::now();
    while connection.workers(queue).await?.is_empty() {
        if since.elapsed() > WORKER_WAIT {
            return Err(connection.no_worker(queue));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Fails if starting the run would put a secret into its history.
pub fn refuse_secrets(
    start: &Start,
    plan: &Plan,
    state: Option<&State>,
    mask: &Mask,
) -> Result<(), String> {
    let refuse = |what: &str, help: &str| {
        Err(format!("{what} holds a secret, which Temporal's history would keep; {help}"))
    };
    let is_secret = |text: &str| mask.secrets().mask(text).is_some();
    let has_secret =
        |value: &Data| value.with_texts_replaced(&|it| mask.secrets().mask(it)).is_some();
    let by_variable = "write `${NAME}` in the workflow, and set that variable on the workers";
    if !secrets::in_program(&plan.program).is_empty() {
        return refuse("the workflow", by_variable);
    }
    let of_steps = plan.program.steps().flat_map(|(_, step)| step.templates()).map(|(_, it)| it);
    let results = plan.program.workflows.iter().flat_map(|it| &it.output).map(|it| &it.value);
    for template in of_steps.chain(results) {
        for fixed in &template.fixed {
            if template.text.get(fixed.start as usize..fixed.end as usize).is_some_and(is_secret) {
                let what = format!("the Jinja tag with `{}`", fixed.written);
                return refuse(&what, "move the variable out of the tag, so that workers bind it");
            }
        }
    }
    let inputs = state.and_then(State::inputs).into_iter().flatten();
    if let Some((name, _)) = inputs.into_iter().find(|(_, value)| has_secret(value)) {
        return refuse(&format!("the input `{name}`"), by_variable);
    }
    let instructions = state.into_iter().map(|state| &state.instructions);
    if instructions.flat_map(|it| it.discovered.iter().chain(&it.given)).any(|it| is_secret(it)) {
        return refuse("a file of instructions", "take it out");
    }
    if start.guidance.iter().any(|it| is_secret(it))
        || start.origin.metadata.values().any(has_secret)
    {
        return refuse("the guidance or the metadata", "take it out");
    }
    Ok(())
}
