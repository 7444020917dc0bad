//! `never_sees` and `never_combines`.

use super::exposure::{self, Exposure};
use super::reads::Key;
use super::spread::{Origins, Passage, Spread};
use super::text_graph::{Slot, TextGraph};
use super::{FILL_GAPS, Finding, Judge, Prover};
use crate::check::facts::SpanFinder;
use crate::ir::policy::{
    Clause, Combination, OfferedTool, Pattern, Place, TextSource, TextSources,
};
use crate::ir::scope::ERROR;
use crate::ir::{Ability, Program, Type};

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
        prover: &mut Prover,
        sources: &TextSources,
    ) {
        let spread = self.spread(judge, prover, "never_sees", sources);
        for place in judge.covered(prover.reach) {
            let Some(arrival) = spread.at(self.graph.seen[place]) else { continue };
            let (name, source) =
                (&*prover.reach.program[place].name, self.source(prover, &spread, place, sources));
            let finding = match arrival.is_sure {
                true => Finding::broken(format!("`{name}` can see {source}"))
                    .help("only a field that is an `enum`, a number or a boolean carries no text"),
                false => Finding::unproved(format!("cannot tell whether `{name}` sees {source}")),
            };
            let finding = self.with_chain(finding, prover, &spread, place, "it");
            if !judge.report_if_run(prover, Clause::NeverSees, place, finding) {
                return;
            }
        }
    }

    pub fn judge_never_combines(
        &mut self,
        judge: &mut Judge,
        prover: &mut Prover,
        lists: &Combination,
    ) {
        let private = self.spread(judge, prover, "private", &lists.private);
        let untrusted = self.spread(judge, prover, "untrusted", &lists.untrusted);
        for place in judge.covered(prover.reach) {
            let seen = self.graph.seen[place];
            let Some((first, second)) = private.at(seen).zip(untrusted.at(seen)) else { continue };
            let gets_out = |it: &Ability| matches!(it, Ability::Network | Ability::Shell);
            let ways_out =
                prover.needs(place).iter().filter(|need| need.abilities.iter().any(gets_out));
            let Some(way_out) = ways_out.rev().max_by_key(|need| need.is_sure()) else { continue };
            let name = &*prover.reach.program[place].name;
            let both = format!(
                "both {} and {}",
                self.source(prover, &private, place, &lists.private),
                self.source(prover, &untrusted, place, &lists.untrusted)
            );
            let finding = match first.is_sure && second.is_sure && way_out.is_sure() {
                true => Finding::broken(format!("`{name}` can see {both}, and send text out")),
                false => Finding::unproved(format!(
                    "cannot tell whether `{name}` sees {both} and can send text out"
                )),
            };
            let help = match way_out.is_sure() {
                true => "take `network` and `shell` from it, or keep one of the two away",
                false => {
                    "take `network` and `shell` from it; `conductor mcp lock` records which tools need the network"
                }
            };
            let finding = finding.note(format!("it {}", way_out.reason())).help(help);
            let finding = self.with_chain(finding, prover, &private, place, "the private text");
            let finding = self.with_chain(finding, prover, &untrusted, place, "the untrusted text");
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
        let (program, list) = (prover.reach.program, (judge.policy.name.as_str(), key));
        for source in sources.iter() {
            judge.note_match(
                source.span,
                &format!("this entry of `{key}`"),
                self.exists(prover, source),
            );
        }
        let mut origins = Origins::default();
        for (index, slot) in (0..).zip(&self.graph.slots) {
            let is_unreadable = matches!(slot, Slot::Unreadable(_));
            if is_unreadable || sources.iter().any(|source| holds(program, slot, source)) {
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
                let output = || prover.facts[place.workflow.0 as usize].output_type(place.step);
                step.matches(&it.name) && (it.kind.is_group() || may_hold(&output(), field))
            }),
            TextSource::Tool(pattern) => program
                .steps()
                .any(|(_, step)| program.tools_of(step).iter().any(|tool| tool.may_match(pattern))),
        }
    }

    /// Where the text that `place` sees comes from, for a message.
    fn source(
        &self,
        prover: &Prover,
        spread: &Spread,
        place: Place,
        sources: &TextSources,
    ) -> String {
        let (program, (first, arrival)) =
            (prover.reach.program, spread.chain_to(self.graph.seen[place])[0]);
        let slot = &self.graph.slots[first as usize];
        let listed = sources.iter().find(|source| holds(program, slot, source));
        match (listed, arrival.by) {
            (Some(source), _) => format!(
                "`{}`",
                prover.facts[0].sources.slice(source.span).trim_matches(['"', '\''])
            ),
            _ if matches!(slot, Slot::Unreadable(_)) => "a listed source".to_owned(),
            (None, Passage::File) => {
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
        mut finding: Finding,
        prover: &Prover,
        spread: &Spread,
        place: Place,
        text: &str,
    ) -> Finding {
        let (program, mut spans) = (prover.reach.program, SpanFinder::default());
        let chain = spread.chain_to(self.graph.seen[place]);
        let (mut names, mut carriers) = (Vec::<String>::new(), 0);
        for &(index, arrival) in &chain {
            let slot = &self.graph.slots[index as usize];
            match (slot, arrival.by) {
                (Slot::Unreadable(span), _) => {
                    finding = finding.related(*span, "this could not be read").help(FILL_GAPS)
                }
                (_, Passage::Move(Some(carrier))) if carriers < MOST_CARRIERS => {
                    carriers += 1;
                    finding = finding.related(
                        spans.span(carrier, prover.facts[0].sources),
                        format!("{text} is passed on here"),
                    );
                }
                (_, Passage::File) => {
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
        let verb =
            if chain.last().is_some_and(|(_, it)| it.is_sure) { "travels" } else { "may travel" };
        finding.note(format!("{text} {verb} {}", super::joined_route(names)))
    }
}

/// Whether the slot is the source, a part of it or a whole around it.
fn holds(program: &Program, slot: &Slot, source: &TextSource) -> bool {
    let overlaps = |keys: &[Key], patterns: &[Pattern]| {
        keys.iter()
            .zip(patterns)
            .all(|(key, pattern)| !matches!(key, Key::Named(name) if !pattern.matches(name)))
    };
    match (slot, source) {
        (Slot::Given(keys), TextSource::Input(path)) => overlaps(keys, path),
        (&Slot::Tool(server, name), TextSource::Tool(pattern)) => {
            OfferedTool { server, name, spec: None }.may_match(pattern)
        }
        (Slot::Result(place, keys), TextSource::Output { step, field })
            if step.matches(&program[*place].name) =>
        {
            // An error may quote any part of an output.
            let is_error = matches!(keys.first(), Some(Key::Named(key)) if key.starts_with(ERROR));
            is_error || overlaps(keys.get(1..).unwrap_or_default(), field)
        }
        _ => false,
    }
}

fn may_hold(ty: &Type, path: &[Pattern]) -> bool {
    let Some(((first, rest), object)) = path.split_first().zip(ty.as_object()) else { return true };
    object.rest.is_some()
        || object.members.iter().any(|(name, it)| first.matches(name) && may_hold(&it.ty, rest))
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
        Slot::Unreadable(_) => "a template".to_owned(),
        Slot::Seen(place) | Slot::Result(place, _) => program[*place].name.value.clone(),
        Slot::Input(workflow, keys) => {
            format!("{} of {}", path("input", keys), program[*workflow].name.0)
        }
        Slot::Errors(workflow) => format!("an error of {}", program[*workflow].name.0),
        Slot::Session(key) => format!("the session {key}").trim_end().to_owned(),
    }
}
