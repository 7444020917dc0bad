//! The list of runs as the page reads it: `RunListing` in `web/src/api.ts`.

use serde::{Deserialize, Serialize};

use crate::history::{self, RunSummary};
use crate::host::record::Status;

#[derive(Deserialize)]
pub struct Filter {
    status: Option<Status>,
    /// Part of a run's id, name or workflow path.
    #[serde(default)]
    search: String,
    limit: usize,
}

#[derive(Serialize)]
pub struct Listing {
    runs: Vec<RunSummary>,
    has_more: bool,
}

/// The runs that wait for an answer, then the others; each part newest first.
pub fn list(Filter { status, search, limit }: Filter) -> Listing {
    let search = search.trim().to_lowercase();
    let read = if search.is_empty() { limit.saturating_add(1) } else { usize::MAX };
    let mut runs = history::list(status.or(Some(Status::Waiting)), read);
    if status.is_none() {
        let mut others = history::list(None, read);
        others.retain(|other| runs.iter().all(|waiting| waiting.run_id != other.run_id));
        runs.extend(others);
    }
    runs.retain(|run| {
        let mut texts = [&run.run_id, &run.name].into_iter().chain(&run.workflow);
        texts.any(|text| text.to_lowercase().contains(&search))
    });
    let has_more = runs.len() > limit;
    runs.truncate(limit);
    Listing { runs, has_more }
}
