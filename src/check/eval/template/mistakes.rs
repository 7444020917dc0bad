//! Templates that render without failing, but do not say what their author meant.

use super::TemplateEval;
use super::filters::FilterCall;
use super::statements::find;
use crate::check::eval::value::{Case, Operand, Value};
use crate::check::facts::{Location, end_of};
use crate::check::logic::{Cond, Term, TermId};
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::ir::{StepKind, Template, Type, ValueKind, scope};
use crate::template::tree::{CompareOp, Expr, ExprKind, Extent, Literal, Node};
use crate::template::{convert, python};

/// Longer text is prose, whatever it starts with.
const LONGEST_PATH: usize = 200;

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

    /// Reports a whole template that is a path into the workflow's data, but has no braces.
    pub(super) fn check_bare_path(&mut self, text: &str, at: Extent) {
        let (text, view) = (text.trim(), self.frame.view);
        if text.len() > LONGEST_PATH || text.contains('\n') {
            return;
        }
        let ends = [" | ", " + ", " == ", " != ", " > ", " < ", " >= ", " <= ", "["];
        let path =
            &text[..ends.iter().filter_map(|end| text.find(end)).min().unwrap_or(text.len())];
        let Some((root, field)) = path.split_once('.').filter(|_| !path.contains(' ')) else {
            return;
        };
        let own = self
            .frame
            .step
            .filter(|_| view.own_output && root == scope::OUTPUT)
            .map(|step| self.facts.output_type(step));
        let item =
            self.frame.item.filter(|_| view.item_of.is_some_and(|group| *group.variable == root));
        let owner = own.or_else(|| item.map(|item| self.logic()[item].ty.clone()));
        if self.is_data_path(path)
            || owner
                .is_some_and(|ty| ty.as_object().is_some_and(|it| it.members.contains_key(field)))
        {
            let found = Diagnostic::new(
                rules::MISSING_BRACES,
                self.span(at),
                "without braces this is plain text, and stays as it is written",
            );
            self.warn(found.help(format!("write `\"{{{{ {text} }}}}\"`")));
        }
    }

    /// Reports text in one case that is sought in a value converted to the other.
    pub(super) fn check_case(&mut self, subject: &Value<'p>, constant: TermId, at: Extent) {
        let logic = &self.facts.flow.logic;
        let (Some(mut term), Term::Text(text)) = (subject.only_term(), &logic[constant].term)
        else {
            return;
        };
        while let Term::Applied("trim", operands) = &logic[term].term {
            term = operands[0];
        }
        let (case, meant) = match logic[term].term {
            Term::Applied("lower" | "casefold", _) => ("lower", text.to_lowercase()),
            Term::Applied("upper", _) => ("upper", text.to_uppercase()),
            _ => return,
        };
        if meant != *text {
            let message = format!(
                "the other side is in {case} case, so it never holds `{}`",
                python::quote(text)
            );
            let found = Diagnostic::new(rules::IMPOSSIBLE_COMPARISON, self.span(at), message);
            self.warn(found.help(format!("write `{}`", python::quote(&meant))));
        }
    }

    /// Reports `stdout == 'ok'`, which the line break at the end of most output keeps from holding.
    pub(super) fn check_stdout(
        &mut self,
        subject: &Value<'p>,
        written: &Expr<'p>,
        constant: TermId,
    ) {
        let logic = &self.facts.flow.logic;
        let (Some(term), Term::Text(text)) = (subject.only_term(), &logic[constant].term) else {
            return;
        };
        let Term::Key(owner, key) = &logic[term].term else { return };
        if key != "stdout" || text.is_empty() || text.ends_with('\n') {
            return;
        }
        let Some(StepKind::Script(script)) =
            self.facts.step_with_output(*owner).map(|step| &self.facts.workflow[step].kind)
        else {
            return;
        };
        let omits_break = |word: &Template| {
            ["printf", "end=", ".write", "-n", "-j", "tr -d", "NoNewline", "::Write"]
                .iter()
                .any(|mark| word.text.contains(mark))
        };
        if script.stdin.is_some() || script.args.iter().chain([&script.command]).any(omits_break) {
            return;
        }
        let message = format!(
            "`stdout` keeps its final line break, so it is unlikely to equal `{}`",
            python::quote(text)
        );
        let found = Diagnostic::new(rules::UNTRIMMED_STDOUT, self.span(written.at), message);
        let fix = Fix::suggested(end_of(found.span), ".strip()");
        self.warn(found.help("compare `stdout.strip()`").fix(fix));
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

    /// Reports a test of text that spells yes or no, since both count as true.
    pub(super) fn check_word_as_flag(&mut self, value: &Value<'p>, expr: &Expr<'p>) {
        let spells_no = |text: &str| !text.trim().is_empty() && !convert::condition(text);
        let is_flag = |node: &Node| match node {
            Node::Text(text, _) => spells_no(text),
            Node::Print(expr) => {
                matches!(expr.kind, ExprKind::Compare(..) | ExprKind::Test(..) | ExprKind::Not(_))
            }
            _ => false,
        };
        let is_word = match &expr.kind {
            ExprKind::Call(callee, _) if let ExprKind::Name(name) = callee.kind => {
                matches!(find(&self.locals, name).map(|it| &it.0[..]), Some([(_, Case::Macro(it))]) if it.definition.body.iter().any(is_flag))
            }
            _ => value.only_term().is_some_and(|term| {
                let words = self.facts.flow.logic[term].ty.variants();
                words.len() == 2 && words.iter().any(|word| matches!(word, Type::Literal(word) if word.as_str().is_some_and(spells_no)))
            }),
        };
        if is_word {
            let message =
                format!("{} is text, so it is true even when it says no", self.quoted(expr.at));
            let found = Diagnostic::new(rules::CONSTANT_CONDITION, self.span(expr.at), message);
            self.warn(found.help("compare it with the word that means yes"));
        }
    }

    /// Reports a printed value that shows nothing of use, and `${{ x }}` as GitHub Actions writes it.
    pub(super) fn check_printed(&mut self, value: &Value<'p>, expr: &Expr<'p>) {
        let (logic, term) = (&self.facts.flow.logic, value.only_term());
        let is_dollar = |text: &str| {
            text.starts_with("${{") && text.ends_with("}}") && !text[3..].contains("{{")
        };
        let (rule, problem, help) = match (&value.0[..], &expr.kind) {
            ([(_, Case::Namespace(_))], _) => {
                (rules::PYTHON_TEXT, "prints as `<Namespace …>`", "print one of its fields")
            }
            (_, ExprKind::Call(callee, _))
                if matches!(callee.kind, ExprKind::Attribute(..))
                    && term.is_some_and(|term| {
                        logic[term].ty == Type::Null && logic.constant(term).is_none()
                    }) =>
            {
                (
                    rules::PYTHON_TEXT,
                    "gives nothing, and prints as `None`",
                    "for its effect, write `{% set _ = … %}`",
                )
            }
            _ if self.files.is_some_and(|(_, file)| is_dollar(&file.text))
                && !self.frame.view.own_output
                && term.is_some_and(|term| logic[term].ty.kind() == Some(ValueKind::String)) =>
            {
                (rules::SHELL_SYNTAX, "is printed with a `$` before it", "remove the `$`")
            }
            _ => return,
        };
        let found = Diagnostic::new(
            rule,
            self.span(expr.at),
            format!("{} {problem}", self.quoted(expr.at)),
        );
        self.warn(found.help(help));
    }

    /// Reports a filter that takes this operand, but cannot give what the author wants of it.
    pub(super) fn check_filtered(&mut self, call: FilterCall<'_, 'p>, operand: &Operand) {
        let (rule, problem, help) = match (call.filter.name, &operand.ty) {
            ("join", Type::String) if !call.given.is_empty() => (
                rules::SUSPICIOUS_LOOP,
                "is a string, so `join` takes one character at a time",
                "declare it as an `array`, or print it as it is",
            ),
            ("int" | "float", Type::List(_) | Type::Object(_)) => (
                rules::CONSTANT_CONDITION,
                "is no number, so this is always 0",
                "for its size, write `| length`",
            ),
            _ => return,
        };
        if self.can_happen(operand.when) && matches!(call.subject.kind, ExprKind::Attribute(..)) {
            let found = Diagnostic::new(
                rule,
                self.span(call.subject.at),
                format!("{} {problem}", self.quoted(call.subject.at)),
            );
            self.warn(found.help(help));
        }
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
            (_, ExprKind::Compare(..) | ExprKind::Literal(_)) if is_word(left) => left,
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
        } else if (matches!(condition.kind, ExprKind::Or(..)) || is_about_length(condition))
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

fn is_about_length(condition: &Expr) -> bool {
    matches!(&condition.kind, ExprKind::Compare(left, _) if matches!(left.kind, ExprKind::Filter(..)))
}
