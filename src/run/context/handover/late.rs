//! Reports that reach a model step after it was cancelled, as those of another machine can.
//! They may hold requests that were paid for.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::event::{Activity, StepRef};
use crate::ir::{StepId, StepKind, WorkflowId};
use crate::run::bindings::Chance;
use crate::run::context::{Run, StepRun, WorkflowRun};
use crate::run::state::Address;

/// By address. None is kept until the host asks for that.
#[derive(Default)]
pub struct ClosedSteps(RefCell<Option<HashMap<String, Vec<ClosedStep>>>>);

/// A model step comes last in its list, after the calls and groups in which it ran.
struct ClosedStep {
    workflow: WorkflowId,
    id: StepId,
    step_ref: StepRef,
    address: Address,
    chance: Chance,
    model: Option<String>,
}

impl ClosedSteps {
    pub fn add(&self, step: &StepRun) {
        if let (Some(closed), StepKind::Model(_)) = (&mut *self.0.borrow_mut(), &step.step.kind) {
            let mut lineage = Vec::from_iter(step.lineage().map(ClosedStep::of));
            lineage.reverse();
            closed.insert(step.step_ref.address(), lineage);
        }
    }
}

#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
impl Run<'_> {
    /// From now on, [`Self::report_late`] reaches only the steps that close after this call.
    pub fn renew_closed_steps(&self) {
        self.handovers.closed.0.replace(Some(HashMap::new()));
    }

    pub fn report_late(&self, step: &StepRef, activity: Activity) {
        let closed = self.handovers.closed.0.borrow();
        if let Some(lineage) = closed.as_ref().and_then(|it| it.get(&step.address())) {
            report(&WorkflowRun::new(self, WorkflowId::ROOT, None), None, lineage, activity);
        }
    }
}

/// Enters each step of the lineage again, since prices and budgets are those of the workflows on the way.
fn report(
    parent: &WorkflowRun,
    group: Option<&StepRun>,
    lineage: &[ClosedStep],
    activity: Activity,
) {
    let [closed, inner @ ..] = lineage else { return };
    let step = closed.reopen(parent, group);
    match inner.first() {
        None => step.report_activity(activity),
        Some(_) if step.step.kind.is_group() => report(parent, Some(&step), inner, activity),
        Some(next) => {
            report(&WorkflowRun::new(parent.run, next.workflow, Some(&step)), None, inner, activity)
        }
    }
}

impl ClosedStep {
    fn of(step: &StepRun) -> Self {
        Self {
            workflow: step.parent.id,
            id: step.id,
            step_ref: step.step_ref.clone(),
            address: step.address.clone(),
            chance: step.chance.clone(),
            model: step.model.borrow().clone(),
        }
    }

    fn reopen<'a>(
        &self,
        parent: &'a WorkflowRun<'a>,
        group: Option<&'a StepRun<'a>>,
    ) -> StepRun<'a> {
        StepRun {
            parent,
            id: self.id,
            step: &parent.workflow[self.id],
            step_ref: self.step_ref.clone(),
            group,
            item: None,
            address: self.address.clone(),
            started: parent.run.now(),
            retry: 0,
            chance: self.chance.clone(),
            spent: Default::default(),
            model: self.model.clone().into(),
            iterations: Default::default(),
            shared_inputs: Default::default(),
        }
    }
}
