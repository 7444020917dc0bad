//! What a workflow needs from its caller, and what it gives back.

use indexmap::IndexMap;
use petgraph::visit::EdgeRef;

use super::{AbsenceReason, Facts, Frame, Location};
use crate::check::flow::graph::Graph;
use crate::check::flow::{PathConstraints, ProgramPoint, SearchResult};
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::ir::{Entry, Object, Status, StepKind, Template, Type, Workflow, shape};
use crate::source::Span;
use crate::template::builtins::kinds::Kinds;

#[derive(Clone)]
pub struct Contract {
    pub result: Type,
    /// The entries of the result, for each way to end well.
    pub endings: Vec<Vec<(String, Type)>>,
    pub uses: Vec<InputUse>,
    pub needs: Vec<RequiredInput>,
    /// The inputs that it mentions; absent while that is unknown, or if it forwards them all.
    pub reads: Option<Vec<String>>,
}

/// An input that has no fallback, and is read without a guard.
#[derive(Clone)]
pub struct RequiredInput {
    pub name: String,
    /// Whether no run can succeed without it.
    pub is_sure: bool,
    pub read_at: Span,
}

/// What every run does with an input, or with a value inside it.
#[derive(Clone)]
pub struct InputUse {
    pub input: String,
    /// `None` stands for an item of a list.
    pub keys: Vec<Option<String>>,
    /// The kinds of value with which it goes on. Without any, the last key only has to be there.
    pub takes: Option<Kinds>,
    /// Whether it may be skipped where a value that holds it is empty.
    pub is_guarded: bool,
    pub at: Span,
}

impl Contract {
    /// What is known before any template is read, which is all that a recursive call can use.
    pub fn declared(workflow: &Workflow, graph: &Graph) -> Self {
        Self::of_result(workflow, graph, |_| Type::Unknown)
    }

    /// An entry is required only if every successful ending gives it.
    fn of_result(workflow: &Workflow, graph: &Graph, type_of: impl Fn(&Template) -> Type) -> Self {
        let endings = endings(workflow, graph);
        let mut entries: IndexMap<&str, Vec<&Entry>> = IndexMap::new();
        endings
            .iter()
            .flatten()
            .for_each(|entry| entries.entry(&entry.name).or_default().push(entry));
        let members = entries.values().map(|given| {
            let ty = Type::union(given.iter().map(|entry| type_of(&entry.value)));
            let is_vague = ty.mixes_kinds() || ty == Type::Null;
            shape::member(
                &given[0].name,
                if is_vague { Type::Unknown } else { ty },
                given.len() == endings.len(),
            )
        });
        let is_partial = workflow.gaps.output || !graph.complete || endings.is_empty();
        let typed = |entry: &&Entry| (entry.name.value.clone(), type_of(&entry.value));
        Self {
            result: Object {
                members: members.collect(),
                rest: is_partial.then_some(Type::Unknown),
            }
            .into(),
            endings: endings.iter().map(|ending| ending.iter().map(typed).collect()).collect(),
            uses: Vec::new(),
            needs: Vec::new(),
            reads: None,
        }
    }
}

/// The entries of the result at each successful ending.
fn endings<'w>(workflow: &'w Workflow, graph: &Graph) -> Vec<Vec<&'w Entry>> {
    let mut endings: Vec<[&[Entry]; 2]> = Vec::new();
    for edge in graph.arriving(graph.output).chain(graph.arriving(graph.done)) {
        let Some(step) = graph.step(edge.source()).map(|step| &workflow[step]) else { continue };
        let ending = match (&step.kind, edge.weight()) {
            (StepKind::Terminate(end), _) if end.status == Status::Failed => continue,
            (StepKind::Terminate(end), _) => {
                [&end.output.as_ref().unwrap_or(&workflow.output)[..], &[]]
            }
            (_, &exit) => [&workflow.output[..], step.exit_output(exit)],
        };
        let is_plain = |[base, extra]: &[&[Entry]; 2]| {
            std::ptr::eq(*base, &workflow.output[..]) && extra.is_empty()
        };
        if !(is_plain(&ending) && endings.iter().any(is_plain)) {
            endings.push(ending);
        }
    }
    let merged = |[base, extra]: [&'w [Entry]; 2]| {
        let kept = base.iter().filter(|entry| extra.iter().all(|over| *over.name != *entry.name));
        kept.chain(extra).collect()
    };
    endings.into_iter().map(merged).collect()
}

impl<'p> Facts<'p> {
    /// Call it once every template has been evaluated.
    pub fn infer_contract(&mut self) -> Contract {
        for (entry, point, null) in std::mem::take(&mut self.types.null_results) {
            if self.flow.rules_out(point, null) {
                self.types.converted.entry(entry).and_modify(|ty| *ty = ty.without_null());
            }
        }
        let result = Contract::of_result(self.workflow, self.flow.graph, |template| {
            self.types.converted.get(&template.span).cloned().unwrap_or_default()
        });
        let forwards_inputs =
            self.workflow.steps.iter().any(
                |step| matches!(&step.kind, StepKind::Call(call) if call.input_mapping.is_none()),
            );
        let reads = (!forwards_inputs && !self.is_partial)
            .then(|| self.inputs_read.iter().map(|name| name.to_string()).collect());
        let mut uses = std::mem::take(&mut self.types.input_uses);
        uses.retain(|it| !it.keys.is_empty() || !self.types.tested_inputs.contains(&it.input));
        Contract {
            needs: if self.is_called { self.needs() } else { Vec::new() },
            reads,
            uses,
            ..result
        }
    }

    /// Notes a use of `term`, if it is an input or lies inside one, and no run avoids this place.
    pub fn note_input_use(
        &mut self,
        term: TermId,
        takes: Option<Kinds>,
        location: Location<'p>,
        frame: Frame,
    ) {
        let (logic, graph) = (&self.flow.logic, self.flow.graph);
        let path = || std::iter::successors(Some(term), |&term| owner_of(&logic[term].term));
        if path().last().is_none_or(|root| logic[root].term != Term::Workflow) {
            return;
        }
        let key = |term: TermId| {
            if let Term::Key(_, key) = &logic[term].term { Some(key.to_string()) } else { None }
        };
        let mut keys = Vec::from_iter(path().map(key));
        keys.reverse();
        let [_, Some(part), Some(input), keys @ ..] = &keys[..] else { return };
        // Any other test may be there to tell one caller's value from another's.
        let asks_if_filled = |tested: TermId| {
            let is_plain = |test: &Test| [Test::Defined, Test::Truthy, Test::NULL].contains(test);
            path().skip(1).any(|owner| owner == tested)
                && logic.tests_in(frame.guard, tested).iter().all(is_plain)
        };
        if part == "input"
            && (takes.is_some() || keys.last().is_some_and(Option::is_some))
            && frame.guard != Cond::FALSE
            && graph.must_precede(frame.point.node(), graph.done)
            && logic.asks_only(frame.guard, asks_if_filled)
        {
            let (input, keys, is_guarded) =
                (input.clone(), keys.to_vec(), frame.guard != Cond::TRUE);
            let at = self.span(location);
            self.types.input_uses.push(InputUse { input, keys, takes, is_guarded, at });
        }
    }

    fn needs(&mut self) -> Vec<RequiredInput> {
        let hazards = std::mem::take(&mut self.hazards);
        let mut reads: IndexMap<&str, Vec<_>> = IndexMap::new();
        for hazard in &hazards {
            if let Some(absent) =
                hazard.absent().filter(|absent| absent.reason == AbsenceReason::InputNotGiven)
            {
                let fails = self.flow.logic.and(hazard.frame.guard, hazard.fails);
                reads.entry(&absent.name).or_default().push((
                    hazard.frame.point,
                    fails,
                    absent.location,
                ));
            }
        }
        let mut needs = Vec::new();
        for (name, reads) in reads {
            let met = reads.iter().find(|&&(point, fails, _)| self.flow.can_happen(point, fails));
            let Some(&(.., location)) = met else { continue };
            let inputs = self.inputs_term();
            let input = self.flow.logic.key(inputs, name.to_owned());
            let given = self.flow.logic.test(input, Test::Defined);
            let lacking = self.flow.logic.not(given);
            let mut constraints = PathConstraints::default();
            for &(point, fails, ..) in &reads {
                let constraint = constraints.entry(point).or_insert(Cond::TRUE);
                *constraint = self.flow.logic.without(*constraint, fails);
            }
            let graph = self.flow.graph;
            let is_sure = graph.complete
                && self.flow.route_satisfying(
                    ProgramPoint::Before(graph.done),
                    lacking,
                    &constraints,
                ) == SearchResult::Impossible;
            needs.push(RequiredInput {
                name: name.to_owned(),
                is_sure,
                read_at: self.span(location),
            });
        }
        self.hazards = hazards;
        needs
    }
}

fn owner_of(term: &Term) -> Option<TermId> {
    match term {
        Term::Key(owner, _) | Term::Item(_, owner) => Some(*owner),
        Term::Applied("[i]" | "first" | "last", operands) => Some(operands[0]),
        _ => None,
    }
}
