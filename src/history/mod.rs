//! Stored runs, read from their records and events alone.
//!
//! `log` streams the events, `timeline` follows the steps through them, and `round` gathers all that
//! one execution of a step reported.

mod list;
mod log;
mod model;
mod open_steps;
mod round;
mod run;
mod timeline;
mod upgrade;

use std::path::{Path, PathBuf};
use std::{fmt, io};

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

pub use list::{RunSummary, list};
pub use model::{Attempt, Dialog, ModelRound, ToolCall, Validator};
pub use open_steps::OpenSteps;
pub use round::{Details, Question, Round, ScriptRound};
pub use run::RunDetail;
pub use timeline::{Route, StepStatus, StepSummary};

use crate::diagnostic::wording::{and_list, closest, or_list};
use crate::event::{Event, EventKind, Timestamp};
use crate::host::record::Record;
use crate::host::run_folder::RunFolder;
use round::RoundReader;
use run::RunReader;
use timeline::Timeline;

pub struct StoredRun {
    log: PathBuf,
    /// A log that is given by its path has none.
    record: Option<Record>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StepDetail {
    pub run_id: String,
    /// Its address.
    pub step: String,
    /// One for each time that it ran.
    pub rounds: Vec<Round>,
}

#[derive(Debug)]
pub enum Error {
    UnknownRun(String),
    UnknownStep { run_id: String, step: String, candidates: Box<Candidates> },
    Unreadable(PathBuf, io::Error),
    NotALog(PathBuf),
}

/// What an address that no step has may have meant.
#[derive(Debug, Default)]
pub struct Candidates {
    /// The first steps of that name in sub-workflows.
    same_name: IndexSet<String>,
    /// The first steps of the run.
    others: IndexSet<String>,
}

impl StoredRun {
    /// `None` if the folder holds no run.
    pub fn of(folder: &RunFolder) -> Option<Self> {
        let (log, record) = (folder.events(), Record::read(folder));
        (record.is_some() || log.is_file()).then_some(Self { log, record })
    }

    pub fn at(log: &Path) -> Self {
        Self { log: log.to_owned(), record: None }
    }

    /// By the path of a log, else by its id, else by the path of its folder.
    /// A file that is no log, such as a script named `release`, does not hide the run with that id.
    pub fn find(id_or_path: &str) -> Result<Self, Error> {
        let path = Path::new(id_or_path);
        let by_id = RunFolder::of(id_or_path).and_then(|folder| Self::of(&folder));
        if path.is_file() {
            let file = Self::at(path);
            let is_log = || file.events().is_ok_and(|mut events| events.next().is_some());
            let hidden = by_id.filter(|_| !is_log());
            return Ok(hidden.unwrap_or(file));
        }
        let by_path = || {
            let id = dunce::canonicalize(path).ok()?.file_name()?.to_string_lossy().into_owned();
            Self::of(&RunFolder { id, path: path.to_owned() })
        };
        by_id.or_else(by_path).ok_or_else(|| Error::UnknownRun(id_or_path.to_owned()))
    }

    /// The real path of its workflow or plan. A log alone does not tell it.
    pub fn workflow_path(&self) -> Option<&Path> {
        self.record.as_ref().map(|record| record.workflow_path.as_path())
    }

    /// As this release would have written them.
    pub fn events(&self) -> Result<impl Iterator<Item = Event> + use<>, Error> {
        Ok(self.read_events()?.map_while(Result::ok))
    }

    pub fn detail(&self) -> Result<RunDetail, Error> {
        let mut timeline = Timeline::<()>::new(None);
        let mut detail = self.read(true, |event| timeline.on_event(event))?;
        detail.steps = timeline.finish(detail.summary.status).map(|(step, ())| step).collect();
        Ok(detail)
    }

    /// A bare name will do for a step in a sub-workflow, if no other step has it.
    pub fn step(&self, address: &str) -> Result<StepDetail, Error> {
        let mut timeline = Timeline::<RoundReader>::new(Some(address));
        let mut candidates = Candidates::default();
        let run = self.read(false, |event| {
            candidates.on_event(event, address);
            timeline.on_event(event);
        })?;
        let RunSummary { run_id, status, .. } = run.summary;
        let rounds: Vec<_> = timeline.finish(status).map(|(step, it)| it.finish(step)).collect();
        let step = address.to_owned();
        match candidates.same_name.first() {
            _ if !rounds.is_empty() => Ok(StepDetail { run_id, step, rounds }),
            Some(only) if candidates.same_name.len() == 1 => self.step(only),
            _ => Err(Error::UnknownStep { run_id, step, candidates: candidates.into() }),
        }
    }

    /// Shows each event to `visit`, and gives the run without its steps.
    fn read(&self, keep_notes: bool, mut visit: impl FnMut(&Event)) -> Result<RunDetail, Error> {
        let mut reader = RunReader::new(keep_notes);
        // A run has its record a moment before its log.
        if self.record.is_none() || self.log.exists() {
            for event in self.read_events()? {
                let event = event.map_err(|error| Error::Unreadable(self.log.clone(), error))?;
                reader.on_event(&event);
                visit(&event);
            }
        }
        reader.finish(self.record.clone()).ok_or_else(|| Error::NotALog(self.log.clone()))
    }

    fn read_events(&self) -> Result<log::Events, Error> {
        log::Events::open(&self.log).map_err(|error| Error::Unreadable(self.log.clone(), error))
    }
}

impl Candidates {
    const KEPT: usize = 1000;

    fn on_event(&mut self, event: &Event, wanted: &str) {
        let EventKind::StepStarted(started) = &event.kind else { return };
        let is_same_name = !event.step.path.is_empty() && event.step.slot() == wanted;
        let kept = if is_same_name { &mut self.same_name } else { &mut self.others };
        if kept.len() < Self::KEPT && started.address != wanted {
            kept.insert(started.address.clone());
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::UnknownRun(run) => {
                write!(f, "there is no run or event log `{run}`; `conductor runs` lists the runs")
            }
            Self::UnknownStep { step, candidates, .. } if !candidates.same_name.is_empty() => {
                write!(
                    f,
                    "several steps are named `{step}`: say {}",
                    or_list(&candidates.same_name)
                )
            }
            Self::UnknownStep { run_id, step, candidates } => {
                let others = &candidates.others;
                write!(f, "no step `{step}` has run in {run_id}")?;
                match closest(step, others.iter().map(String::as_str)) {
                    Some(meant) => write!(f, "; did you mean `{meant}`?"),
                    None if others.is_empty() => Ok(()),
                    None => write!(f, ", which has run {}", and_list(others)),
                }
            }
            Self::Unreadable(path, error) => write!(f, "cannot read `{}`: {error}", path.display()),
            Self::NotALog(path) => write!(f, "`{}` is not the event log of a run", path.display()),
        }
    }
}

/// In ISO 8601, as a record has it.
fn iso_time(time: Timestamp) -> String {
    let time = i64::try_from(time.0).ok().and_then(|it| jiff::Timestamp::from_microsecond(it).ok());
    format!("{:.6}", time.unwrap_or(jiff::Timestamp::MAX))
}
