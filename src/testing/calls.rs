//! What a case expects of single steps: how often they run, and what they are sent.

use std::ops::RangeInclusive;

use super::format::{Count, Expectation, Texts, entries};
use super::mock_host::Trace;
use super::mocks::step_named;
use super::{CaseReport, failed, invalid};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::wording::{count, tail, truncate};
use crate::ir::{Callee, StepId, StepKind};
use crate::source::{Span, Spanned};
use crate::syntax::{Either, Entry, Map};

/// One expectation of one step.
pub struct ExpectedCall {
    /// As the case wrote it.
    name: String,
    /// The calls that lead to the step, and then the step.
    steps: Vec<StepId>,
    span: Span,
    claim: Claim,
}

enum Claim {
    Runs(RangeInclusive<usize>),
    Sent(String),
    NotSent(String),
}

pub(super) fn resolve(report: &mut CaseReport, expect: &Expectation) -> Vec<ExpectedCall> {
    let mut all = Vec::new();
    let mut add = |report: &mut CaseReport, name: &str, key, claims: Vec<Spanned<Claim>>| {
        let Some(steps) = steps_to(report, name, key) else { return };
        all.extend(claims.into_iter().map(|Spanned { value: claim, span }| ExpectedCall {
            name: name.to_owned(),
            steps: steps.clone(),
            span,
            claim,
        }));
    };
    for (name, entry, times) in entries(expect.calls.get()) {
        let times = bounds(times);
        if times.is_empty() {
            report.add(invalid(entry.whole, "`at_least` is more than `at_most`"));
        }
        add(report, name, entry.key, vec![Spanned::new(Claim::Runs(times), entry.whole)]);
    }
    let mut add_texts = |given: Option<&Map<Texts>>, claim: fn(String) -> Claim| {
        for (name, entry, _) in entries(given) {
            add(
                report,
                name,
                entry.key,
                texts(entry).into_iter().map(|text| text.map(claim)).collect(),
            );
        }
    };
    add_texts(expect.sent.get(), Claim::Sent);
    add_texts(expect.not_sent.get(), Claim::NotSent);
    all
}

fn bounds(times: &Count) -> RangeInclusive<usize> {
    match times {
        Either::Usual(exactly) => *exactly as usize..=*exactly as usize,
        Either::Special(bounds) => {
            let (least, most) = (bounds.at_least.get(), bounds.at_most.get());
            least.map_or(0, |&n| n as usize)..=most.map_or(usize::MAX, |&n| n as usize)
        }
    }
}

fn texts(entry: &Entry<Texts>) -> Vec<Spanned<String>> {
    match &entry.value {
        Some(Either::Special(one)) => vec![Spanned::new(one.text.clone(), entry.span)],
        Some(Either::Usual(several)) => {
            several.iter().filter_map(|it| it.clone().spanned()).collect()
        }
        None => Vec::new(),
    }
}

/// Follows `call/step` into sub-workflows.
fn steps_to(report: &mut CaseReport, mut name: &str, span: Span) -> Option<Vec<StepId>> {
    let (plan, mut workflow, mut steps) = (report.plan, report.root(), Vec::new());
    while let Some((call, rest)) = name.split_once('/')
        && workflow.steps.iter().all(|step| *step.name != name)
    {
        let id = step_named(report, workflow, call, span)?;
        let callee = match &workflow[id].kind {
            StepKind::Call(call) if let Callee::Local(callee) = *call.callee => callee,
            _ => {
                report.add(invalid(
                    span,
                    format!("`{call}` calls no workflow whose steps are known"),
                ));
                return None;
            }
        };
        steps.push(id);
        (workflow, name) = (&plan.program[callee], rest);
    }
    steps.push(step_named(report, workflow, name, span)?);
    Some(steps)
}

impl ExpectedCall {
    /// `path_note` says where the run went.
    pub fn difference(&self, trace: &Trace, path_note: impl Fn() -> String) -> Option<Diagnostic> {
        let (name, calls) = (&self.name, trace.calls.get(&self.steps));
        let sent = calls.map_or(&[][..], |calls| &calls.sent);
        let (message, note) = match &self.claim {
            Claim::Runs(times) => {
                let runs =
                    Some(calls.map_or(0, |calls| calls.count)).filter(|n| !times.contains(n))?;
                (format!("`{name}` ran {}", count(runs, "time")), path_note())
            }
            Claim::Sent(text) if sent.iter().any(|sent| sent.contains(text)) => return None,
            Claim::Sent(_) => {
                let last = sent.last().map(|last| truncate(last.trim_end(), 2000));
                let note = last
                    .map_or_else(path_note, |it| format!("the last that it was sent is:\n{it}"));
                (format!("`{name}` was never sent this text"), note)
            }
            Claim::NotSent(text) => {
                let (before, after) = sent.iter().find_map(|sent| sent.split_once(text))?;
                let around = format!("{}{text}{}", tail(before, 200), truncate(after, 200));
                (
                    format!("`{name}` was sent this text"),
                    format!("it was in:\n{}", around.trim_end()),
                )
            }
        };
        Some(failed(self.span, message).note(note))
    }
}
