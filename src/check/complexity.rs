//! Says so when the analysis reached one of its limits.

use super::facts::ProgramFacts;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::Program;

pub fn check(_: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    for facts in &facts.workflows {
        let message = if facts.is_partial {
            "this workflow has too many expressions to follow, so some templates are not checked"
        } else if facts.flow.logic.approximated() > 0 || facts.flow.cut_searches > 0 {
            "some conditions are too large to follow, so they are taken to go either way"
        } else {
            continue;
        };
        let found = Diagnostic::new(rules::TOO_COMPLEX, facts.workflow.name.span, message);
        out.push(found.help("move part of the workflow into a sub-workflow"));
    }
}
