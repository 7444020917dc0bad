//! Who answers a run's questions: the command that resumed it, and then the terminal.

use std::cell::Cell;
use std::rc::Rc;

use futures::future::LocalBoxFuture;

use super::progress::Progress;
use super::prompt;
use crate::event::{AnswerOrigin, QuestionKind, Texts};
use crate::host::Mask;
use crate::host::answers::GivenAnswers;
use crate::host::record::Recorder;
use crate::mcp;
use crate::prompt::{Menu, Picked};
use crate::run::effect::EffectId;
use crate::run::{Answer, Prompt, Prompter};

pub struct RunPrompter {
    pub given: GivenAnswers,
    pub progress: Rc<Progress>,
    pub recorder: Rc<Recorder>,
    pub mask: Mask,
    pub skip_gates: bool,
    pub has_input_ended: Cell<bool>,
}

impl RunPrompter {
    async fn ask_person(&self, prompt: &Prompt) -> Option<Answer> {
        if self.has_input_ended.get() {
            return None;
        }
        let mut question = prompt.describe();
        question.replace_texts(&|text| self.mask.secrets().mask(text));
        let address = question.step.clone();
        // It stays in the record if the run is stopped now, so that `--answer` can answer it.
        self.recorder.open_question(question);
        let answer = self.ask_terminal(prompt).await;
        self.recorder.close_question(&address);
        answer
    }

    async fn ask_terminal(&self, Prompt { address, menu, .. }: &Prompt) -> Option<Answer> {
        let _turn = self.progress.pause().await;
        let answer = match &menu.choices[..] {
            _ if self.has_input_ended.get() => None,
            [] => prompt::reply(&menu.prompt)
                .await
                .map(|line| Answer::line(line, AnswerOrigin::Terminal)),
            _ => prompt::choose(address, menu)
                .await
                .map(|picked| Answer { picked, origin: AnswerOrigin::Terminal }),
        };
        self.has_input_ended.set(answer.is_none());
        answer
    }
}

impl Prompter for RunPrompter {
    fn ask<'a>(&'a self, id: EffectId, prompt: &'a Prompt) -> LocalBoxFuture<'a, Option<Answer>> {
        Box::pin(async move {
            match self.given.take(&id, prompt) {
                Some(answer) => Some(answer),
                None => self.ask_person(prompt).await,
            }
        })
    }
}

impl mcp::User for RunPrompter {
    fn tell(&self, text: &str) {
        self.progress.say(&format!("{text}\n"));
    }

    fn warn(&self, text: &str) {
        self.progress.warn(text);
    }

    fn ask<'a>(&'a self, server: &'a str, menu: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>> {
        Box::pin(async move {
            if self.skip_gates {
                return None;
            }
            let prompt = Prompt {
                address: format!("mcp:{server}"),
                kind: QuestionKind::Elicitation,
                menu: menu.clone(),
            };
            self.ask_person(&prompt).await.map(|answer| answer.picked)
        })
    }

    fn secret(&self, value: &str, shown: &str) {
        self.mask.add(value, shown);
    }
}
