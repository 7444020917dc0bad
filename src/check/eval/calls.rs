//! The inputs that a step passes to a sub-workflow.

use super::WorkflowEval;
use super::destinations::{Converted, with_tojson};
use super::rendered::Destination;
use super::template::{TemplateEval, kinds_of};
use super::value::Value;
use crate::check::explain::article;
use crate::check::facts::{Frame, HazardKind, InputUse, Location, Slot};
use crate::check::logic::{Cond, Logic, TermId, Test};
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
                // This would only repeat the finding before it.
                if self.state.diagnostics.len() == reported.0 {
                    self.check_mapped(entry, &given.ty, input, frame);
                }
            } else if matches!(given.ty.kind(), Some(ValueKind::Array | ValueKind::Object)) {
                self.check_mapped(entry, &given.ty, input, frame);
            }
            if self.state.diagnostics.len() == reported.0 {
                let is_sound = self.facts.hazards.len() == reported.1;
                self.check_uses(entry, &given, callee, is_sound, frame);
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

    /// Reports what the sub-workflow is sure to do with this input, and cannot do with this value.
    /// Unless the template `is_sound`, a finding about the value as a whole would be its second.
    fn check_uses(
        &mut self,
        entry: &Entry,
        given: &Converted<'p>,
        callee: WorkflowId,
        is_sound: bool,
        frame: Frame<'p>,
    ) {
        let uses = &self.facts.callees[&callee].uses;
        let mut misfits: Vec<(&InputUse, Cond, String)> = Vec::new();
        for used in uses.iter().filter(|it| it.input == *entry.name) {
            // A field that is missing, or of another kind, is the cause for all that lies inside it.
            let is_known = misfits.iter().any(|(known, ..)| used.keys.starts_with(&known.keys));
            if is_known
                || (used.keys.is_empty() && !is_sound)
                || !self.state.spend(given.cases.len())
            {
                continue;
            }
            let (logic, mut fails, mut first) = (&mut self.facts.flow.logic, Cond::FALSE, None);
            // Text that is read again has the term of a string, but may spell anything.
            for (&case, _) in
                given.cases.iter().zip(&given.types).filter(|(_, ty)| !ty.is_unknown())
            {
                if let Some((when, problem)) =
                    misfit(logic, case, used).filter(|it| it.0 != Cond::FALSE)
                {
                    fails = logic.or(fails, when);
                    first.get_or_insert(problem);
                }
            }
            misfits.extend(first.map(|problem| (used, fails, problem)));
        }
        let findings = misfits.into_iter().map(|(used, fails, problem)| {
            let found = Diagnostic::new(rules::MISMATCHED_INPUT, entry.value.span, problem);
            (fails, found.related(used.at, "the sub-workflow fails here"))
        });
        for (fails, found) in Vec::from_iter(findings) {
            TemplateEval::new(self, frame).hazard(fails, |_| HazardKind::Trap(Box::new(found)));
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

/// When and why a sub-workflow fails at this use of an input that is `term`.
fn misfit(
    logic: &mut Logic,
    (mut when, mut term): (Cond, TermId),
    used: &InputUse,
) -> Option<(Cond, String)> {
    let mut path = used.input.clone();
    for (depth, key) in (1..).zip(&used.keys) {
        let is_sought = depth == used.keys.len() && used.takes.is_none();
        let ty = logic[term].ty.without_null();
        if used.is_guarded {
            let is_filled = logic.test(term, Test::Truthy);
            when = logic.and(when, is_filled);
        }
        let Some(key) = key else {
            let Type::List(item) = ty else { return None };
            // Among items of several kinds, the sub-workflow may pick by position.
            if item.mixes_kinds() {
                return None;
            }
            term = logic.item(term, Type::clone(&item));
            path += "[…]";
            continue;
        };
        path = format!("{path}.{key}");
        let may_have = match ty.as_object() {
            Some(object) if !object.members.contains_key(key) => object.rest.is_some(),
            Some(_) => {
                term = logic.key(term, key.clone());
                let there = logic.test(term, Test::Defined);
                if is_sought {
                    let problem = format!("the sub-workflow reads `{path}`, which may be missing");
                    return Some((logic.without(when, there), problem));
                }
                when = logic.and(when, there);
                continue;
            }
            None => ty.kind().is_none_or(|kind| kind == ValueKind::Object),
        };
        let problem = format!("the sub-workflow reads `{path}`, but `{ty}` has no field `{key}`");
        return (is_sought && !may_have).then_some((when, problem));
    }
    let takes = used.takes?;
    let operands = Value::from(term).operands(logic);
    operands.iter().filter(|it| !kinds_of(&it.ty).overlaps(takes)).find_map(|operand| {
        let fails = logic.and(when, operand.when);
        let problem = format!(
            "`{path}` can be {} here, which the sub-workflow cannot use",
            article(&operand.ty)
        );
        (fails != Cond::FALSE).then_some((fails, problem))
    })
}
