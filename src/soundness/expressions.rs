//! Puts values of every type to every use, from the two lists in `fixtures/soundness`.

use fastrand::Rng;

use super::host::{self, SCHEMA};
use super::{Checked, RUNS, is_foreseeable, seeds};
use crate::diagnostic::rules;

const SAMPLES_PER_SEED: u64 = 3;

/// A line of a list. `~` before it says that content, which no type tells, may decide the outcome.
struct Entry {
    text: String,
    depends_on_content: bool,
}

fn entries(file: &str) -> Vec<Entry> {
    let text = std::fs::read_to_string(format!(
        "{}/fixtures/soundness/{file}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    let entry = |line: &str| Entry {
        text: line.trim_start_matches("~ ").to_owned(),
        depends_on_content: line.starts_with('~'),
    };
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(entry).collect()
}

#[test]
fn a_use_that_fails_has_a_finding_and_one_with_an_error_always_fails() {
    let (values, uses) = (entries("values.txt"), entries("uses.txt"));
    let (mut problems, mut errors, mut passes) = (Vec::new(), 0, 0);
    let samples = (seeds() * SAMPLES_PER_SEED).min((values.len() * uses.len()) as u64);
    for seed in 0..samples {
        // Each use starts at a value of its own, and meets the next one in each round.
        let (round, at) = (seed as usize / uses.len(), seed as usize % uses.len());
        let first = Rng::with_seed(at as u64).usize(..values.len());
        let (value, usage) = (&values[(first + round) % values.len()], &uses[at]);
        let keys = match usage.text.split_once(": ") {
            Some(("type" | "routes" | "reasoning", _)) => usage.text.clone(),
            _ if usage.text.starts_with("{%") => format!("prompt: \"{}\"", usage.text),
            _ => format!("prompt: \"{{{{ {} }}}}\"", usage.text),
        };
        let step =
            format!("  - {{name: use, {}}}", keys.replace('@', &format!("({})", value.text)));
        let checked = Checked::new(&format!(
            "agents:\n  - {{name: m, prompt: Go, output: {SCHEMA}, routes: [{{to: use}}]}}\n{step}"
        ));
        let outcomes = (0..RUNS).map(|run| host::run(&checked.plan, seed * RUNS + run));
        let failures: Vec<_> =
            outcomes.filter_map(|it| it.failure).filter(|it| is_foreseeable(it.cause)).collect();
        let error = checked.findings.iter().find(|found| found.is_error());
        errors += usize::from(error.is_some());
        passes += usize::from(failures.is_empty() && checked.findings.is_empty());
        // Inside a block, only some runs come to the place.
        let must_fail = if usage.text.contains("{% end") { 1 } else { RUNS as usize };
        match (error, failures.first()) {
            // A field that the schema lacks is an error even where a run does not come to read it.
            (Some(error), _)
                if failures.len() < must_fail && error.rule != rules::UNKNOWN_FIELD =>
            {
                problems.push(format!("{step}: a false error, {}", error.message))
            }
            (_, Some(failure))
                if checked.findings.is_empty()
                    && !(value.depends_on_content && usage.depends_on_content) =>
            {
                problems.push(format!("{step}: nothing foretold {}", failure.diagnostic.message));
            }
            _ => {}
        }
    }
    problems.sort();
    problems.dedup();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    assert!(errors.min(passes) > samples as usize / 12, "{errors} errors and {passes} clean runs");
}
