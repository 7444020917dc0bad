//! Text from a model or a tool that becomes the source of a program, through any chain of steps.

use super::facts::interpreters::Language;
use super::facts::{ProgramFacts, Sink, Slot, SpanFinder};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Program, StepKind};

/// How many of the expressions that pass the text on a finding points at.
const MOST_CARRIERS: usize = 4;

pub fn check(program: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    let author = |slot: Slot| {
        let Slot::Output(workflow, step, _) = slot else { return None };
        let step = &program[workflow][step];
        match step.kind {
            StepKind::Model(_) => Some(("a model", step.name.span)),
            StepKind::Tool(_) => Some(("a tool", step.name.span)),
            _ => None,
        }
    };
    let tainted = facts.taint.spread(|slot| author(slot).is_some());
    let mut spans = SpanFinder::default();
    for (index, Sink { invocation, language }) in facts.taint.sinks.iter().enumerate() {
        let chain = tainted.chain_to(Slot::Sink(index));
        let Some((last, earlier)) = chain.split_last() else { continue };
        let Some((who, origin)) = author(chain[0].from) else { continue };
        let message = format!("text from {who} becomes source code for `{invocation}`");
        let mut found =
            Diagnostic::new(rules::INJECTION, spans.span(last.carrier, facts.sources), message)
                .related(origin, format!("{who} writes it here"));
        for passed in earlier.iter().take(MOST_CARRIERS) {
            found =
                found.related(spans.span(passed.carrier, facts.sources), "it is passed on here");
        }
        let names = Vec::from_iter(chain.iter().map(|passed| describe(passed.from, program)));
        let route = format!("it travels {} → `{invocation}`", names.join(" → "));
        out.push(found.note(route).help(remedy(*language)));
    }
}

fn describe(slot: Slot, program: &Program) -> String {
    match slot {
        Slot::Output(workflow, step, _) => program[workflow][step].name.value.clone(),
        Slot::Input(workflow, name) => format!("input {name} of {}", program[workflow].name.0),
        Slot::Result(workflow, name) => format!("output {name} of {}", program[workflow].name.0),
        Slot::Sink(_) => String::new(),
    }
}

fn remedy(language: Language) -> &'static str {
    match language {
        Language::Shell => {
            "pass it as a further argument and read `\"$1\"`, as in `[-c, 'echo \"$1\"', sh, VALUE]`, or send it on `stdin`"
        }
        Language::Python => {
            "pass it as a further argument and read `sys.argv[1]`, or send it on `stdin`"
        }
        Language::JavaScript => {
            "pass it as a further argument and read `process.argv[1]`, or send it on `stdin`"
        }
        Language::PowerShell => {
            "move the code to a file, run that with `-File` and pass the text as an argument, or send it on `stdin`"
        }
        Language::Cmd | Language::Other => {
            "send it on `stdin`, or pass it as an argument to a script file"
        }
    }
}
