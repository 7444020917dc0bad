//! The inputs that a step passes to a sub-workflow.

use super::WorkflowEval;
use super::destinations::{Converted, with_tojson};
use super::rendered::Destination;
use super::template::TemplateEval;
use crate::check::explain::article;
use crate::check::facts::{Frame, HazardKind, Location, Slot};
use crate::check::logic::{Cond, Test};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Call, Callee, Entry, Input, Type, ValueKind, WorkflowId};
use crate::source::Span;
use crate::template::tree::Node;

impl<'p> WorkflowEval<'_, 'p> {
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
        let child = &self.facts.program[callee];
        let Some(mapping) = &call.input_mapping else {
            return self.forward_inputs(call, callee, frame);
        };
        for entry in mapping.iter() {
            let input = child.input(&entry.name);
            let destination = Destination::Mapping {
                is_text: input.is_some_and(|input| input.kind == ValueKind::String),
            };
            let reported = (self.state.diagnostics.len(), self.facts.hazards.len());
            let given =
                self.convert(frame, &entry.value, destination, Slot::Input(callee, &entry.name));
            if destination == (Destination::Mapping { is_text: false }) {
                // Each of these would only repeat the finding before it.
                if self.state.diagnostics.len() == reported.0 {
                    self.check_mapped(entry, &given.ty, input, frame);
                }
                if self.state.diagnostics.len() == reported.0 {
                    self.check_fields(entry, &given.ty, callee);
                }
                if let Some(input) = input
                    && (self.state.diagnostics.len(), self.facts.hazards.len()) == reported
                {
                    self.check_cases(entry, &given, (callee, input), frame);
                }
            } else if matches!(given.ty.kind(), Some(ValueKind::Array | ValueKind::Object)) {
                self.check_mapped(entry, &given.ty, input, frame);
            }
            if input.is_some_and(|input| input.kind == ValueKind::Array) {
                self.refuse_joined(frame, &given.forms);
            }
            if let Some(step) = frame.step.filter(|_| !self.facts.program.policies.is_empty()) {
                let key = (step, entry.name.value.clone());
                self.facts.for_policies.mapped_inputs.insert(key, given.cases.clone());
            }
            if let Some(input) = input {
                let value = self.facts.flow.logic.unique(Type::of_kind(input.kind), []).into();
                TemplateEval::new(self, frame).note_use(
                    Location::At(entry.name.span),
                    &value,
                    Some(input.name.span),
                );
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
                    [Node::Print(expr)] => Some(Location::In(&entry.value, expr.at)),
                    _ => None,
                });
            match printed {
                Some(location) => with_tojson(
                    Diagnostic::new(rules::PYTHON_TEXT, self.facts.span(location), message),
                    location.text(),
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
            self.state.diagnostics.push(found);
        }
    }

    /// Reports a value that is only sometimes of another type, if the sub-workflow is sure to compute with it.
    fn check_cases(
        &mut self,
        entry: &Entry,
        given: &Converted<'p>,
        (callee, input): (WorkflowId, &Input),
        frame: Frame<'p>,
    ) {
        let mut reads = self.facts.callees[&callee].fields.iter();
        let used = reads.find(|read| read.input == *input.name && read.keys.is_empty());
        let Some(used_at) = used.map(|read| read.read_at) else { return };
        for &(when, term) in &given.cases {
            let ty = &self.facts.flow.logic[term].ty;
            if *ty == Type::Null || ty.kind().is_some_and(|kind| kind != input.kind) {
                let message = format!(
                    "the input `{}` is declared as `{}`, but this can give {}",
                    *input.name,
                    input.kind.name(),
                    article(ty)
                );
                let found = Diagnostic::new(rules::MISMATCHED_INPUT, entry.value.span, message)
                    .related(used_at, "the sub-workflow then fails here");
                TemplateEval::new(self, frame).hazard(when, |_| HazardKind::Trap(Box::new(found)));
            }
        }
    }

    /// Reports a field that the sub-workflow is sure to read inside this input, and that the value lacks.
    fn check_fields(&mut self, entry: &Entry, given: &Type, callee: WorkflowId) {
        let reads =
            self.facts.callees[&callee].fields.iter().filter(|read| read.input == *entry.name);
        let lacking = reads
            .into_iter()
            .find_map(|read| Some((read.read_at, lacking_field(given, &read.keys)?)));
        if let Some((read_at, (field, owner))) = lacking {
            let message = format!(
                "the sub-workflow reads the field `{field}`, which this value does not have"
            );
            let found = Diagnostic::new(rules::MISMATCHED_INPUT, entry.value.span, message);
            self.state
                .diagnostics
                .push(found.related(read_at, format!("read here, from `{owner}`")));
        }
    }

    /// Without a mapping the child gets this workflow's inputs, so what it needs, this one needs too.
    fn forward_inputs(&mut self, call: &Call, callee: WorkflowId, frame: Frame<'p>) {
        let (inputs, location) = (self.facts.inputs_term(), Location::At(call.callee.span));
        for input in &self.facts.workflow.inputs {
            let term = self.facts.flow.logic.key(inputs, input.name.as_str());
            self.taint_term(term, location, Slot::Input(callee, &input.name));
            let is_read = self.facts.callees[&callee]
                .reads
                .as_ref()
                .is_none_or(|reads| reads.contains(&input.name));
            if let Some(wanted) = self.facts.program[callee]
                .input(&input.name)
                .filter(|it| is_read && it.kind != input.kind)
            {
                let message = format!(
                    "this passes on the input `{}` as `{}`, but the sub-workflow declares it as `{}`",
                    *input.name,
                    input.kind.name(),
                    wanted.kind.name()
                );
                let found = Diagnostic::new(rules::MISMATCHED_INPUT, call.callee.span, message)
                    .related(input.name.span, "declared here")
                    .related(wanted.name.span, "and here");
                self.state
                    .diagnostics
                    .push(found.help(
                        "declare the same type in both, or convert it in an `input_mapping`",
                    ));
            }
        }
        for need in self.facts.callees[&callee].needs.clone() {
            if self.facts.declares_inputs() && self.facts.workflow.input(&need.name).is_none() {
                continue;
            }
            let mut eval = TemplateEval::new(self, frame);
            let chance = eval.logic().unique(Type::Bool, []);
            let is_read =
                if need.is_sure { Cond::TRUE } else { eval.logic().test(chance, Test::Truthy) };
            // The read is synthetic, so an editor must not see it.
            let value = eval.member(
                &inputs.into(),
                need.name.into(),
                Location::At(Span { end: call.callee.span.start, ..call.callee.span }),
            );
            eval.assuming(is_read, |eval| eval.strict(value));
        }
    }
}

/// The first of `keys` that a value of this type cannot have, and the type in which it is sought.
fn lacking_field<'a>(ty: &'a Type, keys: &'a [Option<String>]) -> Option<(&'a str, &'a Type)> {
    let (key, rest) = keys.split_first()?;
    match (key, ty) {
        (None, Type::List(item)) => lacking_field(item, rest),
        (Some(key), Type::Object(object)) => match object.members.get(key) {
            Some(member) => lacking_field(&member.ty, rest),
            None => object.rest.is_none().then_some((key, ty)),
        },
        (Some(key), _) => {
            ty.kind().filter(|kind| *kind != ValueKind::Object).map(|_| (key.as_str(), ty))
        }
        _ => None,
    }
}
