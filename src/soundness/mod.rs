//! Holds the checker to the interpreter, on generated workflows.
//!
//! `SOUNDNESS_SEEDS=5000 cargo test soundness` tries more of them.

mod expressions;
mod generate;
mod host;

use std::collections::BTreeSet;

use crate::analysis::{Analysis, Settings};
use crate::check::testing;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::Exit;
use crate::plan::Plan;
use crate::run::{Cause, Failure};
use generate::{MARK, Sample};
use host::Outcome;

const SEEDS: u64 = 150;
const RUNS: u64 = 10;

#[derive(Debug, Default)]
struct Tally {
    errors: usize,
    failed_runs: usize,
    quiet_workflows: usize,
    quiet_reads: usize,
}

/// A workflow that runs whatever was found in it.
struct Checked {
    plan: Plan,
    findings: Vec<Diagnostic>,
}

fn seeds() -> u64 {
    std::env::var("SOUNDNESS_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap())
}

#[test]
fn runs_fail_only_where_the_checker_said_and_always_where_it_was_sure() {
    let (mut tally, mut problems) = (Tally::default(), Vec::new());
    for seed in 0..seeds() {
        let mut sample = Sample::generate(seed);
        // A run stops at its first fault, so a second round without the reported reads gets further.
        let verdict = hold(&sample, seed, &mut tally).and_then(|reported| {
            sample.blank(&reported);
            hold(&sample, seed, &mut tally)
        });
        problems.extend(
            verdict.err().map(|problem| format!("seed {seed}: {problem}\n{}", sample.text())),
        );
    }
    println!("{tally:?}");
    assert!(problems.is_empty(), "{}", problems.join("\n\n"));
    let least = seeds() as usize / 20;
    assert!(
        [tally.errors, tally.failed_runs, tally.quiet_workflows, tally.quiet_reads]
            .iter()
            .all(|&n| n > least),
        "{tally:?}"
    );
}

/// Checks and runs one sample, and gives the reads that were reported.
fn hold(sample: &Sample, seed: u64, tally: &mut Tally) -> Result<BTreeSet<String>, String> {
    let mut checked = Checked::new(&sample.text());
    let remarks = [rules::UNREACHABLE_STEP, rules::TIGHT_ITERATION_LIMIT, rules::UNREAD_GATE_TEXT];
    checked.findings.retain(|found| !remarks.contains(&found.rule));
    let marks = |found: &Diagnostic| marks_in(checked.line_of(found)).collect::<Vec<_>>();
    let sure: BTreeSet<String> =
        checked.findings.iter().filter(|found| found.is_error()).flat_map(marks).collect();
    tally.errors += sure.len();
    tally.quiet_workflows += usize::from(checked.findings.is_empty());

    for run in 0..RUNS {
        let outcome = host::run(&checked.plan, seed * RUNS + run);
        let passed: BTreeSet<String> = marks_in(&outcome.rendered).collect();
        let failure = outcome.failure.as_ref().filter(|failure| is_foreseeable(failure.cause));
        tally.quiet_reads += passed.len();
        tally.failed_runs += usize::from(failure.is_some());
        let problem = if let Some(mark) = sure.intersection(&passed).next() {
            format!("a false error at {MARK}{mark}")
        } else if let Some(found) =
            checked.findings.iter().find(|found| checked.is_refuted(found, &outcome))
        {
            format!("`{}` is false at `{}`", found.message, checked.line_of(found))
        } else if let Some(Failure { diagnostic, .. }) =
            failure.filter(|failure| !checked.foretold(failure))
        {
            format!(
                "nothing foretold `{}` at `{}`",
                diagnostic.message,
                checked.line_of(diagnostic)
            )
        } else {
            continue;
        };
        return Err(format!("{problem}, after {}", outcome.steps.join(" ")));
    }
    Ok(checked.findings.iter().flat_map(marks).collect())
}

impl Checked {
    fn new(text: &str) -> Self {
        let Analysis { sources, program, diagnostics, .. } =
            testing::analysis(text, &Settings::default());
        let plan = Plan {
            plan_version: Plan::VERSION,
            program: program.expect(text),
            allowed: BTreeSet::new(),
            sources,
        };
        Self { plan, findings: diagnostics }
    }

    fn line_of(&self, found: &Diagnostic) -> &str {
        let file = &self.plan.sources[found.span.file];
        file.line(file.line_of(found.span.start))
    }

    fn foretold(&self, failure: &Failure) -> bool {
        let (line, place) = (self.line_of(&failure.diagnostic), &failure.diagnostic);
        self.findings.iter().any(|found| match found.rule.name {
            "missing-input" | "maybe-missing-input" => {
                line.contains("workflow.input.") || line.contains("workflow_input.")
            }
            // The failure points at each condition that was false.
            _ if failure.cause == Cause::NoRoute => place
                .related
                .iter()
                .any(|when| when.span.touches(found.span.file, found.span.start)),
            _ => {
                self.line_of(found) == line
                    || found
                        .related
                        .iter()
                        .any(|also| also.span.touches(place.span.file, place.span.end))
            }
        })
    }

    /// Whether the run did what this finding says that none can.
    fn is_refuted(&self, found: &Diagnostic, outcome: &Outcome) -> bool {
        if found.rule == rules::ITERATION_LIMIT {
            return outcome.failure.is_none() && found.span.file == self.plan.program.root().file;
        }
        found.message.contains("is never t")
            && outcome.exits.iter().any(|&(workflow, step, exit)| {
                let routes = &self.plan.program[workflow][step].routes;
                matches!(exit, Exit::Route(at) if routes[at].when.as_ref().is_some_and(|when| when.span == found.span))
            })
    }
}

fn is_foreseeable(cause: Cause) -> bool {
    matches!(cause, Cause::Template | Cause::BadValue | Cause::MissingData | Cause::NoRoute)
}

/// A read prints its mark just before its value, so a mark in rendered text shows that the read succeeded.
fn marks_in(text: &str) -> impl Iterator<Item = String> {
    text.split(MARK).skip(1).map(|rest| rest.chars().take_while(char::is_ascii_digit).collect())
}
