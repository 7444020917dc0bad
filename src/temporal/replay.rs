//! Trying this release on a recorded history, without a server.

use std::path::Path;

use temporalio_client::WorkflowHistory;
use temporalio_common::data_converters::{DataConverter, DefaultFailureConverter};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use super::connection::causes;
use super::store::Store;
use super::workflow::{RunWorkflow, Worker};
use crate::template::Variables;

/// Fails if a worker with these variables and this store could not go on with the run.
pub async fn check(json: &[u8], variables: Variables, store: Option<&Path>) -> Result<(), String> {
    let history = WorkflowHistory::from_json(json);
    let history = history.map_err(|error| format!("it is no history: {}", causes(&error)))?;
    let store = Store::open(store)?;
    let worker =
        Worker { name: "here".into(), variables: variables.into(), store: store.id.clone() };
    let converter =
        DataConverter::new(Default::default(), DefaultFailureConverter::default(), store);
    let options = WorkflowReplayerOptions::new()
        .data_converter(converter)
        .register_workflow_with_factory(move || RunWorkflow::on(worker.clone()));
    let replayer = WorkflowReplayer::new(options.map_err(|error| causes(&error))?.build());
    let replayer = replayer.map_err(|error| causes(&error))?;
    replayer.replay_workflow(history).await.map_err(|error| causes(&error))
}
