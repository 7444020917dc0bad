//! `restart: {mode: fail}`: finding the steps that a resumed run may not repeat.

use super::state::{Frame, State, Work};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Callee, Program, RestartMode, Step, StepKind, Workflow};

/// One finding for each such step that began and has no result in `state`.
pub fn refusals(program: &Program, state: &State) -> Vec<Diagnostic> {
    let mut search = Search { program, found: Vec::new() };
    state.root.frame().into_iter().for_each(|frame| search.workflow(program.root(), frame));
    search.found
}

struct Search<'a> {
    program: &'a Program,
    found: Vec<Diagnostic>,
}

impl Search<'_> {
    fn workflow(&mut self, workflow: &Workflow, frame: &Frame) {
        let current = frame.current.as_ref().map(|name| (name, &frame.work));
        let displaced = frame.displaced.as_ref().map(|(name, work)| (name, work));
        for (name, work) in current.into_iter().chain(displaced) {
            if let Some((_, step)) = workflow.named_steps().find(|(_, step)| *step.name == *name) {
                self.step(workflow, step, work);
            }
        }
    }

    fn step(&mut self, workflow: &Workflow, step: &Step, work: &Work) {
        match work {
            Work::Failed { failure, work, .. } if failure.is_unabsorbed => {
                return self.step(workflow, step, work);
            }
            Work::Fresh | Work::Done(_) | Work::Failed { .. } => return,
            _ => {}
        }
        let is_new = || self.found.iter().all(|found| found.span != step.name.span);
        if *step.execution.restart == RestartMode::Fail && is_new() {
            self.found.push(refusal(step));
        }
        match (&step.kind, work) {
            (StepKind::Call(call), Work::Workflow(frame)) => {
                if let Callee::Local(id) = *call.callee {
                    self.workflow(&self.program[id], frame);
                }
            }
            (StepKind::ForEach(group), Work::Group(items)) => {
                items.values().for_each(|item| self.step(workflow, &workflow[group.body], item));
            }
            (StepKind::Parallel(group), Work::Group(parts)) => {
                for member in group.members.iter().map(|member| &workflow[**member]) {
                    let is_own =
                        |key: &str| key.rsplit_once(':').is_some_and(|it| it.0 == *member.name);
                    for (_, part) in parts.iter().filter(|(key, _)| is_own(key)) {
                        self.step(workflow, member, part);
                    }
                }
            }
            _ => {}
        }
    }
}

fn refusal(step: &Step) -> Diagnostic {
    let message = format!("`{}` began and saved no result, and it may not run again", *step.name);
    Diagnostic::new(rules::RESTART_REFUSED, step.name.span, message)
        .label("it may have done all, some or none of its work")
        .related(step.execution.restart.span, "this forbids a second try")
        .help("see what it did; to run it again, change the mode to `rerun` and resume")
}
