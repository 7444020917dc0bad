//! A model step with everything rendered, which may ask its model several times within one time limit.

use std::cell::{Cell, RefCell};

use super::seconds;
use crate::data::{Data, Map};
use crate::diagnostic::wording::and_list;
use crate::event::{self, Timestamp};
use crate::ir::{ClaudeCodeOptions, Field, Fields, Model, Tools, ValueKind, error_kind, shape};
use crate::run::context::StepRun;
use crate::run::effect::{
    EffectErrorKind, FollowUp, ModelRequest, ModelResponse, Request, RequestKind,
};
use crate::run::error::Raise;
use crate::run::failure::{Cause, Failure, Halt};
use crate::run::host::{Answer, Limited, Prompt};
use crate::source::{Span, Spanned};

pub struct Asker<'a> {
    pub this: &'a StepRun<'a>,
    pub step: &'a Model,
    pub request: ModelRequest,
    /// The step's own prompt, without instructions, skills or guidance.
    pub prompt: String,
    /// The one that gave the last answer, if a rerun is to continue it.
    pub conversation: RefCell<Option<Data>>,
    deadline: Cell<Option<Timestamp>>,
}

impl<'a> Asker<'a> {
    pub fn new(
        this: &'a StepRun<'a>,
        step: &'a Model,
        request: ModelRequest,
        prompt: String,
    ) -> Self {
        let deadline = step.timeout_seconds.map(|limit| this.run().now() + seconds(*limit));
        Self {
            this,
            step,
            request,
            prompt,
            conversation: RefCell::default(),
            deadline: deadline.into(),
        }
    }

    /// Asks for the step's output, with `addition` after its prompt.
    pub async fn ask(&self, name: &str, addition: &str) -> Result<Data, Halt> {
        let prompt = format!("{}{addition}", self.request.prompt);
        self.answer(name, ModelRequest { prompt, ..self.request.clone() }).await
    }

    /// Asks for the output again: in the same conversation if it was kept, or else in a new one.
    pub async fn follow_up(&self, name: &str, message: String) -> Result<Data, Halt> {
        let prompt = format!("{}\n\n{message}", self.request.prompt);
        let follow_up =
            self.conversation.take().map(|conversation| FollowUp { conversation, message });
        let request =
            ModelRequest { prompt, follow_up, keep_conversation: false, ..self.request.clone() };
        self.answer(name, request).await
    }

    async fn answer(&self, name: &str, mut request: ModelRequest) -> Result<Data, Halt> {
        let (this, step) = (self.this, self.step);
        let sent = request.follow_up.as_ref().map_or(&request.prompt, |it| &it.message);
        this.emit(event::AgentPromptRendered {
            rendered_prompt: sent.clone(),
            context_keys: this
                .read(step.prompt.scope, |it| it.names().map(str::to_owned).collect()),
            provider: Some(request.provider),
            model: request.model.clone(),
            system_prompt: request.system_prompt.clone(),
            step_prompt: (*sent != self.prompt).then(|| self.prompt.clone()),
        });
        let lock = step
            .session_key
            .as_ref()
            .map(|key| self.lock_session(&this.resolve(key)))
            .transpose()?;
        request.session =
            lock.as_ref().and_then(|it| this.run().state().totals.sessions.get(&it.key).cloned());
        let ModelResponse { answer, model, session, conversation } =
            self.send(name, request).await?;
        self.conversation.replace(conversation);
        if let Some((lock, id)) = lock.zip(session) {
            this.run().state.borrow_mut().totals.sessions.insert(lock.key.clone(), id);
        }
        this.model.replace(Some(model));
        this.emit(event::AgentAnswer { answer: answer.clone(), refused: None });
        let Some(fields) = answer.as_map() else {
            let keys = shape::raw_reply_keys(step.provider.name);
            return Ok(keys.map(|key| (key.to_owned(), answer.clone())).collect::<Map>().into());
        };
        self.warn_of_extra_fields(fields);
        Ok(answer)
    }

    /// Asks something about the step, outside its conversation and with no tools.
    pub async fn consult(&self, name: &str, question: Consultation) -> Result<Data, Halt> {
        let Consultation { kind, model, prompt, system_prompt, output } = question;
        let model = model.or_else(|| self.request.model.clone());
        let request = ModelRequest {
            kind,
            prompt,
            system_prompt,
            tier: self.request.tier.clone().filter(|_| model == self.request.model),
            model,
            output,
            tools: Tools::Only { names: Spanned::default(), inherited: false },
            effort: None,
            skills: Vec::new(),
            plugins: Vec::new(),
            keep_session: false,
            keep_conversation: false,
            settings_dir: None,
            claude_code: ClaudeCodeOptions::default(),
            ..self.request.clone()
        };
        let answered_by = self.this.model.take();
        let response = self.send(name, request).await;
        self.this.model.replace(answered_by);
        Ok(response?.answer)
    }

    pub async fn ask_person(&self, name: &str, prompt: &Prompt) -> Option<Answer> {
        self.off_the_clock(self.this.try_ask(name, prompt)).await
    }

    /// The time that `wait` takes does not count against the limit.
    async fn off_the_clock<T>(&self, wait: impl Future<Output = T>) -> T {
        let (run, began) = (self.this.run(), self.this.run().now());
        let value = wait.await;
        self.deadline.update(|deadline| Some(deadline? + run.now().since(began)));
        value
    }

    async fn send(&self, name: &str, request: ModelRequest) -> Result<ModelResponse, Halt> {
        let this = self.this;
        let _reservation = self.off_the_clock(this.reserve(&request)).await;
        this.require_price(request.provider, request.model.as_deref())?;
        this.model.replace(request.model.clone());
        let request = Request::Model(Box::new(request));
        let Limited { result, delay } =
            this.perform_until(self.deadline.get(), name, request).await;
        self.deadline.update(|deadline| Some(deadline? + delay));
        match result {
            Some(Ok(response)) => Ok(response),
            Some(Err(error)) => {
                if error.kind == EffectErrorKind::OverBudget {
                    this.check_may_spend()?;
                }
                Err(Halt::of_effect(error, this.span()))
            }
            None => {
                let limit = self.step.timeout_seconds.unwrap_or_default();
                this.emit(event::AgentTimeout { elapsed: this.elapsed(), timeout_seconds: *limit });
                let message = format!("`{}` timed out after {} s", this.step_ref.slot(), *limit);
                Err(this
                    .failure(Cause::StepTimeout, message)
                    .raising(Raise::timeout(*limit))
                    .related(limit.span, "the limit")
                    .into())
            }
        }
    }

    fn lock_session(&self, session_key: &str) -> Result<SessionLock<'a>, Failure> {
        let (this, key) =
            (self.this, format!("{session_key} in {}", self.request.working_dir.display()));
        if this.run().locked_sessions.borrow_mut().insert(key.clone()) {
            return Ok(SessionLock { this, key });
        }
        let message = format!(
            "another step is using the `session_key` `{session_key}` in the same directory"
        );
        Err(this
            .failure(Cause::Execution, message)
            .raising(Raise::of(error_kind::RENDER_FAILED, []))
            .help("give steps that run at the same time different keys"))
    }

    fn warn_of_extra_fields(&self, answer: &Map) {
        let is_declared =
            |name: &str| self.step.output.iter().flatten().any(|(declared, _)| **declared == name);
        let extra = and_list(answer.keys().filter(|name| !is_declared(name)));
        if !extra.is_empty() {
            let address = self.this.step_ref.address();
            self.this
                .warn(format!("`{address}` also answered with {extra}, which it does not declare"));
        }
    }
}

pub struct Consultation {
    pub kind: RequestKind,
    /// By default the step's.
    pub model: Option<String>,
    pub prompt: String,
    pub system_prompt: Option<String>,
    pub output: Option<Fields>,
}

/// The message of a failure that the step can do without. One that reaches a limit stops the step.
pub fn tolerate(halt: Halt) -> Result<String, Halt> {
    match halt {
        Halt::Failed(failure)
            if failure.cause != Cause::StepTimeout && failure.fatal_from_depth.is_none() =>
        {
            Ok(failure.diagnostic.message)
        }
        halt => Err(halt),
    }
}

/// An exclusive lock on a session.
struct SessionLock<'a> {
    this: &'a StepRun<'a>,
    key: String,
}

impl Drop for SessionLock<'_> {
    fn drop(&mut self) {
        self.this.run().locked_sessions.borrow_mut().remove(&self.key);
    }
}

/// A schema for a [`Consultation`]. Its arrays hold strings.
pub fn schema(fields: &[(&str, ValueKind)]) -> Fields {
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
