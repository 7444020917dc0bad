//! The list of runs, from their records.

use std::fs::{self, File};
use std::io::Read;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::OpenQuestion;
use crate::host::record::{Record, Status};
use crate::host::run_folder::RunFolder;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct RunSummary {
    pub run_id: String,
    /// The workflow's path, as it was typed. A log alone does not tell it.
    pub workflow: Option<String>,
    pub name: String,
    pub status: Status,
    /// The root workflow's step that was last begun.
    pub step: Option<String>,
    /// In ISO 8601.
    pub started_at: String,
    pub ended_at: Option<String>,
    pub tokens: u64,
    /// Null if no model that was used has a price.
    pub cost_usd: Option<f64>,
    pub waiting: Vec<OpenQuestion>,
}

impl From<Record> for RunSummary {
    fn from(record: Record) -> Self {
        Self {
            run_id: record.run_id,
            workflow: Some(record.workflow.to_string_lossy().into_owned()),
            name: record.name,
            status: record.status,
            step: record.step,
            started_at: record.started_at,
            // The record's is the end of the process, and a run that is put aside is not over.
            ended_at: record.ended_at.filter(|_| record.status != Status::Waiting),
            tokens: record.tokens,
            cost_usd: record.cost_usd,
            waiting: if record.status == Status::Waiting { record.waiting } else { Vec::new() },
        }
    }
}

/// Newest first. Every record is looked at, since an index or a file's time would be wrong for a
/// folder that was copied in. Only those that are listed are read in full.
pub fn list(status: Option<Status>, limit: usize) -> Vec<RunSummary> {
    let folders = Vec::from_iter(RunFolder::all()).into_par_iter();
    let candidates = folders.filter_map(|it| Some((start_of_candidate(&it, status)?, it)));
    let mut candidates: Vec<_> = candidates.collect();
    candidates.sort_unstable_by(|a, b| (&b.0, &b.1.id).cmp(&(&a.0, &a.1.id)));
    let records = candidates.into_iter().filter_map(|(_, folder)| Record::read(&folder));
    let wanted = records.filter(|record| status.is_none_or(|status| record.status == status));
    wanted.take(limit).map(RunSummary::from).collect()
}

/// When the run began, unless it cannot have the status that is `wanted`.
fn start_of_candidate(folder: &RunFolder, wanted: Option<Status>) -> Option<String> {
    #[derive(Deserialize)]
    struct Head {
        started_at: String,
        ended_at: Option<serde::de::IgnoredAny>,
        status: Status,
        temporal: Option<serde::de::IgnoredAny>,
    }
    // System calls take most of the time, and nearly every record fits in one read.
    let mut start = [0; 4 << 10];
    let length = File::open(folder.record()).ok()?.read(&mut start).ok()?;
    let whole = || serde_json::from_slice(&fs::read(folder.record()).ok()?).ok();
    let head: Head = serde_json::from_slice(&start[..length]).ok().or_else(whole)?;
    let may_match = |wanted| match head.ended_at {
        Some(_) => head.status == wanted,
        None if head.temporal.is_some() => head.status == wanted,
        None => wanted == Status::Killed || (head.status == wanted && folder.is_alive()),
    };
    wanted.is_none_or(may_match).then_some(head.started_at)
}
