//! What reaches a run from outside: answers to its open questions, guidance, and news of its effects.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;

use futures::future::LocalBoxFuture;
use indexmap::IndexMap;

use super::scheduler::wait_for;
use crate::event::{AnswerOrigin, OpenQuestion, QuestionKind, Texts};
use crate::host::{Mask, answers, digest_of};
use crate::run::effect::EffectId;
use crate::run::{Answer, Prompt, Prompter};
use crate::temporal::message::Reply;
use crate::temporal::payload::Payload;

/// Refuses an answer that comes before an execution has asked its questions again. It may be sent again.
pub const NOT_READY: &str = "the run is not ready for answers yet";

const ANSWERED: &str = "that question has been answered already";

#[derive(Default)]
pub struct Inbox {
    pub guidance: RefCell<Vec<String>>,
    pub news: RefCell<Vec<Vec<Payload>>>,
    pub verdicts: RefCell<HashMap<String, bool>>,
    /// Set once the interpreter runs.
    pub mask: OnceCell<Mask>,
    /// By id.
    open: RefCell<IndexMap<String, (Prompt, OpenQuestion)>>,
    answers: RefCell<HashMap<String, Option<Answer>>>,
    /// A question that does not take its answer is asked again, and must then have another id.
    times_asked: RefCell<HashMap<String, usize>>,
    has_changed: Cell<bool>,
}

/// Closes a question, also when its step is cancelled.
struct Closer<'a>(&'a Inbox, &'a str);

impl Inbox {
    /// The id of the question that `reply` answers, and its answer.
    pub fn check(&self, reply: &Reply) -> Result<(String, Option<Answer>), String> {
        let (mask, open) = (self.mask.get().ok_or(NOT_READY)?, self.open.borrow());
        match reply {
            Reply::Picked { prompt_id, picked } => {
                let (prompt, _) = open.get(prompt_id).ok_or(ANSWERED)?;
                let fits = picked.as_ref().map_or(prompt.kind == QuestionKind::Dialog, |picked| {
                    picked.index < prompt.menu.choices.len().max(1)
                });
                let origin = AnswerOrigin::Terminal;
                let answer = picked.clone().map(|picked| Answer { picked, origin });
                fits.then(|| (prompt_id.clone(), answer)).ok_or("that is no option".into())
            }
            Reply::Named(named) => {
                let shown = Vec::from_iter(open.values().map(|(_, shown)| shown.clone()));
                let address = answers::find(&named.agent_name, &shown)?;
                let is_meant = |id: &String| named.prompt_id.as_ref().is_none_or(|it| it == id);
                let (id, (prompt, _)) = (open.iter())
                    .find(|(id, (_, shown))| shown.step == address && is_meant(id))
                    .ok_or(ANSWERED)?;
                let origin = match named.source {
                    Some(AnswerOrigin::Command) => AnswerOrigin::Command,
                    _ => AnswerOrigin::Page,
                };
                let answer = named.reply().to(prompt, origin);
                Ok((id.clone(), Some(answer.map_err(|it| mask.secrets().redact(&it))?)))
            }
        }
    }

    pub fn answer(&self, reply: &Reply) -> Result<(), String> {
        let (id, answer) = self.check(reply)?;
        self.open.borrow_mut().shift_remove(&id);
        self.answers.borrow_mut().insert(id, answer);
        Ok(())
    }

    /// The open questions with their ids, if they have changed since the last call.
    pub fn changed_questions(&self) -> Option<Vec<(String, OpenQuestion)>> {
        let open = self.open.borrow();
        let all = || open.iter().map(|(id, (_, shown))| (id.clone(), shown.clone())).collect();
        self.has_changed.take().then(all)
    }

    /// It is the same on every worker, and after a handover.
    fn name(&self, EffectId { step, rounds, retries, name }: &EffectId, address: &str) -> String {
        let asked = serde_json::json!([step.id, rounds, retries, name, address]).to_string();
        let mut times_asked = self.times_asked.borrow_mut();
        let times = times_asked.entry(asked.clone()).or_default();
        *times += 1;
        digest_of(format_args!("{asked}{times}"))
    }
}

impl Prompter for Inbox {
    fn ask<'a>(&'a self, id: EffectId, prompt: &'a Prompt) -> LocalBoxFuture<'a, Option<Answer>> {
        Box::pin(async move {
            let mut shown = prompt.describe();
            shown.replace_texts(&|text| self.mask.get()?.secrets().mask(text));
            let id = self.name(&id, &shown.step);
            self.open.borrow_mut().insert(id.clone(), (prompt.clone(), shown));
            self.has_changed.set(true);
            let _closer = Closer(self, &id);
            wait_for(|| self.answers.borrow_mut().remove(&id)).await
        })
    }
}

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.open.borrow_mut().shift_remove(self.1);
        self.0.has_changed.set(true);
    }
}
