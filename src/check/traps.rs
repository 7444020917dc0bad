//! Settings that are legal, but do not do what they seem to.

use rustc_hash::FxHashSet;

use super::facts::{Facts, ProgramFacts};
use super::flow::graph::{Graph, node};
use crate::diagnostic::{Diagnostic, Remedy, rules};
use crate::ir::shape::SCRIPT_STREAMS;
use crate::ir::{
    Gate, Program, Script, Step, StepId, StepKind, Target, Template, TrimStrategy, Workflow,
    error_kind,
};
use crate::template::tree::ExprKind;
use crate::template::{self, walk};

pub fn check(_: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    for facts in &mut facts.workflows {
        check_workflow(facts.workflow, facts.flow.graph, out);
        if !facts.types.gate_reads.is_empty()
            && !facts.has_unread_template
            && facts.flow.graph.complete
        {
            unread_gate_text(facts, out);
        }
    }
}

fn unread_gate_text(facts: &mut Facts, out: &mut Vec<Diagnostic>) {
    let graph = facts.flow.graph;
    for (id, step) in facts.workflow.named_steps().filter(|(id, _)| graph.is_reached(node(*id))) {
        let mut seen = Vec::new();
        for field in step.kind.gate_options().iter().filter_map(|option| option.prompt_for.as_ref())
        {
            let output = facts.output_term(id);
            let answers = facts.flow.logic.key(output, "additional_input");
            let answer = facts.flow.logic.key(answers, field.as_str());
            if !seen.contains(&answer)
                && [output, answers, answer]
                    .iter()
                    .all(|term| facts.types.gate_reads.get(term) == Some(&0))
            {
                let found = Diagnostic::new(
                    rules::UNREAD_GATE_TEXT,
                    field.span,
                    format!("the person is asked for `{}`, and no template reads it", **field),
                );
                out.push(found.help(format!(
                    "it is in `{}.output.additional_input.{}`",
                    *step.name, **field
                )));
            }
            seen.push(answer);
        }
    }
}

fn check_workflow(workflow: &Workflow, graph: &Graph, out: &mut Vec<Diagnostic>) {
    out.extend(trimmed_output(workflow));
    for (id, step) in workflow.steps() {
        match &step.kind {
            StepKind::Script(script) => script_traps(step, script, out),
            StepKind::Gate(gate) => out.extend(skipped_gate_loops(id, gate, graph)),
            StepKind::Model(model)
                if model
                    .validator
                    .as_ref()
                    .is_some_and(|validator| validator.max_retries.get() == 0) =>
            {
                let message = format!("the validator of `{}` changes nothing", *step.name);
                let found = Diagnostic::new(rules::IDLE_VALIDATOR, step.name.span, message)
                    .note("a validator never fails a step, and with `max_retries: 0` it does not run it again either");
                out.push(found.help(
                    "to reject an answer, grade it in a step of its own and route on the verdict",
                ));
            }
            _ => {}
        }
    }
}

/// The names whose `output` a template reads, unless it asks whether anything is defined.
fn unguarded_outputs(template: &Template) -> FxHashSet<&str> {
    let mut names = FxHashSet::default();
    for expr in walk::expressions(&template::parse(&template.text).unwrap_or_default()) {
        match &expr.kind {
            ExprKind::Test(_, test, _) if ["defined", "undefined"].contains(&test.text) => {
                return FxHashSet::default();
            }
            ExprKind::Attribute(owner, field) if let ExprKind::Name(name) = owner.kind => {
                names.extend((field.text == "output").then_some(name));
            }
            _ => {}
        }
    }
    names
}

fn trimmed_output(workflow: &Workflow) -> Option<Diagnostic> {
    let limit =
        workflow.context.max_tokens.filter(|_| workflow.context.trim != TrimStrategy::Truncate)?;
    // The last step's output is stored after the last trim, so it is safe.
    let goes_on = |step: &Step| step.routes.iter().any(|route| *route.to != Target::End);
    let (entry, step) = workflow.output.iter().find_map(|entry| {
        let read = unguarded_outputs(&entry.value);
        let is_read = |step: &&Step| goes_on(step) && read.contains(step.name.as_str());
        Some((entry, workflow.steps.iter().find(is_read)?))
    })?;
    let message =
        format!("trimming may delete the output of `{}`, which the result needs", *step.name);
    let found = Diagnostic::new(rules::TRIMMED_OUTPUT, limit.span, message)
        .related(entry.value.span, "read here")
        .remedy(Remedy::set(limit.span, &["trim_strategy"], "truncate"));
    Some(found.help("use `trim_strategy: truncate`, which keeps every output, or guard the read with `is defined`"))
}

fn script_traps(step: &Step, script: &Script, out: &mut Vec<Diagnostic>) {
    let is_checked =
        step.routes.iter().any(|route| route.when.is_some()) || step.names_error(error_kind::EXIT);
    if !step.gaps.routes && !is_checked {
        let message = format!("the run goes on even if `{}` fails", *step.name);
        let found = Diagnostic::new(rules::UNCHECKED_EXIT_CODE, step.name.span, message);
        out.push(found.help("add a route with `when: exit_code != 0`"));
    }
    for (name, _) in
        script.output.iter().flatten().filter(|(name, _)| SCRIPT_STREAMS.contains(&name.as_str()))
    {
        let message = format!("a key `{}` in the script's JSON replaces the real one", **name);
        out.push(
            Diagnostic::new(rules::SHADOWED_SCRIPT_FIELD, name.span, message)
                .help("print it under another name"),
        );
    }
    if let Some(folder) = script.working_dir.as_ref().filter(|folder| {
        !folder.text.starts_with(['/', '\\', '~', '{', '$']) && !folder.text.contains(':')
    }) {
        let message = "a script's `working_dir` is relative to where `conductor` is started, not to the workflow";
        out.push(
            Diagnostic::new(rules::RELATIVE_SCRIPT_DIR, folder.span, message)
                .help("start it with `{{ workflow.dir }}/`")
                .remedy(Remedy::surround(folder.span, "{{ workflow.dir }}/", "")),
        );
    }
}

fn skipped_gate_loops(id: StepId, gate: &Gate, graph: &Graph) -> Option<Diagnostic> {
    let first = gate.options.first()?;
    let Target::Step(next) = *first.route else { return None };
    let goes_back = next == id || graph.must_precede(node(next), node(id));
    goes_back.then(|| {
        Diagnostic::new(
            rules::FIRST_OPTION_LOOPS,
            first.route.span,
            "`--skip-gates` takes this first option every time, and loops",
        )
        .help("put an option that goes forward first")
    })
}
