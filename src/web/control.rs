//! Acting on a run from another process, whether it is live, put aside or stopped.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::{Action, Answer, Client, Refusal};
use crate::host::answers;
use crate::host::background::{self, Handover, Started};
use crate::host::record::{self, Record, Status};
use crate::host::run_folder::RunFolder;
use crate::{process, temporal};

const POLL: Duration = Duration::from_millis(10);

/// How long another process may take to start or to end its work on a run.
const HANDOVER_TIME: Duration = Duration::from_secs(30);

/// How long a run gets to heed a request or a signal, before the next is tried.
const STOP_TIME: Duration = Duration::from_secs(5);

/// The same once it has recorded its end, and waits for its children.
const CLEANUP_TIME: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopOutcome {
    Stopped,
    AlreadyExited,
    /// Its process is out of sight, as in another container.
    Unconfirmed,
    Survived,
}

/// The last means that was tried.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rung {
    None,
    ApiKill,
    Signal,
    Terminate,
    Refused,
}

pub async fn act(folder: &RunFolder, action: Action) -> Result<(), Refusal> {
    let hosted = Record::read(folder).filter(|record| record.temporal.is_some());
    match action {
        Action::Resume => resume(folder, Handover::default(), None).await.map(drop),
        action if let Some(record) = hosted => temporal::control::act(&record, action).await,
        Action::Answer(reply) => answer(folder, reply, None).await.map(drop),
        Action::Guide(text) => client(&read(folder)?, None)?.guide(&text).await,
        Action::Stop { .. } => match stop(folder).await.0 {
            StopOutcome::Stopped => Ok(()),
            StopOutcome::AlreadyExited => Err(Refusal::ended()),
            _ => Err(Refusal::conflict("the run's process could not be stopped")),
        },
    }
}

pub fn read(folder: &RunFolder) -> Result<Record, Refusal> {
    let unknown =
        || Refusal::new(StatusCode::NOT_FOUND, format!("there is no run `{}`", folder.id));
    Record::read(folder).ok_or_else(unknown)
}

/// For the server of a live run. `token` is used in place of the recorded one.
pub fn client(record: &Record, token: Option<&str>) -> Result<Client, Refusal> {
    let id = &record.run_id;
    match Client::of(record) {
        _ if record.is_put_aside() => Err(Refusal::conflict(format!(
            "the run {id} is put aside; `conductor resume {id}` takes answers and guidance"
        ))),
        _ if !record.is_live() => Err(not_running(record)),
        Some(client) => Ok(Client { token: token.map_or(client.token, str::to_owned), ..client }),
        None => Err(Refusal::conflict(format!(
            "the run {id} was started without `--web`, so only its terminal can reach it"
        ))),
    }
}

/// Returns once the run has taken the answer. A run that is put aside is resumed in the background for it.
pub async fn answer(
    folder: &RunFolder,
    mut answer: Answer,
    token: Option<&str>,
) -> Result<Option<Started>, Refusal> {
    let deadline = Instant::now() + HANDOVER_TIME;
    loop {
        let record = read(folder)?;
        if !record.is_live() && !record.is_put_aside() {
            return Err(not_running(&record));
        }
        if record.temporal.is_some() {
            return temporal::control::act(&record, Action::Answer(answer)).await.map(|()| None);
        }
        // The question is fixed now, so that a later try cannot answer its next round.
        if let Ok(address) = answers::find(&answer.agent_name, &record.waiting) {
            answer.prompt_id = answer.prompt_id.or_else(|| record.prompt_ids.get(address).cloned());
        }
        if record.is_live() {
            return client(&record, token)?.answer(&answer).await.map(|()| None);
        }
        let may_wait = Instant::now() < deadline;
        if !folder.is_alive() || !may_wait {
            match resume(folder, handover(&record, &answer)?, token).await {
                // Another command has resumed it first, perhaps for another question.
                Err(_) if may_wait && folder.is_alive() => {}
                result => return result.map(Some),
            }
        }
        sleep(POLL).await;
    }
}

fn handover(record: &Record, answer: &Answer) -> Result<Handover, Refusal> {
    let address = answers::find(&answer.agent_name, &record.waiting).map_err(Refusal::conflict)?;
    let reply = answer.reply();
    for question in record.waiting.iter().filter(|question| question.step == address) {
        reply.check(question).map_err(Refusal::invalid)?;
    }
    let (answer, prompt_id) = (Some((address.to_owned(), reply)), answer.prompt_id.clone());
    Ok(Handover { answer, prompt_id, ..Handover::default() })
}

async fn resume(
    folder: &RunFolder,
    handover: Handover,
    token: Option<&str>,
) -> Result<Started, Refusal> {
    let (run_id, token) = (Some(folder.id.clone()), token.map(str::to_owned));
    let handover = Handover { run_id, token, ..handover };
    let arguments = ["resume", "--web", "--", &folder.id].map(Into::into).into();
    let started = background::start(arguments, &handover).await;
    started.map_err(|refused| Refusal::conflict(refused.reason()))
}

pub fn not_running(record: &Record) -> Refusal {
    let (id, status) = (&record.run_id, record.status.name());
    let hint =
        record.is_interrupted().then(|| format!("; `conductor resume {id}` goes on with it"));
    Refusal::conflict(format!("the run {id} has ended as `{status}`{}", hint.unwrap_or_default()))
}

/// Returns once the run has neither a process nor a question that can be answered.
pub async fn stop(folder: &RunFolder) -> (StopOutcome, Rung) {
    loop {
        let (outcome, rung) = stop_process(folder).await;
        // Another command was resuming it meanwhile, or its process put it aside before it ended.
        let is_gone = matches!(outcome, StopOutcome::Stopped | StopOutcome::AlreadyExited);
        match Record::read(folder).filter(|_| is_gone) {
            Some(record) if record.is_live() => {}
            Some(record) if record.is_put_aside() && (rung != Rung::None || folder.is_alive()) => {}
            _ => return (outcome, rung),
        }
    }
}

/// Asks, then signals, then kills.
async fn stop_process(folder: &RunFolder) -> (StopOutcome, Rung) {
    // A command that only edits the run's files holds its lock for a moment.
    let since = Instant::now();
    while folder.is_alive() && folder.holder().is_none() && since.elapsed() < STOP_TIME {
        sleep(POLL).await;
    }
    let holder = folder.holder();
    let client = Record::read(folder).as_ref().and_then(Client::of);
    let is_served = || client.as_ref().is_some_and(|client| folder.is_served_on(client.port));
    let is_held = || holder.map_or_else(|| folder.is_alive(), |pid| folder.holder() == Some(pid));
    if !is_held() && !is_served() {
        let was_waiting = clean_up(folder, Record::is_put_aside).await;
        let outcome = if was_waiting { StopOutcome::Stopped } else { StopOutcome::AlreadyExited };
        return (outcome, Rung::None);
    }
    let exits = async |since: Instant| loop {
        if !is_held() && !is_served() {
            break true;
        }
        let has_ended = Record::read(folder).is_some_and(|record| !record.is_live());
        if since.elapsed() > if has_ended { CLEANUP_TIME } else { STOP_TIME } {
            break false;
        }
        sleep(POLL).await;
    };

    if let Some(client) = &client {
        let since = Instant::now();
        let _ = timeout(STOP_TIME, client.close()).await;
        if exits(since).await {
            return (StopOutcome::Stopped, Rung::ApiKill);
        }
    }
    let Some(pid) = holder.filter(|_| is_held()) else {
        return (StopOutcome::Unconfirmed, Rung::Refused);
    };
    if background::terminate(pid) && exits(Instant::now()).await {
        // The signal may have come before the run listened for it.
        clean_up(folder, |record| record.status == Status::Killed).await;
        return (StopOutcome::Stopped, Rung::Signal);
    }
    if is_held() {
        background::kill(pid);
    }
    if !exits(Instant::now()).await {
        return (StopOutcome::Survived, Rung::Terminate);
    }
    clean_up(folder, |record| record.status == Status::Killed).await;
    (StopOutcome::Stopped, Rung::Terminate)
}

/// Ends the scripts and services of a run that has no process and no result. If `is_stopped` holds
/// for it, it is marked so, which this returns. Its questions stay, for `resume --answer`.
async fn clean_up(folder: &RunFolder, is_stopped: fn(&Record) -> bool) -> bool {
    let Some(seen) = Record::read(folder).filter(|record| !record.has_result) else { return false };
    let Ok(_claim) = folder.claim() else { return false };
    let Some(record) = Record::read(folder).filter(|record| record.pid == seen.pid) else {
        return false;
    };
    let stopped = Record { status: Status::Stopped, ended_at: Some(record::now()), ..record };
    let is_marked = is_stopped(&seen) && stopped.write(folder).is_ok();
    process::end_left_behind(&folder.work()).await;
    is_marked
}
