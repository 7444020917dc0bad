//! A budget with no `budget_mode` only reports, which its author seldom means.

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::source::Span;

impl Lowerer<'_> {
    /// `budget` spans the key `budget_usd` and its value.
    pub fn report_budget_without_mode(&mut self, budget: Span) {
        let file = &self.reader.sources[budget.file];
        let line_start = file.line_start(file.line_of(budget.start));
        let before = &file.text[line_start..budget.start as usize];
        let after = file.text[budget.end as usize..].trim_start_matches(['"', '\'']);
        let is_flow = after.trim_start().starts_with([',', '}']);
        let (at, text) = if is_flow {
            let is_quoted = self.reader.sources.slice(budget).contains("budget_usd\"");
            let entry =
                if is_quoted { r#""budget_mode": "enforce""# } else { "budget_mode: enforce" };
            (file.text.len() - after.len(), format!(", {entry}"))
        } else {
            let rest_of_line = after.find(['\r', '\n']).unwrap_or(after.len());
            let indent = &before[..before.len() - before.trim_start().len()];
            (
                file.text.len() - after.len() + rest_of_line,
                format!("\n{indent}budget_mode: enforce"),
            )
        };
        let fix = Fix {
            title: "add `budget_mode: enforce`".into(),
            ..Fix::suggested(Span::new(budget.file, at..at), text)
        };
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
