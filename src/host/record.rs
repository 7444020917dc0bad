//! `run.json`: how a run stands, for other processes to read. It outlives the run.

use std::cell::{Cell, RefCell};
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::run_folder::RunFolder;
use crate::event::{Event, EventKind, Observer, OpenQuestion};
use crate::private;

const VERSION: u32 = 1;

/// A stored format: a new field needs a default that means what its absence meant.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub run_id: String,
    /// The workflow or the plan, as it was typed.
    pub workflow: PathBuf,
    /// Its real path.
    pub workflow_path: PathBuf,
    pub name: String,
    /// In ISO 8601. A resume keeps the first.
    pub started_at: String,
    pub ended_at: Option<String>,
    pub status: Status,
    /// Whether it reached its end, even a failed one, so that it cannot be resumed.
    pub has_result: bool,
    /// The root workflow's step that was last begun.
    pub step: Option<String>,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
    /// The questions that have been shown and not answered.
    pub waiting: Vec<OpenQuestion>,
    pub event_log: Option<PathBuf>,
    /// Of the process that last worked on it.
    pub pid: Option<u32>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Running,
    /// For an answer, with or without a process.
    Waiting,
    Completed,
    Failed,
    Stopped,
    /// Its process is gone, and recorded no end.
    Killed,
}

impl Record {
    /// With the status that is true now. `None` if there is none that this release can read.
    pub fn read(folder: &RunFolder) -> Option<Self> {
        let stored = || {
            let record: Self = serde_json::from_slice(&fs::read(folder.record()).ok()?).ok()?;
            (record.version == VERSION).then_some(record)
        };
        let record = stored()?;
        if record.ended_at.is_some() || folder.is_alive() {
            return Some(record);
        }
        // It may have ended just now.
        stored().map(
            |it| if it.ended_at.is_some() { it } else { Self { status: Status::Killed, ..it } },
        )
    }

    /// Replaces the file in one step.
    pub fn write(&self, folder: &RunFolder) -> io::Result<()> {
        let draft = folder.record().with_extension("part");
        let mut file = private::append(&draft)?;
        file.set_len(0)?;
        file.write_all(&serde_json::to_vec(&Self { version: VERSION, ..self.clone() })?)?;
        fs::rename(draft, folder.record())
    }
}

/// Keeps a live run's record up to date.
pub struct Recorder {
    folder: RunFolder,
    record: RefCell<Record>,
    is_dirty: Cell<bool>,
}

impl Recorder {
    pub fn new(folder: RunFolder, record: Record) -> Self {
        Self { folder, record: RefCell::new(record), is_dirty: Cell::new(true) }
    }

    /// The change is written before the run next waits.
    pub fn edit(&self, change: impl FnOnce(&mut Record)) {
        change(&mut self.record.borrow_mut());
        self.is_dirty.set(true);
    }

    pub fn open_question(&self, question: OpenQuestion) {
        self.edit(|record| {
            record.waiting.push(question);
            record.status = Status::Waiting;
        });
    }

    pub fn close_question(&self, address: &str) {
        self.edit(|record| {
            record.waiting.retain(|question| question.step != address);
            record.status =
                if record.waiting.is_empty() { Status::Running } else { Status::Waiting };
        });
    }

    /// Notes that this process has stopped working on the run.
    pub fn end(&self, status: Status) -> io::Result<()> {
        self.edit(|record| (record.status, record.ended_at) = (status, Some(now())));
        self.is_dirty.set(false);
        self.record.borrow().write(&self.folder)
    }
}

impl Observer for Recorder {
    fn on_event(&self, Event { step, kind, .. }: &Event) {
        match kind {
            EventKind::StepStarted(_) if step.parent_address().is_none() => {
                self.edit(|record| record.step = Some(step.name.clone()));
            }
            // These are written with the next change.
            EventKind::AgentUsage(usage) => {
                let record = &mut *self.record.borrow_mut();
                record.tokens = record
                    .tokens
                    .saturating_add(usage.input_tokens.saturating_add(usage.output_tokens));
                record.cost_usd =
                    [record.cost_usd, usage.cost_usd].into_iter().flatten().reduce(|a, b| a + b);
            }
            EventKind::WorkflowSuspended(suspended) => {
                self.edit(|record| record.waiting.clone_from(&suspended.questions));
            }
            _ => {}
        }
    }

    fn flush(&self) {
        if self.is_dirty.take() {
            // `end` reports a record that cannot be written.
            let _ = self.record.borrow().write(&self.folder);
        }
    }
}

/// As records and checkpoints write a time. It sorts as text.
pub fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}
