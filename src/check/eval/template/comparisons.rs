//! Comparisons and `is` tests, as conditions.

use super::TemplateEval;
use super::expressions::is_numeric;
use crate::check::eval::value::{Operand, Value};
use crate::check::explain::article;
use crate::check::facts::{Candidate, CandidateKind};
use crate::check::logic::{Cond, Term, TermId, Test, as_number};
use crate::diagnostic::{Diagnostic, Fix, rules, wording};
use crate::ir::{Type, ValueKind};
use crate::template::builtins;
use crate::template::python;
use crate::template::tree::{Argument, CompareOp, Expr, ExprKind, Extent, Name};

/// A value and the expression that gave it.
type Side<'e, 'p> = (&'e Value<'p>, &'e Expr<'p>);

impl<'p> TemplateEval<'_, 'p> {
    pub(super) fn comparisons(&mut self, first: &Expr<'p>, rest: &[(CompareOp, Expr<'p>)]) -> Cond {
        let (mut left, mut all) = ((self.strict_value(first), first), Cond::TRUE);
        for (op, expr) in rest {
            let (right, holds) = self.assuming(all, |eval| {
                let right = eval.strict_value(expr);
                let holds = eval.compare(*op, (&left.0, left.1), (&right, expr));
                (right, holds)
            });
            (left, all) = ((right, expr), self.logic().and(all, holds));
        }
        all
    }

    fn compare(&mut self, op: CompareOp, left: Side<'_, 'p>, right: Side<'_, 'p>) -> Cond {
        let (holds, negated) = match op {
            CompareOp::Equal | CompareOp::Is => (self.equality(left, right), false),
            CompareOp::NotEqual | CompareOp::IsNot => (self.equality(left, right), true),
            CompareOp::In => (self.membership(left, right), false),
            CompareOp::NotIn => (self.membership(left, right), true),
            CompareOp::Less => (self.less("<", left, right, false), false),
            CompareOp::GreaterOrEqual => (self.less(">=", left, right, false), true),
            CompareOp::Greater => (self.less(">", left, right, true), false),
            CompareOp::LessOrEqual => (self.less("<=", left, right, true), true),
        };
        if negated { self.logic().not(holds) } else { holds }
    }

    /// When the pair that the two sides hold passes `judge`.
    fn pairwise(
        &mut self,
        left: &Value<'p>,
        right: &Value<'p>,
        mut judge: impl FnMut(&mut Self, &Operand, &Operand) -> Cond,
    ) -> Cond {
        let (lefts, rights) = (left.operands(self.logic()), right.operands(self.logic()));
        let mut holds = Cond::FALSE;
        for (a, b) in lefts.iter().flat_map(|a| rights.iter().map(move |b| (a, b))) {
            let here = judge(self, a, b);
            let here = self.logic().all([a.when, b.when, here]);
            holds = self.logic().or(holds, here);
        }
        holds
    }

    fn equality(&mut self, left: Side<'_, 'p>, right: Side<'_, 'p>) -> Cond {
        for (subject, constant) in [(left, right), (right, left)] {
            if let (ExprKind::Literal(_), Some(term)) = (&constant.1.kind, constant.0.only_term()) {
                self.check_constant(subject, term, constant.1.at);
                subject.0.terms().for_each(|(_, it)| self.note_history_use(it, term, constant.1));
            }
        }
        self.pairwise(left.0, right.0, |eval, a, b| eval.equal(a.term, b.term))
    }

    fn equal(&mut self, a: TermId, b: TermId) -> Cond {
        let logic = self.logic();
        for (subject, other) in [(a, b), (b, a)] {
            if logic.constant(other).is_some() {
                return logic.test(subject, Test::Equals(other));
            }
            if matches!(&logic[other].term, Term::Applied("[]", items) if items.is_empty()) {
                let (is_list, filled) = (
                    logic.test(subject, Test::Is(ValueKind::Array)),
                    logic.test(subject, Test::Truthy),
                );
                return logic.without(is_list, filled);
            }
        }
        self.opaque("==", [a.min(b), a.max(b)])
    }

    /// An opaque condition. The same expression always gives the same one.
    fn opaque(&mut self, name: &'p str, operands: impl Into<Box<[TermId]>>) -> Cond {
        let term = self.logic().applied(name, operands, Type::Bool);
        self.logic().test(term, Test::Truthy)
    }

    /// Reports a constant that `subject` can never equal.
    fn check_constant(&mut self, (subject, expr): Side<'_, 'p>, constant: TermId, at: Extent) {
        let ty = subject.ty(self.logic(), Cond::TRUE);
        let choices: Vec<_> = ty
            .variants()
            .iter()
            .filter_map(|ty| if let Type::Literal(value) = ty { Some(&**value) } else { None })
            .collect();
        if self.is_at_cursor(self.location(at)) {
            for text in choices.iter().filter_map(|value| value.as_str()) {
                self.offer(Candidate {
                    text: text.to_owned(),
                    ty: Type::String,
                    kind: CandidateKind::Value,
                });
            }
        }
        let logic = &mut self.facts.flow.logic;
        let Some((_, variable)) = subject.terms().find(|&(_, term)| logic.constant(term).is_none())
        else {
            return;
        };
        let Some(value) = logic.constant(constant).filter(|value| !value.is_null()).cloned() else {
            return;
        };
        if subject.terms().any(|(_, term)| logic.test(term, Test::Equals(constant)) != Cond::FALSE)
        {
            return self.mismatches.push((variable, None));
        }
        if self.frame.guard == Cond::FALSE {
            return;
        }
        let (span, written) = (self.span(at), self.quoted(expr.at));
        let message = format!("{written} can never equal `{}`", python::repr(&value));
        let mut found = Diagnostic::new(rules::IMPOSSIBLE_COMPARISON, span, message);
        found = found.related(self.span(expr.at), format!("this is `{ty}`"));
        let same_kind = ty.variants().iter().any(|variant| variant.kind() == ValueKind::of(&value));
        let text = value.as_str().unwrap_or_default();
        let meant = match wording::closest(text, choices.iter().filter_map(|value| value.as_str()))
        {
            Some(meant) => self.location(at).text().map(|quoted| quoted.replacen(text, meant, 1)),
            None if ty.admits(&true.into())
                && ["true", "false"].contains(&&*text.to_lowercase()) =>
            {
                Some(python::repr(&text.eq_ignore_ascii_case("true").into()))
            }
            None => text
                .parse::<f64>()
                .ok()
                .filter(|&number| ty.admits(&number.into()))
                .map(|_| text.to_owned()),
        };
        if let Some(meant) = meant {
            found = found.help(format!("did you mean `{meant}`?"));
            // In a quoted scalar the quotes of the literal are escaped, so only the help can be trusted.
            if self.facts.sources.slice(span) == self.location(at).text().unwrap_or_default() {
                found = found.fix(Fix::suggested(span, meant));
            }
        }
        if same_kind { self.warn(found) } else { self.mismatches.push((variable, Some(found))) }
    }

    /// When `left < right`, or with `flipped` when `right < left`.
    fn less(
        &mut self,
        symbol: &str,
        left: Side<'_, 'p>,
        right: Side<'_, 'p>,
        flipped: bool,
    ) -> Cond {
        self.pairwise(left.0, right.0, |eval, a, b| {
            let is_ordered = |ty: &Type| *ty != Type::Null && ty.kind() != Some(ValueKind::Object);
            let alike = a.ty.is_unknown()
                || b.ty.is_unknown()
                || a.ty.kind() == b.ty.kind()
                || (is_numeric(&a.ty) && is_numeric(&b.ty));
            if !(alike && is_ordered(&a.ty) && is_ordered(&b.ty)) {
                let help = match [a.ty.kind(), b.ty.kind()] {
                    kinds if kinds.contains(&Some(ValueKind::Array)) => {
                        Some("to compare its size, add `| length`")
                    }
                    kinds if kinds.contains(&Some(ValueKind::String)) => {
                        Some("declare it as a `number`, or convert it with `float`")
                    }
                    _ => None,
                };
                eval.clash(symbol, [(a, left.1.at), (b, right.1.at)], help);
            }
            let (low, high) = if flipped { (b.term, a.term) } else { (a.term, b.term) };
            let logic = eval.logic();
            match (
                logic.constant(low).and_then(as_number),
                logic.constant(high).and_then(as_number),
            ) {
                (_, Some(bound)) => logic.test(low, Test::less(bound)),
                (Some(bound), None) => {
                    let (below, same) =
                        (logic.test(high, Test::less(bound)), logic.test(high, Test::Equals(low)));
                    let at_most = logic.or(below, same);
                    logic.not(at_most)
                }
                (None, None) => eval.ordered(low, high),
            }
        })
    }

    /// `a < b` between two variables, in terms that keep `<`, `==` and `>` exclusive and complete.
    fn ordered(&mut self, a: TermId, b: TermId) -> Cond {
        let (same, mut less) = (self.equal(a, b), self.opaque("<", [a.min(b), a.max(b)]));
        if a > b {
            less = self.logic().not(less);
        }
        self.logic().without(less, same)
    }

    fn membership(&mut self, left: Side<'_, 'p>, right: Side<'_, 'p>) -> Cond {
        if let ExprKind::List(items) | ExprKind::Tuple(items) = &right.1.kind
            && let Some(list) = right.0.only_term()
        {
            for (item, term) in items.iter().zip(self.logic()[list].term.operands().to_vec()) {
                self.check_constant(left, term, item.at);
                left.0.terms().for_each(|(_, it)| self.note_history_use(it, term, item));
            }
        }
        self.pairwise(left.0, right.0, |eval, needle, stack| {
            eval.note_history_use(stack.term, needle.term, left.1);
            let logic = &mut eval.facts.flow.logic;
            match (logic[stack.term].term.clone(), logic[needle.term].term.clone(), stack.ty.kind())
            {
                (Term::Applied("[]", items), ..) => {
                    let matches: Vec<_> =
                        items.iter().map(|&item| eval.equal(needle.term, item)).collect();
                    return eval.logic().any(matches);
                }
                (Term::History, ..) => {
                    if let Some(step) = eval.step_named(needle.term) {
                        return eval.facts.flow.has_run(step, eval.frame.point);
                    }
                }
                (_, Term::Text(key), Some(ValueKind::Object)) => {
                    let field = eval.member(&stack.term.into(), key, eval.literal_location(left.1));
                    eval.note_guarded(&field);
                    return field.passes(eval.logic(), Test::Defined);
                }
                (.., Some(ValueKind::String))
                    if needle.ty.is_unknown() || needle.ty.kind() == stack.ty.kind() => {}
                (.., Some(ValueKind::Array | ValueKind::Object)) => {}
                _ if stack.ty.is_unknown() => {}
                (.., Some(ValueKind::String)) => {
                    eval.clash("in", [(needle, left.1.at), (stack, right.1.at)], None)
                }
                _ => eval.misuse(stack, right.1.at, |subject| {
                    format!("cannot look inside {subject}: it is {}", article(&stack.ty))
                }),
            }
            let (found, filled) = (
                eval.opaque("in", [needle.term, stack.term]),
                eval.logic().test(stack.term, Test::Truthy),
            );
            if stack.ty.kind() == Some(ValueKind::Array) {
                eval.logic().and(found, filled)
            } else {
                found
            }
        })
    }

    /// `subject is name(arguments)`
    pub(super) fn named_test(
        &mut self,
        subject: &Expr<'p>,
        name: Name<'p>,
        arguments: &[Argument<'p>],
    ) -> Cond {
        let is_known = self.builtin(builtins::TESTS, "test", name, arguments).is_some();
        let op = match name.text {
            "eq" | "equalto" | "==" => Some(CompareOp::Equal),
            "ne" | "!=" => Some(CompareOp::NotEqual),
            "lt" | "lessthan" | "<" => Some(CompareOp::Less),
            "le" | "<=" => Some(CompareOp::LessOrEqual),
            "gt" | "greaterthan" | ">" => Some(CompareOp::Greater),
            "ge" | ">=" => Some(CompareOp::GreaterOrEqual),
            "in" => Some(CompareOp::In),
            _ => None,
        };
        if let (Some(op), [Argument::Positional(other)]) = (op, arguments) {
            let (left, right) = (self.strict_value(subject), self.strict_value(other));
            return self.compare(op, (&left, subject), (&right, other));
        }
        let is_strict =
            ["iterable", "odd", "even", "divisibleby", "lower", "upper"].contains(&name.text);
        let value = if is_strict { self.strict_value(subject) } else { self.guarded(subject) };
        let any_kind = |eval: &mut Self, kinds: &[ValueKind]| {
            let each: Vec<_> =
                kinds.iter().map(|&kind| value.passes(eval.logic(), Test::Is(kind))).collect();
            eval.logic().any(each)
        };
        match name.text {
            "defined" | "undefined" => {
                self.check_fallback(&value, subject.at, "is always defined");
                let defined = value.passes(self.logic(), Test::Defined);
                if name.text == "defined" { defined } else { self.logic().not(defined) }
            }
            "none" => value.passes(self.logic(), Test::NULL),
            "true" | "false" => {
                let constant = if name.text == "true" { TermId::TRUE } else { TermId::FALSE };
                let (is_flag, matches) = (
                    any_kind(self, &[ValueKind::Boolean]),
                    value.passes(self.logic(), Test::Equals(constant)),
                );
                self.logic().and(is_flag, matches)
            }
            "string" => any_kind(self, &[ValueKind::String]),
            "boolean" => any_kind(self, &[ValueKind::Boolean]),
            "mapping" => any_kind(self, &[ValueKind::Object]),
            "number" => any_kind(self, &[ValueKind::Number, ValueKind::Boolean]),
            "iterable" | "sequence" => {
                any_kind(self, &[ValueKind::String, ValueKind::Array, ValueKind::Object])
            }
            _ => {
                let mut operands = vec![value.as_term(self.logic())];
                operands.extend(self.arguments(arguments).iter().map(|given| given.term));
                let holds = self.opaque(name.text, operands);
                let is_number = if is_known && ["integer", "float"].contains(&name.text) {
                    any_kind(self, &[ValueKind::Number])
                } else {
                    Cond::TRUE
                };
                self.logic().and(is_number, holds)
            }
        }
    }
}
