//! `at_most`, and the worst case that `show` gives.

use super::abilities::models;
use super::bounds::{Bound, Effort};
use super::judge::{broken, on_route, unproved};
use super::prover::Doubt;
use super::{FILL_GAPS, Judge, Prover};
use crate::catalogue::{self, Price, Tokens};
use crate::check::logic::Cond;
use crate::diagnostic::Diagnostic;
use crate::ir::policy::{Clause, PerStep, Place};
use crate::ir::{Cost, Model, Program, StepKind};
use crate::source::Spanned;

/// How many of a bound's terms a finding shows.
const SHOWN_TERMS: usize = 3;

/// The most that one run can come to, or else why there is no bound.
#[derive(Debug)]
pub struct WorstCase {
    /// Questions to a model: a step's own, its validator's and its rerun. One may take many requests.
    pub calls: Result<f64, String>,
    pub usd: Result<f64, String>,
}

pub fn judge_runs(judge: &mut Judge, prover: &mut Prover, limit: Spanned<u32>) {
    let (program, most) = (prover.reach.program, f64::from(*limit));
    let mut bound = Bound::new(judge.selected, false, &|_| 1.0, prover.applies);
    let rough = bound.of_run(prover, Effort::Graph).most;
    if rough <= most && gap(prover).is_none() {
        return judge.outcome.most_runs = Some(rough);
    }
    let total = bound.of_run(prover, Effort::Routes(u64::from(*limit) + 1));
    if total.most <= most && gap(prover).is_none() {
        return judge.outcome.most_runs = Some(total.most);
    }
    let terms = bound.terms(prover);
    let Some(&(place, _)) = terms.first() else { return };
    let (name, and_others) =
        (&*program[place].name, if terms.len() > 1 { " and the other selected steps" } else { "" });
    let claim = format!("`{name}`{and_others} can start more than {}", times(most));
    let at = program[place].name.span;
    let undecided = unproved(at, format!("cannot tell whether {claim}"));
    let finding = match (gap(prover), &total.route, bound.open_group(prover)) {
        (Some(gap), ..) => undecided.note(gap).help(FILL_GAPS),
        (_, Some(route), _) => {
            let mut finding = match prover.doubt_of_route(route) {
                Some(doubt) => doubt.explain(program, undecided),
                None => broken(at, claim),
            };
            if let Some(&outer) = route.last().filter(|_| !route.contains(&place)) {
                finding = finding.related(program[outer].name.span, "it starts inside this");
            }
            on_route(finding, program, route)
        }
        (.., Some(group)) => open_group(undecided, program, group),
        _ => undecided
            .note(format!("the best bound is {rough}"))
            .help("end each loop by comparing a plain count with a number, in its own workflow, or lower `limits.max_iterations`"),
    };
    judge.report(Clause::Runs, finding);
}

pub fn judge_usd(judge: &mut Judge, prover: &mut Prover, limit: Spanned<f64>) {
    match cost(prover, judge.selected, Some(*limit)) {
        Some((most, finding)) if most > *limit => judge.report(Clause::Usd, finding),
        within => judge.outcome.most_usd = Some(within.map_or(0.0, |(most, _)| most)),
    }
}

pub fn worst_case(prover: &mut Prover) -> WorstCase {
    let program = prover.reach.program;
    let all = PerStep::new(program, |_| true);
    let calls = |place: Place| match &program[place].kind {
        StepKind::Model(model) if model.dialog.is_some() => f64::INFINITY,
        StepKind::Model(model) => {
            f64::from(1 + model.validator.as_ref().map_or(0, |it| 1 + it.max_retries.get()))
        }
        _ => 0.0,
    };
    if let Some(reason) =
        gap(prover).or_else(|| super::unreadable(prover.reach).next().map(|(_, it)| it))
    {
        return WorstCase { calls: Err(reason.clone()), usd: Err(reason) };
    }
    let mut bound = Bound::new(&all, false, &calls, Cond::TRUE);
    let most = bound.of_run(prover, Effort::Passes).most;
    let calls = match (bound.open_group(prover), bound.terms(prover).first()) {
        (Some(group), _) if most.is_infinite() => Err(no_max_items(program, group)),
        (_, Some(&(place, _))) if most.is_infinite() => {
            Err(format!("`{}` has a `dialog`", *program[place].name))
        }
        _ => Ok(most),
    };
    let usd = match cost(prover, &all, None) {
        Some((most, mut finding)) if most.is_infinite() => Err(finding.notes.swap_remove(0)),
        found => Ok(found.map_or(0.0, |(most, _)| most)),
    };
    WorstCase { calls, usd }
}

/// A bound on the cost of the selected steps, and a finding that says how it comes about.
/// A bound within `limit` is not improved. Gives nothing if none of them calls a model.
fn cost(
    prover: &mut Prover,
    selected: &PerStep<bool>,
    limit: Option<f64>,
) -> Option<(f64, Diagnostic)> {
    let (reach, program, applies) = (prover.reach, prover.reach.program, prover.applies);
    let finding_at = |place: Place, most: f64| {
        let name = &program[place].name;
        let message = match limit.filter(|_| most.is_finite()) {
            Some(limit) => format!(
                "the best bound on the cost is {}, and the limit is {}",
                dollars(most),
                dollars(limit)
            ),
            None => format!("the cost of `{}` has no bound", **name),
        };
        unproved(name.span, message)
    };
    let covered = reach.with_insides(selected);
    let (mut requests, mut is_underpriced) = (Requests::default(), false);
    let costs = PerStep::new(program, |place| match &program[place].kind {
        StepKind::Model(model) if covered[place] && reach.is_live(place) => {
            start_cost(prover, place, model, applies, &mut requests, &mut is_underpriced)
        }
        _ => Ok(0.0),
    });
    let amount = |place| *costs[place].as_ref().unwrap_or(&f64::INFINITY);
    let first = *reach.live.iter().find(|&&place| amount(place) > 0.0)?;
    // Too many settings bear on the cost to tell which variables do not.
    let unfixed = program.unfixed.first().map(|name| format!("the variable `{name}` has no value"));
    if let Some(gap) = gap(prover).or(unfixed) {
        return Some((f64::INFINITY, finding_at(first, f64::INFINITY).note(gap).help(FILL_GAPS)));
    }

    let limits = &program.root().limits;
    // A budget counts at the workflow's own prices, so lower ones would let more through.
    let budget = limits.enforced_budget().filter(|_| !is_underpriced);
    let mut bound = Bound::new(selected, true, &amount, applies);
    bound.limit = limit.unwrap_or(f64::INFINITY);
    let mut best = |prover: &mut Prover, effort| {
        let of_starts = bound.of_run(prover, effort).most;
        (of_starts, budget.map_or(f64::INFINITY, |budget| *budget + bound.dearest(prover)))
    };
    let (of_starts, of_budget) = best(prover, Effort::Graph);
    let rough = of_starts.min(of_budget);
    if limit.is_some_and(|limit| rough <= limit) {
        return Some((rough, finding_at(first, rough)));
    }
    let (of_starts, of_budget) = best(prover, Effort::Passes);
    let (most, terms) = (of_starts.min(of_budget), bound.terms(prover));
    let unknown = terms.iter().find_map(|&(place, _)| Some((place, costs[place].as_ref().err()?)));
    let mut finding = finding_at(terms.first()?.0, most);
    if let Some((place, (reason, help))) = unknown.filter(|_| most.is_infinite()) {
        let note = format!("`{}` {reason}", *program[place].name);
        return Some((most, finding_at(place, most).note(note).help(*help)));
    }
    if let Some(group) = bound.open_group(prover).filter(|_| most.is_infinite()) {
        return Some((most, open_group(finding, program, group)));
    }
    if let Some(budget) = budget.filter(|_| of_budget < of_starts) {
        finding = finding
            .related(budget.span, "the bound is this budget, plus the dearest step, group or call");
    }
    for &(place, starts) in terms.iter().take(SHOWN_TERMS) {
        let (name, each) = (&*program[place].name, dollars(amount(place)));
        finding =
            finding.note(format!("`{name}` can start {}, for up to {each} each", times(starts)));
    }
    let help = "a start costs attempts × requests × a full context window and the longest reply: lower \
                `retry.max_attempts`, `max_agent_iterations` or `max_tokens`, or enforce a `budget_usd`";
    Some((most, finding.help(help)))
}

/// Why a step's cost is unknown, and what would settle it.
type Unknown = (String, &'static str);

/// The dearest request to each model so far, by its provider and whether it thinks.
type Requests = rustc_hash::FxHashMap<(crate::ir::Provider, String, bool), Result<f64, Unknown>>;

/// The most that one start of a model step costs.
fn start_cost(
    prover: &mut Prover,
    place: Place,
    model: &Model,
    applies: Cond,
    requests: &mut Requests,
    is_underpriced: &mut bool,
) -> Result<f64, Unknown> {
    let (program, provider) = (prover.reach.program, model.provider.name);
    if program[place].gaps.provider {
        return Err(("has a provider that is not known".into(), FILL_GAPS));
    } else if !provider.capabilities().is_api {
        let reason =
            format!("runs on `{provider}`, whose program decides how many requests to make");
        return Err((reason, "only steps on `claude` and `openai` have a bound"));
    } else if model.dialog.is_some() {
        return Err(("has a `dialog`, which can go on for any time".into(), "remove the `dialog`"));
    }
    let names = models(&mut prover.facts[place.workflow.0 as usize], place, model, applies)
        .into_iter()
        .map(|name| {
            let help = "write its name, or take it from a field with an `enum`";
            let name = name.ok_or(("calls a model that only the run can tell".to_owned(), help))?;
            let known = requests.entry((provider, name, model.effort.is_some()));
            known
                .or_insert_with_key(|(_, name, _)| {
                    request_cost(program, model, name, is_underpriced)
                })
                .clone()
        });
    let mut costs = names.collect::<Result<Vec<f64>, Unknown>>()?;
    let validator = model.validator.as_ref();
    let grader = validator.and_then(|it| it.model.as_ref()).and_then(|_| costs.pop());
    let own = costs.into_iter().fold(0.0, f64::max);
    let graded =
        validator.map_or(0.0, |it| grader.unwrap_or(own) + own * f64::from(it.max_retries.get()));
    let attempts =
        model.retry.as_ref().map_or(Model::DEFAULT_ATTEMPTS, |retry| retry.max_attempts.get());
    let requests = model.max_agent_iterations.map_or(Model::DEFAULT_REQUESTS, |limit| limit.get());
    Ok(f64::from(attempts * requests) * (own + graded))
}

/// A full context window and the longest reply, at the highest price that may apply.
fn request_cost(
    program: &Program,
    model: &Model,
    name: &str,
    is_underpriced: &mut bool,
) -> Result<f64, Unknown> {
    let provider = model.provider.name;
    let info = catalogue::find_behind_gateway(provider, name);
    // A request leaves room to think, whatever `max_tokens` says.
    let written = program.runtime.max_tokens.map(|limit| *limit);
    let reply = match info.and_then(|info| info.max_output) {
        Some(longest) if model.effort.is_some() => Some(longest.max(written.unwrap_or(0))),
        longest => written.filter(|_| model.effort.is_none()).or(longest),
    };
    let Some((window, reply)) = info.and_then(|info| info.window).zip(reply) else {
        let reason = format!("calls `{name}`, whose context window is not known");
        return Err((reason, "choose a model that `docs/models.md` lists"));
    };
    let dearest = |price: Price| {
        let (input, output) = (u64::from(window), u64::from(reply));
        let plain = price.cost(Tokens { input, output, ..Tokens::default() });
        plain.max(price.cost(Tokens { cache_write: input, output, ..Tokens::default() }))
    };
    let no_pricing = Cost { show_summary: false, pricing: Default::default() };
    let listed = catalogue::price(&no_pricing, provider, name);
    let declared =
        Vec::from_iter(program.workflows.iter().filter_map(|it| Price::declared(&it.cost, name)));
    let is_lower = |it: &Price| {
        listed.is_some_and(|listed| {
            it.base.input < listed.base.input || it.base.output < listed.base.output
        })
    };
    *is_underpriced |= declared.iter().any(is_lower);
    let costs = declared.into_iter().chain(listed).map(dearest);
    costs.reduce(f64::max).ok_or_else(|| {
        (format!("calls `{name}`, which has no price"), "give it one under `cost.pricing`")
    })
}

/// What keeps any bound from being sure.
fn gap(prover: &Prover) -> Option<String> {
    let program = prover.reach.program;
    let unlimited = program.workflows.iter().find(|it| it.gaps.limits);
    let unlimited =
        unlimited.map(|it| format!("the iteration limit of `{}` is not known", it.name.0));
    prover.reach.incomplete().map(|it| Doubt::LostRoutes(it).reason(program)).or(unlimited)
}

fn open_group(finding: Diagnostic, program: &Program, group: Place) -> Diagnostic {
    finding
        .note(no_max_items(program, group))
        .related(program[group].name.span, "its list may have any length")
        .help("give the group `max_items`")
}

fn no_max_items(program: &Program, group: Place) -> String {
    format!("`{}` has no `max_items`", *program[group].name)
}

fn times(count: f64) -> String {
    match count {
        1.0 => "once".to_owned(),
        f64::INFINITY => "any number of times".to_owned(),
        _ => format!("{count} times"),
    }
}

/// Rounded up to a cent.
pub fn dollars(amount: f64) -> String {
    format!("${:.2}", (amount * 100.0 - 1e-9).ceil().max(0.0) / 100.0)
}
