//! Comparisons and `is` tests, as conditions.

use super::TemplateEval;
use super::expressions::{is_numeric, number_type};
use super::inputs::kinds_where;
use super::members::item_type;
use super::numbers::simplified;
use super::signatures::{Given, kinds_of};
use crate::check::eval::destinations::with_filter;
use crate::check::eval::value::{Operand, Value};
use crate::check::explain::article;
use crate::check::facts::{Candidate, CandidateKind};
use crate::check::logic::{Cond, Term, TermId, Test, as_number};
use crate::diagnostic::{Diagnostic, Remedy, rules, wording};
use crate::ir::{Type, ValueKind};
use crate::template::builtins::{self, Builtin, kinds};
use crate::template::python;
use crate::template::tree::{Argument, BinaryOp, CompareOp, Expr, ExprKind, Extent, Name};

/// A value and the expression that gave it.
pub type Side<'e, 'p> = (&'e Value<'p>, &'e Expr<'p>);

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
                self.check_constant(subject, term, constant.1.at, "equal");
                self.note_tested(subject.0);
                subject.0.terms().for_each(|(_, it)| self.note_history_use(it, term, constant.1));
            }
        }
        self.check_variables(left, right);
        self.pairwise(left.0, right.0, |eval, a, b| {
            let are_known = !a.ty.is_unknown() && !b.ty.is_unknown();
            match [a, b].map(|side| side.ty == Type::Null) {
                [a, b] if are_known && (a || b) => (a == b).into(),
                _ => eval.equal(a.term, b.term),
            }
        })
    }

    /// Reports two values, neither of them a constant, whose types have nothing in common.
    fn check_variables(&mut self, left: Side<'_, 'p>, right: Side<'_, 'p>) {
        let logic = &mut self.facts.flow.logic;
        let is_variable =
            |side: Side| side.0.only_term().is_some_and(|term| logic.constant(term).is_none());
        if !is_variable(left) || !is_variable(right) {
            return;
        }
        let [a, b] = [left, right].map(|side| side.0.ty(logic, Cond::TRUE).without_null());
        if a.variants().iter().any(|a| b.variants().iter().any(|b| can_be_equal(a, b))) {
            return;
        }
        let message =
            format!("{} can never equal {}", self.quoted(left.1.at), self.quoted(right.1.at));
        let found = Diagnostic::new(rules::IMPOSSIBLE_COMPARISON, self.span(right.1.at), message)
            .label(format!("this is `{b}`"))
            .related(self.span(left.1.at), format!("this is `{a}`"));
        self.warn(found);
    }

    /// Reports a value that can never be among the items of a list, or the keys of a mapping.
    pub(super) fn check_sought(
        &mut self,
        sought: Side<'_, 'p>,
        stack: &Operand,
        written: &Expr<'p>,
    ) {
        sought.0.terms().for_each(|(_, term)| self.note_history_use(stack.term, term, sought.1));
        let item = self.item_of(&stack.term.into());
        let ty = sought.0.ty(self.logic(), Cond::TRUE).without_null();
        let items = item.ty(self.logic(), Cond::TRUE);
        // What a template has built may have been changed since.
        if matches!(self.logic()[stack.term].term, Term::Applied("[]" | "()" | "{}", _))
            && self.mutates()
        {
            return;
        }
        if let (ExprKind::Literal(_), Some(term), Some(ValueKind::Array)) =
            (&sought.1.kind, sought.0.only_term(), stack.ty.kind())
        {
            return self.check_constant((&item, written), term, sought.1.at, "hold");
        }
        if ty.variants().iter().any(|a| items.variants().iter().any(|b| can_be_equal(a, b))) {
            return;
        }
        let parts = match stack.ty.kind() {
            // What cannot be a key is refused outright.
            Some(ValueKind::Object) if !kinds_of(&ty).overlaps(kinds::KEY) => return,
            Some(ValueKind::Object) => "keys",
            _ => "items",
        };
        let message = format!(
            "{} is never among the {parts} of {}",
            self.quoted(sought.1.at),
            self.quoted(written.at)
        );
        let found = Diagnostic::new(rules::IMPOSSIBLE_COMPARISON, self.span(sought.1.at), message)
            .label(format!("this is `{ty}`"))
            .related(self.span(written.at), format!("its {parts} are `{items}`"));
        let text = self.location(sought.1.at).text();
        self.warn(match items == Type::String && is_numeric(&ty) {
            true => with_filter(found.help("convert it with `| string`"), text, "string"),
            false => found,
        });
    }

    pub(super) fn equal(&mut self, a: TermId, b: TermId) -> Cond {
        let (a, b) = self.exit_codes(a, b).or_else(|| self.exit_codes(b, a)).unwrap_or((a, b));
        let logic = self.logic();
        let (a, b) = simplified(logic, a, b);
        for (subject, other) in [(a, b), (b, a)] {
            if logic.constant(other).is_some() {
                return self.compares(subject, Test::Equals(other));
            }
            if let Term::Applied(brackets @ ("[]" | "{}"), items) = &logic[other].term
                && items.is_empty()
            {
                let kind = if *brackets == "[]" { ValueKind::Array } else { ValueKind::Object };
                let (is_alike, filled) =
                    (logic.test(subject, Test::Is(kind)), logic.test(subject, Test::Truthy));
                return logic.without(is_alike, filled);
            }
        }
        self.opaque("==", [a.min(b), a.max(b)])
    }

    /// The numbers behind the sides of `exit_code | string == '0'`.
    fn exit_codes(&mut self, text: TermId, constant: TermId) -> Option<(TermId, TermId)> {
        let logic = &self.facts.flow.logic;
        let Term::Applied("string" | "str", operands) = &logic[text].term else { return None };
        let (code, written) = (*operands.first()?, logic.constant(constant)?.as_str()?);
        let number = written.parse::<i32>().ok().filter(|it| it.to_string() == written)?;
        self.facts
            .is_exit_code(code, self.frame)
            .then(|| (code, self.logic().number(number.into())))
    }

    /// An opaque condition. The same expression always gives the same one.
    pub(super) fn opaque(&mut self, name: &'p str, operands: impl Into<Box<[TermId]>>) -> Cond {
        let term = self.logic().applied(name, operands, Type::Bool);
        self.logic().test(term, Test::Truthy)
    }

    /// Reports a constant that `subject` can never equal.
    fn check_constant(
        &mut self,
        (subject, expr): Side<'_, 'p>,
        constant: TermId,
        at: Extent,
        verb: &str,
    ) {
        self.check_stdout(subject, expr, constant);
        self.check_case(subject, constant, at);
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
        // A filter has turned each word of an enum into a constant.
        let is_converted = subject.0.len() > 1
            && matches!(&expr.kind, ExprKind::Filter(_, name, _) if ["lower", "upper"].contains(&name.text));
        let Some((_, variable)) =
            subject.terms().find(|&(_, term)| is_converted || logic.constant(term).is_none())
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
        let message = format!("{written} can never {verb} `{}`", python::repr(&value));
        let mut found = Diagnostic::new(rules::IMPOSSIBLE_COMPARISON, span, message);
        found = found.related(
            self.span(expr.at),
            format!("{} is `{ty}`", if verb == "hold" { "each item" } else { "this" }),
        );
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
            found = found.remedy(Remedy::replace(span, meant));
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
        for ((value, expr), (other, _)) in [(left, right), (right, left)] {
            self.note_operand(value, expr, |eval| {
                let other = eval.plain_type(other);
                kinds_where(|ty| can_be_ordered(ty, &other))
            });
        }
        self.pairwise(left.0, right.0, |eval, a, b| {
            if !can_be_ordered(&a.ty, &b.ty) {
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
            let (low, high) = simplified(logic, low, high);
            match (
                logic.constant(low).and_then(as_number),
                logic.constant(high).and_then(as_number),
            ) {
                (_, Some(bound)) => eval.compares(low, Test::less(bound)),
                (Some(bound), None) => {
                    let below = eval.compares(high, Test::less(bound));
                    let same = eval.compares(high, Test::Equals(low));
                    let at_most = eval.logic().or(below, same);
                    eval.logic().not(at_most)
                }
                (None, None) => eval.ordered(low, high),
            }
        })
    }

    /// `a < b` between two variables, in terms that keep `<`, `==` and `>` exclusive and complete.
    pub(super) fn ordered(&mut self, a: TermId, b: TermId) -> Cond {
        let (same, mut less) = (self.equal(a, b), self.opaque("<", [a.min(b), a.max(b)]));
        if a > b {
            less = self.logic().not(less);
        }
        self.logic().without(less, same)
    }

    /// Makes one finding of the impossible comparisons that follow this many of each sort.
    fn fold_comparisons(&mut self, reported: usize, mismatched: usize) {
        let is_impossible = |found: &mut Diagnostic| found.rule == rules::IMPOSSIBLE_COMPARISON;
        let findings = self.state.diagnostics.extract_if(reported.., is_impossible);
        let folded = findings.reduce(repeated);
        self.state.diagnostics.extend(folded);
        let findings = self.mismatches.extract_if(mismatched.., |(_, found)| found.is_some());
        let folded = (findings.filter_map(|(term, found)| Some((term, found?))))
            .reduce(|(term, first), (_, next)| (term, repeated(first, next)));
        self.mismatches.extend(folded.map(|(term, found)| (term, Some(found))));
    }

    fn membership(&mut self, left: Side<'_, 'p>, right: Side<'_, 'p>) -> Cond {
        if let ExprKind::List(items) | ExprKind::Tuple(items) = &right.1.kind
            && let Some(list) = right.0.only_term()
        {
            let (reported, mismatched) = (self.state.diagnostics.len(), self.mismatches.len());
            for (item, term) in items.iter().zip(self.logic()[list].term.operands().to_vec()) {
                self.check_constant(left, term, item.at, "equal");
                left.0.terms().for_each(|(_, it)| self.note_history_use(it, term, item));
            }
            self.fold_comparisons(reported, mismatched);
            self.note_tested(left.0);
        }
        if let Some(sought) = left.0.only_term() {
            self.check_case(right.0, sought, left.1.at);
        }
        let keys_of =
            right.0.only_term().and_then(|term| self.mapping_behind(term)).map(Value::from);
        let right = (keys_of.as_ref().unwrap_or(right.0), right.1);
        if let [stack] = &right.0.operands(self.logic())[..]
            && matches!(stack.ty.kind(), Some(ValueKind::Array | ValueKind::Object))
            && !matches!(right.1.kind, ExprKind::List(_) | ExprKind::Tuple(_))
        {
            self.check_sought(left, stack, right.1);
        }
        self.pairwise(left.0, right.0, |eval, needle, stack| {
            let item = item_type(&stack.ty);
            if needle.ty == Type::Null
                && matches!(stack.ty.kind(), Some(ValueKind::Array | ValueKind::Object))
                && !item.admits(&serde_json::Value::Null)
            {
                return Cond::FALSE;
            }
            let logic = &mut eval.facts.flow.logic;
            match (logic[stack.term].term.clone(), logic[needle.term].term.clone(), stack.ty.kind())
            {
                (Term::Applied("[]" | "()", items), ..) => {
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
                    // Among several mappings, the test tells them apart.
                    if right.0.0.len() == 1 {
                        eval.note_guarded(&field);
                    }
                    return field.passes(eval.logic(), Test::Defined);
                }
                (_, Term::Text(part), Some(ValueKind::String)) => {
                    if let Some(holds) =
                        eval.for_words(stack, left.1.at, |word| word.contains(&*part))
                    {
                        return holds;
                    }
                }
                (.., Some(ValueKind::String))
                    if needle.ty.is_unknown() || needle.ty.kind() == stack.ty.kind() => {}
                (.., Some(ValueKind::Object)) => {
                    eval.require(needle, kinds::KEY, left.1.at, "in");
                    if let Some(field) = eval.looked_up(stack, left.0, eval.location(left.1.at)) {
                        return field.passes(eval.logic(), Test::Defined);
                    }
                }
                (.., Some(ValueKind::Array)) => {}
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

    /// When a word of an enum passes `test`, which is written at `at`. It is reported if none does.
    pub(super) fn for_words(
        &mut self,
        operand: &Operand,
        at: Extent,
        test: impl Fn(&str) -> bool,
    ) -> Option<Cond> {
        let word = |ty: &Type| {
            if let Type::Literal(word) = ty { Some(word.as_str()?.to_owned()) } else { None }
        };
        let words: Vec<String> = operand.ty.variants().iter().map(word).collect::<Option<_>>()?;
        let (logic, mut holds) = (self.logic(), Cond::FALSE);
        for word in words.iter().filter(|word| test(word)) {
            let word = logic.text(word.clone());
            let is_word = logic.test(operand.term, Test::Equals(word));
            holds = logic.or(holds, is_word);
        }
        if holds == Cond::FALSE && words.len() > 1 {
            let message = format!("{} matches none of `{}`", self.quoted(at), operand.ty);
            let found = Diagnostic::new(rules::IMPOSSIBLE_COMPARISON, self.span(at), message);
            self.warn(found);
        }
        Some(holds)
    }

    /// The mapping whose keys `keys` is, as in `m.keys()` or `m | list`.
    pub(super) fn mapping_behind(&self, keys: TermId) -> Option<TermId> {
        let logic = &self.facts.flow.logic;
        let Term::Applied(name @ ("keys" | "list"), operands) = &logic[keys].term else {
            return None;
        };
        match logic[operands[0]].ty.as_object() {
            Some(_) => Some(operands[0]),
            None => self.mapping_behind(operands[0]).filter(|_| *name == "list"),
        }
    }

    /// `subject is name(arguments)`
    pub(super) fn named_test(
        &mut self,
        subject: &Expr<'p>,
        name: Name<'p>,
        arguments: &[Argument<'p>],
    ) -> Cond {
        let test = self.builtin(builtins::TESTS, "test", name, arguments);
        let is_strict = comparison(name.text).is_some()
            || ["iterable", "odd", "even", "divisibleby", "lower", "upper"].contains(&name.text);
        let value = if is_strict { self.strict_value(subject) } else { self.guarded(subject) };
        self.offer_builtins(builtins::TESTS, name, &value);
        let given = self.arguments(arguments);
        match test {
            Some(test) => self.apply_test(test, name, (&value, subject), &given),
            None => self.logic().undecided(),
        }
    }

    pub(super) fn apply_test(
        &mut self,
        test: &Builtin,
        name: Name<'p>,
        (value, subject): Side<'_, 'p>,
        given: &[Given<'_, 'p>],
    ) -> Cond {
        if let (Some(op), [other]) = (comparison(name.text), given) {
            return self.compare(op, (value, subject), (&other.value, other.expr()));
        }
        if !["defined", "undefined"].contains(&name.text) {
            self.note_tested(value);
        }
        if test.subject != kinds::ANY {
            for operand in value.operands(self.logic()) {
                self.require(&operand, test.subject, subject.at, test.name);
            }
            self.check_arguments(test, given);
            self.try_constants(test, " is ", name, given);
        }
        let any_kind = |eval: &mut Self, kinds: &[ValueKind]| {
            let each: Vec<_> =
                kinds.iter().map(|&kind| value.passes(eval.logic(), Test::Is(kind))).collect();
            eval.logic().any(each)
        };
        match name.text {
            "defined" | "undefined" => {
                self.check_fallback(value, subject.at, "is always defined");
                let defined = value.passes(self.logic(), Test::Defined);
                if name.text == "defined" { defined } else { self.logic().not(defined) }
            }
            "none" => value.passes(self.logic(), Test::NULL),
            _ if let Some(constant) = flag_tested(name.text, given) => {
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
            "sequence"
                if !kinds_of(&value.ty(self.logic(), Cond::TRUE))
                    .overlaps(kinds::INDEXED.or(kinds::MAPPING)) =>
            {
                Cond::FALSE
            }
            "even" | "odd" | "divisibleby" if value.ty(self.logic(), Cond::TRUE).is_whole() => {
                let logic = self.logic();
                let (number, zero) = (value.as_term(logic), logic.number(0.0));
                let divisor = given.first().map_or_else(|| logic.number(2.0), |it| it.term);
                let ty = number_type(BinaryOp::Remainder, &logic[number].ty, &logic[divisor].ty);
                let remainder = logic.applied("%", [number, divisor], ty);
                let divides = self.compares(remainder, Test::Equals(zero));
                if name.text == "odd" { self.logic().not(divides) } else { divides }
            }
            "sameas" if matches!(given, [other] if other.term == TermId::NULL) => {
                value.passes(self.logic(), Test::NULL)
            }
            "iterable" | "sequence" => {
                any_kind(self, &[ValueKind::String, ValueKind::Array, ValueKind::Object])
            }
            _ => {
                let mut operands = vec![value.as_term(self.logic())];
                operands.extend(given.iter().map(|given| given.term));
                let holds = self.opaque(name.text, operands);
                let is_number = if ["integer", "float"].contains(&name.text) {
                    any_kind(self, &[ValueKind::Number])
                } else {
                    Cond::TRUE
                };
                self.logic().and(is_number, holds)
            }
        }
    }
}

fn repeated(mut first: Diagnostic, next: Diagnostic) -> Diagnostic {
    first.repeat(next.span);
    first
}

/// The operator that a test stands for.
fn comparison(test: &str) -> Option<CompareOp> {
    Some(match test {
        "eq" | "equalto" | "==" => CompareOp::Equal,
        "ne" | "!=" => CompareOp::NotEqual,
        "lt" | "lessthan" | "<" => CompareOp::Less,
        "le" | "<=" => CompareOp::LessOrEqual,
        "gt" | "greaterthan" | ">" => CompareOp::Greater,
        "ge" | ">=" => CompareOp::GreaterOrEqual,
        "in" => CompareOp::In,
        _ => return None,
    })
}

/// The boolean that a test asks for.
fn flag_tested(test: &str, given: &[Given]) -> Option<TermId> {
    match (test, given) {
        ("true", _) => Some(TermId::TRUE),
        ("false", _) => Some(TermId::FALSE),
        ("sameas", [other]) if [TermId::TRUE, TermId::FALSE].contains(&other.term) => {
            Some(other.term)
        }
        _ => None,
    }
}

/// Neither type is of several kinds.
fn can_be_ordered(a: &Type, b: &Type) -> bool {
    let is_ordered = |ty: &Type| *ty != Type::Null && ty.kind() != Some(ValueKind::Object);
    let alike = a.is_unknown()
        || b.is_unknown()
        || a.kind() == b.kind()
        || (is_numeric(a) && is_numeric(b));
    alike && is_ordered(a) && is_ordered(b)
}

/// Neither type is a union.
fn can_be_equal(a: &Type, b: &Type) -> bool {
    match (a, b) {
        _ if a.is_unknown() || b.is_unknown() || (is_numeric(a) && is_numeric(b)) => true,
        (Type::Literal(a), Type::Literal(b)) => a == b,
        _ => kinds_of(a).overlaps(kinds_of(b)),
    }
}
