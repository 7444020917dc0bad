//! All that the history holds. It is a stored format, of which `fixtures/temporal` has examples.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::disk::LocalFolder;
use super::payload::Message;
use crate::data::{Data, Map};
use crate::diagnostic::{Diagnostic, rules};
use crate::event::{Activity, OpenQuestion, SystemInfo, Texts, Timestamp};
use crate::host::Mask;
use crate::host::checkpoint::Origin;
use crate::host::record::Status;
use crate::plan::Plan;
use crate::prompt::Picked;
use crate::run::effect::{EffectError, EffectId, Request, Response};
use crate::run::{Handover, Options, State, Totals};
use crate::source::Span;
use crate::template::Variables;
use crate::web;

pub const WORKFLOW_TYPE: &str = "conductor.run";

/// The key under which a task's payload holds [`Start::launch`].
pub const LAUNCH: &str = "conductor-launch";

/// With the plan and a [`Checkpoint`], the input of the workflow.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    /// New for each start and each resume.
    pub launch: String,
    /// As it was typed.
    pub workflow: PathBuf,
    /// What a resume needs in order to load the workflow again.
    pub origin: Origin,
    pub name: String,
    pub folder: PathBuf,
    pub skip_gates: bool,
    pub system: SystemInfo,
    /// Added to the state's, at a resume.
    pub guidance: Vec<String>,
    /// The id of the store.
    pub store: Option<String>,
    /// Whether one worker is to do all the steps.
    pub is_pinned: bool,
    /// The caller's `TRACEPARENT`, for the scripts.
    pub traceparent: Option<String>,
}

/// The state, with each value as JSON text, which keeps every digit. Shared values are written once.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    state: State<usize>,
    values: Vec<String>,
}

/// Further input of a workflow that continues as new.
#[derive(Serialize, Deserialize)]
pub struct Continuation {
    pub placement: Placement,
    pub handover: Handover,
}

/// What the worker that admitted the run has settled for all of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Placement {
    /// The variables that templates read and that are no secret.
    pub public: BTreeMap<String, String>,
    /// The names of the others, which each worker binds.
    pub secret: Vec<String>,
    /// The worker's own, if the run is pinned.
    pub queue: Option<String>,
    /// The run's directory as it saw it, if the other workers must see the same.
    pub directory: Option<LocalFolder>,
}

/// The input of an activity.
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// With `inputs`, locked servers are asked for their tools.
    Admit {
        inputs: Option<Map>,
    },
    /// Asks a further worker whether it could take the run's steps.
    Confirm {
        directory: Option<LocalFolder>,
    },
    Effect(Box<Effect>),
}

#[derive(Serialize, Deserialize)]
pub struct Effect {
    pub id: EffectId,
    pub request: Request,
    /// It counts from when a worker has a slot for it.
    pub limit: Option<Duration>,
    /// That of the [`Placement`], for a worker that was not asked to confirm it.
    pub directory: Option<LocalFolder>,
}

/// The result of [`Task::Admit`].
#[derive(Serialize, Deserialize)]
pub enum Admission {
    /// `peers` are the own queues of the workers that are to confirm it.
    Admitted {
        placement: Placement,
        peers: Vec<String>,
    },
    Refused(Problem),
}

/// The result of [`Task::Confirm`].
#[derive(Serialize, Deserialize)]
pub struct Confirmation {
    pub refusal: Option<Problem>,
}

/// The result of [`Task::Effect`].
#[derive(Serialize, Deserialize)]
pub struct Performed {
    /// `None` if its time ran out.
    pub result: Option<Result<Response, EffectError>>,
    pub took: Duration,
    pub news: News,
}

/// What has happened inside an effect. While that goes on it is sent as a signal.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct News {
    pub activity_id: String,
    pub attempt: u32,
    /// How many reports of this attempt came before these.
    pub from: usize,
    pub reports: Vec<(Timestamp, Activity)>,
    /// Names a question about the budget, whose answer a query then fetches.
    pub asks: Option<String>,
}

/// For whoever follows the run. It goes along with the input of an activity.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// Lines of the event log.
    pub events: Vec<String>,
    /// All that are open, with their ids, if they have changed.
    pub questions: Option<Vec<(String, OpenQuestion)>>,
}

/// The last report.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ending {
    pub status: Status,
    /// The result, as it is printed.
    pub output: Option<String>,
    pub problem: Option<Problem>,
    pub totals: Totals,
    /// Whether it ended before its first step.
    pub was_refused: bool,
    /// Whether a [`Checkpoint`] was reported before this.
    pub is_resumable: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Problem {
    Findings(Vec<Finding>),
    /// It has no place in the workflow.
    Message(String),
}

/// A [`Diagnostic`], without its fixes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    rule: String,
    message: String,
    span: Span,
    label: Option<String>,
    related: Vec<(Span, String)>,
    notes: Vec<String>,
    help: Option<String>,
}

/// The input of the update that answers a question.
#[derive(Clone, Serialize, Deserialize)]
pub enum Reply {
    /// From a command or the page.
    Named(web::Answer),
    /// From a terminal that showed the question. Without `picked`, a dialog ends.
    Picked { prompt_id: String, picked: Option<Picked> },
}

macro_rules! kinds {
    ($($ty:ty: $kind:literal),*) => {$(
        impl Message for $ty {
            const KIND: &str = $kind;
        }
    )*};
}

kinds!(
    Start: "start", Plan: "plan", Checkpoint: "state", Continuation: "continuation", Task: "task",
    Admission: "admission", Confirmation: "confirmation", Performed: "response", News: "news",
    Report: "report", Ending: "ending"
);

impl Start {
    pub fn options(&self, run_id: &str, variables: Variables) -> Options {
        Options {
            run_id: run_id.to_owned(),
            folder: self.folder.clone(),
            directory: self.origin.directory.clone(),
            variables,
            skip_gates: self.skip_gates,
            metadata: self.origin.metadata.clone(),
            event_log: None,
            system: self.system.clone(),
        }
    }
}

impl Checkpoint {
    pub fn of(state: &State) -> Self {
        let (mut values, mut shared) = (Vec::new(), HashMap::new());
        let Ok(state) = state.try_map(&mut |value: &Data| {
            let mut add = || {
                values.push(value.to_json(None));
                values.len() - 1
            };
            Ok::<_, Infallible>(match value.identity() {
                Some(identity) => *shared.entry(identity).or_insert_with(add),
                None => add(),
            })
        });
        Self { state, values }
    }

    pub fn steps_begun(&self) -> BTreeSet<String> {
        let state = self.state.try_map(&mut |_| Ok::<_, Infallible>(Data::Null));
        state.iter().flat_map(|state| state.root.steps_begun()).map(str::to_owned).collect()
    }

    pub fn into_state(self) -> Result<State, String> {
        let values: Vec<_> = self.values.iter().map(|json| Data::parse_stored(json).ok()).collect();
        self.state.try_map(&mut |&index| {
            values.get(index).cloned().flatten().ok_or("the run's state is damaged".to_owned())
        })
    }
}

impl Problem {
    pub fn of(found: impl IntoIterator<Item = Diagnostic>) -> Self {
        let finding = |found: Diagnostic| Finding {
            rule: found.rule.name.to_owned(),
            message: found.message,
            span: found.span,
            label: found.label,
            related: found.related.into_iter().map(|it| (it.span, it.text)).collect(),
            notes: found.notes,
            help: found.help,
        };
        Self::Findings(found.into_iter().map(finding).collect())
    }

    pub fn message(&self) -> String {
        match self {
            Self::Message(message) => message.clone(),
            Self::Findings(found) => Vec::from_iter(found.iter().map(|it| &*it.message)).join("; "),
        }
    }

    pub fn on_worker(mut self, name: &str) -> Self {
        match &mut self {
            Self::Message(message) => *message = format!("on the worker {name}, {message}"),
            Self::Findings(found) => {
                let note = format!("this was found on the worker {name}");
                found.iter_mut().for_each(|found| found.notes.push(note.clone()));
            }
        }
        self
    }

    pub fn masked(mut self, mask: &Mask) -> Self {
        let replace = &|text: &str| mask.secrets().mask(text);
        match &mut self {
            Self::Message(message) => message.replace_texts(replace),
            Self::Findings(found) => {
                for Finding { message, label, related, notes, help, .. } in found {
                    let texts = [message].into_iter().chain(label).chain(notes).chain(help);
                    (texts.chain(related.iter_mut().map(|(_, text)| text)))
                        .for_each(|text| text.replace_texts(replace));
                }
            }
        }
        self
    }
}

impl From<Finding> for Diagnostic {
    fn from(Finding { rule, message, span, label, related, notes, help }: Finding) -> Self {
        let found = Self::new(rules::named(&rule).unwrap_or(rules::STEP_FAILED), span, message);
        let found = Self { level: crate::diagnostic::Level::Error, label, notes, help, ..found };
        related.into_iter().fold(found, |found, (span, text)| found.related(span, text))
    }
}
