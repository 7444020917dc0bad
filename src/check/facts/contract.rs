//! What a workflow needs from its caller, and what it gives back.

use indexmap::IndexMap;
use petgraph::visit::EdgeRef;

use super::{AbsenceReason, Facts};
use crate::check::flow::graph::Graph;
use crate::check::flow::{PathConstraints, ProgramPoint, SearchResult};
use crate::check::logic::{Cond, Test};
use crate::ir::{Entry, Object, Status, StepKind, Template, Type, Workflow, shape};
use crate::source::Span;

#[derive(Clone)]
pub struct Contract {
    pub result: Type,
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

impl Contract {
    /// What is known before any template is read, which is all that a recursive call can use.
    pub fn declared(workflow: &Workflow, graph: &Graph) -> Self {
        Self {
            result: result_type(workflow, graph, |_| Type::Unknown),
            needs: Vec::new(),
            reads: None,
        }
    }
}

/// An entry is required only if every successful ending gives it.
fn result_type(workflow: &Workflow, graph: &Graph, type_of: impl Fn(&Template) -> Type) -> Type {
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
    let mut entries: IndexMap<&str, Vec<&Entry>> = IndexMap::new();
    for [base, extra] in &endings {
        let kept = base.iter().filter(|entry| extra.iter().all(|over| *over.name != *entry.name));
        kept.chain(*extra).for_each(|entry| entries.entry(&entry.name).or_default().push(entry));
    }
    let members = entries.values().map(|given| {
        let ty = Type::union(given.iter().map(|entry| type_of(&entry.value)));
        shape::member(
            &given[0].name,
            if ty.kind().is_none() && !ty.is_unknown() { Type::Unknown } else { ty },
            given.len() == endings.len(),
        )
    });
    let is_partial = workflow.gaps.output || !graph.complete || endings.is_empty();
    Object { members: members.collect(), rest: is_partial.then_some(Type::Unknown) }.into()
}

impl<'p> Facts<'p> {
    /// Call it once every template has been evaluated.
    pub fn infer_contract(&mut self) -> Contract {
        let result = result_type(self.workflow, self.flow.graph, |template| {
            self.types.converted.get(&template.span).cloned().unwrap_or_default()
        });
        let forwards_inputs =
            self.workflow.steps.iter().any(
                |step| matches!(&step.kind, StepKind::Call(call) if call.input_mapping.is_none()),
            );
        let reads = (!forwards_inputs && !self.is_partial)
            .then(|| self.inputs_read.iter().map(|name| name.to_string()).collect());
        Contract { result, needs: if self.is_called { self.needs() } else { Vec::new() }, reads }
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
