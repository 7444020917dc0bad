//! Answers that come with a command, for a run that was put aside.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::{pending, ready};

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::Mask;
use crate::diagnostic::wording::{and_list, or_list};
use crate::event::{AnswerOrigin, Event, OpenQuestion, QuestionKind, Texts, Timestamp};
use crate::plan::Plan;
use crate::prompt::{Choice, Picked};
use crate::run::effect::{EffectError, EffectErrorKind, EffectId, Request, Response};
use crate::run::{
    Answer, Effects, EventSink, Host, Options, Prompt, Prompter, Reporter, Run, State,
};

/// What a person said to one question: an option's value, text, or both.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Reply {
    pub value: Option<String>,
    pub text: Option<String>,
}

impl Reply {
    /// Why this is no answer to a question as it was shown, if it is none.
    pub fn check(&self, question: &OpenQuestion) -> Result<(), String> {
        self.to(&question.clone().into(), AnswerOrigin::Command).map(drop)
    }

    /// The answer that this is to `prompt`, or why it is none.
    pub fn to(&self, prompt: &Prompt, origin: AnswerOrigin) -> Result<Answer, String> {
        let (choices, address) = (&prompt.menu.choices, &prompt.address);
        let line = self.value.as_ref().or(self.text.as_ref()).map_or("", |line| line.trim());
        if prompt.kind == QuestionKind::IterationLimit
            && !line.parse::<i32>().is_ok_and(|more| more >= 0)
        {
            return Err(format!("`{address}` takes a number of further iterations, not `{line}`"));
        }
        if choices.is_empty() {
            return Ok(Answer::line(line, origin));
        }
        let value = self.value.as_deref().unwrap_or(Choice::FREE_TEXT);
        let Some(index) = choices.iter().position(|choice| choice.value == value) else {
            let is_free = choices.iter().any(|choice| choice.value == Choice::FREE_TEXT);
            let values =
                choices.iter().map(|choice| &choice.value).filter(|it| *it != Choice::FREE_TEXT);
            let takes = format!(
                "it takes {}{}",
                or_list(values),
                if is_free { ", or free text" } else { "" }
            );
            return Err(match &self.value {
                Some(value) => format!("`{address}` has no option `{value}`; {takes}"),
                None => format!("`{address}` needs an option; {takes}"),
            });
        };
        if self.text.is_some() && choices[index].prompt_for.is_none() {
            return Err(format!("the option `{value}` of `{address}` asks for no text"));
        }
        let text = Some(self.text.clone().unwrap_or_default());
        Ok(Answer { picked: Picked { index, text }, origin })
    }
}

/// The address of the one question that `name` means: by its address, or else by its step's name.
pub fn find<'q>(name: &str, waiting: &'q [OpenQuestion]) -> Result<&'q str, String> {
    let addresses = || waiting.iter().map(|question| question.step.as_str());
    let is_named = |address: &&str| {
        let last = address.rsplit('/').next().unwrap_or(address);
        last == name || [*address, last].iter().any(|it| step_of(it) == name)
    };
    if let Some(address) = addresses().find(|address| *address == name) {
        return Ok(address);
    }
    match addresses().filter(is_named).collect::<Vec<_>>()[..] {
        [address] => Ok(address),
        [] if waiting.is_empty() => {
            Err(format!("`{name}` is not waiting for an answer, and nothing else is"))
        }
        [] => Err(format!(
            "`{name}` is not waiting for an answer; what waits is {}",
            and_list(addresses())
        )),
        ref several => {
            Err(format!("`{name}` could be {}; give the whole address", or_list(several)))
        }
    }
}

/// An address without its `:ID`.
fn step_of(address: &str) -> &str {
    address
        .rsplit_once(':')
        .filter(|(_, id)| !id.contains(['/', ']']))
        .map_or(address, |(step, _)| step)
}

/// Checked answers, by address. Each is used once, and only for the very question that it was checked against.
#[derive(Default)]
pub struct GivenAnswers(RefCell<HashMap<String, (EffectId, Answer)>>);

impl GivenAnswers {
    /// Tries `replies` on a copy of the run that can do nothing else, so that a wrong one changes nothing.
    /// `shown` are the questions as the person saw them.
    pub fn check(
        replies: &[(String, Reply)],
        shown: &[OpenQuestion],
        (plan, options, state): (&Plan, &Options, &State),
        mask: &Mask,
    ) -> Result<Self, String> {
        let mut by_address: HashMap<String, Reply> = HashMap::new();
        for (name, Reply { value, text }) in replies {
            // The later questions of a step that waits may be answered along with its first.
            let is_later = |it: &OpenQuestion| {
                it.kind == QuestionKind::Question && step_of(&it.step) == step_of(name)
            };
            let address = find(name, shown).or_else(|error| {
                if shown.iter().any(is_later) { Ok(&**name) } else { Err(error) }
            })?;
            let reply = by_address.entry(address.to_owned()).or_default();
            if (value.is_some() && reply.value.is_some())
                || (text.is_some() && reply.text.is_some())
            {
                return Err(format!("`{address}` is answered twice"));
            }
            (reply.value, reply.text) =
                (reply.value.take().or(value.clone()), reply.text.take().or(text.clone()));
        }
        if by_address.is_empty() {
            return Ok(Self::default());
        }
        let trial = Trial {
            shown,
            mask,
            replies: by_address.into(),
            accepted: Self::default(),
            problems: RefCell::default(),
        };
        let host = Host { effects: &trial, prompter: &trial, store: None, events: &trial };
        Run::new(plan, options, state.clone(), host).execute(pending()).now_or_never();
        let unused = trial.replies.take().into_keys().min();
        let unused = unused.map(|address| match options.skip_gates {
            true => format!("`--skip-gates` would answer `{address}` in your place; leave out the flag or the answer"),
            false => format!("the run does not ask `{address}` now; resume it without answers to see what it asks"),
        });
        trial.problems.take().into_iter().chain(unused).next().map_or(Ok(trial.accepted), Err)
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub fn take(&self, id: &EffectId, prompt: &Prompt) -> Option<Answer> {
        let (asked, answer) = self.0.borrow_mut().remove(&prompt.address)?;
        (asked == *id).then_some(answer)
    }
}

struct Trial<'a> {
    shown: &'a [OpenQuestion],
    mask: &'a Mask,
    replies: RefCell<HashMap<String, Reply>>,
    accepted: GivenAnswers,
    problems: RefCell<Vec<String>>,
}

impl Trial<'_> {
    fn answer(&self, id: EffectId, prompt: &Prompt) -> Result<Option<Answer>, String> {
        let mut asked = prompt.describe();
        asked.replace_texts(&|text| self.mask.secrets().mask(text));
        let address = asked.step.clone();
        let Some(reply) = self.replies.borrow_mut().remove(&address) else {
            let was_refused = prompt.kind == QuestionKind::Question
                && self
                    .accepted
                    .0
                    .borrow()
                    .get(&prompt.address)
                    .is_some_and(|(earlier, _)| *earlier == id);
            let reason = asked.prompt.lines().next().unwrap_or_default();
            return if was_refused {
                Err(format!("`{address}` did not take its answer: {reason}"))
            } else {
                Ok(None)
            };
        };
        let is_same = |shown: &OpenQuestion| {
            shown.option_details == asked.option_details
                && shown.prompt.ends_with(&asked.prompt)
                && (shown.prompt == asked.prompt || shown.kind == QuestionKind::Question)
        };
        if self.shown.iter().any(|shown| shown.step == address && !is_same(shown)) {
            return Err(format!(
                "`{address}` has changed since it was shown; resume the run without answers to see it as it is now"
            ));
        }
        let answer = reply.to(prompt, AnswerOrigin::Command)?;
        self.accepted.0.borrow_mut().insert(prompt.address.clone(), (id, answer.clone()));
        Ok(Some(answer))
    }
}

impl Prompter for Trial<'_> {
    fn ask<'a>(&'a self, id: EffectId, prompt: &'a Prompt) -> LocalBoxFuture<'a, Option<Answer>> {
        let answer =
            self.answer(id, prompt).map_err(|problem| self.problems.borrow_mut().push(problem));
        ready(answer.unwrap_or_default()).boxed_local()
    }
}

impl Effects for Trial<'_> {
    fn perform<'a>(
        &'a self,
        _: EffectId,
        request: Request,
        _: &'a dyn Reporter,
    ) -> LocalBoxFuture<'a, Result<Response, EffectError>> {
        let response = match request {
            Request::Workflow { .. } => Ok(Response::Workflow(None)),
            _ => Err(EffectError::new(EffectErrorKind::Deferred, "this is only a trial")),
        };
        ready(response).boxed_local()
    }

    fn now(&self) -> Timestamp {
        Timestamp(0)
    }

    fn sleep_until(&self, _: Timestamp) -> LocalBoxFuture<'_, ()> {
        pending().boxed_local()
    }
}

impl EventSink for Trial<'_> {
    fn emit(&self, _: Event) {}
}
