//! What other commands do with a run on Temporal: bring its copy up to date, answer, guide and stop it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use temporalio_client::errors::{WorkflowInteractionError, WorkflowUpdateError};
use temporalio_client::tonic::Code;
use temporalio_client::{Client, WorkflowHandle, WorkflowTerminateOptions};

use super::Server;
use super::connection::Connection;
use super::message::Reply;
use super::mirror::Mirror;
use super::workflow::{Definition, NOT_READY, RunWorkflow};
use crate::host::Mask;
use crate::host::record::{self, Hosting, Record, Status};
use crate::host::run_folder::RunFolder;
use crate::web::{Action, Refusal, control};

const POLL: Duration = Duration::from_millis(100);

/// For a run to take an answer or to stop. Temporal may first have to notice a lost worker, which takes 30 s.
const RESPONSE_TIME: Duration = Duration::from_secs(45);

/// Copies one run of the server to this machine, or else all that have not ended. Gives warnings.
pub async fn adopt(server: &Server, run_id: Option<&str>) -> Result<Vec<String>, String> {
    let connection = Connection::open(server).await?;
    let Some(run_id) = run_id else {
        let mut warnings = Vec::new();
        for folder in connection.running().await?.iter().filter_map(|(id, _)| RunFolder::of(id)) {
            if is_copy(&folder)
                && let Err(problem) = update(&connection, &folder).await
            {
                warnings.push(format!("cannot read the run {}: {problem}", folder.id));
            }
        }
        return Ok(warnings);
    };
    let unknown = || format!("Temporal at `{}` has no run `{run_id}`", connection.address);
    let folder = RunFolder::of(run_id).ok_or_else(unknown)?;
    if !is_copy(&folder) {
        return Err(format!("a run on this machine has the id `{run_id}` too"));
    }
    update(&connection, &folder).await?.then(Vec::new).ok_or_else(unknown)
}

/// Brings these copies up to date, and gives a warning for each server or run where that failed.
pub async fn refresh(records: &[Record]) -> Vec<String> {
    let mut by_server = BTreeMap::<_, Vec<_>>::new();
    for (record, hosting) in records.iter().filter_map(|it| Some((it, it.temporal.as_ref()?))) {
        let Hosting { address, namespace, store, .. } = hosting;
        by_server.entry((address, namespace, store)).or_default().push((record, hosting));
    }
    let mut warnings = Vec::new();
    for mut runs in by_server.into_values() {
        runs.retain(|(record, _)| !record.folder().is_alive());
        let Some((_, hosting)) = runs.first() else { continue };
        match Connection::open(&(*hosting).into()).await {
            Ok(connection) => {
                for (record, _) in runs {
                    warnings.extend(update(&connection, &record.folder()).await.err());
                }
            }
            Err(problem) => {
                warnings.push(format!("{problem}; its runs are as they were last seen"))
            }
        }
    }
    warnings
}

/// Carries out an action on the run of a copy.
pub async fn act(record: &Record, action: Action) -> Result<(), Refusal> {
    if !record.is_live() {
        return Err(control::not_running(record));
    }
    send(&connect(record).await.map_err(unreachable)?, &record.run_id, action).await
}

/// Gives whether the run has ended. With `force` it cannot be resumed, but that needs no worker.
pub async fn stop(record: &Record, force: bool) -> Result<bool, String> {
    let (connection, folder) = (connect(record).await?, record.folder());
    let run = handle(&connection, &record.run_id);
    let asked = if force {
        let options = WorkflowTerminateOptions::builder().reason("conductor stop --force");
        run.terminate(options.build()).await
    } else {
        run.cancel(Default::default()).await
    };
    match asked {
        Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => {}
        Err(error) => return Err(connection.failed(&error)),
    }
    let since = Instant::now();
    while since.elapsed() < RESPONSE_TIME {
        update(&connection, &folder).await?;
        if Record::read(&folder).is_none_or(|record| !record.is_live()) {
            return Ok(true);
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(false)
}

/// Returns once the run has taken an answer, or Temporal has taken anything else for it.
pub async fn send(connection: &Connection, run_id: &str, action: Action) -> Result<(), Refusal> {
    let run = handle(connection, run_id);
    let sent = match action {
        Action::Answer(named) => return answer(connection, run_id, Reply::Named(named)).await,
        Action::Guide(text) if text.trim().is_empty() => {
            return Err(Refusal::invalid("the guidance is empty"));
        }
        Action::Guide(text) => {
            refuse_secret("the guidance", &text)?;
            run.signal(RunWorkflow::guide, text, Default::default()).await
        }
        Action::Stop { .. } => run.cancel(Default::default()).await,
        Action::Resume => return Err(Refusal::conflict("the run is still going")),
    };
    sent.map_err(|error| match error {
        WorkflowInteractionError::NotFound(_) => Refusal::ended(),
        error => unreachable(connection.failed(&error)),
    })
}

pub async fn answer(connection: &Connection, run_id: &str, reply: Reply) -> Result<(), Refusal> {
    let texts = match &reply {
        Reply::Named(named) => [named.reply().value, named.reply().text],
        Reply::Picked { picked, .. } => [picked.clone().and_then(|it| it.text), None],
    };
    texts.iter().flatten().try_for_each(|text| refuse_secret("the answer", text))?;
    let run = handle(connection, run_id);
    let answered = async {
        loop {
            match run.execute_update(RunWorkflow::answer, reply.clone(), Default::default()).await {
                Ok(refusal) => return refusal.map_or(Ok(()), |it| Err(Refusal::conflict(it))),
                Err(WorkflowUpdateError::Failed(failure))
                    if failure.message.ends_with(NOT_READY) =>
                {
                    tokio::time::sleep(POLL).await;
                }
                Err(WorkflowUpdateError::Failed(failure)) => {
                    return Err(Refusal::conflict(failure.message));
                }
                // Its workflow task has failed, as when a step ends just as the answer ends the run.
                Err(WorkflowUpdateError::Rpc(status))
                    if status.code() == Code::FailedPrecondition =>
                {
                    tokio::time::sleep(POLL).await;
                }
                Err(WorkflowUpdateError::NotFound(_)) => return Err(Refusal::ended()),
                Err(error) => return Err(unreachable(connection.failed(&error))),
            }
        }
    };
    tokio::time::timeout(RESPONSE_TIME, answered).await.unwrap_or_else(|_| {
        Err(unreachable(format!(
            "no worker has taken the answer in {} s; see that one serves the run's queue \
             and prints no warning, and then whether the question still waits",
            RESPONSE_TIME.as_secs()
        )))
    })
}

/// Gives whether the server has the run.
async fn update(connection: &Connection, folder: &RunFolder) -> Result<bool, String> {
    let latest = connection.describe(&folder.id).await?;
    if latest.is_none() && !folder.record().exists() {
        return Ok(false);
    }
    let _claim = match folder.claim() {
        Ok(claim) => claim,
        // Its holder keeps it up to date.
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => return Ok(true),
        Err(error) => return Err(format!("cannot lock `{}`: {error}", folder.path.display())),
    };
    let mut record = Record::read(folder).unwrap_or_else(|| new_record(folder));
    let Some(latest) = latest else {
        if record.is_live() && record.temporal.as_ref().is_some_and(|it| connection.hosts(it)) {
            (record.status, record.ended_at) = (Status::Killed, Some(record::now()));
            record.has_result = true;
            let _ = record.write(folder).and_then(|()| folder.mark_hosted(false));
        }
        return Ok(false);
    };
    let hosting = record.temporal.get_or_insert_default();
    if hosting.execution == latest.execution && hosting.history_length == latest.history_length {
        return Ok(true);
    }
    let Hosting { address, namespace, store, .. } = connection.hosting("");
    (hosting.address, hosting.namespace) = (address, namespace);
    hosting.store = store.or(hosting.store.take());
    let connection = connection.with_store(hosting.store.as_deref())?;
    Mirror::open(&connection, folder, record)?.catch_up(&latest).await.map(|()| true)
}

pub fn new_record(folder: &RunFolder) -> Record {
    Record { run_id: folder.id.clone(), event_log: Some(folder.events()), ..Record::default() }
}

/// Whether the folder is free, or holds a run on Temporal.
fn is_copy(folder: &RunFolder) -> bool {
    Record::read(folder).is_none_or(|record| record.temporal.is_some())
}

async fn connect(record: &Record) -> Result<Connection, String> {
    Connection::open(&record.temporal.as_ref().map(Server::from).unwrap_or_default()).await
}

fn handle(connection: &Connection, run_id: &str) -> WorkflowHandle<Client, Definition> {
    connection.client.get_workflow_handle(run_id)
}

fn refuse_secret(what: &str, text: &str) -> Result<(), Refusal> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    match Mask::of_environment(&variables.collect()).secrets().mask(text) {
        Some(_) => Err(Refusal::invalid(format!(
            "{what} holds a secret, which Temporal's history would keep"
        ))),
        None => Ok(()),
    }
}

fn unreachable(message: String) -> Refusal {
    Refusal::new(StatusCode::BAD_GATEWAY, message)
}
