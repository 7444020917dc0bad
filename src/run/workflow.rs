//! The main loop, for the root workflow and for each call of another.

use std::cell::{Cell, Ref};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::names::Reader;
use super::next::{self, Next};
use super::state::{Address, Frame};
use super::step::Task;
use super::{Cause, Ending, Failure, Run, inputs, trim};
use crate::event::{Event, Site};
use crate::ir::scope::{OUTPUT, View};
use crate::ir::{StepId, Workflow, WorkflowId};

/// One workflow being run. What it has done so far is in its [`Frame`].
pub struct Instance<'a> {
    pub run: &'a Run<'a>,
    pub id: WorkflowId,
    pub workflow: &'a Workflow,
    pub caller: Option<&'a Task<'a>>,
    pub address: Address,
    /// See [`Site::path`].
    pub path: Vec<String>,
    pub started: Instant,
    /// The spend at which an audited budget was last reported.
    pub reported_usd: Cell<f64>,
    /// How often each step is in the history. With `latest`, it spares every step a search.
    rounds: Vec<Cell<usize>>,
    latest: Cell<StepId>,
}

impl<'a> Instance<'a> {
    /// Runs to the end, unless the time runs out or `stop` is ready first.
    pub async fn execute(&self, stop: impl Future<Output = ()>) -> Result<Ending, Failure> {
        let variables = &self.run.options.variables;
        self.edit(|frame| inputs::fill(&mut frame.inputs, self.workflow, variables));
        for id in self.frame().history.iter().filter_map(|name| self.find(name)) {
            self.count(id);
        }
        self.record_start();
        let limit = self.workflow.limits.timeout_seconds;
        let deadline = async {
            let Some(limit) = limit else { return std::future::pending().await };
            tokio::time::sleep(Duration::from_secs(*limit)).await;
            limit
        };
        let outcome = tokio::select! {
            biased;
            () = stop => Err(self.interrupted()),
            limit = deadline => Err(self.out_of_time(limit)),
            outcome = self.steps() => outcome,
        };
        self.record_end(&outcome);
        outcome
    }

    async fn steps(&self) -> Result<Ending, Failure> {
        loop {
            self.check_budget()?;
            let (left, next) = next::choose(self, &self.frame())?;
            if let Some(left) = left {
                self.record_route(left);
            }
            match next {
                Next::Step(id) => self.step(id).await?,
                Next::End(end) => return next::result(self, &self.frame(), end),
            }
            // Steps that never wait must still let a signal or a timer through.
            tokio::task::coop::consume_budget().await;
        }
    }

    async fn step(&self, id: StepId) -> Result<(), Failure> {
        let step = &self.workflow[id];
        self.edit(|frame| {
            if frame.current.as_ref() != Some(&step.name) {
                frame.current = Some(step.name.value.clone());
                frame.work = Default::default();
            }
        });
        self.check_iterations(id).await?;
        trim::fit(self);
        let task = Task::alone(self, id);
        let output = task.perform().await?;
        self.edit(|frame| {
            frame.iterations += task.iterations.get();
            let result = if step.kind.is_group() { output } else { wrapped(output) };
            frame.results.insert(step.name.value.clone(), result);
            frame.history.extend(frame.current.take());
            frame.work = Default::default();
        });
        self.count(id);
        task.save_result();
        Ok(())
    }

    pub fn root(run: &'a Run<'a>) -> Self {
        Self::new(run, WorkflowId::ROOT, None)
    }

    pub fn new(run: &'a Run<'a>, id: WorkflowId, caller: Option<&'a Task<'a>>) -> Self {
        let path = caller.map(|task| [task.site.path, &[task.site.slot()]].concat());
        Self {
            run,
            id,
            workflow: &run.plan.program[id],
            caller,
            address: caller.map(|task| task.address.clone()).unwrap_or_default(),
            path: path.unwrap_or_default(),
            started: Instant::now(),
            reported_usd: Cell::new(0.0),
            rounds: vec![Cell::new(0); run.plan.program[id].steps.len()],
            latest: Cell::new(*run.plan.program[id].entry),
        }
    }

    pub fn frame(&self) -> Ref<'a, Frame> {
        Ref::map(self.run.work(&self.address), |work| work.frame().expect("`execute` has made it"))
    }

    pub fn edit<T>(&self, change: impl FnOnce(&mut Frame) -> T) -> T {
        self.run.edit(&self.address, |work| change(work.frame_mut()))
    }

    pub fn reader<'r>(&'r self, frame: &'r Frame, view: View<'r>) -> Reader<'r> {
        Reader { instance: self, frame, view, item: None, own: None }
    }

    fn count(&self, finished: StepId) {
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
    pub fn lineage(&self) -> impl Iterator<Item = &Instance<'a>> {
        std::iter::successors(Some(self), |instance| instance.caller.map(|task| task.instance))
    }

    /// Where the workflow stands.
    pub fn site(&self) -> Site<'_> {
        let id = self.frame().position().and_then(|name| self.find(name));
        self.site_of(id.unwrap_or(*self.workflow.entry))
    }

    pub fn site_of(&self, id: StepId) -> Site<'_> {
        let Self { id: workflow_id, workflow, .. } = *self;
        Site { workflow_id, workflow, id, group: None, item_key: None, path: &self.path }
    }

    fn record_route(&self, left: next::Left) {
        let site = self.site_of(left.from);
        self.run.tell(&site, &Event::Routed { way: left.way, to: left.to });
        if left.is_logged {
            let data = json!({"from_agent": site.name(), "to_agent": site.target(left.to)});
            self.run.tell(&site, &Event::Record("route_taken", &data));
        }
    }

    fn interrupted(&self) -> Failure {
        let name = &self.site().step().name;
        Failure::new(
            Cause::Interrupted,
            name.span,
            format!("the run was stopped at `{}`", name.value),
        )
        .detail("stopped_by_user", true)
    }
}

/// A step's output as templates see it.
pub fn wrapped(output: Value) -> Value {
    Value::Object([(OUTPUT.to_owned(), output)].into_iter().collect())
}
