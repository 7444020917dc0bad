//! Holds the proofs and the guard to the interpreter, on generated workflows and policies.
//!
//! `POLICY_SEEDS=5000 cargo test policy::properties` tries more of them, and `60..500` a range.

mod generate;
mod host;

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

use crate::analysis::Settings;
use crate::check::testing;
use crate::diagnostic::{Diagnostic, rules};
use crate::plan::Plan;
use generate::{Clause, Rule, Sample};
use host::{Happened, Trace};

const SEEDS: Range<u64> = 0..60;
const RULES: usize = 4;
/// Where a workflow has more branches than the first, the second are drawn at random.
const BRANCHES_IN_ORDER: usize = 24;
const BRANCHES_AT_RANDOM: usize = 40;
/// Of the runs that break a rule and of those that keep it, how many each are repeated under its guard.
const GUARDED_RUNS: usize = 4;
const BRANCHES_OF_A_WITNESS: usize = 100;

#[derive(Debug, Default)]
struct Tally {
    proved: usize,
    broken: usize,
    unproved: usize,
    runs: usize,
    stopped_runs: usize,
    witnesses: usize,
    followed: usize,
}

/// A sample under one rule, as the checker sees it.
struct Case {
    rule: Rule,
    text: String,
    plan: Plan,
    found: Vec<Diagnostic>,
    /// A route names an error that nothing raises. A witness may still take it.
    has_dead_route: bool,
}

#[test]
fn no_run_breaks_a_proved_policy_and_witnesses_can_be_followed() {
    let seeds = std::env::var("POLICY_SEEDS").map_or(SEEDS, |seeds| {
        let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (mut tally, least) = (Tally::default(), seeds.clone().count() / 4);
    seeds.for_each(|seed| hold(seed, &mut tally));
    println!("{tally:?}");
    let counts = [tally.proved, tally.broken, tally.stopped_runs, tally.followed];
    assert!(counts.iter().all(|&it| it > least), "{tally:?}");
}

fn hold(seed: u64, tally: &mut Tally) {
    let mut sample = Sample::new(seed);
    let cases = [(); RULES].map(|()| Case::new(seed, &mut sample));

    // All rules share the same runs, which the guards of the proved ones must not stop.
    let mut plan = cases[0].plan.clone();
    let proved = cases.iter().enumerate().filter(|(_, case)| case.found.is_empty());
    plan.program.policies = Vec::from_iter(proved.map(|(at, case)| {
        let mut policy = case.plan.program.policies[0].clone();
        policy.name.value = at.to_string();
        policy
    }));
    let mut traces = Vec::new();
    let mut keep = |trace| {
        traces.push(trace);
        false
    };
    if explore(&plan, None, BRANCHES_IN_ORDER, &mut keep).is_none() {
        let mut rng = Rng::with_seed(seed);
        let mut draw = |_| host::run(&plan, None, &mut |_, count| rng.usize(..count));
        traces.extend((0..BRANCHES_AT_RANDOM).map(&mut draw));
    }
    tally.runs += traces.len();
    if let Some(trace) = traces.iter().find(|trace| trace.was_stopped_by_guard) {
        let (files, policies) = (&sample.files, &plan.program.policies);
        panic!("the guard stopped a proved run, seed {seed}: {trace:?}\n{files}\n{policies:#?}");
    }

    // An earlier breach would stop a run before it came to a witness.
    plan.program.policies.clear();
    for case in &cases {
        *match case.witnesses().next() {
            Some(_) => &mut tally.broken,
            None if case.found.is_empty() => &mut tally.proved,
            None => &mut tally.unproved,
        } += 1;
        // One order of events does not show what each item has met for itself.
        if !(sample.has_items && matches!(case.rule.clause, Clause::After { .. })) {
            case.blames_each_culprit(&traces);
            case.guards_what_is_broken(&traces, tally);
        }
        if !sample.has_unscripted_failure() && !case.has_dead_route {
            case.follow_witnesses(&sample, &plan, tally);
        }
    }
}

impl Case {
    fn new(seed: u64, sample: &mut Sample) -> Self {
        let rule = sample.rule();
        let text = format!("# seed {seed}\n{}", sample.text(&rule));
        let analysis = testing::analysis(&text, &Settings::default());
        let has_dead_route =
            analysis.diagnostics.iter().any(|it| it.rule == rules::IMPOSSIBLE_ERROR);
        let errors = Vec::from_iter(analysis.diagnostics.into_iter().filter(Diagnostic::is_error));
        assert!(errors.iter().all(|it| it.rule.allowable), "{errors:?}\n{text}");
        let found = errors.into_iter().filter(|it| rules::is_on_policies(it.rule)).collect();
        let (program, sources) = (analysis.program.unwrap(), analysis.sources);
        let plan = Plan { plan_version: Plan::VERSION, program, allowed: BTreeSet::new(), sources };
        Self { rule, text, plan, found, has_dead_route }
    }

    fn witnesses(&self) -> impl Iterator<Item = &Diagnostic> {
        self.found.iter().filter(|it| it.rule == rules::POLICY_BROKEN)
    }

    fn blames_each_culprit(&self, traces: &[Trace]) {
        let is_blamed = |name| {
            self.found.iter().any(|it| {
                matches!(self.rule.clause, Clause::Runs(_))
                    || self.plan.sources.slice(it.span).trim_matches('"') == name
            })
        };
        for trace in traces {
            let (culprit, text) = (culprit(&self.rule, trace), &self.text);
            assert!(culprit.is_none_or(is_blamed), "{culprit:?} is not blamed: {trace:?}\n{text}");
        }
    }

    fn guards_what_is_broken(&self, traces: &[Trace], tally: &mut Tally) {
        if self.found.is_empty() || matches!(self.rule.clause, Clause::NeverSees) {
            return;
        }
        for breaks in [true, false] {
            let alike = traces.iter().filter(|it| culprit(&self.rule, it).is_some() == breaks);
            for Trace { choices, .. } in alike.rev().take(GUARDED_RUNS) {
                let trace =
                    host::run(&self.plan, None, &mut |at, _| choices.get(at).map_or(0, |it| it.0));
                assert_eq!(trace.was_stopped_by_guard, breaks, "{trace:?}\n{}", self.text);
                tally.stopped_runs += usize::from(breaks);
            }
        }
    }

    fn follow_witnesses(&self, sample: &Sample, unguarded: &Plan, tally: &mut Tally) {
        let rule = &self.rule;
        // A count shows each retry, which is no route.
        if matches!(rule.clause, Clause::Runs(_)) && sample.files.contains("retry") {
            return;
        }
        let must_break = sample.is_plain && !matches!(rule.clause, Clause::NeverSees);
        for witness in self.witnesses().filter(|it| !it.route.is_empty()) {
            let is_routed = |name: &&String| name.starts_with('r') && name.len() == 2;
            let route = Vec::from_iter(witness.route.iter().filter(is_routed).cloned());
            let mut follows = |trace: Trace| {
                trace.route.starts_with(&route)
                    && !(rule.is_excusable && trace.flag)
                    && (!must_break || culprit(rule, &trace).is_some())
            };
            let followed = explore(unguarded, Some(&route), BRANCHES_OF_A_WITNESS, &mut follows);
            let (message, shown, text) = (&witness.message, &witness.route, &self.text);
            assert_ne!(followed, Some(false), "no run follows {shown:?}: {message}\n{text}");
            tally.witnesses += 1;
            tally.followed += usize::from(followed == Some(true));
        }
    }
}

/// Runs every branch until `accept` takes one, and says whether it did. Gives up after `most`.
fn explore(
    plan: &Plan,
    wanted: Option<&[String]>,
    most: usize,
    accept: &mut dyn FnMut(Trace) -> bool,
) -> Option<bool> {
    let mut script: Vec<(usize, usize)> = Vec::new();
    for _ in 0..most {
        let trace = host::run(plan, wanted, &mut |at, _| script.get(at).map_or(0, |it| it.0));
        script.clone_from(&trace.choices);
        if accept(trace) {
            return Some(true);
        }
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
