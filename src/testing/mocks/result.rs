//! Holds one scripted result to the kind of its step.

use super::failure::error_file;
use super::{MockResult, Resolver};
use crate::diagnostic::wording::or_list;
use crate::diagnostic::{Diagnostic, Level};
use crate::ir::{Call, Callee, Gate, QuestionList, Questions, Step, StepKind};
use crate::source::Span;
use crate::syntax::{Entry, Key, Text};
use crate::testing::format::{StepResult, entries, object};
use crate::testing::invalid;

/// Keys that rule each other out.
const RIVALS: [[&str; 2]; 2] = [["stdout", "output"], ["steps", "output"]];

/// How a message names a step's kind, and the keys that its result may have.
fn keys_for(kind: &StepKind) -> (&'static str, &'static [&'static str]) {
    match kind {
        StepKind::Model(model) if model.output.is_some() => {
            ("a model step with an `output`", &["output", "fail", "kind", "details", "real"])
        }
        StepKind::Model(_) => {
            ("a model step without an `output`", &["reply", "fail", "kind", "details", "real"])
        }
        StepKind::Script(_) => (
            "a script",
            &["stdout", "output", "stderr", "exit_code", "fail", "kind", "details", "real"],
        ),
        StepKind::Tool(_) => {
            ("an mcp step", &["text", "output", "is_error", "fail", "kind", "details", "real"])
        }
        StepKind::Gate(_) => ("a gate", &["choose", "text"]),
        StepKind::Questions(_) => ("a questions step", &["answers", "abort"]),
        StepKind::Call(_) => ("a sub-workflow", &["steps", "output", "fail", "kind", "details"]),
        StepKind::Wait(_) => ("a wait", &["real"]),
        StepKind::Set(_)
        | StepKind::Terminate(_)
        | StepKind::Parallel(_)
        | StepKind::ForEach(_) => ("worked out by conductor itself", &[]),
    }
}

impl Resolver<'_, '_> {
    /// A result that is written as text alone.
    pub(super) fn short_result(&mut self, step: &Step, text: &Text) -> MockResult {
        let quotes = u32::from(self.report.found.sources.slice(text.span).starts_with(['"', '\'']));
        let span =
            Span { start: text.span.start + quotes, end: text.span.end - quotes, ..text.span };
        let value = Some(text.text.clone());
        let entry = Entry { value, key: span, span, whole: span, skipped: Level::Off };
        let (key, mut given) = (Key(Some(Box::new(entry))), StepResult::default());
        match keys_for(&step.kind).1.first() {
            Some(&"reply") => given.reply = key,
            Some(&"stdout") => given.stdout = key,
            Some(&"text") => given.text = key,
            Some(&"choose") => given.choose = key,
            _ => return self.misfit(step, span, "text"),
        }
        self.result(step, &given)
    }

    pub(super) fn result(&mut self, step: &Step, given: &StepResult) -> MockResult {
        let written = written_keys(given);
        let allowed = keys_for(&step.kind).1;
        if let Some((key, span)) = written.iter().find(|(key, _)| !allowed.contains(key)) {
            return self.misfit(step, *span, &format!("`{key}`"));
        }
        let failure = self.failure(step, given);
        if let Some(found) = rivalry(&written, failure.is_some()) {
            return self.refuse(found);
        }
        if let Some(failure) = failure {
            return failure;
        }
        if given.real.get() == Some(&true) {
            return MockResult::Real;
        }
        if given.kind.key().is_none() {
            self.check_output(step, given);
        }
        let output = given.output.get().map(object);
        match &step.kind {
            StepKind::Model(_) => {
                let reply = given.reply.get().cloned().map(MockResult::Reply);
                reply.or(output.map(MockResult::Output)).unwrap_or(MockResult::Default)
            }
            StepKind::Script(_) => MockResult::Exit {
                stdout: (output.map(|fields| format!("{}\n", serde_json::Value::from(fields))))
                    .or(given.stdout.get().cloned()),
                stderr: given.stderr.get().cloned().unwrap_or_default(),
                code: given.exit_code.get().copied().unwrap_or_default(),
                error_file: error_file(step, given),
            },
            StepKind::Tool(_) => MockResult::Tool {
                text: given.text.get().cloned(),
                structured: output.map(Into::into),
                is_error: given.is_error.get() == Some(&true),
            },
            StepKind::Gate(gate) => self.choice(step, gate, given),
            StepKind::Questions(questions) => self.answers(step, questions, given),
            StepKind::Call(call) => {
                output.map_or_else(|| self.entry(call, given), MockResult::Output)
            }
            _ => MockResult::Default,
        }
    }

    fn choice(&mut self, step: &Step, gate: &Gate, given: &StepResult) -> MockResult {
        let values: Vec<_> =
            gate.options.iter().map(|it| it.value.resolve(self.variables)).collect();
        let mut option = 0;
        if let Some(chosen) = given.choose.clone().spanned() {
            let Some(index) = values.iter().position(|value| *value == *chosen) else {
                let message = format!("`{}` has no option `{}`", *step.name, *chosen);
                let values = values.iter().map(String::as_str);
                return self
                    .refuse(invalid(chosen.span, message).suggest(&chosen, values, "it has"));
            };
            option = index;
        }
        if let Some(span) = given.text.key().filter(|_| gate.options[option].prompt_for.is_none()) {
            let message = format!("the option `{}` asks for no text", values[option]);
            let declared = self.report.in_workflow(gate.options[option].value.span);
            return self.refuse(invalid(span, message).related(declared, "it has no `prompt_for`"));
        }
        MockResult::Choose { option, text: given.text.get().cloned().unwrap_or_default() }
    }

    fn answers(&mut self, step: &Step, questions: &Questions, given: &StepResult) -> MockResult {
        let abort = given.abort.key().filter(|_| given.abort.get() == Some(&true));
        if let Some(span) = abort.filter(|_| questions.abort.is_none()) {
            let message = format!("`{}` cannot be aborted: it lacks `allow_abort`", *step.name);
            return self.refuse(invalid(span, message));
        }
        let mut answers = std::collections::BTreeMap::new();
        for (id, entry, answer) in entries(given.answers.get()) {
            if let QuestionList::Written(written) = &questions.list
                && written.iter().all(|question| *question.id != id)
            {
                let found = invalid(entry.key, format!("`{}` has no question `{id}`", *step.name));
                let ids = written.iter().map(|question| question.id.as_str());
                self.report.add(found.suggest(id, ids, "its ids are"));
            }
            let title = format!("the answer to `{id}`");
            answers.insert(id.to_owned(), self.mock(answer.clone(), entry.span, title));
        }
        MockResult::Answer {
            answers,
            abort: abort.map(|span| self.mock((), span, "the abort".into())),
        }
    }

    fn entry(&mut self, call: &Call, given: &StepResult) -> MockResult {
        let program = &self.report.plan.program;
        match (*call.callee, given.steps.key()) {
            (Callee::Local(id), _) => {
                MockResult::Enter(self.mocks(&program[id], given.steps.get()))
            }
            (Callee::Registry, None) => MockResult::Default,
            (Callee::Registry, Some(span)) => {
                let message =
                    format!("`{}` has not been fetched, so its steps are unknown", call.written);
                self.refuse(
                    invalid(span, message)
                        .help("run `conductor fetch`, or script its whole `output`"),
                )
            }
        }
    }

    fn misfit(&mut self, step: &Step, span: Span, what: &str) -> MockResult {
        let (kind, allowed) = keys_for(&step.kind);
        let found = invalid(span, format!("`{}` is {kind}, so it takes no {what}", *step.name));
        let found = found.related(self.report.in_workflow(step.name.span), "this step");
        self.refuse(match allowed {
            [] => found.help("script the steps that it reads"),
            _ => found.help(format!("give it {}", or_list(allowed))),
        })
    }

    pub(super) fn refuse(&mut self, found: Diagnostic) -> MockResult {
        self.report.add(found);
        MockResult::Default
    }
}

fn written_keys(given: &StepResult) -> Vec<(&'static str, Span)> {
    macro_rules! keys {
        ($($key:ident)*) => {{
            let StepResult { $($key),* } = given;
            [$($key.key().map(|span| (stringify!($key), span))),*].into_iter().flatten().collect()
        }};
    }
    keys!(reply output stdout stderr exit_code text is_error choose answers abort steps fail kind details real)
}

/// A step that `fails` gives nothing else. A script that raises an error of its own still has its streams.
fn rivalry(written: &[(&str, Span)], fails: bool) -> Option<Diagnostic> {
    let is_failure = |key: &str| fails && matches!(key, "fail" | "kind" | "details");
    let pairs = written.iter().flat_map(|first| written.iter().map(move |second| (first, second)));
    let mut clashes = pairs.filter(|((first, _), (second, _))| {
        first != second
            && (*first == "real"
                || is_failure(first) && !is_failure(second)
                || RIVALS.contains(&[first, second]))
    });
    let ((first, span), (second, other)) = clashes.next()?;
    Some(
        invalid(*span, format!("`{first}` cannot go with `{second}`"))
            .related(*other, "given here"),
    )
}
