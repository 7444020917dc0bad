//! The host of a case's run: it answers from the case's mocks, and traces what the run does.

mod effects;
mod prompter;

use std::cell::{Ref, RefCell};
use std::collections::{BTreeSet, HashMap};

use super::clock::{RealTime, VirtualClock};
use super::mocks::{MockResult, Mocks};
use crate::diagnostic::Diagnostic;
use crate::event::{Event, EventKind, StepRef, StepRouted};
use crate::host::Local;
use crate::ir::{Exit, Program, Step, StepId, StepKind, WorkflowId};
use crate::run::EventSink;

pub struct MockHost<'a> {
    program: &'a Program,
    mocks: &'a Mocks,
    clock: &'a VirtualClock,
    /// There only if some step is to be real.
    local: Option<&'a Local<'a>>,
    /// Each workflow that is being run, by the calls that lead to it.
    frames: RefCell<HashMap<Vec<String>, MockFrame<'a>>>,
    /// The answers to the iteration limit that are still to be given.
    extra_iterations: RefCell<std::vec::IntoIter<u32>>,
    trace: RefCell<Trace>,
}

#[derive(Default)]
struct MockFrame<'a> {
    mocks: Option<&'a Mocks>,
    /// The calls that lead here.
    callers: Vec<StepId>,
    executions: HashMap<StepId, usize>,
    /// What each step, or each item of a group, is to give now.
    results: HashMap<(StepId, Option<String>), &'a MockResult>,
    /// The question that was last shown. Showing it again means that its answer was refused.
    question: Option<String>,
    /// Held while a wait is real.
    real_wait: Option<RealTime<'a>>,
}

#[derive(Default)]
pub struct Trace {
    /// The steps and groups that the root workflow started.
    pub path: Vec<StepId>,
    /// By the calls that lead to a step, and then the step.
    pub calls: HashMap<Vec<StepId>, Calls>,
    pub entered: BTreeSet<u32>,
    pub exits: BTreeSet<(u32, StepId, Exit)>,
    /// Scripted answers that the run would not take.
    pub refused: Vec<Diagnostic>,
}

#[derive(Default)]
pub struct Calls {
    pub count: usize,
    pub sent: Vec<String>,
}

impl<'a> MockHost<'a> {
    pub fn new(
        program: &'a Program,
        mocks: &'a Mocks,
        clock: &'a VirtualClock,
        local: Option<&'a Local<'a>>,
        extra_iterations: Vec<u32>,
    ) -> Self {
        let (frames, trace) = Default::default();
        let extra_iterations = RefCell::new(extra_iterations.into_iter());
        Self { program, mocks, clock, local, frames, extra_iterations, trace }
    }

    pub fn trace(&self) -> Ref<'_, Trace> {
        self.trace.borrow()
    }

    /// Chooses the step's result as it starts, so that items get theirs in the order of their source.
    fn begin(&self, step: &StepRef) {
        let (_, id) = ids(step);
        let result = self.frame(step, |frame| {
            let mocks = if step.path.is_empty() { Some(self.mocks) } else { frame.mocks };
            let executions = frame.executions.entry(id).or_default();
            let result = mocks.map_or(&MockResult::Default, |mocks| mocks.result(id, *executions));
            *executions += 1;
            frame.results.insert((id, step.item_key.clone()), result);
            frame.question = None;
            let is_real_wait =
                matches!((result, &self.step(step).kind), (MockResult::Real, StepKind::Wait(_)));
            frame.real_wait = is_real_wait.then(|| self.clock.real_time());
            result
        });
        let callers = self.lineage(step);
        self.trace.borrow_mut().calls.entry(callers.clone()).or_default().count += 1;
        // Each call of a sub-workflow starts its mocks afresh.
        if matches!(self.step(step).kind, StepKind::Call(_)) {
            let inside = [&step.path[..], &[step.slot()]].concat();
            let mocks = if let MockResult::Enter(mocks) = result { Some(mocks) } else { None };
            self.frames
                .borrow_mut()
                .insert(inside, MockFrame { mocks, callers, ..MockFrame::default() });
        }
    }

    /// The calls that lead to the step, and then the step.
    fn lineage(&self, step: &StepRef) -> Vec<StepId> {
        self.frame(step, |frame| [&frame.callers[..], &[ids(step).1]].concat())
    }

    fn frame<T>(&self, step: &StepRef, action: impl FnOnce(&mut MockFrame<'a>) -> T) -> T {
        action(self.frames.borrow_mut().entry(step.path.to_vec()).or_default())
    }

    fn result(&self, step: &StepRef) -> &'a MockResult {
        let key = (ids(step).1, step.item_key.clone());
        self.frame(step, |frame| frame.results.get(&key).copied()).unwrap_or(&MockResult::Default)
    }

    fn step(&self, step: &StepRef) -> &'a Step {
        let (workflow, id) = ids(step);
        &self.program[workflow][id]
    }

    fn note_sent(&self, step: &StepRef, text: String) {
        self.trace.borrow_mut().calls.entry(self.lineage(step)).or_default().sent.push(text);
    }
}

impl EventSink for MockHost<'_> {
    fn emit(&self, Event { step, kind, .. }: Event) {
        match kind {
            EventKind::StepStarted(_) => {
                self.begin(&step);
                let ((WorkflowId(workflow), id), mut trace) = (ids(&step), self.trace.borrow_mut());
                trace.entered.insert(workflow);
                trace.path.extend(step.parent_address().is_none().then_some(id));
            }
            EventKind::WaitCompleted(_) => self.frame(&step, |frame| frame.real_wait = None),
            EventKind::StepRouted(StepRouted { exit: Some(exit), .. }) => {
                let (WorkflowId(workflow), id) = ids(&step);
                self.trace.borrow_mut().exits.insert((workflow, id, exit));
            }
            EventKind::StepRetrying(retrying) => {
                let (WorkflowId(workflow), id) = ids(&step);
                self.trace.borrow_mut().exits.insert((workflow, id, Exit::Error(retrying.route)));
            }
            _ => {}
        }
    }
}

fn ids(step: &StepRef) -> (WorkflowId, StepId) {
    step.id.expect("only a step that is read from a log has none")
}
