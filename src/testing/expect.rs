//! What a case expects, and how its run differed.

use serde_json::Value;

use super::format::{self, Case, entries};
use super::mock_host::Trace;
use super::mocks::{result_names, step_named};
use super::{CaseReport, failed, invalid};
use crate::data::{Data, Map};
use crate::diagnostic::{Diagnostic, wording};
use crate::ir::StepId;
use crate::run::{Failure, Outcome};
use crate::source::{Span, Spanned};
use crate::syntax::{Either, List};

pub struct Expected {
    case: Span,
    /// Spans the key.
    path: Option<Spanned<Vec<Spanned<StepId>>>>,
    output: Vec<(String, Spanned<Value>)>,
    failure: Option<Spanned<String>>,
    sent: Vec<(StepId, Spanned<String>)>,
}

pub(super) fn resolve(report: &mut CaseReport, case: &Case) -> Expected {
    let (path, output, failure, sent) = Default::default();
    let mut expected = Expected { case: case.span(), path, output, failure, sent };
    let Some(expect) = case.expect.get() else { return expected };
    let workflow = report.root();
    expected.failure = expect.failure.clone().setting();
    expected.path =
        expect.path.clone().keyed().map(|names| names.map(|names| steps(report, names)));
    let fields = result_names(workflow);
    for (name, entry, data) in entries(expect.output.get()) {
        if !fields.contains(&name) {
            let found = invalid(entry.key, format!("the workflow's result has no field `{name}`"));
            report.add(found.suggest(name, fields.iter().copied(), "it has"));
        }
        expected.output.push((name.into(), Spanned::new(format::json(data), entry.whole)));
    }
    for (name, entry, texts) in entries(expect.sent.get()) {
        let Some(id) = step_named(report, workflow, name, entry.key) else { continue };
        let texts = match texts {
            Either::Special(one) => vec![Spanned::new(one.text.clone(), entry.span)],
            Either::Usual(several) => {
                several.iter().filter_map(|it| it.clone().spanned()).collect()
            }
        };
        expected.sent.extend(texts.into_iter().map(|text| (id, text)));
    }
    expected
}

fn steps(report: &mut CaseReport, mut names: List<String>) -> Vec<Spanned<StepId>> {
    let workflow = report.root();
    names.pop_if(|last| last.value.as_deref() == Some("$end"));
    let find = |name: Spanned<String>| {
        let step = workflow.named_steps().find(|(_, step)| *step.name == *name);
        if step.is_none() {
            let found = invalid(name.span, format!("no path can hold `{}`", *name));
            let names = workflow.named_steps().map(|(_, step)| step.name.as_str());
            report.add(found.suggest(&name, names, "the steps and groups are"));
        }
        step.map(|(id, _)| Spanned::new(id, name.span))
    };
    names.into_iter().filter_map(|entry| entry.spanned()).filter_map(find).collect()
}

impl Expected {
    /// A run that goes astray differs in many ways, so only the first kind is reported.
    pub(super) fn compare(&self, report: &mut CaseReport, outcome: &Outcome, trace: &Trace) {
        let (failure, output) = match outcome {
            Outcome::Completed(result) => (result.failure(report.root()), Some(&result.output)),
            Outcome::Failed(failure) => (Some(failure.clone()), None),
            // Only a scripted answer that is refused leaves a question open.
            Outcome::Suspended(_) => {
                return trace.refused.iter().take(1).for_each(|it| report.add(it.clone()));
            }
        };
        let (path, ending) =
            (self.path_difference(report, trace), self.ending_difference(report, failure));
        let stopped_short = output.is_none() && self.is_on_the_way(trace);
        let first = if stopped_short { ending.or(path) } else { path.or(ending) };
        let found: Vec<_> = match trace.refused.first().cloned().or(first) {
            Some(first) => vec![first],
            None => self.unsent(report, trace).chain(self.output_differences(output)).collect(),
        };
        found.into_iter().for_each(|found| report.add(found));
    }

    fn is_on_the_way(&self, trace: &Trace) -> bool {
        let mut expected = self.path.iter().flat_map(|path| &path.value);
        self.path.is_none()
            || trace.path.iter().all(|id| expected.next().is_some_and(|it| **it == *id))
    }

    fn path_difference(&self, report: &CaseReport, trace: &Trace) -> Option<Diagnostic> {
        let expected = self.path.as_ref()?;
        let name = |id: &StepId| report.root()[*id].name.as_str();
        let shared = expected.iter().zip(&trace.path).take_while(|(a, b)| a.value == **b).count();
        let found = match (expected.get(shared), trace.path.get(shared)) {
            (None, None) => return None,
            (Some(wanted), Some(taken)) => failed(
                wanted.span,
                format!("the run went to `{}`, not `{}`", name(taken), name(wanted)),
            ),
            (Some(wanted), None) => {
                failed(wanted.span, format!("the run ended before `{}`", name(wanted)))
            }
            (None, Some(taken)) => {
                let last = expected.last().map_or(expected.span, |last| last.span);
                failed(last, format!("the run went on to `{}`", name(taken)))
            }
        };
        Some(found.note(path_note(report, trace)))
    }

    fn ending_difference(
        &self,
        report: &CaseReport,
        failure: Option<Failure>,
    ) -> Option<Diagnostic> {
        let Some(failure) = failure else {
            return Some(failed(self.failure.as_ref()?.span, "the run did not fail"));
        };
        // The run's own diagnostic says best what happened.
        let kind = failure.error().map(|error| error.kind.clone());
        let mut found = Diagnostic { fix: None, ..failure.into_diagnostic() };
        found.span = report.in_workflow(found.span);
        found.related.iter_mut().for_each(|label| label.span = report.in_workflow(label.span));
        match &self.failure {
            Some(text) if kind.as_ref() == Some(&**text) => None,
            Some(text) if found.message.contains(&**text) || found.rule.name == **text => None,
            Some(text) => Some(found.related(text.span, "the case expects another failure")),
            None => Some(found.related(self.case, "this case expects no failure")),
        }
    }

    fn unsent<'a>(
        &'a self,
        report: &'a CaseReport,
        trace: &'a Trace,
    ) -> impl Iterator<Item = Diagnostic> {
        self.sent.iter().filter_map(|(id, text)| {
            let mut all = trace.sent.iter().filter(|(to, _)| to == id).map(|(_, sent)| sent);
            if all.clone().any(|sent| sent.contains(&**text)) {
                return None;
            }
            let message = format!("`{}` was never sent this text", *report.root()[*id].name);
            Some(failed(text.span, message).note(match all.next_back() {
                Some(last) => {
                    format!("the last that it was sent is:\n{}", shorten(last.trim_end()))
                }
                None => path_note(report, trace),
            }))
        })
    }

    fn output_differences<'a>(
        &'a self,
        output: Option<&'a Map>,
    ) -> impl Iterator<Item = Diagnostic> {
        self.output.iter().filter_map(move |(name, wanted)| {
            let message = match output.map(|output| output.get(name).map(Data::to_value)) {
                Some(Some(actual)) if is_same(&actual, wanted) => return None,
                Some(Some(actual)) => format!("`{name}` is {}", shorten(&actual.to_string())),
                Some(None) => format!("the result lacks `{name}`"),
                None => format!("a run that fails in this way has no result, so no `{name}`"),
            };
            Some(failed(wanted.span, message).label("expected"))
        })
    }
}

fn path_note(report: &CaseReport, trace: &Trace) -> String {
    let names: Vec<_> = trace.path.iter().map(|id| report.root()[*id].name.as_str()).collect();
    format!("its path was [{}]", shorten(&names.join(", ")))
}

/// Equality, but 2 is the same as 2.0.
fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => left == right,
    }
}

fn shorten(text: &str) -> std::borrow::Cow<'_, str> {
    wording::truncate(text, 2000)
}
