//! What the events tell of a run as a whole.

use schemars::JsonSchema;
use serde::Serialize;

use super::{RunSummary, StepSummary, iso_time};
use crate::data::{Data, Map};
use crate::event::{DiagnosticInfo, Event, EventKind, Spend, WorkflowFailed, WorkflowStarted};
use crate::host::record::{Record, Status};
use crate::host::run_folder::RunFolder;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct RunDetail {
    #[serde(flatten)]
    pub summary: RunSummary,
    pub inputs: Map,
    pub output: Option<Data>,
    pub error: Option<String>,
    pub error_type: Option<String>,
    /// Where in the workflow it failed, with notes and help.
    pub diagnostic: Option<DiagnosticInfo>,
    /// Warnings, guidance, resumes and answers to the iteration limit, in order.
    pub notes: Vec<Note>,
    pub steps: Vec<StepSummary>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Note {
    /// The address at which the run stood.
    pub step: String,
    pub text: String,
}

#[derive(Default)]
pub struct RunReader {
    keep_notes: bool,
    detail: RunDetail,
    /// Once the run has started: the path to which it wrote its log, if it had one.
    log_file: Option<Option<String>>,
    /// The sum of the requests.
    requested: Spend,
    /// The sum of the root workflow's steps, which is all that the first release reported.
    completed: Spend,
}

impl RunReader {
    pub fn new(keep_notes: bool) -> Self {
        Self { keep_notes, ..Self::default() }
    }

    pub fn on_event(&mut self, event: &Event) {
        let is_root = event.step.path.is_empty();
        match &event.kind {
            EventKind::AgentUsage(it) => self.requested = self.requested + it.into(),
            EventKind::StepStarted(_) if event.step.parent_address().is_none() => {
                self.detail.summary.step = Some(event.step.name.clone());
            }
            EventKind::StepCompleted(it) if is_root => self.completed = self.completed + it.into(),
            EventKind::WorkflowStarted(it) if is_root => self.start(event, it),
            EventKind::WorkflowCompleted(it) if is_root => {
                self.detail.output = Some(it.output.clone().into());
                self.end(event, Status::Completed);
            }
            EventKind::WorkflowFailed(it) if is_root => self.fail(event, it),
            EventKind::WorkflowSuspended(it) => {
                self.detail.summary.status = Status::Waiting;
                self.detail.summary.waiting.clone_from(&it.questions);
            }
            EventKind::Warning(it) => self.note(event, format!("warning: {}", it.message)),
            EventKind::GuidanceApplied(it) => {
                // A resume repeats all guidance.
                let text = format!("guidance: {}", it.text);
                if self.detail.notes.iter().all(|note| note.text != text) {
                    self.note(event, text);
                }
            }
            EventKind::IterationLimitResolved(it) => {
                let more = it.additional_iterations;
                self.note(event, format!("the iteration limit was reached, and raised by {more}"));
            }
            _ => {}
        }
    }

    /// `None` if neither the record nor the events tell of a run.
    pub fn finish(self, record: Option<Record>) -> Option<RunDetail> {
        let mut detail = self.detail;
        let mut spend = if self.requested.tokens() > 0 { self.requested } else { self.completed };
        match record {
            Some(record) => {
                // The record knows better only if the log is incomplete.
                if record.tokens > spend.tokens() {
                    spend = Spend {
                        input_tokens: record.tokens,
                        output_tokens: 0,
                        cost_usd: record.cost_usd,
                    };
                }
                detail.summary = record.into();
            }
            None => {
                let (summary, log_file) = (&mut detail.summary, self.log_file?);
                if summary.status == Status::Running {
                    let live = live_record(&summary.run_id, log_file.as_deref());
                    (summary.status, summary.waiting) =
                        live.map_or((Status::Killed, Vec::new()), |it| (it.status, it.waiting));
                }
            }
        }
        (detail.summary.tokens, detail.summary.cost_usd) = (spend.tokens(), spend.cost_usd);
        Some(detail)
    }

    fn start(&mut self, event: &Event, started: &WorkflowStarted) {
        if self.log_file.replace(started.log_file.clone()).is_some() {
            self.note(event, format!("resumed at {}", iso_time(event.time)));
        } else {
            self.detail.summary.started_at = iso_time(event.time);
        }
        let RunDetail { summary, inputs, output, error, error_type, diagnostic, .. } =
            &mut self.detail;
        inputs.extend(started.inputs.clone());
        (*output, *error, *error_type, *diagnostic) = (None, None, None, None);
        (summary.run_id, summary.name) = (started.run_id.clone(), started.name.clone());
        (summary.status, summary.ended_at, summary.waiting) = (Status::Running, None, Vec::new());
    }

    fn fail(&mut self, event: &Event, WorkflowFailed { error, output, .. }: &WorkflowFailed) {
        self.detail.output = output.clone().map(Data::from);
        self.detail.error = Some(error.message.clone());
        self.detail.error_type = Some(error.error_type.clone());
        self.detail.diagnostic.clone_from(&error.diagnostic);
        let was_stopped = error.stopped_by_user == Some(true);
        self.end(event, if was_stopped { Status::Stopped } else { Status::Failed });
    }

    fn end(&mut self, event: &Event, status: Status) {
        self.detail.summary.status = status;
        self.detail.summary.ended_at = Some(iso_time(event.time));
    }

    fn note(&mut self, event: &Event, text: String) {
        if self.keep_notes {
            self.detail.notes.push(Note { step: event.step.address(), text });
        }
    }
}

/// The record of a run that is still writing `log_file`. A run under another home may have the same id.
fn live_record(run_id: &str, log_file: Option<&str>) -> Option<Record> {
    let record = Record::read(&RunFolder::of(run_id).filter(RunFolder::is_alive)?)?;
    (record.event_log.as_deref() == log_file.map(AsRef::as_ref)).then_some(record)
}
