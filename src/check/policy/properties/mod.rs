//! Holds the proofs and the guard to the interpreter, on generated workflows and policies.
//!
//! `POLICY_SEEDS=5000 cargo test policy::properties` tries more of them.

mod generate;
mod host;

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::analysis::Settings;
use crate::check::testing;
use crate::diagnostic::{Diagnostic, rules};
use crate::plan::Plan;
use generate::{Clause, Rule, Sample};
use host::{Happened, Trace};

const SEEDS: u64 = 60;
const RULES: usize = 4;
/// Where a workflow has more branches than this, as many more are drawn at random.
const BRANCHES: usize = 40;
const BRANCHES_OF_A_WITNESS: usize = 400;

#[derive(Debug, Default)]
struct Tally {
    proved: usize,
    broken: usize,
    unproved: usize,
    runs: usize,
    stopped_runs: usize,
    followed: usize,
}

#[test]
fn no_run_breaks_a_proved_policy_and_witnesses_can_be_followed() {
    let seeds = std::env::var("POLICY_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let mut tally = Tally::default();
    for seed in 0..seeds {
        let mut sample = Sample::new(seed);
        for _ in 0..RULES {
            let rule = sample.rule();
            hold(&sample, &rule, seed, &mut tally);
        }
    }
    println!("{tally:?}");
    let least = seeds as usize / 4;
    assert!(
        [tally.proved, tally.broken, tally.stopped_runs, tally.followed]
            .iter()
            .all(|&it| it > least),
        "{tally:?}"
    );
}

fn hold(sample: &Sample, rule: &Rule, seed: u64, tally: &mut Tally) {
    let text = sample.text(rule);
    let analysis = testing::analysis(&text, &Settings::default());
    let errors = analysis.diagnostics.iter().filter(|it| it.is_error());
    assert!(
        errors.clone().all(|it| it.rule.allowable),
        "seed {seed}: {:?}\n{text}",
        analysis.diagnostics
    );
    let found: Vec<&Diagnostic> = errors.filter(|it| rules::is_on_policies(it.rule)).collect();
    let blamed: BTreeSet<&str> =
        found.iter().map(|it| analysis.sources.slice(it.span).trim_matches('"')).collect();
    let (program, sources) = (analysis.program.clone().unwrap(), analysis.sources.clone());
    let plan = Plan { plan_version: Plan::VERSION, program, allowed: BTreeSet::new(), sources };
    *match found.iter().any(|it| it.rule == rules::POLICY_BROKEN) {
        true => &mut tally.broken,
        false if found.is_empty() => &mut tally.proved,
        false => &mut tally.unproved,
    } += 1;

    let mut check = |trace: &Trace| {
        let (culprit, context) =
            (culprit(rule, trace), || format!("seed {seed}: {trace:?}\n{text}\n{found:#?}"));
        (tally.runs, tally.stopped_runs) =
            (tally.runs + 1, tally.stopped_runs + usize::from(trace.was_stopped_by_guard));
        assert!(
            !(trace.was_stopped_by_guard && found.is_empty()),
            "the guard stopped a proved run, {}",
            context()
        );
        // One order of events does not show what each item has met for itself.
        if !(sample.has_items && matches!(rule.clause, Clause::After { .. })) {
            let is_blamed = |name| {
                blamed.contains(name) || matches!(rule.clause, Clause::Runs(_)) && !found.is_empty()
            };
            assert!(
                culprit.is_none_or(is_blamed),
                "{culprit:?} breaks a proved policy, {}",
                context()
            );
            let is_guarded = !matches!(rule.clause, Clause::NeverSees);
            assert_eq!(
                trace.was_stopped_by_guard,
                is_guarded && culprit.is_some(),
                "{}",
                context()
            );
        }
        false
    };
    if explore(&plan, None, BRANCHES, &mut check).is_none() {
        let mut rng = Rng::with_seed(seed);
        (0..BRANCHES)
            .for_each(|_| _ = check(&host::run(&plan, None, &mut |_, count| rng.usize(..count))));
    }

    // An earlier breach would stop a run before it came to this one.
    let mut unguarded = plan.clone();
    unguarded.program.policies.clear();
    for witness in found.iter().filter(|it| it.rule == rules::POLICY_BROKEN && !it.route.is_empty())
    {
        let route = Vec::from_iter(
            witness.route.iter().filter(|it| it.starts_with('r') && it.len() == 2).cloned(),
        );
        let counts = matches!(rule.clause, Clause::Runs(_));
        let must_break = sample.is_plain && !matches!(rule.clause, Clause::NeverSees);
        // A count shows each retry, which is no route.
        if counts && sample.files.contains("retry") {
            continue;
        }
        let mut follows = |trace: &Trace| {
            trace.route.starts_with(&route)
                && !(rule.is_excusable && trace.flag)
                && (!must_break || culprit(rule, trace).is_some())
        };
        let followed = explore(&unguarded, Some(&route), BRANCHES_OF_A_WITNESS, &mut follows);
        assert_ne!(followed, Some(false), "seed {seed}: no run follows {witness:#?}\n{text}");
        tally.followed += usize::from(followed == Some(true));
    }
}

/// Runs every branch until `accept` takes one, and says whether it did. Gives up after `most`.
fn explore(
    plan: &Plan,
    wanted: Option<&[String]>,
    most: usize,
    accept: &mut dyn FnMut(&Trace) -> bool,
) -> Option<bool> {
    let mut script: Vec<(usize, usize)> = Vec::new();
    for _ in 0..most {
        let trace = host::run(plan, wanted, &mut |at, _| script.get(at).map_or(0, |it| it.0));
        if accept(&trace) {
            return Some(true);
        }
        script = trace.choices;
        while script.pop_if(|(choice, count)| *choice + 1 == *count).is_some() {}
        let Some((choice, _)) = script.last_mut() else { return Some(false) };
        *choice += 1;
    }
    None
}

/// The first step that breaks the rule, by the words of the manual alone.
fn culprit<'t>(rule: &Rule, trace: &'t Trace) -> Option<&'t str> {
    let (mut met, mut starts) = (BTreeSet::new(), 0);
    for happened in trace.happened.iter().filter(|_| !(rule.is_excusable && trace.flag)) {
        match (happened, &rule.clause) {
            (Happened::Saw(name), Clause::NeverSees)
                if rule.steps.iter().any(|it| name.starts_with(it)) =>
            {
                return Some(name);
            }
            (Happened::Started(name), Clause::Runs(most)) if rule.steps.contains(name) => {
                starts += 1;
                if starts > *most {
                    return Some(name);
                }
            }
            (Happened::Started(name), Clause::After { since, .. }) => {
                if rule.steps.contains(name) && met.is_empty() {
                    return Some(name);
                }
                met.retain(|_| !since.contains(name));
            }
            (
                Happened::Finished(name, _) | Happened::Failed(name),
                Clause::After { any_of, .. },
            ) => {
                for milestone @ (_, is_valued) in any_of.iter().filter(|(step, _)| step == name) {
                    match happened {
                        Happened::Finished(_, was_good) if *was_good || !is_valued => {
                            _ = met.insert(milestone)
                        }
                        _ if *is_valued => _ = met.remove(milestone),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    None
}
