//! A case's scripted results, matched to the workflow's steps.

mod result;
mod values;

use std::cell::Cell;
use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::format::{Case, Results, TestFile, entries};
use super::{Judge, failed, invalid};
use crate::ir::{StepId, StepKind, Workflow};
use crate::source::Span;
use crate::syntax::{self, Either};
use crate::template::Variables;
pub use values::result_names;

/// The results for the steps of one workflow.
#[derive(Default)]
pub struct Script(BTreeMap<StepId, Vec<Cue<Play>>>);

/// Something that a case scripts, which the run should ask for.
pub struct Cue<T> {
    value: T,
    pub span: Span,
    /// How a message names it.
    title: String,
    awaited: Cell<bool>,
}

/// What one execution of a step does.
pub enum Play {
    /// What it would do if it were not scripted.
    Usual,
    Real,
    Fail(String),
    Reply(String),
    /// The fields of a model's answer, or the result of a sub-workflow.
    Output(Map<String, Value>),
    Exit {
        stdout: Option<String>,
        stderr: String,
        code: i32,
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
        answers: BTreeMap<String, Cue<String>>,
        abort: Option<Cue<()>>,
    },
    Enter(Script),
}

pub fn resolve(judge: &mut Judge, file: &TestFile, case: &Case, variables: &Variables) -> Script {
    let root = judge.root();
    let mut resolver = Resolver { judge, variables, binding: false };
    let mut script = resolver.script(root, file.steps.get());
    resolver.binding = true;
    script.0.extend(resolver.script(root, case.steps.get()).0);
    script
}

/// The step that a test means by `name`. A for_each group stands for its inline step.
pub fn step_named(
    judge: &mut Judge,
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
    judge.report(problem);
    None
}

struct Resolver<'r, 'a> {
    judge: &'r mut Judge<'a>,
    variables: &'r Variables,
    /// Whether the run must use what is being read.
    binding: bool,
}

impl Resolver<'_, '_> {
    fn script(&mut self, workflow: &Workflow, steps: Option<&syntax::Map<Results>>) -> Script {
        let mut script = Script::default();
        for (name, entry, results) in entries(steps) {
            let Some(id) = step_named(self.judge, workflow, name, entry.key) else { continue };
            let (step, title) = (&workflow[id], format!("the result for `{name}`"));
            let plays = match results {
                Either::Special(text) => vec![(self.short_play(step, text), entry.key)],
                Either::Usual(Either::Special(one)) => vec![(self.play(step, one), entry.key)],
                Either::Usual(Either::Usual(several)) => (several.iter())
                    .filter_map(|item| match item.value.as_ref()? {
                        Either::Special(text) => Some((self.short_play(step, text), item.span)),
                        Either::Usual(one) => Some((self.play(step, one), item.span)),
                    })
                    .collect(),
            };
            if plays.is_empty() {
                let found = invalid(entry.key, format!("the list for `{name}` holds no result"));
                self.judge
                    .report(found.help("to show that a step does not run, use `expect.path`"));
            }
            let cues = plays.into_iter().map(|(play, span)| self.cue(play, span, title.clone()));
            if script.0.insert(id, cues.collect()).is_some() {
                let message = format!("`{name}` is scripted twice, also under another name");
                self.judge.report(invalid(entry.key, message));
            }
        }
        script
    }

    fn cue<T>(&self, value: T, span: Span, title: String) -> Cue<T> {
        Cue { value, span, title, awaited: Cell::new(self.binding) }
    }
}

impl Script {
    /// What a step does in its execution with this number, from 0.
    pub fn play(&self, step: StepId, execution: usize) -> &Play {
        let cues = self.0.get(&step);
        cues.and_then(|cues| cues.get(execution).or(cues.last())).map_or(&Play::Usual, Cue::take)
    }

    pub fn has_real_steps(&self) -> bool {
        self.0.values().flatten().any(|cue| match &cue.value {
            Play::Enter(inner) => inner.has_real_steps(),
            play => matches!(play, Play::Real),
        })
    }

    /// Reports the first result of each step that the run did not ask for.
    pub(super) fn report_unused(&self, judge: &mut Judge) {
        for cues in self.0.values() {
            for cue in cues.iter().take_while(|cue| !cue.report_unused(judge)).collect::<Vec<_>>() {
                match &cue.value {
                    Play::Enter(inner) => inner.report_unused(judge),
                    Play::Answer { answers, abort } => {
                        answers.values().for_each(|answer| _ = answer.report_unused(judge));
                        abort.iter().for_each(|abort| _ = abort.report_unused(judge));
                    }
                    _ => {}
                }
            }
        }
    }
}

impl<T> Cue<T> {
    pub fn take(&self) -> &T {
        self.awaited.set(false);
        &self.value
    }

    fn report_unused(&self, judge: &mut Judge) -> bool {
        if self.awaited.get() {
            let found = failed(self.span, format!("the run never asked for {}", self.title));
            judge.report(found.help("remove it, or move it to the `steps` that all cases share"));
        }
        self.awaited.get()
    }
}
