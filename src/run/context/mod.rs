//! A run, a workflow and a step in progress. What must outlive the process is in the [`State`].

mod budget;
mod describe;
mod guard;
mod handover;
mod pace;
mod report;
mod step;
mod workflow;

use std::cell::{OnceCell, Ref, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use super::host::{Host, Prompt, SaveError, Trigger};
use super::options::Options;
use super::state::{Address, State, Work};
use crate::event::{self, Event, EventKind, StepRef, Timestamp};
use crate::plan::Plan;
use crate::template::Engine;
#[cfg(feature = "temporal")]
pub use handover::Handover;
pub use step::StepRun;
pub use workflow::WorkflowRun;

pub struct Run<'a> {
    pub(super) plan: &'a Plan,
    pub(super) options: &'a Options,
    pub(super) host: Host<'a>,
    pub(super) state: RefCell<State>,
    pub(super) guard: guard::Guard<'a>,
    handovers: handover::Handovers,
    pace: pace::Pace,
    engine: Rc<Engine>,
    /// Renders each variable as its reference, for text that is only reported.
    masking_engine: OnceCell<Engine>,
    /// The work that has changed since the last save.
    unsaved: RefCell<BTreeSet<Address>>,
    /// The keys of the sessions that a step is using now.
    pub(super) locked_sessions: RefCell<BTreeSet<String>>,
    /// The prompts that nobody could answer.
    pub(super) unanswered: RefCell<Vec<Prompt>>,
}

impl<'a> Run<'a> {
    pub fn new(plan: &'a Plan, options: &'a Options, mut state: State, host: Host<'a>) -> Self {
        Self {
            plan,
            options,
            host,
            guard: guard::Guard::new(&plan.program, &mut state),
            state: RefCell::new(state),
            handovers: Default::default(),
            pace: Default::default(),
            engine: Rc::new(Engine::new(options.variables.clone())),
            masking_engine: OnceCell::new(),
            unsaved: RefCell::default(),
            locked_sessions: RefCell::default(),
            unanswered: RefCell::default(),
        }
    }

    /// Lets many runs of one plan compile its templates once.
    #[cfg(test)]
    pub fn with_engine(self, engine: Rc<Engine>) -> Self {
        Self { engine, ..self }
    }

    pub fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    pub(super) fn work(&self, address: &[String]) -> Ref<'_, Work> {
        Ref::map(self.state(), |state| state.root.at(address))
    }

    pub(super) fn edit<T>(&self, address: &Address, change: impl FnOnce(&mut Work) -> T) -> T {
        let mut unsaved = self.unsaved.borrow_mut();
        if self.host.store.is_some() && !unsaved.contains(address) {
            unsaved.insert(address.clone());
        }
        change(self.state.borrow_mut().root.at_mut(address))
    }

    /// A checkpoint that cannot be written is a warning: stopping would lose the work in hand.
    pub(super) async fn save(&self, step: &StepRef, trigger: Trigger<'_>) {
        let Some(store) = self.host.store.filter(|store| store.is_due(trigger)) else { return };
        let saved = store.save(&self.state(), &self.unsaved.take(), trigger);
        let saved = match saved {
            Ok(path) => store.sync().await.map(|()| path.to_string_lossy().into_owned()),
            Err(error) => Err(error),
        };
        let error_type = trigger.failure().map(|failure| failure.cause.error_type().to_owned());
        let trigger = trigger.name().to_owned();
        match saved {
            Ok(path) => self.emit(step, event::CheckpointSaved { trigger, error_type, path }),
            Err(SaveError { message, in_a_row: consecutive_failures }) => {
                if consecutive_failures == 1 {
                    self.emit(step, event::Warning { message: message.clone() });
                }
                self.emit(
                    step,
                    event::CheckpointSaveFailed {
                        trigger,
                        error_type,
                        message,
                        consecutive_failures,
                    },
                );
            }
        }
    }

    pub(super) fn emit(&self, step: &StepRef, kind: impl Into<EventKind>) {
        self.host.events.emit(Event { time: self.now(), step: step.clone(), kind: kind.into() });
    }

    pub(super) fn now(&self) -> Timestamp {
        self.host.effects.now()
    }

    fn masking_engine(&self) -> &Engine {
        let references =
            || self.options.variables.keys().map(|name| (name.clone(), format!("${{{name}}}")));
        self.masking_engine.get_or_init(|| Engine::new(references().collect()))
    }
}
