//! Scripted answers to gates and questions.

use futures::future::{FutureExt, LocalBoxFuture, ready};

use super::Stage;
use crate::diagnostic::wording::or_list;
use crate::event::Site;
use crate::ir::StepKind;
use crate::run::{Choice, Menu, Person, Picked};
use crate::testing::failed;
use crate::testing::script::{Cue, Play};

impl Person for Stage<'_> {
    fn choose<'a>(&'a self, site: &'a Site, menu: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>> {
        self.note_sent(site, menu.prompt.clone());
        let picked = match (&site.step().kind, self.play(site)) {
            (_, Play::Choose { option, text }) => Some(picked(*option, text)),
            (StepKind::Gate(_), _) => Some(picked(0, "")),
            (StepKind::Questions(_), play) => self.answer(site, menu, play),
            // The offer of a dialog, from a model that is real.
            _ => None,
        };
        ready(picked).boxed_local()
    }
}

impl Stage<'_> {
    fn answer(&self, site: &Site, menu: &Menu, play: &Play) -> Option<Picked> {
        let last =
            self.scene(site, |scene| std::mem::replace(&mut scene.question, menu.question.clone()));
        let again = last.is_some() && last == menu.question;
        if let Play::Answer { answers, abort } = play {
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

    fn give(&self, answer: &Cue<String>, menu: &Menu, again: bool) -> Option<Picked> {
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
