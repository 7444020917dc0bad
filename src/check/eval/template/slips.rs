//! Templates that render without failing, but do not say what their author meant.

use super::TemplateEval;
use crate::check::facts::Location;
use crate::check::logic::Cond;
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::ir::scope;
use crate::template::tree::{CompareOp, Expr, ExprKind, Extent, Literal};

impl<'p> TemplateEval<'_, 'p> {
    /// Whether `text` is a dotted path into this workflow's data, and nothing else.
    pub fn is_data_path(&self, text: &str) -> bool {
        let is_path = text
            .split('.')
            .all(|key| !key.is_empty() && key.chars().all(|c| c == '_' || c.is_alphanumeric()));
        let mut keys = text.split('.');
        let (Some(root), Some(key), true) = (keys.next(), keys.next(), is_path) else {
            return false;
        };
        match root {
            scope::WORKFLOW => {
                key == "input" || (["name", "dir"].contains(&key) && keys.next().is_none())
            }
            scope::CONTEXT => ["iteration", "history"].contains(&key),
            _ => {
                ["output", "outputs"].contains(&key) && self.facts.steps_by_name.contains_key(root)
            }
        }
    }

    /// Reports `{step.output}` in literal text.
    pub(super) fn check_single_braces(&mut self, at: Extent) {
        let Some(text) = self.location(at).text() else { return };
        for (start, _) in text.match_indices('{') {
            let rest = &text[start + 1..];
            let Some((inner, _)) = rest
                .find(['{', '}', '\n'])
                .map(|end| rest.split_at(end))
                .filter(|(_, after)| after.starts_with('}'))
            else {
                continue;
            };
            let path = inner.split('|').next().unwrap_or_default().trim();
            let is_item = self
                .frame
                .view
                .item_of
                .is_some_and(|group| path.split('.').next() == Some(&group.variable));
            // `${…}` is a variable, and `{{` reaches this only from a `raw` block.
            if !text[..start].ends_with(['$', '{'])
                && (self.is_data_path(path) || (is_item && path.contains('.')))
            {
                let first = at.start as usize + start;
                let span = self.span(Extent::new(first, first + inner.len() + 2));
                let found = Diagnostic::new(
                    rules::MISSING_BRACES,
                    span,
                    "one pair of braces is plain text, and stays as it is written",
                );
                let meant = format!("{{{{ {} }}}}", inner.trim());
                self.warn(found.help(format!("write `{meant}`")).fix(Fix::suggested(span, meant)));
            }
        }
    }

    /// Reports `'{{ step.output }}'` inside a tag.
    pub(super) fn check_braces_in_literal(&mut self, text: &str, at: Extent) {
        let Some((inner, _)) = text.split_once("{{").and_then(|(_, rest)| rest.split_once("}}"))
        else {
            return;
        };
        let path = inner.split('|').next().unwrap_or_default().trim();
        let is_own = self.frame.view.own_output && path.starts_with("output.");
        // Printing the literal on its own is how braces are escaped.
        if self.printing == Some(at) || !(is_own || self.is_data_path(path)) {
            return;
        }
        let (span, message) = (self.span(at), "braces inside a string are not rendered");
        let found = Diagnostic::new(rules::UNRENDERED_TEMPLATE, span, message);
        let is_whole =
            text.len() == inner.len() + "{{}}".len() && self.is_as_written(self.location(at));
        self.warn(match is_whole {
            true => found
                .help(format!("write `{}`", inner.trim()))
                .fix(Fix::suggested(span, inner.trim())),
            false => found.help("join the string and the value with `~`"),
        });
    }

    /// Whether the file holds this text unescaped, so that a fix can replace it.
    pub(super) fn is_as_written(&mut self, location: Location<'p>) -> bool {
        let span = self.facts.span(location);
        location.text() == Some(self.facts.sources.slice(span))
    }

    /// Reports `kind == 'a' or 'b'`, in which the second string is a condition of its own.
    pub(super) fn check_lone_literal(&mut self, left: &Expr<'p>, right: &Expr<'p>) {
        let is_word = |expr: &Expr| match &expr.kind {
            ExprKind::Literal(Literal::Text(text)) => !text.is_empty(),
            ExprKind::Literal(Literal::Int(number)) => *number != 0,
            _ => false,
        };
        let lone = match (&left.kind, &right.kind) {
            (ExprKind::Compare(..), _) if is_word(right) => right,
            (_, ExprKind::Compare(..)) if is_word(left) => left,
            _ => return,
        };
        let message =
            format!("{} is not compared with anything, and is always true", self.quoted(lone.at));
        let found = Diagnostic::new(rules::CONSTANT_CONDITION, self.span(lone.at), message);
        self.warn(found.help("repeat the comparison, or test `in [A, B]`"));
    }

    /// Reports an `if` whose comparisons contradict each other, their types or the branches before.
    pub(super) fn check_branch(&mut self, condition: &Expr<'p>, holds: Cond) {
        // A macro or a shared file serves other callers too, and a lone `==` is judged by its constant.
        let is_shared = self.expansions.1 > 0
            || self.files.is_some_and(|(root, _)| root.span.file != self.facts.workflow.file);
        let is_lone_equality =
            matches!(&condition.kind, ExprKind::Compare(_, rest) if rest[0].0 == CompareOp::Equal);
        if is_shared
            || !only_compares(condition)
            || (is_lone_equality && holds == Cond::FALSE)
            || self.mismatches.iter().any(|(_, found)| found.is_some())
        {
            return;
        }
        let (branch, logic) = (self.branch, &mut self.facts.flow.logic);
        let (taken, skipped) = (logic.and(branch, holds), logic.not(holds));
        let message = if !logic.is_possible(holds) {
            "this condition is never true"
        } else if !logic.is_possible(taken) && logic.is_possible(branch) {
            "this condition is never true where the conditions around it lead here"
        } else if matches!(condition.kind, ExprKind::Or(..))
            && is_about_inequality(condition)
            && !logic.is_possible(skipped)
        {
            "this condition is always true"
        } else {
            return;
        };
        let found = Diagnostic::new(rules::CONSTANT_CONDITION, self.span(condition.at), message);
        self.warn(found);
    }
}

/// Whether it only compares fields with numbers and strings. Tests of presence are harmless habits.
fn only_compares(condition: &Expr) -> bool {
    match &condition.kind {
        ExprKind::And(left, right) | ExprKind::Or(left, right) => {
            only_compares(left) && only_compares(right)
        }
        ExprKind::Compare(left, rest) => {
            let subject = match &left.kind {
                ExprKind::Filter(subject, name, _) if name.text == "length" => subject,
                _ => left,
            };
            let is_constant = |expr: &Expr| {
                matches!(
                    expr.kind,
                    ExprKind::Literal(Literal::Text(_) | Literal::Int(_) | Literal::Float(_))
                )
            };
            matches!(subject.kind, ExprKind::Attribute(..))
                && rest.iter().all(|(_, right)| is_constant(right))
        }
        _ => false,
    }
}

/// Listing every value of an enum is harmless; `a != 1 or a != 2` is not.
fn is_about_inequality(condition: &Expr) -> bool {
    match &condition.kind {
        ExprKind::Or(left, right) => is_about_inequality(left) && is_about_inequality(right),
        ExprKind::Compare(_, rest) => rest[0].0 != CompareOp::Equal,
        _ => false,
    }
}
