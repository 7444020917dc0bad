//! One execution of a step, and what every kind of step needs to do its work.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;

use futures::future::LocalBoxFuture;

use super::{Run, WorkflowRun};
use crate::data::Data;
use crate::event::{self, Activity, EventKind, Spend, StepRef, Timestamp};
use crate::ir::scope::Scope;
use crate::ir::{Fields, Step, StepId, Template, check_output, error_kind};
use crate::run::bindings::{Bindings, Chance, Env, Item};
use crate::run::effect::{EffectError, EffectErrorKind, EffectId, FromResponse, Request, Response};
use crate::run::error::Raise;
use crate::run::failure::{Cause, Failure, Halt};
use crate::run::host::{Answer, Budget, Limited, Prompt, Reporter, Trigger};
use crate::run::state::{Address, Retries, Work};
use crate::source::Span;
use crate::template::Text;

pub struct StepRun<'a> {
    pub parent: &'a WorkflowRun<'a>,
    pub id: StepId,
    pub step: &'a Step,
    pub step_ref: StepRef,
    /// The group in which it runs.
    pub group: Option<&'a StepRun<'a>>,
    pub item: Option<&'a Item>,
    pub address: Address,
    pub started: Timestamp,
    /// Which retry it is; 0 at first.
    pub retry: u32,
    pub chance: Chance,
    /// Its own, and that of all that runs inside it.
    pub spent: Cell<Spend>,
    /// The model that was last asked, and then the one that answered.
    pub model: RefCell<Option<String>>,
    /// What it counts against the iteration limit.
    pub iterations: Cell<usize>,
    /// For a group: the entries of its body's `input_mapping` that are the same for all items, by index.
    pub shared_inputs: RefCell<HashMap<usize, Data>>,
}

impl<'a> StepRun<'a> {
    pub fn new(parent: &'a WorkflowRun<'a>, id: StepId) -> Self {
        Self::at(parent, id, parent.step_ref(id), &parent.address, &parent.workflow[id].name)
    }

    /// A member or an item of `group`, whose work is kept under `key`.
    pub fn in_group(group: &'a Self, id: StepId, key: &str, item: Option<&'a Item>) -> Self {
        let named = if item.is_some() { group.id } else { id };
        let step_ref = StepRef {
            group: group.step_ref.group.clone(),
            item_key: item.map(|item| item.key.clone()),
            id: Some((group.parent.id, id)),
            ..group.parent.step_ref(named)
        };
        Self {
            group: Some(group),
            item,
            ..Self::at(group.parent, id, step_ref, &group.address, key)
        }
    }

    fn at(
        parent: &'a WorkflowRun<'a>,
        id: StepId,
        step_ref: StepRef,
        under: &[String],
        key: &str,
    ) -> Self {
        let retry = parent.frame().retries.get(key).map_or(0, Retries::total);
        let place = if retry == 0 { key } else { &format!("{key} {retry}") };
        Self {
            parent,
            id,
            step: &parent.workflow[id],
            step_ref,
            group: None,
            item: None,
            address: [under, &[key.to_owned()]].concat(),
            started: parent.run.now(),
            retry,
            chance: Chance::at(&parent.frame(), place),
            spent: Cell::default(),
            model: RefCell::default(),
            iterations: Cell::new(1),
            shared_inputs: RefCell::default(),
        }
    }

    /// Makes it the step's next execution, which has its own time, chance and cost.
    pub fn restart(&mut self) {
        let under = &self.address[..self.address.len() - 1];
        let next = Self::at(self.parent, self.id, self.step_ref.clone(), under, self.key());
        *self = Self { group: self.group, item: self.item, ..next };
    }

    /// Tells it from the others that run in its workflow now.
    fn key(&self) -> &str {
        self.address.last().map_or("", String::as_str)
    }

    pub fn retries(&self) -> Retries {
        self.parent.frame().retries.get(self.key()).cloned().unwrap_or_default()
    }

    pub fn edit_retries(&self, change: impl FnOnce(&mut Retries)) {
        self.parent.edit(|frame| change(frame.retries.entry(self.key().to_owned()).or_default()));
    }

    /// Forgets its own, and for a group those of all that ran in it.
    pub fn forget_retries(&self) {
        let is_own = |key: &String| self.group.is_none() || key == self.key();
        // An edit of the frame saves all of it, which is too much for each item that fails.
        if self.parent.frame().retries.keys().any(is_own) {
            self.parent.edit(|frame| frame.retries.retain(|key, _| !is_own(key)));
        }
    }

    pub fn run(&self) -> &'a Run<'a> {
        self.parent.run
    }

    /// This step, then the groups and calls in which it runs.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |it| it.group.or(it.parent.caller))
    }

    /// Which execution of this step, or of its group, it is, from 1.
    pub fn round(&self) -> usize {
        self.parent.round_of(self.group.map_or(self.id, |group| group.id))
    }

    /// Asks the host. `name` tells the effect from the step's others.
    pub async fn perform<T: FromResponse>(
        &self,
        name: &str,
        request: Request,
    ) -> Result<T, EffectError> {
        expected(self.run().host.effects.perform(self.effect_id(name), request, self).await?)
    }

    pub async fn perform_until<T: FromResponse>(
        &self,
        deadline: Option<Timestamp>,
        name: &str,
        request: Request,
    ) -> Limited<T> {
        let (effects, id) = (self.run().host.effects, self.effect_id(name));
        let Limited { result, delay } = effects.perform_until(deadline, id, request, self).await;
        Limited { result: result.map(|result| expected(result?)), delay }
    }

    /// Asks a person. The step is suspended if nobody can answer now.
    pub async fn ask(&self, name: &str, prompt: Prompt) -> Result<Answer, Halt> {
        self.try_ask(name, &prompt).await.ok_or_else(|| {
            self.run().unanswered.borrow_mut().push(prompt);
            Halt::Suspended
        })
    }

    pub async fn try_ask(&self, name: &str, prompt: &Prompt) -> Option<Answer> {
        let answer = self.run().host.prompter.ask(self.effect_id(name), prompt).await;
        answer.filter(|answer| answer.picked.index < prompt.menu.choices.len().max(1))
    }

    /// A call or a group that has failed no longer waits for what was asked inside it.
    pub fn withdraw_questions(&self) {
        let address = self.step_ref.address();
        let is_inside = |prompt: &Prompt| {
            prompt.address.strip_prefix(&address).is_some_and(|rest| rest.starts_with(['/', '[']))
        };
        self.run().unanswered.borrow_mut().retain(|prompt| !is_inside(prompt));
    }

    fn effect_id(&self, name: &str) -> EffectId {
        let mut rounds: Vec<_> =
            self.lineage().filter(|it| it.group.is_none()).map(Self::round).collect();
        rounds.reverse();
        let mut retries: Vec<_> = self.lineage().map(|it| it.retry).collect();
        retries.reverse();
        EffectId { step: self.step_ref.clone(), rounds, retries, name: name.to_owned() }
    }

    /// How far the step had come before a resume.
    pub fn saved_work(&self) -> Work {
        self.run().work(&self.address).clone()
    }

    /// Saves how far the step has come, so that a resumed run goes on from there.
    pub async fn keep(&self, progress: Work) {
        self.run().edit(&self.address, |work| *work = progress);
        self.save(Trigger::Progress).await;
    }

    pub async fn save(&self, trigger: Trigger<'_>) {
        self.run().save(&self.step_ref, trigger).await;
    }

    pub fn read<T>(&self, scope: Scope, action: impl FnOnce(Bindings) -> T) -> T {
        let (frame, view) = (self.parent.frame(), self.parent.workflow.view(self.id, scope));
        let bindings = Bindings::new(self.parent.env(), &frame, view);
        action(Bindings {
            item: self.item,
            retry: self.retry,
            chance: Some(&self.chance),
            ..bindings
        })
    }

    pub fn render(&self, template: &Template) -> Result<String, Failure> {
        self.read(template.scope, |bindings| bindings.render(template))
    }

    pub fn render_optional(&self, template: Option<&Template>) -> Result<Option<String>, Failure> {
        template.map(|template| self.render(template)).transpose()
    }

    /// The text, and the same with `${NAME}` in place of each variable's value.
    pub fn render_and_mask(&self, template: &Template) -> Result<(String, String), Failure> {
        if !template.text.contains("${") {
            return self.render(template).map(|text| (text.clone(), text));
        }
        // It goes first and counts no draw, so that both get the same random numbers.
        let masked = self.read(template.scope, |bindings| {
            let env = Env { engine: self.run().masking_engine(), ..bindings.env };
            Bindings { env, chance: Some(&self.chance.clone()), ..bindings }.render(template)
        });
        Ok((self.render(template)?, masked?))
    }

    pub fn resolve(&self, text: &Text) -> String {
        text.resolve(&self.run().options.variables)
    }

    /// The directory of a model step or an mcp step.
    pub async fn working_dir(&self, setting: Option<&Template>) -> Result<PathBuf, Halt> {
        match setting {
            Some(template) => self.folder(template, "working_dir").await,
            None => Ok(self.run().options.directory.clone()),
        }
    }

    /// The folder that the template of `key` names, which must exist.
    pub async fn folder(&self, template: &Template, key: &str) -> Result<PathBuf, Halt> {
        let written = self.render_folder(template, key)?;
        let base = self.run().options.folder_of(self.parent.workflow);
        self.perform(key, Request::Folder { written, base }).await.map_err(|error| {
            let noun = key.replace("_dir", " directory");
            let message = format!("the {noun} of `{}`, {}", self.step_ref.slot(), error.message);
            Halt::of_effect(EffectError { message, ..error }, template.span).map_failure(|it| {
                it.note(format!("a relative `{key}` starts at the workflow's folder"))
                    .raising(Raise::of(error_kind::RENDER_FAILED, []))
            })
        })
    }

    /// An empty name would quietly put the step in another folder than the one that was meant.
    pub fn render_folder(&self, template: &Template, key: &str) -> Result<String, Failure> {
        let written = self.render(template)?;
        if written.trim().is_empty() && self.run().plan.program.runtime.refuses_empty_folders {
            let message = format!("the `{key}` of `{}` is empty", self.step_ref.slot());
            return Err(Failure::new(Cause::BadValue, template.span, message)
                .help("make it give a folder's path, or `.`"));
        }
        Ok(written)
    }

    pub fn check_output(&self, fields: &Fields, output: &Data) -> Result<(), Failure> {
        // Only declared fields are copied: a script's streams may be large.
        let declared = |_| {
            fields
                .iter()
                .filter_map(|(name, _)| Some((name.as_str(), output.get(name)?.to_value())))
        };
        let value =
            output.as_map().map_or_else(|| output.to_value(), |map| declared(map).collect());
        check_output(fields, &value).map_err(|problem| {
            let slot = self.step_ref.slot();
            self.invalid_output(format!(
                "the output of `{slot}` does not fit its schema: {problem}"
            ))
        })
    }

    pub fn invalid_output(&self, message: String) -> Failure {
        self.failure(Cause::BadValue, message).raising(Raise::of(error_kind::INVALID_OUTPUT, []))
    }

    pub fn failure(&self, cause: Cause, message: String) -> Failure {
        Failure::new(cause, self.span(), message)
    }

    pub fn span(&self) -> Span {
        self.step.name.span
    }

    pub fn emit(&self, kind: impl Into<EventKind>) {
        self.run().emit(&self.step_ref, kind);
    }

    pub fn notice(&self, message: String) {
        self.emit(event::Notice { message });
    }

    pub fn warn(&self, message: String) {
        self.emit(event::Warning { message });
    }

    pub fn elapsed(&self) -> f64 {
        self.run().now().since(self.started).as_secs_f64()
    }
}

fn expected<T: FromResponse>(response: Response) -> Result<T, EffectError> {
    T::from_response(response).ok_or_else(|| {
        EffectError::new(EffectErrorKind::Failed, "the host answered another request")
    })
}

impl Reporter for StepRun<'_> {
    fn report(&self, activity: Activity) {
        self.report_activity(activity);
    }
}

impl Budget for StepRun<'_> {
    fn may_spend(&self) -> LocalBoxFuture<'_, bool> {
        Box::pin(async { self.check_may_spend().is_ok() })
    }
}
