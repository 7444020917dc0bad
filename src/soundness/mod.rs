//! Holds the checker to the interpreter, on generated workflows.
//!
//! `SOUNDNESS_SEEDS=5000 cargo test soundness` tries more of them.

mod generate;
mod host;

use std::collections::BTreeSet;

use crate::analysis::{Analysis, Settings};
use crate::check::testing;
use crate::diagnostic::Diagnostic;
use crate::plan::Plan;
use crate::run::Cause;
use generate::{MARK, Sample};

const SEEDS: u64 = 150;
const RUNS: u64 = 10;

#[derive(Debug, Default)]
struct Tally {
    errors: usize,
    failed_runs: usize,
    quiet_workflows: usize,
    quiet_reads: usize,
}

#[test]
fn runs_fail_only_where_the_checker_said_and_always_where_it_was_sure() {
    let seeds = std::env::var("SOUNDNESS_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let mut tally = Tally::default();
    for seed in 0..seeds {
        let mut sample = Sample::generate(seed);
        // A run stops at its first fault, so a second round without the reported reads gets further.
        let reported = hold(&sample, seed, &mut tally);
        sample.blank(&reported);
        hold(&sample, seed, &mut tally);
    }
    println!("{tally:?}");
    let least = seeds as usize / 10;
    assert!(
        [tally.errors, tally.failed_runs, tally.quiet_workflows, tally.quiet_reads]
            .iter()
            .all(|&n| n > least),
        "{tally:?}"
    );
}

/// Checks and runs one sample, and gives the reads that were reported.
fn hold(sample: &Sample, seed: u64, tally: &mut Tally) -> BTreeSet<String> {
    let text = sample.text();
    let Analysis { sources, program, mut diagnostics, .. } =
        testing::analysis(&text, &Settings::default());
    diagnostics.retain(|found| {
        !["unreachable-step", "tight-iteration-limit", "endless-loop"].contains(&found.rule.name)
    });
    let plan = Plan {
        plan_version: Plan::VERSION,
        program: program.unwrap(),
        allowed: BTreeSet::new(),
        sources,
    };
    let line_of = |found: &Diagnostic| {
        let file = &plan.sources[found.span.file];
        file.line(file.line_of(found.span.start))
    };
    let marks = |found: &Diagnostic| marks_in(line_of(found)).collect::<Vec<_>>();
    let sure: BTreeSet<String> =
        diagnostics.iter().filter(|found| found.is_error()).flat_map(marks).collect();
    tally.errors += sure.len();
    tally.quiet_workflows += usize::from(diagnostics.is_empty());

    for run in 0..RUNS {
        let outcome = host::run(&plan, seed * RUNS + run);
        let context = || format!("seed {seed}, run {run}: {}\n{text}", outcome.steps.join(" "));
        let passed: BTreeSet<String> = marks_in(&outcome.rendered).collect();
        tally.quiet_reads += passed.len();
        assert!(
            sure.is_disjoint(&passed),
            "a false error at {:?} in {}",
            sure.intersection(&passed),
            context()
        );

        let Some(failure) =
            outcome.failure.as_ref().filter(|failure| is_foreseeable(failure.cause))
        else {
            continue;
        };
        tally.failed_runs += 1;
        let failed_line = line_of(&failure.diagnostic);
        let explains = |found: &Diagnostic| match found.rule.name {
            "missing-input" | "maybe-missing-input" => failed_line.contains("workflow.input."),
            "uncovered-case" | "constant-condition" | "dead-route"
                if failure.cause == Cause::NoRoute =>
            {
                true
            }
            _ => {
                line_of(found) == failed_line
                    || (failure.cause == Cause::NoRoute && line_of(found).contains("when:"))
            }
        };
        assert!(
            diagnostics.iter().any(explains),
            "nothing foretold `{}` at `{failed_line}` in {}",
            failure.diagnostic.message,
            context()
        );
    }
    diagnostics.iter().flat_map(marks).collect()
}

fn is_foreseeable(cause: Cause) -> bool {
    matches!(cause, Cause::Template | Cause::MissingData | Cause::NoRoute)
}

/// A read prints its mark just before its value, so a mark in rendered text shows that the read succeeded.
fn marks_in(text: &str) -> impl Iterator<Item = String> {
    text.split(MARK).skip(1).map(|rest| rest.chars().take_while(char::is_ascii_digit).collect())
}
