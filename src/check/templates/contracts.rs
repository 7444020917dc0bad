//! What a workflow needs from its caller and gives back, and calls that break that.

use indexmap::IndexMap;
use petgraph::visit::EdgeRef;

use super::Checker;
use super::destinations::with_tojson;
use super::eval::{Eval, Frame, article};
use super::injection::Slot;
use super::rendered::Destination;
use super::value::{Place, Why};
use crate::check::flow::graph::Graph;
use crate::check::flow::{Found, Site, Tolls};
use crate::check::logic::{Cond, Test};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{
    Call, Callee, Entry, Exit, Input, Object, Program, Status, StepKind, Template, Type, ValueKind,
    Workflow, shape,
};
use crate::source::Span;
use crate::template::tree::Node;

#[derive(Clone)]
pub struct Contract {
    pub result: Type,
    /// The inputs without a fallback that it reads unguarded.
    needs: Vec<Need>,
    /// The inputs that it mentions; absent while that is unknown, or if it hands them all on.
    reads: Option<Vec<String>>,
}

#[derive(Clone)]
struct Need {
    name: String,
    /// Whether no run can end well without it.
    is_sure: bool,
    read_at: Span,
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

/// An entry is required only if every way to end well gives it.
fn result_type(workflow: &Workflow, graph: &Graph, type_of: impl Fn(&Template) -> Type) -> Type {
    let mut endings: Vec<[&[Entry]; 2]> = Vec::new();
    for edge in graph.arriving(graph.output).chain(graph.arriving(graph.done)) {
        let Some(step) = graph.step(edge.source()).map(|step| &workflow[step]) else { continue };
        let ending = match (&step.kind, edge.weight()) {
            (StepKind::Terminate(end), _) if end.status == Status::Failed => continue,
            (StepKind::Terminate(end), _) => {
                [&end.output.as_ref().unwrap_or(&workflow.output)[..], &[]]
            }
            (_, &Exit::Route(at)) => [&workflow.output[..], &step.routes[at].output],
            _ => [&workflow.output[..], &[]],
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

impl<'p> Checker<'p> {
    pub(super) fn contract(&mut self) -> Contract {
        let result = result_type(self.workflow, self.flow.graph, |template| {
            self.converted.get(&template.span).cloned().unwrap_or_default()
        });
        let hands_on =
            self.workflow.steps.iter().any(
                |step| matches!(&step.kind, StepKind::Call(call) if call.input_mapping.is_none()),
            );
        let reads = (!hands_on && self.fuel > 0)
            .then(|| self.inputs_read.iter().map(|name| name.to_string()).collect());
        Contract { result, needs: if self.is_called { self.needs() } else { Vec::new() }, reads }
    }

    fn needs(&mut self) -> Vec<Need> {
        let hazards = std::mem::take(&mut self.hazards);
        let mut reads: IndexMap<&str, Vec<_>> = IndexMap::new();
        for hazard in &hazards {
            if let Some(absent) = hazard.absent().filter(|absent| absent.why == Why::InputNotGiven)
            {
                let fails = self.flow.logic.and(hazard.frame.guard, hazard.fails);
                reads.entry(&absent.name).or_default().push((
                    hazard.frame.site,
                    fails,
                    absent.place,
                ));
            }
        }
        let mut needs = Vec::new();
        for (name, reads) in reads {
            let met = reads
                .iter()
                .find(|read| matches!(self.flow.route_to(read.0, read.1), Found::Route(_)));
            let Some(&(.., place)) = met else { continue };
            let inputs = self.inputs_term();
            let input = self.flow.logic.key(inputs, name.to_owned());
            let given = self.flow.logic.test(input, Test::Defined);
            let lacking = self.flow.logic.not(given);
            let mut tolls = Tolls::default();
            for &(site, fails, ..) in &reads {
                let toll = tolls.entry(site).or_insert(Cond::TRUE);
                *toll = self.flow.logic.without(*toll, fails);
            }
            let graph = self.flow.graph;
            let is_sure = graph.complete
                && self.flow.route_paying(Site::Before(graph.done), lacking, &tolls)
                    == Found::Impossible;
            needs.push(Need { name: name.to_owned(), is_sure, read_at: self.span(place) });
        }
        needs
    }

    pub(super) fn call(&mut self, call: &'p Call, frame: Frame<'p>) {
        let Callee::Local(callee) = *call.callee else {
            return self.check_all(
                frame,
                call.input_mapping
                    .iter()
                    .flat_map(|mapping| mapping.iter())
                    .map(|entry| &entry.value),
            );
        };
        let child = &self.program[callee];
        let Some(mapping) = &call.input_mapping else {
            return self.hand_on_inputs(call, callee, frame);
        };
        for entry in mapping.iter() {
            let input = child.input(&entry.name);
            let destination = Destination::Mapping {
                is_text: input.is_some_and(|input| input.kind == ValueKind::String),
            };
            let given =
                self.convert(frame, &entry.value, destination, Slot::Input(callee, &entry.name));
            if destination == (Destination::Mapping { is_text: false }) {
                self.check_mapped(entry, &given.ty, input, frame);
            }
            if let Some(input) = input {
                let value = self.flow.logic.unique(Type::of_kind(input.kind), []).into();
                self.note_use(frame, Place::At(entry.name.span), &value, Some(input.name.span));
            }
        }
    }

    fn check_mapped(
        &mut self,
        entry: &'p Entry,
        given: &Type,
        input: Option<&Input>,
        frame: Frame<'p>,
    ) {
        let is_python_flag =
            |ty: &Type| matches!(ty, Type::Literal(text) if **text == "True" || **text == "False");
        let found = if given.variants().iter().all(is_python_flag) {
            let message =
                "the sub-workflow gets the text `True` or `False`, and both count as true";
            let printed =
                crate::template::parse(&entry.value.text).ok().and_then(|nodes| match &nodes[..] {
                    [Node::Print(expr)] => Some(Place::In(&entry.value, expr.at)),
                    _ => None,
                });
            match printed {
                Some(place) => with_tojson(
                    Diagnostic::new(rules::PYTHON_TEXT, self.span(place), message),
                    place.text(),
                ),
                None => Diagnostic::new(rules::PYTHON_TEXT, entry.value.span, message)
                    .help("write `true` or `false`"),
            }
        } else if let Some(input) =
            input.filter(|input| given.kind().is_some_and(|kind| kind != input.kind))
        {
            let message = format!(
                "the input `{}` is declared as `{}`, but this gives {}",
                *input.name,
                input.kind.name(),
                article(given)
            );
            Diagnostic::new(rules::MISMATCHED_INPUT, entry.value.span, message)
                .related(input.name.span, "declared here")
        } else {
            return;
        };
        if frame.guard != Cond::FALSE {
            self.diagnostics.push(found);
        }
    }

    /// Without a mapping the child gets this workflow's inputs, so what it needs, this one needs too.
    fn hand_on_inputs(&mut self, call: &Call, callee: crate::ir::WorkflowId, frame: Frame<'p>) {
        let (inputs, place) = (self.inputs_term(), Place::At(call.callee.span));
        for input in &self.workflow.inputs {
            let term = self.flow.logic.key(inputs, input.name.as_str());
            self.leak_term(term, place, Slot::Input(callee, &input.name));
        }
        for need in self.callees[&callee].needs.clone() {
            if self.declares_inputs() && self.workflow.input(&need.name).is_none() {
                continue;
            }
            let mut eval = Eval::new(self, frame);
            let chance = eval.logic().unique(Type::Bool, []);
            let is_read =
                if need.is_sure { Cond::TRUE } else { eval.logic().test(chance, Test::Truthy) };
            // The read is made up, so an editor must not see it.
            let value = eval.member(
                &inputs.into(),
                need.name.into(),
                Place::At(Span { end: call.callee.span.start, ..call.callee.span }),
            );
            eval.assuming(is_read, |eval| eval.strict(value));
        }
    }
}

/// Holds every call against the contract of the workflow that it calls.
pub fn check_calls(program: &Program, contracts: &[Contract], out: &mut Vec<Diagnostic>) {
    for (workflow, step) in program.steps().filter(|(_, step)| !step.gaps.input) {
        let StepKind::Call(call) = &step.kind else { continue };
        let Callee::Local(callee) = *call.callee else { continue };
        let (child, contract) = (&program[callee], &contracts[callee.0 as usize]);
        let (given, span): (Vec<&str>, _) = match &call.input_mapping {
            Some(mapping) => {
                (mapping.iter().map(|entry| entry.name.as_str()).collect(), mapping.span)
            }
            None if workflow.inputs.is_empty() || workflow.gaps.inputs => continue,
            None => (
                workflow.inputs.iter().map(|input| input.name.as_str()).collect(),
                call.callee.span,
            ),
        };
        let omitted = || {
            child
                .inputs
                .iter()
                .map(|input| input.name.as_str())
                .filter(|name| !given.contains(name))
        };
        let mut misspelt = Vec::new();
        for entry in call.input_mapping.iter().flat_map(|mapping| mapping.iter()) {
            let is_unread =
                contract.reads.as_ref().is_some_and(|reads| !reads.contains(&entry.name));
            if is_unread
                && child.input(&entry.name).is_none()
                && !child.inputs.is_empty()
                && !child.gaps.inputs
            {
                let message = format!("`{}` has no input `{}`", call.written, *entry.name);
                let found = Diagnostic::new(rules::UNUSED_MAPPING, entry.name.span, message)
                    .suggest(&entry.name, omitted(), "it also takes");
                misspelt
                    .extend(found.fix.as_ref().map(|fix| (fix.edits[0].text.clone(), out.len())));
                out.push(found);
            }
        }
        for need in contract.needs.iter().filter(|need| !given.contains(&&*need.name)) {
            let (rule, how) = if need.is_sure {
                (rules::MISSING_INPUT, "reads")
            } else {
                (rules::MAYBE_MISSING_INPUT, "may read")
            };
            let message = format!(
                "`{}` {how} the input `{}`, which it is not given",
                call.written, need.name
            );
            match misspelt.iter().find(|(meant, _)| *meant == need.name) {
                // One mistake, one message.
                Some(&(_, at)) => out[at] = Diagnostic { rule, level: rule.level, message, ..out[at].clone() }.related(need.read_at, "read here"),
                None => out.push(Diagnostic::new(rule, span, message).related(need.read_at, "read here").help(match call.input_mapping {
                    Some(_) => format!("add `{}` to `input_mapping`, or give the input a `default`", need.name),
                    None => "without an `input_mapping`, a sub-workflow gets only the inputs of its caller".to_owned(),
                })),
            }
        }
    }
}
