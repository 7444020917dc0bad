//! Proves each policy, or shows how a run breaks it, or says why it can do neither.
//!
//! Elsewhere the checker stays quiet when it is unsure. Here silence means proof, so every limit
//! and every gap is a finding.

mod abilities;
mod at_most;
mod bounds;
mod conditions;
mod exposure;
mod judge;
mod keys;
mod opaque;
mod order;
#[cfg(test)]
mod properties;
mod prover;
mod reach;
mod reads;
mod search;
mod sight;
mod source;
mod spread;
mod text_graph;

use std::cell::OnceCell;

use serde::Serialize;

use super::facts::{Facts, ProgramFacts};
use super::logic::Cond;
use crate::diagnostic::Diagnostic;
use crate::ir::policy::{Clause, Pattern, PerStep, Place};
use crate::ir::{Ability, Program, StepKind, WorkflowId};
use crate::source::Span;
pub use at_most::{WorstCase, dollars};
pub use exposure::Exposure;
use judge::{Judge, unproved};
use prover::Prover;
use reach::Reach;
use sight::Sight;
use spread::{Origins, Spread};
use text_graph::{Slot, TextGraph};

const FILL_GAPS: &str =
    "fix the other errors, and give each variable that shapes the workflow a value with `--define`";

/// What is wanted beyond the findings.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// What each step can do and see.
    pub steps: bool,
    pub worst_case: bool,
    /// What the results of a run will hold.
    pub exposures: bool,
    /// What those of the run that is being resumed do.
    pub earlier: Vec<Exposure>,
}

#[derive(Debug, Default)]
pub struct Judged {
    /// One for each of the program's policies.
    pub outcomes: Vec<Outcome>,
    /// The findings on policies from `--policy`, which must pass by all that could allow them.
    pub mandatory: Vec<Diagnostic>,
    pub exposures: Vec<Exposure>,
    pub steps: Vec<Profile>,
    pub worst_case: Option<WorstCase>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub selected: Vec<Place>,
    pub breaches: Vec<Breach>,
    /// The bounds that prove `at_most`.
    pub most_runs: Option<f64>,
    pub most_usd: Option<f64>,
    /// The parts of the policy that match something here, whatever they do in other workflows.
    pub matched: Vec<Span>,
}

#[derive(Debug)]
pub struct Breach {
    pub clause: Clause,
    pub verdict: Verdict,
    pub at: Span,
    pub message: String,
    pub is_allowed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Proved,
    Unproved,
    Broken,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Unproved => "unproved",
            Self::Broken => "broken",
        }
    }
}

/// What one step can do and see.
#[derive(Debug)]
pub struct Profile {
    pub place: Place,
    /// At worst, where hints are missing.
    pub abilities: Vec<Ability>,
    pub tools: Vec<String>,
    /// The run's inputs and the tools whose text reaches it, and those whose text may, through a file.
    pub sees: Vec<String>,
    pub may_see: Vec<String>,
}

pub fn check(program: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    let ProgramFacts { query, workflows, inferred, .. } = facts;
    if !program.policies.is_empty() || query.policies.steps || query.policies.worst_case {
        inferred.policies = judge_all(workflows, &query.policies, out);
    }
}

fn judge_all(facts: &mut [Facts], query: &Query, out: &mut Vec<Diagnostic>) -> Judged {
    let program = facts[0].program;
    let (reach, needs) = (Reach::new(program, facts), PerStep::new(program, |_| OnceCell::new()));
    let mut prover = Prover::new(&reach, facts, &needs);
    let (mut judged, text) = (Judged::default(), OnceCell::new());
    let unreadable = Vec::from_iter(unreadable(&reach));
    for (index, policy) in program.policies.iter().enumerate() {
        let governed = policy.governed_workflows(program);
        if !governed.contains(&true) {
            judged.outcomes.push(Outcome::default());
            continue;
        }
        let excused = prover.facts[0].for_policies.excuses.get(index).copied();
        let excused =
            excused.filter(|_| policy.excuse(program.root()).is_ok()).unwrap_or(Cond::FALSE);
        let selected = &policy.selection(program, &governed);
        let applies = prover.logic(WorkflowId::ROOT).not(excused);
        prover.begin(applies);
        let (beginnings, outcome, diagnostics) = Default::default();
        let mut judge = Judge { program, policy, selected, beginnings, outcome, diagnostics };
        judge_selectors(&mut judge, &governed);
        let undecided = Vec::from_iter(undecided(&judge, &reach, &governed));
        for (span, reason) in unreadable.iter().chain(&undecided) {
            for (clause, _) in policy.clauses() {
                let finding = unproved(*span, reason.as_str())
                    .help(format!("make it readable: fetch it, or {FILL_GAPS}"));
                judge.report(clause, finding);
            }
        }
        if policy.never_sees.is_some() || policy.never_combines.is_some() {
            let more = || if query.exposures { exposure::slots(&reach) } else { Vec::new() };
            let graph = text.get_or_init(|| TextGraph::new(&reach, prover.facts, more()));
            let exposures = query.exposures.then_some(&mut judged.exposures);
            let mut sight = Sight { graph, earlier: &query.earlier, exposures };
            policy
                .never_sees
                .iter()
                .for_each(|it| sight.judge_never_sees(&mut judge, &mut prover, it));
            policy
                .never_combines
                .iter()
                .for_each(|it| sight.judge_never_combines(&mut judge, &mut prover, it));
        }
        order::judge(&mut judge, &mut prover);
        policy.may.iter().for_each(|it| abilities::judge_may(&mut judge, &mut prover, it));
        policy.models.iter().for_each(|it| abilities::judge_models(&mut judge, &mut prover, it));
        policy.runs.into_iter().for_each(|it| at_most::judge_runs(&mut judge, &mut prover, it));
        policy.usd.into_iter().for_each(|it| at_most::judge_usd(&mut judge, &mut prover, it));
        if policy.is_mandatory { &mut judged.mandatory } else { &mut *out }
            .append(&mut judge.diagnostics);
        judged.outcomes.push(judge.outcome);
    }
    if query.steps {
        judged.steps = profiles(
            &prover,
            text.get_or_init(|| TextGraph::new(&reach, prover.facts, Vec::new())),
        );
    }
    prover.begin(Cond::TRUE);
    judged.worst_case = query.worst_case.then(|| at_most::worst_case(&mut prover));
    judged
}

/// Warns of the names that match nothing.
fn judge_selectors(judge: &mut Judge, governed: &[bool]) {
    let (program, policy) = (judge.program, judge.policy);
    judge.outcome.selected =
        program.places().map(|(it, _)| it).filter(|&it| judge.selected[it]).collect();
    let names = |pattern: &Pattern, anywhere: bool| {
        program.places().any(|(place, step)| {
            (anywhere || governed[place.workflow.0 as usize]) && pattern.matches(&step.name)
        })
    };
    let mut has_name = policy.steps.is_none();
    for entry in policy.steps.iter().flat_map(|list| list.iter()) {
        let matches = names(entry, false);
        has_name |= matches;
        judge.note_match(entry.span, &format!("`{}` in `steps`", entry.value), matches);
    }
    if has_name {
        judge.note_match(policy.name.span, "its selection", !judge.outcome.selected.is_empty());
    }
    for entry in &policy.since {
        judge.note_match(entry.span, &format!("`{}` in `since`", entry.value), names(entry, true));
    }
}

/// The places behind which any step could hide.
fn unreadable<'a>(reach: &'a Reach) -> impl Iterator<Item = (Span, String)> + 'a {
    let steps = reach.live.iter().filter_map(|&place| {
        let step = &reach.program[place];
        let reason = match &step.kind {
            StepKind::Call(call) if reach::callee(step).is_none() => {
                format!("the workflow `{}` cannot be read", call.written)
            }
            StepKind::Set(_) if step.gaps.output && step.kind.templates().next().is_none() => {
                format!("the step `{}` cannot be read", *step.name)
            }
            _ => return None,
        };
        Some((step.name.span, reason))
    });
    let workflows = reach.program.workflows.iter().filter(|it| it.gaps.steps || it.gaps.entry);
    steps.chain(
        workflows.map(|it| (it.name.span, format!("some steps of `{}` cannot be read", it.name.0))),
    )
}

/// The steps of which it is not known whether the selector `tools` takes them.
fn undecided<'a>(
    judge: &'a Judge,
    reach: &'a Reach,
    governed: &'a [bool],
) -> impl Iterator<Item = (Span, String)> + 'a {
    let (program, policy) = (judge.program, judge.policy);
    let places = if policy.tools.is_some() { &reach.live[..] } else { &[] };
    let others =
        places.iter().filter(|&&it| governed[it.workflow.0 as usize] && !judge.selected[it]);
    let steps = others.map(move |&place| &program[place]);
    steps
        .filter(move |step| program.has_unknown_tools(step) && policy.takes_name_and_kind(step))
        .map(|step| (step.name.span, format!("the tools of `{}` cannot be read", *step.name)))
}

fn profiles(prover: &Prover, graph: &TextGraph) -> Vec<Profile> {
    let (reach, program) = (prover.reach, prover.reach.program);
    let profile = |&place: &Place| {
        let has = |it: &Ability| prover.needs(place).iter().any(|need| need.abilities.contains(it));
        let tools = program.tools_of(&program[place]).iter().map(ToString::to_string).collect();
        let abilities = Ability::ALL.into_iter().filter(has).collect();
        Profile { place, abilities, tools, sees: Vec::new(), may_see: Vec::new() }
    };
    let mut profiles = Vec::from_iter(reach.live.iter().map(profile));
    let mut sources = indexmap::IndexMap::<String, Origins>::new();
    for (index, slot) in (0..).zip(&graph.slots) {
        let name = match slot {
            Slot::Given(keys) => {
                sight::describe(program, &Slot::Given(keys.iter().take(1).cloned().collect()))
            }
            Slot::Tool(..) => sight::describe(program, slot),
            _ => continue,
        };
        sources.entry(name).or_default().slots.push((index, true));
    }
    sources.sort_keys();
    for (name, origins) in sources {
        let spread = Spread::new(graph, prover, &origins);
        for profile in &mut profiles {
            let Some(arrival) = spread.first_at(graph.seen[profile.place]) else { continue };
            if arrival.is_sure { &mut profile.sees } else { &mut profile.may_see }
                .push(name.clone());
        }
    }
    profiles
}

/// As in `build → ship`. A long one is shown by its ends.
fn joined_route(names: &[String]) -> String {
    const SHOWN_AT_EACH_END: usize = 12;
    if names.len() <= 3 * SHOWN_AT_EACH_END {
        return names.join(" → ");
    }
    let (start, end) = (&names[..SHOWN_AT_EACH_END], &names[names.len() - SHOWN_AT_EACH_END..]);
    format!("{} → … → {}", start.join(" → "), end.join(" → "))
}
