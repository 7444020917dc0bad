//! What a server serves, and the run that a request is about.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{Action, Command, Refusal, control};
use crate::event::OpenQuestion;
use crate::host::Mask;
use crate::host::record::{Record, Status};
use crate::host::run_folder::RunFolder;

/// Time for a page to reload, or for a script that has stopped a run to resume it.
const RETURN_TIME: Duration = Duration::from_secs(3);

pub enum Runs {
    /// The run of this process.
    Live(Live),
    /// One run, read-only.
    Stored(RunFolder),
    /// An event log without its run.
    Log(PathBuf),
    /// Whichever run a request names with `?run=ID`.
    All,
    /// The page shows a workflow that has not run.
    None,
}

pub struct Live {
    pub folder: RunFolder,
    pub mask: Mask,
    pub commands: mpsc::UnboundedSender<Command>,
}

/// Finds the secrets of the workflow at a path.
pub type MaskOf = fn(&Path) -> Mask;

pub struct Site {
    pub runs: Runs,
    pub(super) closing: CancellationToken,
    mask_of: MaskOf,
    visitors: Mutex<Visitors>,
}

#[derive(Default)]
struct Visitors {
    present: usize,
    last_left: Option<Instant>,
}

/// The site is in use while this lives.
pub(super) struct Visit(Arc<Site>);

pub struct ServedRun {
    pub events: PathBuf,
    pub folder: Option<RunFolder>,
    pub site: Arc<Site>,
}

/// How a run stands: the body of `/api/run`.
#[derive(Serialize)]
pub struct RunView {
    run_id: String,
    name: String,
    workflow: PathBuf,
    status: Status,
    step: Option<String>,
    started_at: String,
    ended_at: Option<String>,
    tokens: u64,
    cost_usd: Option<f64>,
    pub questions: Vec<Question>,
    can: Abilities,
}

#[derive(Serialize)]
pub struct Question {
    pub prompt_id: Option<String>,
    #[serde(flatten)]
    pub shown: OpenQuestion,
}

#[derive(Serialize)]
struct Abilities {
    answer: bool,
    guide: bool,
    stop: bool,
    resume: bool,
}

impl Site {
    pub(super) fn new(runs: Runs, mask_of: MaskOf) -> Self {
        Self { runs, mask_of, closing: CancellationToken::new(), visitors: Mutex::default() }
    }

    pub(super) fn visit(self: &Arc<Self>) -> Visit {
        self.visitors().present += 1;
        Visit(self.clone())
    }

    pub(super) fn is_in_use(&self) -> bool {
        let visitors = self.visitors();
        visitors.present > 0 || visitors.last_left.is_some_and(|it| it.elapsed() < RETURN_TIME)
    }

    fn visitors(&self) -> MutexGuard<'_, Visitors> {
        self.visitors.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let mut visitors = self.0.visitors();
        *visitors = Visitors { present: visitors.present - 1, last_left: Some(Instant::now()) };
    }
}

impl FromRequestParts<Arc<Site>> for ServedRun {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, site: &Arc<Site>) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Named {
            run: String,
        }
        let folder = match &site.runs {
            Runs::Live(Live { folder, .. }) | Runs::Stored(folder) => folder.clone(),
            Runs::Log(path) => {
                return Ok(Self { events: path.clone(), folder: None, site: site.clone() });
            }
            Runs::All => (Query::<Named>::try_from_uri(&request.uri).ok())
                .and_then(|named| RunFolder::of(&named.run))
                .filter(|folder| folder.record().exists())
                .ok_or(Refusal::new(StatusCode::NOT_FOUND, "name a stored run with `?run=ID`"))?,
            Runs::None => return Err(Refusal::new(StatusCode::NOT_FOUND, "no run is served")),
        };
        Ok(Self { events: folder.events(), folder: Some(folder), site: site.clone() })
    }
}

impl ServedRun {
    pub fn record(&self) -> Option<Record> {
        Record::read(self.folder.as_ref()?)
    }

    pub fn mask(&self) -> Mask {
        match &self.site.runs {
            Runs::Live(live) => live.mask.clone(),
            _ => (self.site.mask_of)(&self.record().unwrap_or_default().workflow_path),
        }
    }

    pub fn view(&self) -> Option<RunView> {
        let record = self.record()?;
        let may_act = matches!(self.site.runs, Runs::Live(_) | Runs::All);
        let is_reachable = record.is_live() && record.is_reachable();
        let can = Abilities {
            answer: may_act && (is_reachable || record.is_put_aside()),
            guide: may_act && is_reachable,
            stop: may_act && (record.is_live() || record.is_put_aside()),
            resume: may_act && record.is_interrupted(),
        };
        let questions = record.open_questions().iter().map(|shown| Question {
            prompt_id: record.prompt_ids.get(&shown.step).cloned(),
            shown: shown.clone(),
        });
        let questions = questions.collect();
        let Record { run_id, name, workflow, status, step, started_at, ended_at, .. } = record;
        let (tokens, cost_usd) = (record.tokens, record.cost_usd);
        Some(RunView {
            run_id,
            name,
            workflow,
            status,
            step,
            started_at,
            ended_at,
            tokens,
            cost_usd,
            questions,
            can,
        })
    }

    /// Returns once the run has carried it out.
    pub(super) async fn act(&self, action: Action) -> Result<(), Refusal> {
        match (&self.site.runs, &self.folder) {
            (Runs::Live(live), _) => {
                let (responder, response) = oneshot::channel();
                let _ = live.commands.send(Command { action, responder });
                response.await.unwrap_or_else(|_| Err(Refusal::ended()))
            }
            (Runs::All, Some(folder)) => control::act(folder, action).await,
            _ => Err(Refusal::conflict("a replay cannot change its run")),
        }
    }
}
