//! A budget with no `budget_mode` only reports, which its author seldom means.

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::source::Span;

impl Lowerer<'_> {
    /// `budget` spans the key `budget_usd` and its value.
    pub fn report_budget_without_mode(&mut self, budget: Span) {
        let fix = Fix::add_entry(&self.reader.sources, budget, "budget_mode", "enforce");
        let found = Diagnostic::new(
            rules::BUDGET_WITHOUT_MODE,
            budget,
            "this budget does not stop the run",
        )
        .label("without `budget_mode`, an overrun is only reported")
        .help("add `budget_mode: enforce`, or `budget_mode: audit` if a report is all you want");
        self.report(found.fix(fix));
    }
}
