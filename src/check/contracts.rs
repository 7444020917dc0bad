//! Calls that leave out an input of the sub-workflow, or pass one that it does not have.

use super::facts::ProgramFacts;
use crate::diagnostic::{Diagnostic, Remedy, rules};
use crate::ir::{Callee, Program, StepKind};

pub fn check(program: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    for (workflow, step) in program.steps().filter(|(_, step)| !step.gaps.input) {
        let StepKind::Call(call) = &step.kind else { continue };
        let Callee::Local(callee) = *call.callee else { continue };
        let (child, contract) = (&program[callee], &facts[callee].contract);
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
            // One mistake, one message: a misspelt key is why the input is missing.
            if let Some(&(_, at)) = misspelt.iter().find(|(meant, _)| *meant == need.name) {
                let found = Diagnostic { rule, level: rule.level, message, ..out[at].clone() };
                out[at] = found.related(need.read_at, "read here");
                continue;
            }
            let help = if call.input_mapping.is_some() {
                &format!("add `{}` to `input_mapping`, or give the input a `default`", need.name)
            } else {
                "without an `input_mapping`, a sub-workflow gets only the inputs of its caller"
            };
            let passed_on = call.input_mapping.as_ref().and(workflow.input(&need.name)).map(|_| {
                let value = format!("{{{{ workflow.input.{} }}}}", need.name);
                Remedy::set(call.callee.span, &["input_mapping", &need.name], value)
            });
            out.push(
                Diagnostic::new(rule, span, message)
                    .related(need.read_at, "read here")
                    .help(help)
                    .remedy(passed_on),
            );
        }
    }
}
