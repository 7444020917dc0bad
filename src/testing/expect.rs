//! What a case expects, and how its run differed.

use serde_json::Value;

use super::calls::{self, ExpectedCall};
use super::format::{self, Case, entries};
use super::matching::{is_same, lack, shown};
use super::mock_host::Trace;
use super::mocks::result_names;
use super::{CaseReport, failed, invalid};
use crate::data::{Data, Map};
use crate::diagnostic::{Diagnostic, wording};
use crate::ir::StepId;
use crate::run::{Failure, Outcome};
use crate::source::{Span, Spanned};
use crate::syntax::List;

#[derive(Default)]
pub struct Expected {
    case: Span,
    /// Spans the key.
    path: Option<Spanned<Vec<Spanned<StepId>>>>,
    path_contains: Vec<Spanned<StepId>>,
    output: Vec<ExpectedField>,
    failure: Option<Spanned<String>>,
    calls: Vec<ExpectedCall>,
}

struct ExpectedField {
    name: String,
    value: Spanned<Value>,
    is_partial: bool,
}

pub(super) fn resolve(report: &mut CaseReport, case: &Case) -> Expected {
    let mut expected = Expected { case: case.span(), ..Expected::default() };
    let Some(expect) = case.expect.get() else { return expected };
    expected.failure = expect.failure.clone().setting();
    expected.path =
        expect.path.clone().keyed().map(|names| names.map(|names| steps(report, names)));
    expected.path_contains =
        steps(report, expect.path_contains.clone().value().unwrap_or_default());
    let fields = result_names(report.root());
    for (given, is_partial) in [(&expect.output, false), (&expect.output_contains, true)] {
        for (name, entry, data) in entries(given.get()) {
            if !fields.contains(&name) {
                let found =
                    invalid(entry.key, format!("the workflow's result has no field `{name}`"));
                report.add(found.suggest(name, fields.iter().copied(), "it has"));
            }
            let value = Spanned::new(format::json(data), entry.whole);
            expected.output.push(ExpectedField { name: name.into(), value, is_partial });
        }
    }
    expected.calls = calls::resolve(report, expect);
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
        let path = self.path_difference(report, trace).or_else(|| self.missed_step(report, trace));
        let ending = self.ending_difference(report, failure);
        let stopped_short = output.is_none() && self.is_on_the_way(trace);
        let first = if stopped_short { ending.or(path) } else { path.or(ending) };
        let found: Vec<_> = match trace.refused.first().cloned().or(first) {
            Some(first) => vec![first],
            None => (self.calls.iter())
                .filter_map(|call| call.difference(trace, || path_note(report, trace)))
                .chain(self.output_differences(output))
                .collect(),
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

    fn missed_step(&self, report: &CaseReport, trace: &Trace) -> Option<Diagnostic> {
        let name = |id: &StepId| report.root()[*id].name.as_str();
        let mut taken = trace.path.iter();
        let at = self.path_contains.iter().position(|wanted| !taken.any(|id| *id == **wanted))?;
        let missed = &self.path_contains[at];
        let after = self.path_contains[..at].last().map(|it| format!(" after `{}`", name(it)));
        let message =
            format!("the run did not go to `{}`{}", name(missed), after.unwrap_or_default());
        Some(failed(missed.span, message).note(path_note(report, trace)))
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

    fn output_differences<'a>(
        &'a self,
        output: Option<&'a Map>,
    ) -> impl Iterator<Item = Diagnostic> {
        self.output.iter().filter_map(move |ExpectedField { name, value: wanted, is_partial }| {
            let message = match output.map(|output| output.get(name).map(Data::to_value)) {
                Some(Some(actual)) if *is_partial => lack(&actual, wanted, name)?,
                Some(Some(actual)) if is_same(&actual, wanted) => return None,
                Some(Some(actual)) => format!("`{name}` is {}", shown(&actual)),
                Some(None) => format!("the result lacks `{name}`"),
                None => format!("a run that fails in this way has no result, so no `{name}`"),
            };
            Some(failed(wanted.span, message).label("expected"))
        })
    }
}

fn path_note(report: &CaseReport, trace: &Trace) -> String {
    let names: Vec<_> = trace.path.iter().map(|id| report.root()[*id].name.as_str()).collect();
    format!("its path was [{}]", wording::truncate(&names.join(", "), 2000))
}
