//! `never_sees` and `never_combines`.

use super::exposure::{self, Exposure};
use super::judge::{broken, unproved};
use super::keys::Key;
use super::reach::Reach;
use super::source::{holds, may_have_field};
use super::spread::{Arrival, Origins, Spread};
use super::text_graph::{Slot, TextGraph, Via};
use super::{FILL_GAPS, Judge, Prover};
use crate::diagnostic::Diagnostic;
use crate::ir::policy::{
    Clause, Combination, OfferedTool, PerStep, Place, TextSource, TextSources,
};
use crate::ir::{Ability, Program};

/// How many of the expressions that pass the text on a finding points at.
const MOST_CARRIERS: usize = 4;

pub struct Sight<'a, 'p> {
    pub graph: &'a TextGraph<'p>,
    /// What the results of a resumed run hold.
    pub earlier: &'a [Exposure],
    /// Where to note what the results of this run will, if it is one.
    pub exposures: Option<&'a mut Vec<Exposure>>,
}

impl<'p> Sight<'_, 'p> {
    pub fn judge_never_sees(
        &mut self,
        judge: &mut Judge,
        prover: &mut Prover<'_, 'p>,
        sources: &TextSources,
    ) {
        let spread = self.spread(judge, prover, "never_sees", sources);
        let scope = Scope::new(judge.selected, prover.reach);
        for place in judge.covered(prover.reach) {
            let Some(arrival) = scope.sightings(self.graph, &spread, place).next() else {
                continue;
            };
            let chain = spread.chain_to(arrival);
            let (name, source) =
                (&*prover.reach.program[place].name, self.source(prover, chain[0], sources));
            let at = prover.reach.program[place].name.span;
            let finding = match arrival.is_sure {
                true => broken(at, format!("`{name}` can see {source}"))
                    .help("only a field that is an `enum`, a number or a boolean carries no text"),
                false => unproved(at, format!("cannot tell whether `{name}` sees {source}")),
            };
            let finding = self.with_chain(finding, prover, &chain, "it");
            if !judge.report_if_run(prover, Clause::NeverSees, place, finding) {
                return;
            }
        }
    }

    pub fn judge_never_combines(
        &mut self,
        judge: &mut Judge,
        prover: &mut Prover<'_, 'p>,
        lists: &Combination,
    ) {
        let private = self.spread(judge, prover, "private", &lists.private);
        let untrusted = self.spread(judge, prover, "untrusted", &lists.untrusted);
        let scope = Scope::new(judge.selected, prover.reach);
        for place in judge.covered(prover.reach) {
            let gets_out = |it: &Ability| matches!(it, Ability::Network | Ability::Shell);
            let ways_out =
                prover.needs(place).iter().filter(|need| need.abilities.iter().any(gets_out));
            let Some(way_out) = ways_out.rev().max_by_key(|need| need.is_sure()) else { continue };
            let pair = scope.sightings(self.graph, &private, place).find_map(|first| {
                let is_in_same_call = |&second: &Arrival| {
                    private
                        .calls_around(first)
                        .zip(untrusted.calls_around(second))
                        .all(|(a, b)| a == b)
                };
                Some((first, scope.sightings(self.graph, &untrusted, place).find(is_in_same_call)?))
            });
            let Some((first, second)) = pair else { continue };
            let chains = [private.chain_to(first), untrusted.chain_to(second)];
            let name = &*prover.reach.program[place].name;
            let both = format!(
                "both {} and {}",
                self.source(prover, chains[0][0], &lists.private),
                self.source(prover, chains[1][0], &lists.untrusted)
            );
            let at = prover.reach.program[place].name.span;
            let finding = match first.is_sure && second.is_sure && way_out.is_sure() {
                true => broken(at, format!("`{name}` can see {both}, and send text out")),
                false => unproved(
                    at,
                    format!("cannot tell whether `{name}` sees {both} and can send text out"),
                ),
            };
            let help = match way_out.is_sure() {
                true => "take `network` and `shell` from it, or keep one of the two away",
                false => {
                    "take `network` and `shell` from it; `conductor mcp lock` records which tools need the network"
                }
            };
            let finding = finding.note(format!("it {}", way_out.reason())).help(help);
            let finding = self.with_chain(finding, prover, &chains[0], "the private text");
            let finding = self.with_chain(finding, prover, &chains[1], "the untrusted text");
            if !judge.report_if_run(prover, Clause::NeverCombines, place, finding) {
                return;
            }
        }
    }

    fn spread(
        &mut self,
        judge: &mut Judge,
        prover: &Prover,
        key: &str,
        sources: &TextSources,
    ) -> Spread<'p> {
        let list = (judge.policy.name.as_str(), key);
        for source in sources.iter() {
            judge.note_match(
                source.span,
                &format!("this entry of `{key}`"),
                self.exists(prover, source),
            );
        }
        let mut origins = Origins::default();
        let lists_tools = sources.iter().any(|it| matches!(**it, TextSource::Tool(_)));
        for (index, slot) in (0..).zip(&self.graph.slots) {
            let is_unreadable = matches!(slot, Slot::Unreadable(_))
                || lists_tools && matches!(slot, Slot::UnknownTools(_));
            if is_unreadable || sources.iter().any(|source| holds(prover.facts, slot, source)) {
                origins.slots.push((index, !is_unreadable));
            }
        }
        exposure::restore(list, self.earlier, prover.reach, self.graph, &mut origins);
        let spread = Spread::new(self.graph, prover, &origins);
        if let Some(exposures) = &mut self.exposures {
            exposures.extend(exposure::record(list, prover, self.graph, &spread));
        }
        spread
    }

    /// Whether the program has such a source.
    fn exists(&self, prover: &Prover, source: &TextSource) -> bool {
        let program = prover.reach.program;
        match source {
            TextSource::Input(path) => {
                let is_it = |name: &str| path.first().is_none_or(|it| it.matches(name));
                let is_read = |slot: &Slot| matches!(slot, Slot::Given(keys) if matches!(keys.first(), Some(Key::Named(name)) if is_it(name)));
                program.root().inputs.iter().any(|input| is_it(&input.name))
                    || self.graph.slots.iter().any(is_read)
            }
            TextSource::Output { step, field } => program.places().any(|(place, it)| {
                step.matches(&it.name) && may_have_field(prover.facts, place, field)
            }),
            TextSource::Tool(pattern) => program.steps().any(|(_, step)| {
                program.has_unknown_tools(step)
                    || program.tools_of(step).iter().any(|tool| tool.may_match(pattern))
            }),
        }
    }

    /// Where a chain of text begins, for a message.
    fn source(&self, prover: &Prover, arrival: Arrival, sources: &TextSources) -> String {
        let (program, slot) = (prover.reach.program, &self.graph.slots[arrival.slot as usize]);
        let listed = sources.iter().find(|source| holds(prover.facts, slot, source));
        match (listed, arrival.via) {
            (Some(source), _) => format!(
                "`{}`",
                prover.facts[0].sources.slice(source.span).trim_matches(['"', '\''])
            ),
            _ if matches!(slot, Slot::Unreadable(_) | Slot::UnknownTools(_)) => {
                "a listed source".to_owned()
            }
            (None, Via::File) => {
                "what this run may have left in a file before it was resumed".to_owned()
            }
            (None, _) => format!(
                "what `{}` got of a listed source before this run was resumed",
                describe(program, slot)
            ),
        }
    }

    fn with_chain(
        &self,
        mut finding: Diagnostic,
        prover: &mut Prover<'_, 'p>,
        chain: &[Arrival<'p>],
        text: &str,
    ) -> Diagnostic {
        let program = prover.reach.program;
        let (mut names, mut carriers) = (Vec::<String>::new(), 0);
        for arrival in chain {
            let slot = &self.graph.slots[arrival.slot as usize];
            match (slot, arrival.via, arrival.carrier) {
                (Slot::Unreadable(span), ..) => {
                    finding = finding.related(*span, "this could not be read").help(FILL_GAPS)
                }
                (Slot::UnknownTools(span), ..) => {
                    finding = finding.related(*span, "its tools could not be read").help(FILL_GAPS)
                }
                (_, Via::Text, Some(carrier)) if carriers < MOST_CARRIERS => {
                    carriers += 1;
                    finding =
                        finding.related(prover.span(carrier), format!("{text} is passed on here"));
                }
                (_, Via::Storage, Some(carrier)) => {
                    finding = finding
                        .related(
                            prover.span(carrier),
                            format!("{text} may be printed by way of this"),
                        )
                        .help(
                            "keep it in a plain `{% set %}`, and call each macro by its own name",
                        );
                }
                (_, Via::Error, Some(carrier)) => {
                    finding = finding
                        .related(
                            prover.span(carrier),
                            format!("if this fails, the error may quote {text}"),
                        )
                        .help("leave that error out of the later template");
                }
                (_, Via::File, _) => {
                    let (writer, reader) = (
                        names.last().map_or("an earlier step", String::as_str),
                        describe(program, slot),
                    );
                    finding = finding.help(format!(
                        "take `write` and `shell` from `{writer}` with `builtin_tools`, or `read` and `shell` from `{reader}`"
                    ));
                    names.push("a file".to_owned());
                }
                _ => {}
            }
            names.push(describe(program, slot));
        }
        names.dedup();
        let verb = if chain.last().is_some_and(|it| it.is_sure) { "travels" } else { "may travel" };
        finding.note(format!("{text} {verb} {}", super::joined_route(&names)))
    }
}

/// The steps that a policy is about, and the calls under which it is.
struct Scope<'a, 'p> {
    reach: &'a Reach<'p>,
    selected: &'a PerStep<bool>,
    covered: PerStep<bool>,
}

impl<'a, 'p> Scope<'a, 'p> {
    fn new(selected: &'a PerStep<bool>, reach: &'a Reach<'p>) -> Self {
        Self { reach, selected, covered: reach.with_insides(selected) }
    }

    /// The ways by which the text comes to a step. For one that is only inside a selected call,
    /// what other calls pass to its workflow does not count.
    fn sightings(
        &self,
        graph: &TextGraph,
        spread: &Spread<'p>,
        place: Place,
    ) -> impl Iterator<Item = Arrival<'p>> {
        let is_selected =
            move |it| self.selected[it] || self.reach.hosts(it).any(|it| self.selected[it]);
        spread.all_at(graph.seen[place]).filter(move |&arrival| {
            spread.calls_around(arrival).chain([place]).any(is_selected)
                || spread
                    .calls_around(arrival)
                    .last()
                    .is_none_or(|outermost| self.covered[outermost])
        })
    }
}

pub fn describe(program: &Program, slot: &Slot) -> String {
    let path = |root: &str, keys: &[Key]| {
        let names = keys
            .iter()
            .map_while(|key| if let Key::Named(name) = key { Some(&**name) } else { None });
        Vec::from_iter([root].into_iter().chain(names)).join(".")
    };
    match slot {
        Slot::Given(keys) => path("workflow.input", keys),
        &Slot::Tool(server, name) => OfferedTool { server, name, spec: None }.to_string(),
        Slot::UnknownTools(_) => "a tool".to_owned(),
        Slot::Unreadable(_) => "a template".to_owned(),
        Slot::Seen(place) | Slot::Result(place, _) => program[*place].name.value.clone(),
        Slot::Input(workflow, keys) => {
            format!("{} of {}", path("input", keys), program[*workflow].name.0)
        }
        Slot::Errors(workflow) => format!("an error of {}", program[*workflow].name.0),
        Slot::Session(key) => format!("the session {key}").trim_end().to_owned(),
    }
}
