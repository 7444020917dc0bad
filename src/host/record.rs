//! `run.json`: how a run stands, for other processes to read. It outlives the run.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::run_folder::RunFolder;
use crate::event::{Event, EventKind, Observer, OpenQuestion, Spend};
use crate::private;
use crate::run::Totals;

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
    /// How many of them are output.
    #[serde(default)]
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
    /// The questions that have been shown and not answered.
    pub waiting: Vec<OpenQuestion>,
    pub event_log: Option<PathBuf>,
    /// Of the process that last worked on it.
    pub pid: Option<u32>,
    /// The folder in which it runs.
    pub directory: Option<PathBuf>,
    #[serde(default)]
    pub mode: Mode,
    /// Of its server, for as long as that lives.
    pub port: Option<u16>,
    pub token: Option<String>,
    pub url: Option<String>,
    /// Of a run in the background.
    pub stdout_log: Option<PathBuf>,
    pub stderr_log: Option<PathBuf>,
    /// By address: tells a question that waits from the other rounds of its step.
    #[serde(default)]
    pub prompt_ids: BTreeMap<String, String>,
    /// Of a run on Temporal, of which this folder is only a copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temporal: Option<Hosting>,
}

/// Where a run is on Temporal, and how much of its history has been copied.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hosting {
    pub address: String,
    pub namespace: String,
    pub store: Option<PathBuf>,
    /// Whether it was started from here. A server has the runs of other people too.
    pub is_own: bool,
    /// Temporal's ids of the execution that began or last resumed the run, and of the one being read.
    pub first_execution: String,
    pub execution: String,
    /// The last event of that execution that was copied.
    pub event_id: i64,
    /// How long its history was then, which spares a second look.
    pub history_length: i64,
    /// Whatever the log holds beyond this was written by a process that was killed.
    pub log_bytes: u64,
}

/// In the foreground, there with a server, or in the background.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Fg,
    FgWeb,
    Bg,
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

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Killed => "killed",
        }
    }
}

impl Record {
    /// With the status that is true now. `None` if there is none that this release can read.
    pub fn read(folder: &RunFolder) -> Option<Self> {
        let stored = || {
            let record: Self = serde_json::from_slice(&fs::read(folder.record()).ok()?).ok()?;
            let is_served = record.port.is_some_and(|port| folder.is_served_on(port));
            let record = if is_served { record } else { record.unserved() };
            // A folder that was copied goes by its new name.
            (record.version == VERSION).then(|| Self { run_id: folder.id.clone(), ..record })
        };
        let record = stored()?;
        if record.ended_at.is_some() || folder.is_alive() {
            return Some(record);
        }
        if record.temporal.is_some() {
            return Some(Self { mode: Mode::Bg, pid: None, ..record });
        }
        // It may have ended just now.
        stored().map(
            |it| if it.ended_at.is_some() { it } else { Self { status: Status::Killed, ..it } },
        )
    }

    /// Adds to `totals` what was spent after they were saved, as by a step that was killed.
    pub fn add_unsaved_spend(&self, totals: &mut Totals) {
        let saved = totals.spend();
        let Some(step) = self.step.as_ref().filter(|_| self.tokens > saved.tokens()) else {
            return;
        };
        let output_tokens = self.output_tokens.saturating_sub(saved.output_tokens);
        let input_tokens = (self.tokens - saved.tokens()).saturating_sub(output_tokens);
        let cost_usd = self.cost_usd.map(|cost| (cost - saved.cost_usd.unwrap_or(0.0)).max(0.0));
        let sum = totals.spent.entry(step.clone()).or_default();
        *sum = *sum + Spend { input_tokens, output_tokens, cost_usd };
    }

    /// Without its server's address and token.
    pub fn unserved(self) -> Self {
        Self { port: None, token: None, url: None, ..self }
    }

    pub fn folder(&self) -> RunFolder {
        RunFolder::of(&self.run_id).expect("a stored run has a valid id")
    }

    /// Whether a process or Temporal is working on it.
    pub fn is_live(&self) -> bool {
        self.ended_at.is_none() && self.status != Status::Killed
    }

    /// Whether other processes can answer and guide it while it is live.
    pub fn is_reachable(&self) -> bool {
        self.port.is_some() || self.temporal.is_some()
    }

    pub fn is_adopted(&self) -> bool {
        self.temporal.as_ref().is_some_and(|hosting| !hosting.is_own)
    }

    pub fn is_put_aside(&self) -> bool {
        self.status == Status::Waiting && !self.is_live()
    }

    /// Whether it failed, was stopped or was killed on its way, so that it may be resumed.
    pub fn is_interrupted(&self) -> bool {
        !self.has_result && matches!(self.status, Status::Failed | Status::Stopped | Status::Killed)
    }

    /// `waiting`, unless the run was interrupted there.
    pub fn open_questions(&self) -> &[OpenQuestion] {
        if self.status == Status::Waiting { &self.waiting } else { &[] }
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
        self.write()
    }

    pub fn write(&self) -> io::Result<()> {
        self.is_dirty.set(false);
        self.record.borrow().write(&self.folder)
    }

    #[cfg(feature = "temporal")]
    pub fn record(&self) -> std::cell::Ref<'_, Record> {
        self.record.borrow()
    }

    pub fn status(&self) -> Status {
        self.record.borrow().status
    }

    pub fn run_id(&self) -> &str {
        &self.folder.id
    }
}

impl Observer for Recorder {
    fn on_event(&self, Event { step, kind, .. }: &Event) {
        match kind {
            EventKind::StepStarted(_) if step.parent_address().is_none() => {
                self.edit(|record| record.step = Some(step.name.clone()));
            }
            EventKind::AgentUsage(usage) => self.edit(|record| {
                record.tokens = record
                    .tokens
                    .saturating_add(usage.input_tokens.saturating_add(usage.output_tokens));
                record.output_tokens = record.output_tokens.saturating_add(usage.output_tokens);
                record.cost_usd =
                    [record.cost_usd, usage.cost_usd].into_iter().flatten().reduce(|a, b| a + b);
            }),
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
