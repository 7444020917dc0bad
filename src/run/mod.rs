//! The interpreter and its checkpoints.
//!
//! A [`Run`] holds one [`State`]. `workflow` is the main loop, `next` chooses each step from the
//! state alone, and `step` has a module for each kind. All that lies outside the process is reached
//! through [`World`] and [`Person`]. Whatever must be cancelled is dropped.

pub mod checkpoint;
mod failure;
pub mod inputs;
pub mod instructions;
mod limit;
mod live;
mod names;
mod next;
pub mod preflight;
mod pricing;
mod reads;
mod record;
pub mod servers;
mod state;
mod step;
mod trim;
mod workflow;
mod world;

use std::cell::{Ref, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::pin::pin;

use serde_json::{Map, Value, json};

use crate::event::{Event, Observer, Site};
use crate::ir::{Status, StepId, Workflow};
use crate::plan::Plan;
pub use crate::prompt::{Choice, Menu, Picked};
use crate::source::normalize;
use crate::template::{Engine, Variables};
use checkpoint::{Checkpoints, Trigger};
pub use failure::{Cause, Failure};
pub use live::Live;
use state::{Address, Work};
pub use state::{State, Totals};
pub use step::cut;
use workflow::Instance;
pub use world::{Launch, Person, Purpose, Skills, ToolUse, World};

/// What a run is given, apart from its inputs.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub run_id: String,
    /// The absolute folder of the root workflow or the plan.
    pub folder: PathBuf,
    /// The absolute directory of the process.
    pub directory: PathBuf,
    pub variables: Variables,
    /// Take each gate's first option, and ask nobody anything.
    pub skip_gates: bool,
    /// Laid over the root workflow's `metadata` in the log.
    pub metadata: Map<String, Value>,
    /// Where the events are logged, for the first of them to say.
    pub event_log: Option<PathBuf>,
}

/// All that a run touches.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub world: &'a dyn World,
    pub person: &'a dyn Person,
    pub observers: &'a [&'a dyn Observer],
    pub checkpoints: Option<&'a Checkpoints>,
}

/// How a workflow ended, short of a failure.
#[derive(Clone, Debug)]
pub struct Ending {
    pub output: Map<String, Value>,
    pub terminated: Option<Termination>,
}

#[derive(Clone, Debug)]
pub struct Termination {
    pub step: StepId,
    pub status: Status,
    pub reason: String,
}

pub struct Run<'a> {
    plan: &'a Plan,
    options: &'a Options,
    around: Surroundings<'a>,
    engine: Engine,
    state: RefCell<State>,
    /// The work that has changed since the last save.
    unsaved: RefCell<BTreeSet<Address>>,
    /// The conversations in which a step is speaking now.
    busy_sessions: RefCell<BTreeSet<String>>,
}

impl<'a> Run<'a> {
    pub fn new(
        plan: &'a Plan,
        options: &'a Options,
        state: State,
        around: Surroundings<'a>,
    ) -> Self {
        Self {
            plan,
            options,
            around,
            engine: Engine::new(options.variables.clone()),
            state: RefCell::new(state),
            unsaved: RefCell::default(),
            busy_sessions: RefCell::default(),
        }
    }

    /// Runs until the workflow ends or fails, or `stop` is ready. Time limits need a tokio runtime.
    pub async fn execute(&self, stop: impl Future<Output = ()>) -> Result<Ending, Failure> {
        let root = Instance::root(self);
        let mut work = pin!(async {
            let outcome = root.execute(stop).await;
            if let Err(failure) = &outcome {
                self.save(&root.site(), Trigger::Failure(failure));
            }
            outcome
        });
        std::future::poll_fn(|context| {
            let progress = work.as_mut().poll(context);
            self.around.observers.iter().for_each(|observer| observer.flush());
            progress
        })
        .await
    }

    pub fn totals(&self) -> Ref<'_, Totals> {
        Ref::map(self.state.borrow(), |state| &state.totals)
    }

    fn edit<T>(&self, address: &Address, change: impl FnOnce(&mut Work) -> T) -> T {
        let mut unsaved = self.unsaved.borrow_mut();
        if self.around.checkpoints.is_some() && !unsaved.contains(address) {
            unsaved.insert(address.clone());
        }
        change(self.state.borrow_mut().root.at_mut(address))
    }

    fn work(&self, address: &[String]) -> Ref<'_, Work> {
        Ref::map(self.state.borrow(), |state| state.root.at(address))
    }

    /// A checkpoint that cannot be written is a warning: stopping would lose the work in hand.
    fn save(&self, site: &Site, trigger: Trigger) {
        let Some(checkpoints) = self.around.checkpoints.filter(|store| store.is_due(trigger))
        else {
            return;
        };
        let saved = checkpoints.save(&self.state.borrow(), &self.unsaved.take(), trigger);
        let error_type = trigger.failure().map(|failure| failure.cause.error_type());
        let mut data =
            json!({"agent_name": site.name(), "trigger": trigger.name(), "error_type": error_type});
        match saved {
            Ok(path) => {
                data["path"] = path.to_string_lossy().into();
                self.tell(site, &Event::Record("checkpoint_saved", &data));
            }
            Err(unsaved) => {
                if unsaved.in_a_row == 1 {
                    self.tell(site, &Event::Warning(&unsaved.message));
                }
                data["message"] = unsaved.message.into();
                data["consecutive_failures"] = unsaved.in_a_row.into();
                self.tell(site, &Event::Record("checkpoint_save_failed", &data));
            }
        }
    }

    fn tell(&self, site: &Site, event: &Event) {
        self.around.observers.iter().for_each(|observer| observer.see(site, event));
    }
}

impl Options {
    /// The absolute path of a workflow's file.
    pub fn file_of(&self, workflow: &Workflow) -> PathBuf {
        normalize(&self.folder.join(&workflow.path))
    }

    pub fn folder_of(&self, workflow: &Workflow) -> PathBuf {
        let mut folder = self.file_of(workflow);
        folder.pop();
        folder
    }
}

impl Ending {
    /// The failure that a `terminate` step with `status: failed` stands for.
    pub fn failure(&self, workflow: &Workflow) -> Option<Failure> {
        let end = self.terminated.as_ref().filter(|end| end.status == Status::Failed)?;
        let name = &workflow[end.step].name;
        let message = format!("`{}` ended the workflow as failed: {}", name.value, end.reason);
        Some(Failure::new(Cause::Terminated, name.span, message))
    }
}

/// A path as a workflow writes it: under `~`, or relative to `folder`.
fn locate(written: &Path, folder: &Path) -> PathBuf {
    normalize(&match (written.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(written),
    })
}
