//! One workflow being run. What it has done so far is in its [`Frame`].

use std::cell::{Cell, OnceCell, Ref};
use std::sync::Arc;

use super::{Run, StepRun};
use crate::event::{EventKind, StepRef, Timestamp};
use crate::ir::{StepId, Workflow, WorkflowId};
use crate::run::bindings::Env;
use crate::run::state::{Address, Frame};

pub struct WorkflowRun<'a> {
    pub run: &'a Run<'a>,
    pub id: WorkflowId,
    pub workflow: &'a Workflow,
    pub caller: Option<&'a StepRun<'a>>,
    pub address: Address,
    /// See [`StepRef::path`].
    pub path: Arc<Vec<String>>,
    pub started: Timestamp,
    /// The spend at which its budget was last reported as exceeded.
    pub(super) reported_usd: Cell<Option<f64>>,
    /// What the model calls under way are likely to cost, if its budget is enforced.
    pub(super) reserved_usd: Cell<f64>,
    /// Why its budget can no longer be kept, if a call could not be priced or counted.
    pub(super) uncounted: OnceCell<Uncounted>,
    /// How often each step is in the history. With `latest`, it spares every step a search.
    rounds: Vec<Cell<usize>>,
    latest: Cell<StepId>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) enum Uncounted {
    NoPrice(String),
    NoUsage(String),
}

impl<'a> WorkflowRun<'a> {
    pub fn new(run: &'a Run<'a>, id: WorkflowId, caller: Option<&'a StepRun<'a>>) -> Self {
        let workflow = &run.plan.program[id];
        let path = caller.map(|call| [&call.step_ref.path[..], &[call.step_ref.slot()]].concat());
        Self {
            run,
            id,
            workflow,
            caller,
            address: caller.map(|call| call.address.clone()).unwrap_or_default(),
            path: Arc::new(path.unwrap_or_default()),
            started: run.now(),
            reported_usd: Cell::default(),
            reserved_usd: Cell::default(),
            uncounted: OnceCell::new(),
            rounds: vec![Cell::new(0); workflow.steps.len()],
            latest: Cell::new(*workflow.entry),
        }
        .taken_over()
    }

    pub fn env(&self) -> Env<'a> {
        let Run { plan, options, engine, .. } = self.run;
        Env { plan, options, engine, workflow: self.workflow }
    }

    pub fn frame(&self) -> Ref<'a, Frame> {
        Ref::map(self.run.work(&self.address), |work| {
            work.frame().expect("it is made at the start")
        })
    }

    pub fn edit<T>(&self, change: impl FnOnce(&mut Frame) -> T) -> T {
        self.run.edit(&self.address, |work| change(work.frame_mut()))
    }

    pub fn count_round(&self, finished: StepId) {
        self.rounds[finished.index()].update(|rounds| rounds + 1);
        self.latest.set(finished);
    }

    /// Which execution of the step comes next, from 1.
    pub fn round_of(&self, id: StepId) -> usize {
        self.rounds[id.index()].get() + 1
    }

    pub fn find(&self, name: &str) -> Option<StepId> {
        if *self.workflow[self.latest.get()].name == name {
            return Some(self.latest.get());
        }
        self.workflow.named_steps().find(|(_, step)| *step.name == name).map(|(id, _)| id)
    }

    /// This workflow, then those that led to it, up to the root.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |it| it.caller.map(|call| call.parent))
    }

    /// The step at which the workflow stands.
    pub fn position(&self) -> StepId {
        self.frame().position().and_then(|name| self.find(name)).unwrap_or(*self.workflow.entry)
    }

    pub fn step_ref(&self, id: StepId) -> StepRef {
        let step = &self.workflow[id];
        let name = step.name.value.clone();
        let group = step.kind.is_group().then(|| name.clone());
        StepRef { path: self.path.clone(), name, group, item_key: None, id: Some((self.id, id)) }
    }

    /// Reports news of the whole workflow.
    pub fn emit(&self, kind: impl Into<EventKind>) {
        self.run.emit(&self.step_ref(self.position()), kind);
    }

    pub fn elapsed(&self) -> f64 {
        self.run.now().since(self.started).as_secs_f64()
    }
}
