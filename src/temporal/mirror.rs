//! Copies a run's history into a run folder, from which every command and the page can show it.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::time::{Duration, SystemTime};

use temporalio_common::protos::temporal::api::enums::v1::WorkflowTaskFailedCause;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use tokio::sync::watch;

use super::connection::{Attributes, Connection, Description, is_unknown_run};
use super::message::{Checkpoint, Ending, Problem, Report, Start};
use super::payload::{self, Payload};
use crate::event::{Event, Observer};
use crate::host::record::{self, Hosting, Record, Recorder, Status};
use crate::host::run_folder::RunFolder;
use crate::plan::Plan;
use crate::private;

/// Between two pages of a live history, so that each holds more events.
const PACE: Duration = Duration::from_millis(10);

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// The caller holds the claim on the folder.
pub struct Mirror<'a> {
    connection: &'a Connection,
    folder: &'a RunFolder,
    pub recorder: Recorder,
    log: File,
    /// Told after each page.
    pub changes: watch::Sender<()>,
    /// Whether a worker has admitted the run.
    pub has_begun: Cell<bool>,
    /// These are of the execution that was read last.
    input: RefCell<Vec<Payload>>,
    pub checkpoint: RefCell<Option<Payload>>,
    pub ending: RefCell<Option<Ending>>,
}

/// Someone who follows a run until it ends.
#[derive(Clone, Copy)]
pub struct Follower<'a> {
    pub observers: &'a [&'a dyn Observer],
    pub warn: &'a dyn Fn(&str),
}

impl<'a> Mirror<'a> {
    pub fn open(
        connection: &'a Connection,
        folder: &'a RunFolder,
        record: Record,
    ) -> Result<Self, String> {
        let log_bytes = record.temporal.as_ref().map_or(0, |hosting| hosting.log_bytes);
        let log = private::append(&folder.events()).and_then(|log| {
            log.set_len(log_bytes.min(log.metadata()?.len()))?;
            Ok(log)
        });
        let log = log.map_err(|error| unwritable(folder, error))?;
        let recorder = Recorder::new(folder.clone(), record);
        let (changes, has_begun, input, checkpoint, ending) = Default::default();
        Ok(Self {
            connection,
            folder,
            recorder,
            log,
            changes,
            has_begun,
            input,
            checkpoint,
            ending,
        })
    }

    /// Copies all that has happened so far.
    pub async fn catch_up(&self, latest: &Description) -> Result<(), String> {
        if self.hosting().first_execution != latest.first_execution {
            if !self.hosting().execution.is_empty() {
                self.copy(None).await?;
            }
            self.begin(self.connection.hosting(&latest.first_execution));
        }
        // The server forgets each execution some time after its end, even if the run goes on.
        if !self.copy(None).await? {
            self.enter(&latest.execution);
            self.copy(None).await?;
        }
        if self.hosting().execution == latest.execution {
            self.edit_hosting(|hosting| hosting.history_length = latest.history_length);
        }
        self.save()
    }

    /// Copies all that happens, until the run has ended.
    pub async fn follow(&self, follower: Follower<'_>) -> Result<(), String> {
        match self.copy(Some(follower)).await? {
            true => Ok(()),
            false => Err(format!("Temporal no longer has the run {}", self.folder.id)),
        }
    }

    /// From now on it copies the run as it was started or resumed there.
    pub fn begin(&self, hosting: Hosting) {
        let log_bytes = self.hosting().log_bytes;
        self.has_begun.set(false);
        self.recorder.edit(|record| {
            record.temporal = Some(Hosting { log_bytes, ..hosting });
            (record.status, record.ended_at, record.has_result) = (Status::Running, None, false);
        });
    }

    /// What the run was started with.
    pub fn definition(&self) -> Result<(Start, Plan), String> {
        let input = self.input.borrow();
        let plan = Plan::from_json(&payload::json_of::<Plan>(&input)?);
        Ok((
            payload::unpack(&input)?,
            plan.map_err(|it| format!("cannot use the run's plan: {it}"))?,
        ))
    }

    /// Reads on through executions that continue each other. Gives whether the server still had them.
    async fn copy(&self, follower: Option<Follower<'_>>) -> Result<bool, String> {
        let (connection, run_id) = (self.connection, &self.folder.id);
        let mut warned = None;
        let mut warn = |warning: Option<String>| {
            if let Some((follower, text)) =
                follower.zip(warning.as_ref().filter(|_| warned.is_none()))
            {
                (follower.warn)(text);
            }
            warned = warning;
        };
        loop {
            let execution = self.hosting().execution;
            let mut pages = connection.history(run_id, &execution, follower.is_some());
            while !pages.is_done {
                let events = match connection.next_page(&mut pages).await {
                    Ok(events) => events,
                    Err(status) if is_unknown_run(&status) => return Ok(false),
                    Err(status) if follower.is_none() => return Err(connection.failed(&status)),
                    Err(status) => {
                        warn(Some(format!("{}; trying again", connection.failed(&status))));
                        tokio::time::sleep(RETRY_DELAY).await;
                        continue;
                    }
                };
                warn(if events.is_empty() { self.lack_of_workers().await } else { None });
                events.into_iter().try_for_each(|event| self.read(event, follower))?;
                self.save()?;
                if let Some(follower) = follower.filter(|_| !pages.is_done) {
                    follower.observers.iter().for_each(|observer| observer.flush());
                    tokio::time::sleep(PACE).await;
                }
            }
            if self.hosting().execution == execution {
                return Ok(true);
            }
        }
    }

    async fn lack_of_workers(&self) -> Option<String> {
        let latest = self.connection.describe(&self.folder.id).await.ok()??;
        latest.lacks_a_worker.then(|| self.connection.no_worker(&latest.queue))
    }

    fn read(&self, event: HistoryEvent, follower: Option<Follower>) -> Result<(), String> {
        let is_new = event.event_id > self.hosting().event_id;
        let time = event.event_time.and_then(|time| SystemTime::try_from(time).ok());
        let time = time.and_then(|time| jiff::Timestamp::try_from(time).ok());
        let time = || time.map_or_else(record::now, |time| format!("{time:.6}"));
        match event.attributes {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) => {
                self.read_start(self.connection.load(started.input), time())?;
            }
            Some(Attributes::ActivityTaskScheduledEventAttributes(scheduled)) => {
                for carried in scheduled.input.unwrap_or_default().payloads {
                    self.read_report(carried, is_new, follower)?;
                }
            }
            Some(Attributes::WorkflowTaskFailedEventAttributes(failed)) if is_new => {
                // This one only means that news came while the workflow was closing.
                if failed.cause() != WorkflowTaskFailedCause::UnhandledCommand
                    && let Some((follower, failure)) = follower.zip(failed.failure)
                {
                    (follower.warn)(&failure.message);
                }
            }
            Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(continued)) => {
                self.enter(&continued.new_execution_run_id);
                return Ok(());
            }
            Some(Attributes::WorkflowExecutionTerminatedEventAttributes(terminated)) => {
                self.kill(&format!("terminated the run: {}", terminated.reason), time());
            }
            Some(Attributes::WorkflowExecutionTimedOutEventAttributes(_)) => {
                self.kill("ended the run at its own time limit", time());
            }
            Some(
                Attributes::WorkflowExecutionCompletedEventAttributes(_)
                | Attributes::WorkflowExecutionFailedEventAttributes(_)
                | Attributes::WorkflowExecutionCanceledEventAttributes(_),
            ) => self.end(time()),
            // The last of these may be provisional, and their ids given to other events.
            _ => return Ok(()),
        }
        self.edit_hosting(|hosting| hosting.event_id = hosting.event_id.max(event.event_id));
        Ok(())
    }

    fn read_start(&self, input: Vec<Payload>, time: String) -> Result<(), String> {
        let Start { workflow, origin, name, .. } = payload::unpack(&input)?;
        self.recorder.edit(|record| {
            (record.workflow, record.workflow_path) = (workflow, origin.workflow_path);
            (record.name, record.directory) = (name, Some(origin.directory));
            if record.started_at.is_empty() {
                record.started_at = time;
            }
        });
        self.input.replace(input);
        self.checkpoint.take();
        self.ending.take();
        Ok(())
    }

    fn read_report(
        &self,
        carried: Payload,
        is_new: bool,
        follower: Option<Follower>,
    ) -> Result<(), String> {
        let load = |carried| self.connection.store.load(carried);
        if payload::is::<Checkpoint>(&carried) {
            self.checkpoint.replace(Some(load(carried)));
        } else if payload::is::<Ending>(&carried) {
            self.ending.replace(Some(payload::unpack(&[load(carried)])?));
        } else if payload::is::<Report>(&carried) {
            self.has_begun.set(true);
            if is_new {
                let observers = follower.map_or(&[][..], |it| it.observers);
                self.copy_report(payload::unpack(&[load(carried)])?, observers)?;
            }
        }
        Ok(())
    }

    fn copy_report(&self, report: Report, observers: &[&dyn Observer]) -> Result<(), String> {
        let lines: String = report.events.iter().flat_map(|line| [line, "\n"]).collect();
        (&self.log).write_all(lines.as_bytes()).map_err(|error| unwritable(self.folder, error))?;
        self.edit_hosting(|hosting| hosting.log_bytes += lines.len() as u64);
        for event in report.events.iter().flat_map(|line| serde_json::from_str::<Event>(line)) {
            self.recorder.on_event(&event);
            observers.iter().for_each(|observer| observer.on_event(&event));
        }
        if let Some(questions) = report.questions {
            self.recorder.edit(|record| {
                record.status =
                    if questions.is_empty() { Status::Running } else { Status::Waiting };
                let ids =
                    questions.iter().map(|(id, question)| (question.step.clone(), id.clone()));
                record.prompt_ids = ids.collect();
                record.waiting = questions.into_iter().map(|(_, question)| question).collect();
            });
        }
        Ok(())
    }

    fn enter(&self, execution: &str) {
        self.edit_hosting(|hosting| {
            (hosting.execution, hosting.event_id, hosting.history_length) =
                (execution.into(), 0, 0);
        });
    }

    fn kill(&self, what: &str, time: String) {
        let problem = Some(Problem::Message(format!("Temporal has {what}")));
        self.ending.replace(Some(Ending { status: Status::Killed, problem, ..Ending::default() }));
        self.end(time);
    }

    fn end(&self, time: String) {
        let ending = self.ending.borrow();
        self.recorder.edit(|record| {
            record.status = ending.as_ref().map_or(Status::Failed, |it| it.status);
            record.has_result = !ending.as_ref().is_some_and(|it| it.is_resumable);
            record.ended_at = Some(time);
            (record.waiting, record.prompt_ids) = Default::default();
        });
    }

    fn save(&self) -> Result<(), String> {
        self.changes.send_replace(());
        let is_live = self.recorder.record().is_live();
        let saved = self.recorder.write().and_then(|()| self.folder.mark_hosted(is_live));
        saved.map_err(|error| unwritable(self.folder, error))
    }

    fn hosting(&self) -> Hosting {
        self.recorder.record().temporal.clone().unwrap_or_default()
    }

    fn edit_hosting(&self, change: impl FnOnce(&mut Hosting)) {
        self.recorder.edit(|record| change(record.temporal.get_or_insert_default()));
    }
}

fn unwritable(folder: &RunFolder, error: std::io::Error) -> String {
    format!("cannot write to `{}`: {error}", folder.path.display())
}
