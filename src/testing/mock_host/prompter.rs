//! Scripted answers to gates and questions.

use futures::future::{FutureExt, LocalBoxFuture, ready};

use super::MockHost;
use crate::diagnostic::wording::or_list;
use crate::event::{AnswerOrigin, QuestionKind, StepRef};
use crate::prompt::{Choice, Menu, Picked};
use crate::run::effect::EffectId;
use crate::run::{Answer, Prompt, Prompter};
use crate::testing::failed;
use crate::testing::mocks::{Mock, MockResult};

impl Prompter for MockHost<'_> {
    fn ask<'a>(
        &'a self,
        EffectId { step, .. }: EffectId,
        prompt: &'a Prompt,
    ) -> LocalBoxFuture<'a, Option<Answer>> {
        let menu = &prompt.menu;
        if !menu.choices.is_empty() {
            self.note_sent(&step, menu.prompt.clone());
        }
        let picked = match (prompt.kind, self.result(&step)) {
            (QuestionKind::IterationLimit, _) => {
                let more = self.extra_iterations.borrow_mut().next().unwrap_or_default();
                Some(picked(0, &more.to_string()))
            }
            (QuestionKind::Gate, MockResult::Choose { option, text }) => {
                Some(picked(*option, text))
            }
            (QuestionKind::Gate, _) => Some(picked(0, "")),
            (QuestionKind::Question | QuestionKind::Review, result) => {
                self.answer(&step, menu, result)
            }
            // These come from a model or a server that is real.
            (QuestionKind::Dialog | QuestionKind::Elicitation, _) => None,
        };
        ready(picked.map(|picked| Answer { picked, origin: AnswerOrigin::Terminal })).boxed_local()
    }
}

impl MockHost<'_> {
    fn answer(&self, step: &StepRef, menu: &Menu, result: &MockResult) -> Option<Picked> {
        let last =
            self.frame(step, |frame| std::mem::replace(&mut frame.question, menu.question.clone()));
        let again = last.is_some() && last == menu.question;
        if let MockResult::Answer { answers, abort } = result {
            if let Some(answer) = menu.question.as_ref().and_then(|id| answers.get(id)) {
                return self.give(answer, menu, again);
            }
            if let Some(abort) = abort {
                abort.take();
                return pick(menu, Choice::ABORT, "");
            }
        }
        // The first choice answers a question that cannot be skipped, and ends the review.
        let skip = pick(menu, Choice::SKIP, "").filter(|_| !again);
        skip.or_else(|| Some(picked(0, "sample answer")))
    }

    fn give(&self, answer: &Mock<String>, menu: &Menu, again: bool) -> Option<Picked> {
        let (text, id) = (answer.take(), menu.question.as_deref().unwrap_or_default());
        let suggested =
            || menu.choices.iter().map(|it| &it.value).filter(|it| !it.starts_with("__"));
        let chosen = pick(menu, text, "").filter(|_| suggested().any(|choice| choice == text));
        let message = match chosen.or_else(|| pick(menu, Choice::FREE_TEXT, text)) {
            Some(picked) if !again => return Some(picked),
            Some(_) => format!("the question `{id}` is required, so its answer cannot be blank"),
            None => format!("the question `{id}` takes only {}", or_list(suggested())),
        };
        self.trace.borrow_mut().refused.push(failed(answer.span, message));
        None
    }
}

fn pick(menu: &Menu, value: &str, text: &str) -> Option<Picked> {
    menu.choices.iter().position(|choice| choice.value == value).map(|index| picked(index, text))
}

fn picked(index: usize, text: &str) -> Picked {
    Picked { index, text: Some(text.into()) }
}
