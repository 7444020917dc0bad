//! A step of `type: questions`.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::gate;
use crate::data::Data;
use crate::event::{self, AnswerOrigin, QuestionInfo, QuestionKind};
use crate::ir::scope::Scope;
use crate::ir::shape::{self, AnswerSource, QuestionsOutcome};
use crate::ir::{DataPath, QuestionList, Questions};
use crate::prompt::{Choice, Menu};
use crate::run::context::StepRun;
use crate::run::failure::{Cause, Failure, Halt};
use crate::run::host::Prompt;
use crate::run::state::{QuestionAnswer, Work};

const CONTROLS: [&str; 6] = [
    Choice::FREE_TEXT,
    Choice::BACK,
    Choice::SKIP,
    Choice::SKIP_ALL,
    Choice::ABORT,
    Choice::FINISH,
];

/// A question as it is asked. A `source` gives these as data, which is never rendered.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    id: Option<String>,
    #[serde(alias = "question")]
    text: String,
    hint: Option<String>,
    choices: Option<Vec<String>>,
    default: Option<String>,
    #[serde(default = "yes")]
    allow_free_text: bool,
    #[serde(default)]
    required: bool,
    #[serde(default = "yes")]
    multiline: bool,
}

struct Interview<'a> {
    this: &'a StepRun<'a>,
    step: &'a Questions,
    intro: Option<String>,
    questions: Vec<Question>,
    /// To the first so many questions.
    answers: Vec<QuestionAnswer>,
}

pub async fn run(this: &StepRun<'_>, step: &Questions) -> Result<Data, Halt> {
    let (questions, intro) = (questions(this, step)?, this.render_optional(step.prompt.as_ref())?);
    let listed = questions.iter().map(|it| QuestionInfo {
        id: it.id.clone(),
        text: it.text.clone(),
        hint: it.hint.clone(),
        choices: it.choices().to_vec(),
    });
    this.emit(event::QuestionsPresented {
        total: questions.len(),
        prompt: intro.clone(),
        questions: listed.collect(),
    });
    let mut interview =
        Interview { this, step, intro, answers: earlier_answers(this, &questions), questions };
    let outcome = interview.conduct().await?;
    let output = output(interview.answers, outcome);
    let shape::QuestionsOutput { answered_count, skipped_count, .. } = output;
    this.emit(event::QuestionsCompleted { outcome: Some(outcome), answered_count, skipped_count });
    Ok(output.into())
}

impl Interview<'_> {
    async fn conduct(&mut self) -> Result<QuestionsOutcome, Halt> {
        if self.questions.is_empty() {
            return Ok(QuestionsOutcome::Completed);
        }
        if self.this.is_skipped() {
            return Ok(self.skip_the_rest());
        }
        let (mut refusal, mut wants_review) = (None, self.step.allow_back);
        for shown in 1.. {
            let rest = &self.questions[self.answers.len()..];
            let (kind, menu) = match rest.first() {
                Some(question) => (QuestionKind::Question, self.menu(question, refusal.take())),
                None if wants_review => (QuestionKind::Review, self.review()),
                None => break,
            };
            let id = menu.question.as_ref().map(|id| format!(":{id}")).unwrap_or_default();
            let prompt = Prompt { address: self.this.step_ref.address() + &id, kind, menu };
            let prompt_id =
                format!("{}:{}:{shown}", self.this.step_ref.name, self.this.run().options.run_id);
            let (answer, reply) = gate::present(self.this, prompt, Some(prompt_id)).await?;
            // Whoever writes answers into a command has looked them over.
            wants_review = self.step.allow_back && answer.origin != AnswerOrigin::Command;
            let blocking = rest.iter().find(|question| !question.may_be_skipped());
            let verdict = match (reply.selected.as_str(), rest.first(), blocking) {
                (Choice::ABORT, ..) => return Ok(QuestionsOutcome::Aborted),
                (Choice::BACK, ..) => Ok(None),
                (_, None, _) => break,
                (Choice::SKIP_ALL, _, None) => return Ok(self.skip_the_rest()),
                (Choice::SKIP_ALL, _, Some(it)) => Err((it, "A required question is still open.")),
                (Choice::SKIP, Some(it), _) if it.may_be_skipped() => Ok(Some(it.skipped())),
                (Choice::SKIP, Some(it), _) => Err((it, "This question cannot be skipped.")),
                (Choice::FREE_TEXT, Some(it), _) if it.required && answer.text().is_empty() => {
                    Err((it, "This question needs an answer."))
                }
                (Choice::FREE_TEXT, Some(it), _) => {
                    Ok(Some(it.answered(Some(answer.text()), AnswerSource::FreeText)))
                }
                (choice, Some(it), _) => Ok(Some(it.answered(Some(choice), AnswerSource::Choice))),
            };
            match verdict {
                Ok(answer) => self.accept_or_go_back(answer).await,
                Err((question, reason)) => {
                    let question_id = question.id.clone();
                    self.this.emit(event::QuestionsAnswerRejected {
                        question_id,
                        reason: reason.into(),
                    });
                    refusal = Some(reason);
                }
            }
        }
        Ok(QuestionsOutcome::Completed)
    }

    async fn accept_or_go_back(&mut self, answer: Option<QuestionAnswer>) {
        match answer {
            None => drop(self.answers.pop()),
            Some(answer) => {
                self.this.emit(event::QuestionsAnswered {
                    question_id: answer.id.clone(),
                    cursor: self.answers.len(),
                    total: self.questions.len(),
                    source: Some(answer.source),
                    skipped: answer.text.is_none(),
                });
                self.answers.push(answer);
            }
        }
        self.this.keep(Work::Answered(self.answers.clone())).await;
    }

    fn skip_the_rest(&mut self) -> QuestionsOutcome {
        self.answers.extend(self.questions[self.answers.len()..].iter().map(Question::skipped));
        QuestionsOutcome::SkippedRemaining
    }

    fn menu(&self, question: &Question, refusal: Option<&str>) -> Menu {
        let (step, number) = (self.step, self.answers.len() + 1);
        let required = if question.required { " (required)" } else { "" };
        let heading =
            format!("Question {number} of {}{required}: {}", self.questions.len(), question.text);
        let intro = self.intro.as_deref().filter(|_| number == 1);
        let paragraphs = [refusal, intro, Some(&heading), question.hint.as_deref()];
        let own_words = Choice {
            prompt_for: Some("answer".to_owned()),
            multiline: question.multiline,
            ..Choice::new("Write an answer", Choice::FREE_TEXT)
        };
        let skip = question
            .default
            .as_ref()
            .map_or("Skip".to_owned(), |it| format!("Skip, which answers: {it}"));
        let controls = [
            question.allow_free_text.then_some(own_words),
            (step.allow_back && number > 1).then(|| Choice::new("Go back", Choice::BACK)),
            step.allow_skip.then(|| Choice::new(&skip, Choice::SKIP)),
            step.allow_skip_all.then(|| Choice::new("Skip all the rest", Choice::SKIP_ALL)),
            self.abort(),
        ];
        let suggested = question.choices().iter().map(|choice| Choice::new(choice, choice));
        Menu {
            prompt: paragraphs
                .into_iter()
                .flatten()
                .map(str::trim_end)
                .collect::<Vec<_>>()
                .join("\n\n"),
            question: question.id.clone(),
            choices: suggested.chain(controls.into_iter().flatten()).collect(),
        }
    }

    fn review(&self) -> Menu {
        let lines = self.answers.iter().map(|it| {
            format!(
                "\n\n{}\n  {}",
                it.question.trim_end(),
                it.text.as_deref().unwrap_or("(skipped)")
            )
        });
        let choices = [Choice::new("Finish", Choice::FINISH), Choice::new("Go back", Choice::BACK)];
        Menu {
            prompt: format!("Your answers:{}", lines.collect::<String>()),
            question: None,
            choices: choices.into_iter().chain(self.abort()).collect(),
        }
    }

    fn abort(&self) -> Option<Choice> {
        self.step.abort.map(|_| Choice::new("Abort", Choice::ABORT))
    }
}

impl Question {
    fn choices(&self) -> &[String] {
        self.choices.as_deref().unwrap_or_default()
    }

    fn may_be_skipped(&self) -> bool {
        !self.required || self.default.is_some()
    }

    fn skipped(&self) -> QuestionAnswer {
        let source =
            if self.default.is_some() { AnswerSource::Default } else { AnswerSource::Skipped };
        self.answered(self.default.as_deref(), source)
    }

    fn answered(&self, text: Option<&str>, source: AnswerSource) -> QuestionAnswer {
        let id = self.id.clone().unwrap_or_default();
        QuestionAnswer { id, question: self.text.clone(), text: text.map(str::to_owned), source }
    }
}

fn questions(this: &StepRun, step: &Questions) -> Result<Vec<Question>, Failure> {
    let mut questions = match &step.list {
        QuestionList::Source(source) => from_source(this, source)?,
        QuestionList::Written(written) => {
            written.iter().map(|it| render(this, it)).collect::<Result<_, _>>()?
        }
    };
    let mut ids = BTreeSet::new();
    for (number, question) in (1..).zip(&mut questions) {
        let id = question.id.get_or_insert_with(|| format!("q{number}")).clone();
        let problem =
            match question.choices().iter().find(|choice| CONTROLS.contains(&choice.as_str())) {
                Some(choice) => format!("offers `{choice}`, which is reserved for the menu"),
                None if question.choices().is_empty() && !question.allow_free_text => {
                    "has no choices and allows no free text".to_owned()
                }
                None if !ids.insert(id.clone()) => {
                    format!("has the id `{id}`, as an earlier one does")
                }
                None => continue,
            };
        return Err(this.failure(Cause::BadValue, format!("question {number} {problem}")));
    }
    Ok(questions)
}

fn render(this: &StepRun, question: &crate::ir::Question) -> Result<Question, Failure> {
    Ok(Question {
        id: Some(question.id.value.clone()),
        text: this.render(&question.text)?,
        hint: this.render_optional(question.hint.as_ref())?,
        choices: Some(
            question.choices.iter().map(|choice| this.render(choice)).collect::<Result<_, _>>()?,
        ),
        default: question.default.as_ref().map(|text| this.resolve(text)),
        allow_free_text: question.allow_free_text,
        required: question.required,
        multiline: question.multiline,
    })
}

fn from_source(this: &StepRun, source: &DataPath) -> Result<Vec<Question>, Failure> {
    let read = |(number, entry): (usize, Data)| {
        let question = match &entry {
            Data::Map(_) => {
                Question::deserialize(entry.to_value()).map_err(|error| error.to_string())
            }
            Data::Text(text) => {
                Question::deserialize(json!({"text": text})).map_err(|error| error.to_string())
            }
            _ => Err("it is neither text nor a mapping".to_owned()),
        };
        question.map_err(|problem| {
            Failure::new(
                Cause::BadValue,
                source.span,
                format!("entry {number} is not a question: {problem}"),
            )
            .note(format!("it is {}", entry.preview(200)))
        })
    };
    (1..).zip(this.read(Scope::Full, |bindings| bindings.list(source))?).map(read).collect()
}

/// The answers from before a resume, as far as the questions are unchanged.
fn earlier_answers(this: &StepRun, questions: &[Question]) -> Vec<QuestionAnswer> {
    let Work::Answered(earlier) = this.saved_work() else { return Vec::new() };
    let answer_to = |question: &Question| {
        earlier
            .iter()
            .find(|it| Some(&it.id) == question.id.as_ref() && it.question == question.text)
    };
    questions.iter().map_while(answer_to).cloned().collect()
}

fn output(given: Vec<QuestionAnswer>, outcome: QuestionsOutcome) -> shape::QuestionsOutput {
    let answered =
        || (1..).zip(&given).filter_map(|(number, it)| Some((number, it, it.text.as_ref()?)));
    let blocks =
        answered().map(|(number, it, text)| format!("Q{number}. {}\nA: {text}", it.question));
    let answered_count = answered().count();
    let item = |QuestionAnswer { id, question, text, source }| shape::AnsweredQuestion {
        id,
        question,
        skipped: text.is_none(),
        answer: text,
        source,
    };
    shape::QuestionsOutput {
        answers: answered().map(|(_, it, text)| (it.id.clone(), text.clone())).collect(),
        transcript: blocks.collect::<Vec<_>>().join("\n\n"),
        answered_count,
        skipped_count: given.len() - answered_count,
        answered_any: answered_count > 0,
        outcome,
        items: given.into_iter().map(item).collect(),
    }
}

fn yes() -> bool {
    true
}
