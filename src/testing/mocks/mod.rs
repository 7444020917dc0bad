//! A case's scripted results, matched to the workflow's steps.

mod failure;
mod result;
mod values;

use std::cell::Cell;
use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::format::{Case, Results, TestFile, entries};
use super::{CaseReport, failed, invalid};
use crate::ir::{StepId, StepKind, Workflow};
use crate::run::Raise;
use crate::source::Span;
use crate::syntax::{self, Either};
use crate::template::Variables;
pub use values::result_names;

/// The results for the steps of one workflow.
#[derive(Default)]
pub struct Mocks(BTreeMap<StepId, Vec<Mock<MockResult>>>);

/// Something that a case scripts, which the run should ask for.
pub struct Mock<T> {
    value: T,
    pub span: Span,
    /// How a message names it.
    title: String,
    is_required: Cell<bool>,
}

/// What one execution of a step does.
pub enum MockResult {
    /// What it would do if it were not scripted.
    Default,
    Real,
    Fail(String, Option<Raise>),
    Reply(String),
    /// The fields of a model's answer, or the result of a sub-workflow.
    Output(Map<String, Value>),
    Exit {
        stdout: Option<String>,
        stderr: String,
        code: i32,
        error_file: Option<String>,
    },
    Tool {
        text: Option<String>,
        structured: Option<Value>,
        is_error: bool,
    },
    Choose {
        option: usize,
        text: String,
    },
    Answer {
        answers: BTreeMap<String, Mock<String>>,
        abort: Option<Mock<()>>,
    },
    Enter(Mocks),
}

pub fn resolve(
    report: &mut CaseReport,
    file: &TestFile,
    case: &Case,
    variables: &Variables,
) -> Mocks {
    let root = report.root();
    let mut resolver = Resolver { report, variables, binding: false };
    let mut mocks = resolver.mocks(root, file.steps.get());
    resolver.binding = true;
    mocks.0.extend(resolver.mocks(root, case.steps.get()).0);
    mocks
}

/// The step that a test means by `name`. A for_each group stands for its inline step.
pub fn step_named(
    report: &mut CaseReport,
    workflow: &Workflow,
    name: &str,
    span: Span,
) -> Option<StepId> {
    let namesakes = || workflow.steps().filter(|(_, step)| *step.name == name);
    let top_level = namesakes().find(|(_, step)| step.inline_in.is_none());
    let problem =
        match (top_level.or(namesakes().next()), top_level.is_none() && namesakes().count() > 1) {
            (None, _) => {
                let names = workflow.steps.iter().map(|step| step.name.as_str());
                let message = format!("`{}` has no step `{name}`", workflow.path.display());
                invalid(span, message).suggest(name, names, "its steps are")
            }
            (_, true) => invalid(span, format!("several groups have a step `{name}`"))
                .help("write the name of its group instead"),
            (Some((id, step)), _) => match &step.kind {
                StepKind::ForEach(group) => return Some(group.body),
                StepKind::Parallel(_) => invalid(span, format!("`{name}` is a parallel group"))
                    .help("name each of its members instead"),
                _ => return Some(id),
            },
        };
    report.add(problem);
    None
}

struct Resolver<'r, 'a> {
    report: &'r mut CaseReport<'a>,
    variables: &'r Variables,
    /// Whether the run must use what is being read.
    binding: bool,
}

impl Resolver<'_, '_> {
    fn mocks(&mut self, workflow: &Workflow, steps: Option<&syntax::Map<Results>>) -> Mocks {
        let mut mocks = Mocks::default();
        for (name, entry, results) in entries(steps) {
            let Some(id) = step_named(self.report, workflow, name, entry.key) else { continue };
            let (step, title) = (&workflow[id], format!("the result for `{name}`"));
            let results = match results {
                Either::Special(text) => vec![(self.short_result(step, text), entry.key)],
                Either::Usual(Either::Special(one)) => vec![(self.result(step, one), entry.key)],
                Either::Usual(Either::Usual(several)) => (several.iter())
                    .filter_map(|item| match item.value.as_ref()? {
                        Either::Special(text) => Some((self.short_result(step, text), item.span)),
                        Either::Usual(one) => Some((self.result(step, one), item.span)),
                    })
                    .collect(),
            };
            if results.is_empty() {
                let found = invalid(entry.key, format!("the list for `{name}` holds no result"));
                self.report.add(found.help("to show that a step does not run, use `expect.path`"));
            }
            let own =
                results.into_iter().map(|(result, span)| self.mock(result, span, title.clone()));
            if mocks.0.insert(id, own.collect()).is_some() {
                let message = format!("`{name}` is scripted twice, also under another name");
                self.report.add(invalid(entry.key, message));
            }
        }
        mocks
    }

    fn mock<T>(&self, value: T, span: Span, title: String) -> Mock<T> {
        Mock { value, span, title, is_required: Cell::new(self.binding) }
    }
}

impl Mocks {
    /// What a step does in its execution with this number, from 0.
    pub fn result(&self, step: StepId, execution: usize) -> &MockResult {
        let mocks = self.0.get(&step);
        mocks
            .and_then(|mocks| mocks.get(execution).or(mocks.last()))
            .map_or(&MockResult::Default, Mock::take)
    }

    pub fn has_real_steps(&self) -> bool {
        self.0.values().flatten().any(|mock| match &mock.value {
            MockResult::Enter(inner) => inner.has_real_steps(),
            result => matches!(result, MockResult::Real),
        })
    }

    /// Reports the first result of each step that the run did not ask for.
    pub(super) fn report_unused(&self, report: &mut CaseReport) {
        for mocks in self.0.values() {
            for mock in
                mocks.iter().take_while(|mock| !mock.report_unused(report)).collect::<Vec<_>>()
            {
                match &mock.value {
                    MockResult::Enter(inner) => inner.report_unused(report),
                    MockResult::Answer { answers, abort } => {
                        answers.values().for_each(|answer| _ = answer.report_unused(report));
                        abort.iter().for_each(|abort| _ = abort.report_unused(report));
                    }
                    _ => {}
                }
            }
        }
    }
}

impl<T> Mock<T> {
    pub fn take(&self) -> &T {
        self.is_required.set(false);
        &self.value
    }

    fn report_unused(&self, report: &mut CaseReport) -> bool {
        if self.is_required.get() {
            let found = failed(self.span, format!("the run never asked for {}", self.title));
            report.add(found.help("remove it, or move it to the `steps` that all cases share"));
        }
        self.is_required.get()
    }
}
