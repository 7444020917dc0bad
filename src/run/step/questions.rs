use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Task, cut, gate};
use crate::ir::scope::Scope;
use crate::ir::shape::{self, AnswerSource, QuestionsOutcome};
use crate::ir::{DataPath, QuestionList, Questions};
use crate::run::state::{Answer, Work};
use crate::run::{Cause, Choice, Failure, Menu};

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
    task: &'a Task<'a>,
    step: &'a Questions,
    intro: Option<String>,
    questions: Vec<Question>,
    /// To the first so many questions.
    answers: Vec<Answer>,
}

pub async fn run(task: &Task<'_>, step: &Questions) -> Result<Value, Failure> {
    let (questions, intro) = (questions(task, step)?, task.render_optional(&step.prompt)?);
    let listed = questions
        .iter()
        .map(|it| json!({"id": it.id, "text": it.text, "hint": it.hint, "choices": it.choices()}));
    let listed: Value = listed.collect();
    task.record(
        "questions_presented",
        json!({"total": questions.len(), "prompt": intro, "questions": listed}),
    );
    let mut interview =
        Interview { task, step, intro, answers: earlier_answers(task, &questions), questions };
    let outcome = interview.conduct().await?;
    let output = output(interview.answers, outcome);
    task.record("questions_completed", json!({
        "outcome": outcome, "answered_count": output.answered_count, "skipped_count": output.skipped_count,
    }));
    Ok(output.into())
}

impl Interview<'_> {
    async fn conduct(&mut self) -> Result<QuestionsOutcome, Failure> {
        if self.questions.is_empty() {
            return Ok(QuestionsOutcome::Completed);
        }
        if self.task.run().options.skip_gates {
            return Ok(self.skip_the_rest());
        }
        let mut refusal = None;
        for shown in 1.. {
            let rest = &self.questions[self.answers.len()..];
            let menu = match rest.first() {
                Some(question) => self.menu(question, refusal.take()),
                None if self.step.allow_back => self.review(),
                None => break,
            };
            let prompt_id =
                format!("{}:{}:{shown}", self.task.site.name(), self.task.run().options.run_id);
            let extra = json!({"prompt_id": prompt_id, "step_type": "questions"});
            let (_, reply) = gate::present(self.task, &menu, &[], extra).await?;
            let text = reply.additional_input.values().next().map_or("", |text| text.trim());
            let blocking = rest.iter().find(|question| !question.may_be_skipped());
            match (reply.selected.as_str(), rest.first(), blocking) {
                (Choice::ABORT, ..) => return Ok(QuestionsOutcome::Aborted),
                (Choice::BACK, ..) => self.go_back(),
                (_, None, _) => break,
                (Choice::SKIP_ALL, _, None) => return Ok(self.skip_the_rest()),
                (Choice::SKIP_ALL, _, Some(it)) => {
                    refusal = self.refuse(it, "A required question is still open.")
                }
                (Choice::SKIP, Some(it), _) if it.may_be_skipped() => self.accept(it.skipped()),
                (Choice::SKIP, Some(it), _) => {
                    refusal = self.refuse(it, "This question cannot be skipped.")
                }
                (Choice::FREE_TEXT, Some(it), _) if it.required && text.is_empty() => {
                    refusal = self.refuse(it, "This question needs an answer.");
                }
                (Choice::FREE_TEXT, Some(it), _) => {
                    self.accept(it.answered(Some(text), AnswerSource::FreeText))
                }
                (choice, Some(it), _) => {
                    self.accept(it.answered(Some(choice), AnswerSource::Choice))
                }
            }
        }
        Ok(QuestionsOutcome::Completed)
    }

    fn accept(&mut self, answer: Answer) {
        self.task.record("questions_answered", json!({
            "question_id": answer.id, "cursor": self.answers.len(), "total": self.questions.len(),
            "source": answer.source, "skipped": answer.text.is_none(),
        }));
        self.answers.push(answer);
        self.task.keep(Work::Answered(self.answers.clone()));
    }

    fn go_back(&mut self) {
        self.answers.pop();
        self.task.keep(Work::Answered(self.answers.clone()));
    }

    fn refuse(&self, question: &Question, reason: &'static str) -> Option<&'static str> {
        self.task.record(
            "questions_answer_rejected",
            json!({"question_id": question.id, "reason": reason}),
        );
        Some(reason)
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

    fn skipped(&self) -> Answer {
        let source =
            if self.default.is_some() { AnswerSource::Default } else { AnswerSource::Skipped };
        self.answered(self.default.as_deref(), source)
    }

    fn answered(&self, text: Option<&str>, source: AnswerSource) -> Answer {
        let id = self.id.clone().unwrap_or_default();
        Answer { id, question: self.text.clone(), text: text.map(str::to_owned), source }
    }
}

fn questions(task: &Task, step: &Questions) -> Result<Vec<Question>, Failure> {
    let mut questions = match &step.list {
        QuestionList::Source(source) => from_source(task, source)?,
        QuestionList::Written(written) => {
            written.iter().map(|it| render(task, it)).collect::<Result<_, _>>()?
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
        return Err(task.failure(Cause::BadValue, format!("question {number} {problem}")));
    }
    Ok(questions)
}

fn render(task: &Task, question: &crate::ir::Question) -> Result<Question, Failure> {
    Ok(Question {
        id: Some(question.id.value.clone()),
        text: task.render(&question.text)?,
        hint: task.render_optional(&question.hint)?,
        choices: Some(
            question.choices.iter().map(|choice| task.render(choice)).collect::<Result<_, _>>()?,
        ),
        default: question.default.as_ref().map(|text| task.resolve(text)),
        allow_free_text: question.allow_free_text,
        required: question.required,
        multiline: question.multiline,
    })
}

fn from_source(task: &Task, source: &DataPath) -> Result<Vec<Question>, Failure> {
    let read = |(number, entry): (usize, Value)| {
        let question = match &entry {
            Value::Object(_) => Question::deserialize(&entry).map_err(|error| error.to_string()),
            Value::String(text) => {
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
            .note(format!("it is {}", cut(&entry.to_string(), 200)))
        })
    };
    (1..).zip(task.read(Scope::Full, |reader| reader.list(source))?).map(read).collect()
}

/// The answers from before a resume, as far as the questions are unchanged.
fn earlier_answers(task: &Task, questions: &[Question]) -> Vec<Answer> {
    let Work::Answered(earlier) = &*task.run().work(&task.address) else { return Vec::new() };
    let answer_to = |question: &Question| {
        earlier
            .iter()
            .find(|it| Some(&it.id) == question.id.as_ref() && it.question == question.text)
    };
    questions.iter().map_while(answer_to).cloned().collect()
}

fn output(given: Vec<Answer>, outcome: QuestionsOutcome) -> shape::QuestionsOutput {
    let answered =
        || (1..).zip(&given).filter_map(|(number, it)| Some((number, it, it.text.as_ref()?)));
    let blocks =
        answered().map(|(number, it, text)| format!("Q{number}. {}\nA: {text}", it.question));
    let answered_count = answered().count();
    let item = |Answer { id, question, text, source }| shape::AnsweredQuestion {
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
