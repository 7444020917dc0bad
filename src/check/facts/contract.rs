//! What a workflow needs from its caller, and what it gives back.

use indexmap::IndexMap;
use petgraph::visit::EdgeRef;

use super::{AbsenceReason, Facts, Frame, Location};
use crate::check::flow::graph::Graph;
use crate::check::flow::{PathConstraints, ProgramPoint, SearchResult};
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::ir::{Entry, Object, Status, StepKind, Template, Type, Workflow, shape};
use crate::source::Span;

#[derive(Clone)]
pub struct Contract {
    pub result: Type,
    /// The entries of the result, for each way to end well.
    pub endings: Vec<Vec<(String, Type)>>,
    pub fields: Vec<FieldRead>,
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

/// A field inside an input, which every run reads. Without keys, the input itself, with which every run computes.
#[derive(Clone)]
pub struct FieldRead {
    pub input: String,
    /// `None` stands for an item of a list.
    pub keys: Vec<Option<String>>,
    pub read_at: Span,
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
            fields: Vec::new(),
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
        let fields = std::mem::take(&mut self.fields_read)
            .into_iter()
            .filter_map(|read| self.field_read(read))
            .collect();
        Contract {
            needs: if self.is_called { self.needs() } else { Vec::new() },
            reads,
            fields,
            ..result
        }
    }

    /// Notes a use of `term`, if it is a field inside an input and no run avoids this place.
    pub fn note_field_read(&mut self, term: TermId, location: Location<'p>, frame: Frame) {
        let (logic, graph) = (&self.flow.logic, self.flow.graph);
        let owners =
            || std::iter::successors(Some(term), |&term| owner_of(&logic[term].term)).skip(1);
        let is_inside_input = owners().count() > 2
            && owners().last().is_some_and(|root| logic[root].term == Term::Workflow);
        if is_inside_input
            && frame.guard != Cond::FALSE
            && graph.must_precede(frame.point.node(), graph.done)
            && logic.asks_only(frame.guard, |tested| owners().any(|owner| owner == tested))
        {
            self.fields_read.push((term, location));
        }
    }

    /// Notes an operation on `term` that needs its type, if it is an input and no run avoids this place.
    pub fn note_operand(&mut self, term: TermId, location: Location<'p>, frame: Frame) {
        let graph = self.flow.graph;
        if frame.guard == Cond::TRUE
            && self.input_of(term).is_some()
            && graph.must_precede(frame.point.node(), graph.done)
        {
            self.fields_read.push((term, location));
        }
    }

    fn field_read(&mut self, (mut term, location): (TermId, Location<'p>)) -> Option<FieldRead> {
        let mut keys = Vec::new();
        while let Some(owner) = owner_of(&self.flow.logic[term].term) {
            keys.insert(
                0,
                if let Term::Key(_, key) = &self.flow.logic[term].term {
                    Some(key.to_string())
                } else {
                    None
                },
            );
            term = owner;
        }
        let [Some(_), Some(input), keys @ ..] = &keys[..] else { return None };
        Some(FieldRead { input: input.clone(), keys: keys.to_vec(), read_at: self.span(location) })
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
