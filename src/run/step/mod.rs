//! Running one step, whatever its kind.

mod call;
mod dialog;
mod gate;
mod group;
mod model;
mod questions;
mod script;
mod set;
mod terminate;
mod tool;
mod validator;
mod wait;

use std::borrow::Cow;
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::checkpoint::Trigger;
use super::names::{Reader, shown_keys};
use super::state::{Address, Work};
use super::workflow::Instance;
use super::{Cause, Failure, Run, locate};
use crate::event::{Event, Site, Spend};
use crate::ir::scope::Scope;
use crate::ir::{
    ContextMode, DataPath, Fields, PathRoot, StepId, StepKind, Template, check_output,
};
use crate::source::Span;
use crate::template::Text;

/// One execution of a step.
pub struct Task<'a> {
    pub instance: &'a Instance<'a>,
    pub site: Site<'a>,
    pub item: Option<&'a Item>,
    group: Option<&'a Task<'a>>,
    pub address: Address,
    pub started: Instant,
    /// Its own, and that of all that runs inside it.
    pub spent: Cell<Spend>,
    /// The model that answered.
    pub model: Cell<Option<String>>,
    /// What it counts against the iteration limit.
    pub iterations: Cell<usize>,
}

/// One element of a for_each's source.
pub struct Item {
    pub index: usize,
    pub key: String,
    pub value: Value,
}

impl<'a> Task<'a> {
    /// Does the step's work, and gives its output.
    pub async fn perform(&self) -> Result<Value, Failure> {
        self.record_start();
        let outcome = self.dispatch().await;
        match &outcome {
            Ok(output) => self.record_finish(output),
            Err(failure) => self.record_failure(failure),
        }
        outcome
    }

    // The large futures are boxed, so that a small step does not have to move them.
    async fn dispatch(&self) -> Result<Value, Failure> {
        self.require_listed_inputs()?;
        if self.reaches_outside() {
            self.run().save(&self.site, Trigger::Start);
        }
        match &self.site.step().kind {
            StepKind::Model(model) => Box::pin(model::run(self, model)).await,
            StepKind::Script(script) => Box::pin(script::run(self, script)).await,
            StepKind::Set(set) => set::run(self, set),
            StepKind::Wait(wait) => wait::run(self, wait).await,
            StepKind::Gate(gate) => gate::run(self, gate).await,
            StepKind::Questions(questions) => Box::pin(questions::run(self, questions)).await,
            StepKind::Call(call) => Box::pin(call::run(self, call)).await,
            StepKind::Tool(call) => Box::pin(tool::run(self, call)).await,
            StepKind::Terminate(terminate) => terminate::run(self, terminate),
            StepKind::Parallel(group) => Box::pin(group::parallel(self, group)).await,
            StepKind::ForEach(group) => Box::pin(group::for_each(self, group)).await,
        }
    }

    pub fn alone(instance: &'a Instance<'a>, id: StepId) -> Self {
        let site = instance.site_of(id);
        Self::new(instance, site, [&instance.address[..], &[site.name().to_owned()]].concat())
    }

    fn new(instance: &'a Instance<'a>, site: Site<'a>, address: Address) -> Self {
        Self {
            instance,
            site,
            item: None,
            group: None,
            address,
            started: Instant::now(),
            spent: Cell::default(),
            model: Cell::default(),
            iterations: Cell::new(1),
        }
    }

    /// The group or the call in which it runs.
    pub fn parent(&self) -> Option<&Task<'a>> {
        self.group.or(self.instance.caller)
    }

    /// Saves a checkpoint, unless the result could be worked out again from the last one.
    pub fn save_result(&self) {
        if self.reaches_outside() {
            self.save();
        }
    }

    fn reaches_outside(&self) -> bool {
        use StepKind::*;
        match self.site.step().kind {
            Model(_) | Script(_) | Wait(_) | Gate(_) | Questions(_) | Tool(_) => true,
            Set(_) | Terminate(_) | Call(_) | Parallel(_) | ForEach(_) => false,
        }
    }

    fn save(&self) {
        self.run().save(&self.site, Trigger::Progress);
    }

    /// Saves how far the step has come, so that a resumed run goes on from there.
    fn keep(&self, progress: Work) {
        self.run().edit(&self.address, |work| *work = progress);
        self.save();
    }

    fn require_listed_inputs(&self) -> Result<(), Failure> {
        if self.instance.workflow.context.mode != ContextMode::Explicit {
            return Ok(());
        }
        self.read(Scope::Full, |reader| {
            for path in self.site.step().input.iter().filter(|it| !it.optional).map(|it| &it.path) {
                let result = match *path.root {
                    PathRoot::Step(id) => reader.frame.results.get(&*self.site.workflow[id].name),
                    PathRoot::Inputs => None,
                };
                let keys = result.map_or(&path.keys[..], |result| shown_keys(result, &path.keys));
                let found = reader.follow(&DataPath { keys: keys.to_vec(), ..*path });
                found.map_err(|failure| {
                    failure.help("end the entry with `?` if it may be absent")
                })?;
            }
            Ok(())
        })
    }

    fn read<T>(&self, scope: Scope, action: impl FnOnce(Reader) -> T) -> T {
        let (frame, view) = (self.instance.frame(), self.site.workflow.view(self.site.id, scope));
        action(Reader { item: self.item, ..self.instance.reader(&frame, view) })
    }

    fn render(&self, template: &Template) -> Result<String, Failure> {
        self.read(template.scope, |reader| reader.render(template))
    }

    fn render_optional(&self, template: &Option<Template>) -> Result<Option<String>, Failure> {
        template.as_ref().map(|template| self.render(template)).transpose()
    }

    fn resolve(&self, text: &Text) -> String {
        text.resolve(&self.run().options.variables)
    }

    /// The directory of a model step or an mcp step.
    fn working_dir(&self, setting: &Option<Template>) -> Result<PathBuf, Failure> {
        let options = self.run().options;
        let Some(template) = setting else { return Ok(options.directory.clone()) };
        let path =
            locate(Path::new(&self.render(template)?), &options.folder_of(self.site.workflow));
        if self.run().around.world.is_folder(&path) {
            return Ok(path);
        }
        let message = format!(
            "the working directory of `{}`, `{}`, is not a folder",
            self.site.slot(),
            path.display()
        );
        Err(Failure::new(Cause::Execution, template.span, message)
            .note("a relative `working_dir` starts at the workflow's folder"))
    }

    fn check_output(&self, fields: &Fields, output: &Value) -> Result<(), Failure> {
        check_output(fields, output).map_err(|problem| {
            let message =
                format!("the output of `{}` does not fit its schema: {problem}", self.site.slot());
            self.failure(Cause::BadValue, message)
        })
    }

    fn failure(&self, cause: Cause, message: String) -> Failure {
        Failure::new(cause, self.span(), message)
    }

    fn span(&self) -> Span {
        self.site.step().name.span
    }

    fn run(&self) -> &'a Run<'a> {
        self.instance.run
    }

    pub fn tell(&self, event: &Event) {
        self.run().tell(&self.site, event);
    }

    pub fn elapsed(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// Which execution of this step it is, from 1.
    pub fn round(&self) -> usize {
        self.instance.round_of(self.site.group.unwrap_or(self.site.id))
    }
}

/// `text`, or its first `characters` and an ellipsis.
pub fn cut(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// A limit too long to count is as good as none.
fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}
