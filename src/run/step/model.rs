//! A model step: its prompt and settings, the call, then its dialog and its validator.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{Task, cut, dialog, seconds, validator};
use crate::diagnostic::wording::and_list;
use crate::event::{Activity, Event};
use crate::ir::{Field, Fields, Model, Setting, Tools, ValueKind, shape};
use crate::provider::{Answer, Reply, Request};
use crate::run::state::Work;
use crate::run::{Cause, Failure, Purpose};
use crate::source::{Span, Spanned};

/// A model step with everything rendered, which may be asked more than once.
pub(super) struct Asker<'a> {
    pub task: &'a Task<'a>,
    step: &'a Model,
    pub request: Request<'a>,
    /// The step's own prompt, without instructions or skills.
    pub prompt: &'a str,
}

pub async fn run(task: &Task<'_>, step: &Model) -> Result<Value, Failure> {
    let working_dir = task.working_dir(&step.working_dir)?;
    task.record_model_start(&working_dir);
    let skills =
        task.run().around.world.skills(step, &task.run().options.folder_of(task.site.workflow));
    let skills = skills.map_err(|problem| task.failure(Cause::Execution, problem))?;
    warn_of_large_skills(task, step, &skills.text);
    let (prompt, system_prompt) =
        (task.render(&step.prompt)?, task.render_optional(&step.system_prompt)?);
    let (message, model) = (message(task, &skills.text, &prompt), model_name(task, step)?);
    let report = |activity: Activity| {
        if let Activity::Spent { model, usage, cost_usd } = &activity {
            task.charge(step.provider.name, model, *usage, *cost_usd);
        }
        task.record_activity(&activity);
    };
    let request = Request {
        prompt: &message,
        system_prompt: system_prompt.as_deref(),
        model: model.as_deref(),
        output: step.output.as_ref(),
        tools: &step.tools,
        effort: setting(task, &step.effort, "`low`, `medium`, `high`, `xhigh` or `max`")?,
        context_tier: setting(task, &step.context_tier, "`default` or `long_context`")?,
        working_dir: &working_dir,
        max_agent_iterations: step.max_agent_iterations.map(|limit| limit.get()),
        max_session: step.max_session_seconds.map(|limit| seconds(*limit)),
        retry: step.retry.as_deref(),
        skills: &skills.folders,
        keep_session: step.session_key.is_some(),
        session: None,
        report: &report,
        may_spend: &|| true,
    };
    Asker { task, step, request, prompt: &prompt }.answer().await
}

impl Asker<'_> {
    async fn answer(&self) -> Result<Value, Failure> {
        let (task, step) = (self.task, self.step);
        let draft = match &*task.run().work(&task.address) {
            Work::Drafted(output) => Some(output.clone()),
            _ => None,
        };
        let mut output = match draft {
            Some(output) => output,
            None => self.ask("").await?,
        };
        if let Some(trigger) = step.dialog.as_ref().filter(|_| task.site.group.is_none()) {
            task.keep(Work::Drafted(output.clone()));
            output = dialog::offer(self, &task.resolve(trigger), output).await?;
        }
        if let Some(validator) = &step.validator {
            task.keep(Work::Drafted(output.clone()));
            output = validator::grade(self, validator, output).await;
        }
        Ok(output)
    }

    /// Asks for the step's output, with `addition` after its prompt.
    pub async fn ask(&self, addition: &str) -> Result<Value, Failure> {
        let (task, step) = (self.task, self.step);
        let prompt = format!("{}{addition}", self.request.prompt);
        let names: Vec<String> =
            task.read(step.prompt.scope, |reader| reader.names().map(str::to_owned).collect());
        task.tell(&Event::Prompt(self.prompt));
        task.record(
            "agent_prompt_rendered",
            json!({"rendered_prompt": prompt, "context_keys": names}),
        );

        let key = step.session_key.as_ref();
        let turn = key
            .map(|key| Turn::take(task, &task.resolve(key), self.request.working_dir))
            .transpose()?;
        let session =
            turn.as_ref().and_then(|turn| task.run().totals().sessions.get(&turn.key).cloned());
        let request =
            Request { prompt: &prompt, session: session.as_deref(), ..self.request.clone() };
        let reply = self.call(Purpose::Answer, &request).await?;
        if let (Some(turn), Some(id)) = (&turn, reply.session) {
            task.run().state.borrow_mut().totals.sessions.insert(turn.key.clone(), id);
        }
        task.model.set(Some(reply.model));
        Ok(match reply.answer {
            Answer::Text(text) => {
                shape::raw_reply_keys(step.provider.name).map(|key| (key, text.as_str())).collect()
            }
            Answer::Object(fields) => {
                self.warn_of_extra_fields(&fields);
                fields.into()
            }
        })
    }

    /// Asks something about the step, outside its conversation and with no tools.
    pub async fn consult(
        &self,
        purpose: Purpose,
        model: Option<&str>,
        prompt: &str,
        output: Option<&Fields>,
    ) -> Result<Answer, Failure> {
        let tools = Tools::Only { names: Spanned::default(), inherited: false };
        let request = Request {
            prompt,
            system_prompt: None,
            model: model.or(self.request.model),
            output,
            tools: &tools,
            effort: None,
            skills: &[],
            keep_session: false,
            ..self.request.clone()
        };
        Ok(self.call(purpose, &request).await?.answer)
    }

    async fn call(&self, purpose: Purpose, request: &Request<'_>) -> Result<Reply, Failure> {
        let task = self.task;
        let asking =
            task.run().around.world.model(&task.site, purpose, self.step.provider.name, request);
        let reply = match self.step.timeout_seconds {
            None => asking.await,
            Some(limit) => tokio::time::timeout(seconds(*limit), asking).await.map_err(|_| {
                task.record(
                    "agent_timeout",
                    json!({"elapsed": task.elapsed(), "timeout_seconds": *limit}),
                );
                let message = format!("`{}` timed out after {} s", task.site.slot(), *limit);
                task.failure(Cause::StepTimeout, message).related(limit.span, "the limit")
            })?,
        };
        reply.map_err(|failure| Failure::of_provider(failure, task.span()))
    }

    fn warn_of_extra_fields(&self, answer: &Map<String, Value>) {
        let is_declared =
            |name: &str| self.step.output.iter().flatten().any(|(declared, _)| **declared == name);
        let extra = and_list(answer.keys().filter(|name| !is_declared(name)));
        if !extra.is_empty() {
            let warning = format!(
                "`{}` also answered with {extra}, which it does not declare",
                self.task.site.label()
            );
            self.task.tell(&Event::Warning(&warning));
        }
    }
}

/// The right to speak in a kept conversation, which only one step can have at a time.
struct Turn<'a> {
    task: &'a Task<'a>,
    key: String,
}

impl<'a> Turn<'a> {
    fn take(task: &'a Task<'a>, session_key: &str, working_dir: &Path) -> Result<Self, Failure> {
        let key = format!("{session_key} in {}", working_dir.display());
        if task.run().busy_sessions.borrow_mut().insert(key.clone()) {
            return Ok(Self { task, key });
        }
        let message = format!(
            "another step is using the `session_key` `{session_key}` in the same directory"
        );
        Err(task
            .failure(Cause::Execution, message)
            .help("give steps that run at the same time different keys"))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.task.run().busy_sessions.borrow_mut().remove(&self.key);
    }
}

fn message(task: &Task, skills: &str, prompt: &str) -> String {
    let instructions = task.instance.instructions().unwrap_or_default();
    let guidance: String =
        task.run().state.borrow().guidance.iter().map(|text| format!("\n- {text}")).collect();
    let guidance = if guidance.is_empty() {
        guidance
    } else {
        format!("The user adds this guidance:{guidance}")
    };
    let parts = [&instructions, skills, prompt, &guidance];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn model_name(task: &Task, step: &Model) -> Result<Option<String>, Failure> {
    let own = task.render_optional(&step.model)?.map(|name| name.trim().to_owned());
    let shared =
        task.run().plan.program.runtime.default_model.as_ref().map(|name| task.resolve(name));
    let fallback =
        task.run().plan.program.runtime.provider_model(step.provider.name).map(str::to_owned);
    Ok([own, shared, fallback].into_iter().flatten().find(|name| !name.is_empty()))
}

fn setting<T: Copy + DeserializeOwned>(
    task: &Task,
    setting: &Option<Setting<T>>,
    choices: &str,
) -> Result<Option<T>, Failure> {
    match setting {
        None => Ok(None),
        Some(Setting::Fixed(value)) => Ok(Some(**value)),
        Some(Setting::Rendered(template)) => {
            let text = task.render(template)?;
            T::deserialize(Value::from(text.trim())).map(Some).map_err(|_| {
                let message =
                    format!("this gave `{}`, and it must give {choices}", cut(text.trim(), 80));
                Failure::new(Cause::BadValue, template.span, message)
            })
        }
    }
}

fn warn_of_large_skills(task: &Task, step: &Model, text: &str) {
    if let Some(limit) = step.skill_limits.warn_bytes.filter(|limit| text.len() as u64 > *limit) {
        task.record("skill_injection_warning", json!({
            "bytes": text.len(), "approx_tokens": text.len() / 4, "warn_bytes": limit, "provider": step.provider.name,
        }));
    }
}

/// A schema for [`Asker::consult`]. Its arrays hold strings.
pub(super) fn schema(fields: &[(&str, ValueKind)]) -> Fields {
    fn field(kind: ValueKind) -> Field {
        Field {
            kind,
            description: None,
            required: true,
            nullable: false,
            choices: Vec::new(),
            pattern: None,
            min_length: None,
            max_length: None,
            minimum: None,
            maximum: None,
            items: (kind == ValueKind::Array).then(|| Box::new(field(ValueKind::String))),
            properties: Vec::new(),
        }
    }
    fields
        .iter()
        .map(|&(name, kind)| (Spanned::new(name.to_owned(), Span::default()), field(kind)))
        .collect()
}
