//! Steps that ask a person: gates and questions.

use rustc_hash::FxHashMap;

use super::Lowerer;
use super::model::is_given;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::scope::Scope;
use crate::ir::{Gate, GateOption, Question, QuestionList, Questions, StepGaps, Target};
use crate::source::{Span, Spanned};
use crate::syntax::{self, Entry, List};

/// What the reference's menus use for their own entries.
const RESERVED_CHOICES: [&str; 6] =
    ["__back__", "__skip__", "__skip_all__", "__abort__", "__finish__", "__free_text__"];

impl Lowerer<'_> {
    pub fn gate(&mut self, step: syntax::GateStep, gaps: &mut StepGaps) -> Gate {
        self.forbid_blank(&step.prompt, "prompt");
        self.forbid_empty(&step.options, "options");
        let written = step.options.value().unwrap_or_default();
        let count = written.len();
        let options: Vec<_> = written.into_iter().filter_map(|it| self.option(it.value?)).collect();
        if options.len() < count.max(1) {
            (gaps.routes, gaps.output) = (true, true);
        }
        let prompt = step.prompt.entry().map(|prompt| self.prompt(prompt, Scope::Full));
        Gate {
            prompt: prompt.unwrap_or_else(|| self.placeholder(Span::default(), Scope::Full)),
            options,
        }
    }

    fn option(&mut self, option: syntax::GateOption) -> Option<GateOption> {
        let route = option.route.name().and_then(|name| self.target(&name));
        if option.prompt_for.is_unread() {
            return None;
        }
        Some(GateOption {
            label: self.literal(option.label.value()?, "a gate's option"),
            value: option.value.spanned()?.map(|value| self.literal(value, "a gate's option")),
            route: route?,
            prompt_for: option.prompt_for.name().filter(|name| !name.is_empty()),
            multiline: option.multiline.value().unwrap_or(false),
        })
    }

    pub fn questions(
        &mut self,
        step: syntax::QuestionsStep,
        name: Span,
        gaps: &mut StepGaps,
    ) -> Questions {
        let keys = [("questions", step.questions.key()), ("source", step.source.key())];
        self.require_one_of(keys, "a questions step", name);
        self.forbid_empty(&step.questions, "questions");
        let list = match step.source.name().and_then(|source| self.source(&source)) {
            Some(source) => QuestionList::Source(source),
            None => {
                let written = step.questions.value().unwrap_or_default();
                let count = written.len();
                let questions = self.written_questions(written);
                gaps.output |= questions.len() < count.max(1);
                QuestionList::Written(questions)
            }
        };

        gaps.routes |= step.allow_abort.is_unread() || step.abort_route.is_unread();
        let allowed = step.allow_abort.setting().filter(|allowed| allowed.value);
        let abort = match (step.abort_route.entry(), allowed) {
            (Some(route), allowed) => {
                if allowed.is_none() && !gaps.routes {
                    self.report_message(
                        rules::MISSING_KEY,
                        route.key,
                        "`abort_route` needs `allow_abort: true`",
                    );
                }
                let target = route.name().and_then(|name| self.target(&name));
                gaps.routes |= target.is_none();
                target
            }
            (None, allowed) => allowed.map(|allowed| allowed.map(|_| Target::End)),
        };
        Questions {
            prompt: step
                .prompt
                .entry()
                .map(|prompt| self.prompt(prompt, Scope::Full))
                .filter(is_given),
            list,
            allow_back: step.allow_back.value().unwrap_or(true),
            allow_skip: step.allow_skip.value().unwrap_or(true),
            allow_skip_all: step.allow_skip_all.value().unwrap_or(true),
            abort,
        }
    }

    fn written_questions(&mut self, written: List<syntax::Question>) -> Vec<Question> {
        let questions: Vec<_> =
            (1..).zip(written).filter_map(|(number, it)| self.question(number, it)).collect();
        let mut seen = FxHashMap::default();
        for Question { id, text, .. } in &questions {
            let span = if id.span.is_empty() { text.span } else { id.span };
            if let Some(first) = seen.insert(id.as_str(), span) {
                let message = format!("two questions have the id `{}`", **id);
                let diagnostic = Diagnostic::new(rules::NAME_CLASH, span, message);
                self.report(
                    diagnostic.related(first, "the other one").help("give each its own `id`"),
                );
            }
        }
        questions
    }

    fn question(&mut self, number: usize, entry: Entry<syntax::Question>) -> Option<Question> {
        let question = entry.value.filter(|question| !question.id.is_unread())?;
        let free_text = question.allow_free_text.setting();
        if let Some(setting) = free_text.filter(|allowed| !allowed.value)
            && !question.choices.lacks(|choices| !choices.is_empty())
        {
            let message = "a question that allows no free text needs `choices`";
            self.report_message(rules::MISSING_KEY, setting.span, message);
        }
        let choices = question.choices.value().unwrap_or_default();
        for choice in choices.iter().filter_map(|choice| choice.value.as_ref()) {
            if RESERVED_CHOICES.contains(&choice.text.as_str()) {
                let message = format!("`{}` is reserved, and cannot be a choice", choice.text);
                self.report_message(rules::INVALID_VALUE, choice.span, message);
            }
        }
        let unwritten = Span { end: entry.span.start, ..entry.span };
        Some(Question {
            id: (question.id.name().filter(|id| !id.is_empty()))
                .unwrap_or_else(|| Spanned::new(format!("q{number}"), unwritten)),
            text: self.required_template(question.text, Scope::Full),
            hint: self.optional(question.hint, Scope::Full),
            choices: choices.into_iter().map(|choice| self.item(choice, Scope::Full)).collect(),
            default: question.default.value().map(|it| self.literal(it, "a question's `default`")),
            allow_free_text: free_text.is_none_or(|allowed| allowed.value),
            required: question.required.value().unwrap_or(false),
            multiline: question.multiline.value().unwrap_or(true),
        })
    }
}
