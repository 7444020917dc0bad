//! Says so when the analysis reached one of its limits.

use super::facts::ProgramFacts;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::Program;

pub fn check(_: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    for facts in facts.workflows.iter().filter(|facts| facts.is_partial || facts.flow.gave_up()) {
        let message = "this workflow has too many conditions or expressions to follow, so some \
                       mistakes in its templates may be missed";
        let found = Diagnostic::new(rules::TOO_COMPLEX, facts.workflow.name.span, message);
        out.push(found.help("move part of it into a sub-workflow"));
    }
}
