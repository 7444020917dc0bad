//! Trying this release on a run's history, without touching the run.

use std::path::Path;

use temporalio_client::WorkflowHistory;
use temporalio_common::data_converters::{DataConverter, DefaultFailureConverter};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use super::connection::{Connection, causes};
use super::store::Store;
use super::workflow::{Definition, RunWorkflow, Worker};
use crate::template::Variables;

/// The file holds a history as the SDK writes it.
pub async fn file(json: &[u8], variables: Variables, store: Option<&Path>) -> Result<(), String> {
    let history = WorkflowHistory::from_json(json);
    let history = history.map_err(|error| format!("it is no history: {}", causes(&error)))?;
    check(history, variables, Store::open(store)?).await
}

/// The same for the latest history of a run on the server.
pub async fn run(
    connection: &Connection,
    run_id: &str,
    variables: Variables,
) -> Result<(), String> {
    let run = connection.client.get_workflow_handle::<Definition>(run_id);
    check(run.fetch_history(Default::default()), variables, connection.store.clone()).await
}

/// Fails if a worker with these variables and this store could not go on with the run.
async fn check(history: WorkflowHistory, variables: Variables, store: Store) -> Result<(), String> {
    let worker = Worker {
        name: "here".into(),
        variables: variables.into(),
        store: store.id.clone(),
        warn: |_| (),
    };
    let converter =
        DataConverter::new(Default::default(), DefaultFailureConverter::default(), store);
    let options = WorkflowReplayerOptions::new()
        .data_converter(converter)
        .register_workflow_with_factory(move || RunWorkflow::on(worker.clone()));
    let replayer = WorkflowReplayer::new(options.map_err(|error| causes(&error))?.build());
    let replayer = replayer.map_err(|error| causes(&error))?;
    replayer.replay_workflow(history).await.map_err(|error| {
        // The SDK gives the reason for a failed workflow task only inside a debugging dump.
        let dump = causes(&error);
        let reason =
            dump.split_once("message: \"").and_then(|(_, rest)| rest.split_once("\", source"));
        reason.map_or(&*dump, |(reason, _)| reason).to_owned()
    })
}
