//! Literals, operators and conditions.

use super::TemplateEval;
use super::inputs::kinds_where;
use super::members::{alike, item_type};
use super::signatures::kinds_of;
use super::statements::{CAPTURED, find};
use crate::check::eval::value::{Case, Operand, Value};
use crate::check::explain::article;
use crate::check::facts::end_of;
use crate::check::logic::{Cond, Real, Term, TermId, Test, as_number};
use crate::diagnostic::{Diagnostic, Fix, Remedy, rules};
use crate::ir::{Bounds, Object, Sequence, Type, ValueKind};
use crate::template::builtins::kinds;
use crate::template::tree::{BinaryOp, Expr, ExprKind, Extent, Literal, UnaryOp};

/// The methods that change a list or a mapping in place.
pub const MUTATORS: [&str; 11] = [
    "append",
    "clear",
    "extend",
    "insert",
    "pop",
    "popitem",
    "remove",
    "reverse",
    "setdefault",
    "sort",
    "update",
];

/// Whole numbers below this are exact as constants.
const MOST_EXACT: f64 = 1e15;

impl<'p> TemplateEval<'_, 'p> {
    /// When `expr` is true.
    pub(super) fn condition(&mut self, expr: &Expr<'p>) -> Cond {
        match &expr.kind {
            ExprKind::Not(inner) => {
                let holds = self.condition(inner);
                self.logic().not(holds)
            }
            ExprKind::And(left, right) => {
                self.check_lone_literal(left, right);
                let first = self.condition(left);
                let second = self.assuming(first, |eval| eval.condition(right));
                self.logic().and(first, second)
            }
            ExprKind::Or(left, right) => {
                self.check_lone_literal(left, right);
                let first = self.condition(left);
                let otherwise = self.logic().not(first);
                let second = self.assuming(otherwise, |eval| eval.condition(right));
                self.logic().or(first, second)
            }
            ExprKind::Compare(first, rest) => self.comparisons(first, rest),
            ExprKind::Test(subject, name, arguments) => self.named_test(subject, *name, arguments),
            _ => {
                let value = self.strict_value(expr);
                self.check_word_as_flag(&value, expr);
                self.truth(&value, expr.at)
            }
        }
    }

    fn truth(&mut self, value: &Value<'p>, at: Extent) -> Cond {
        if value.only_term().is_some_and(|term| self.logic()[term].ty.is_lazy()) {
            let span = self.span(at);
            let found = Diagnostic::new(
                rules::LAZY_SEQUENCE,
                span,
                "this sequence is true even when it is empty",
            );
            self.warn(found.help("add `| list`").fix(Fix::suggested(end_of(span), " | list")));
        }
        if let [(Cond::TRUE, Case::Data(term))] = value.0[..]
            && self.logic()[term].ty.kind() == Some(ValueKind::Number)
            && let Some(holds) = self.is_not_zero(term)
        {
            return holds;
        }
        value.passes(self.logic(), Test::Truthy)
    }

    pub(super) fn value(&mut self, expr: &Expr<'p>) -> Value<'p> {
        // Fuel never runs out inside a tag, since half a tag could look wrong.
        self.spend();
        match &expr.kind {
            ExprKind::Name(name) => {
                let value = self.name(name, expr.at);
                self.uncalled(value)
            }
            ExprKind::Literal(literal) => {
                if let Literal::Text(text) = literal {
                    self.check_braces_in_literal(text, expr.at);
                }
                self.literal(literal).into()
            }
            ExprKind::List(items) => self.list(items, false),
            ExprKind::Tuple(items) => self.list(items, true),
            ExprKind::Map(entries) => self.map(entries),
            ExprKind::Attribute(base, name) => {
                let base = self.strict_value(base);
                let base = self.as_record(base, name.text);
                let value = self.attribute(&base, *name);
                if self.mode.bare { self.strict(value) } else { value }
            }
            ExprKind::Index(base, index) => self.index(base, index),
            ExprKind::Slice(base, bounds) => self.slice(base, bounds),
            ExprKind::Not(_) | ExprKind::Compare(..) | ExprKind::Test(..) => {
                let holds = self.condition(expr);
                Value::boolean(self.logic(), holds)
            }
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                // Elsewhere this is an old way to choose between two values.
                if matches!(expr.kind, ExprKind::Or(..))
                    && (self.frame.view.own_output || matches!(left.kind, ExprKind::Literal(_)))
                {
                    self.check_lone_literal(left, right);
                }
                let first = self.strict_value(left);
                let truth = self.truth(&first, left.at);
                let goes_on = if matches!(expr.kind, ExprKind::And(..)) {
                    truth
                } else {
                    self.logic().not(truth)
                };
                let second = self.assuming(goes_on, |eval| eval.value(right));
                let first = if matches!(expr.kind, ExprKind::Or(..)) {
                    self.without_null(first)
                } else {
                    first
                };
                Value::either(self.logic(), goes_on, second, first)
            }
            ExprKind::If { condition, then, otherwise } => {
                let holds = self.condition(condition);
                let fails = self.logic().not(holds);
                let yes = self.assuming(holds, |eval| eval.value(then));
                let no = match otherwise {
                    Some(otherwise) => self.assuming(fails, |eval| eval.value(otherwise)),
                    None => self.logic().text("").into(),
                };
                Value::either(self.logic(), holds, yes, no)
            }
            ExprKind::Unary(op, inner) => self.unary(*op, inner),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right),
            ExprKind::Call(callee, arguments) => self.call(callee, arguments),
            ExprKind::Filter(subject, name, arguments) => self.filter(subject, *name, arguments),
            ExprKind::Captured => {
                find(&self.locals, CAPTURED).cloned().unwrap_or_else(|| self.unknown())
            }
            ExprKind::Format(parts) => {
                let parts = self.terms_of(parts);
                self.logic().applied("f", parts, Type::String).into()
            }
        }
    }

    /// The same value, with conditions that say outright that it is not null.
    pub(super) fn without_null(&mut self, value: Value<'p>) -> Value<'p> {
        let null = value.passes(self.logic(), Test::NULL);
        Value::either(self.logic(), null, Value::default(), value)
    }

    fn terms_of<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr<'p>>) -> Vec<TermId>
    where
        'p: 'e,
    {
        exprs.into_iter().map(|expr| self.strict_value(expr).as_term(self.logic())).collect()
    }

    fn literal(&mut self, literal: &Literal<'p>) -> TermId {
        match literal {
            Literal::None => TermId::NULL,
            Literal::Bool(flag) => self.logic().of_value(&(*flag).into()),
            Literal::Int(number) => self.logic().number(*number as f64),
            Literal::Float(number) if number.is_finite() => self.logic().number(*number),
            Literal::Float(_) => self.logic().unique(Type::NUMBER, []),
            Literal::Text(text) => self.logic().text(text.clone()),
        }
    }

    fn list(&mut self, items: &[Expr<'p>], is_tuple: bool) -> Value<'p> {
        // A list may hold an undefined value, so long as nothing uses it.
        let items: Vec<_> = items.iter().map(|item| self.value(item)).collect();
        let terms: Vec<_> = items.iter().map(|item| item.as_term(self.logic())).collect();
        if items.is_empty() && !is_tuple && self.mutates() {
            return self.anything(Type::list(Type::Unknown));
        }
        for (when, case) in items.iter().flat_map(|item| &item.0) {
            if let Case::Missing(absent) = case {
                self.hazard(*when, |_| super::HazardKind::InCollection(absent.clone()));
            }
        }
        let logic = self.logic();
        let types = terms.iter().map(|&term| logic[term].ty.widened());
        let (name, ty) = if is_tuple {
            ("()", Type::tuple(Vec::from_iter(types)))
        } else {
            ("[]", Type::list(alike(types)))
        };
        let list = logic.applied(name, terms, ty);
        logic[list].truth = Some((!items.is_empty()).into());
        list.into()
    }

    fn map(&mut self, entries: &[(Expr<'p>, Expr<'p>)]) -> Value<'p> {
        let terms = self.terms_of(entries.iter().flat_map(|(key, value)| [key, value]));
        for ((key, _), &term) in entries.iter().zip(terms.iter().step_by(2)) {
            let ty = self.logic()[term].ty.clone();
            if matches!(ty, Type::List(_) | Type::Object(_)) {
                let operand = Operand { when: Cond::TRUE, term, ty };
                self.misuse(&operand, key.at, |subject| {
                    format!("{subject} is {}, and cannot be a key", article(&operand.ty))
                });
            }
        }
        self.mapping(terms)
    }

    /// A mapping that is empty or may be changed has no known type, but it stays a mapping.
    pub(super) fn with_written_kind(&self, operand: &Operand) -> Operand {
        match self.facts.flow.logic[operand.term].term {
            Term::Applied("{}", _) if operand.ty.is_unknown() => {
                Operand { ty: Type::map(Type::Unknown), ..*operand }
            }
            _ => operand.clone(),
        }
    }

    /// The mapping of these keys and values, which take turns.
    pub(super) fn mapping(&mut self, terms: Vec<TermId>) -> Value<'p> {
        let is_fixed = !terms.is_empty() && !self.mutates();
        let logic = self.logic();
        let members = terms
            .chunks(2)
            .map(|pair| Some((logic.constant(pair[0])?.as_str()?, logic[pair[1]].ty.widened())));
        let ty = match members.collect::<Option<Vec<_>>>() {
            Some(members) if is_fixed => Object::closed(members).into(),
            // Keys that are not text would mislead the check of indexes.
            _ => Type::Unknown,
        };
        logic.applied("{}", terms, ty).into()
    }

    fn slice(&mut self, base: &Expr<'p>, bounds: &[Option<Expr<'p>>; 3]) -> Value<'p> {
        let whole = self.strict_value(base);
        let mut operands = vec![TermId::NULL; 4];
        for (operand, bound) in operands[1..].iter_mut().zip(bounds) {
            let Some(bound) = bound else { continue };
            let value = self.strict_value(bound);
            for given in value.operands(self.logic()) {
                self.require(&given, kinds::WHOLE_OR_NONE, bound.at, "[:]");
            }
            *operand = value.as_term(self.logic());
        }
        if let Some(step) = &bounds[2]
            && self.logic().constant(operands[3]).and_then(as_number) == Some(0.0)
        {
            self.fail(Cond::TRUE, |eval| {
                let message = "the step of a slice must be other than 0";
                Diagnostic::new(rules::WRONG_ARGUMENTS, eval.span(step.at), message)
            });
        }
        self.map_operands(&whole, |eval, operand| {
            if !kinds_of(&operand.ty).overlaps(kinds::INDEXED) {
                eval.misuse(operand, base.at, |subject| {
                    format!("cannot slice {subject}: it is {}", article(&operand.ty))
                });
                return None;
            }
            let ty = match &operand.ty {
                Type::Tuple(_) => Type::sequence(Sequence::Tuple, item_type(&operand.ty)),
                Type::Sequence(Sequence::Range, item) => Type::List(item.clone()),
                other => other.widened(),
            };
            operands[0] = operand.term;
            Some(eval.logic().applied("[:]", operands.clone(), ty).into())
        })
    }

    /// Applies an operation to each kind of value; it gives nothing for a kind on which it fails.
    pub(super) fn map_operands(
        &mut self,
        value: &Value<'p>,
        mut apply: impl FnMut(&mut Self, &Operand) -> Option<Value<'p>>,
    ) -> Value<'p> {
        let mut result = Value::default();
        for operand in value.operands(self.logic()) {
            let found = apply(self, &operand).unwrap_or_else(|| self.unknown());
            result.add_all(self.logic(), operand.when, found);
        }
        if result.0.is_empty() { self.unknown() } else { result }
    }

    fn unary(&mut self, op: UnaryOp, inner: &Expr<'p>) -> Value<'p> {
        let value = self.strict_value(inner);
        self.map_operands(&value, |eval, operand| {
            if !is_numeric(&operand.ty) && !operand.ty.is_unknown() {
                eval.misuse(operand, inner.at, |subject| {
                    format!("{subject} is {}, not a number", article(&operand.ty))
                });
                return None;
            }
            let logic = eval.logic();
            let term = match (op, logic.constant(operand.term).and_then(as_number)) {
                (UnaryOp::Plus, _) => operand.term,
                (UnaryOp::Minus, Some(number)) => logic.number(-number),
                (UnaryOp::Minus, None) => logic.applied(
                    "-",
                    [operand.term],
                    number_type(BinaryOp::Multiply, &operand.ty, &Type::INTEGER),
                ),
                (UnaryOp::Invert, _) => logic.applied("~", [operand.term], Type::NUMBER),
            };
            Some(term.into())
        })
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr<'p>, right: &Expr<'p>) -> Value<'p> {
        let (first, second) = (self.strict_value(left), self.strict_value(right));
        if let (BinaryOp::Remainder, Some(pattern)) = (op, first.only_term()) {
            self.check_percent(pattern, left.at, &second);
            self.check_named_fields(left, true, &second);
        }
        if !matches!(op, BinaryOp::Concat | BinaryOp::Remainder) {
            self.note_operand(&first, left, |eval| {
                let other = eval.plain_type(&second);
                kinds_where(|ty| result_type(op, ty, &other).is_some())
            });
            self.note_operand(&second, right, |eval| {
                let other = eval.plain_type(&first);
                kinds_where(|ty| result_type(op, &other, ty).is_some())
            });
            self.require_data(&first, left.at, op.symbol());
            self.require_data(&second, right.at, op.symbol());
        }
        // As constants, `2` and `2.0` are the same.
        let has_point =
            [left, right].iter().any(|it| matches!(it.kind, ExprKind::Literal(Literal::Float(_))));
        self.map_operands(&first, |eval, a| {
            Some(eval.map_operands(&second, |eval, b| {
                // A test of the kind of such a mapping is not decided.
                let written = (op == BinaryOp::Add && eval.branch == Cond::TRUE)
                    .then(|| [a, b].map(|it| eval.with_written_kind(it)));
                let [a, b] = written.as_ref().map_or([a, b], |sides| sides.each_ref());
                let repeats =
                    |ty: &Type| op == BinaryOp::Multiply && !is_numeric(ty) && !ty.is_unknown();
                let ty = result_type(op, &a.ty, &b.ty)
                    .filter(|_| !(has_point && (repeats(&a.ty) || repeats(&b.ty))));
                let Some(ty) = ty else {
                    let help = (op == BinaryOp::Add
                        && [a, b].iter().any(|side| side.ty.kind() == Some(ValueKind::String)))
                    .then_some("to join them as text, write `~` instead of `+`");
                    eval.clash(op.symbol(), [(a, left.at), (b, right.at)], help);
                    return None;
                };
                let divides =
                    matches!(op, BinaryOp::Divide | BinaryOp::FloorDivide | BinaryOp::Remainder)
                        && is_numeric(&a.ty);
                if divides && eval.logic().constant(b.term).and_then(as_number) == Some(0.0) {
                    let message = "this can be 0, and nothing can be divided by 0";
                    eval.fail(b.when, |eval| {
                        Diagnostic::new(rules::TYPE_MISMATCH, eval.span(right.at), message)
                    });
                }
                let logic = eval.logic();
                let sign = if op == BinaryOp::Add { 1.0 } else { -1.0 };
                let number = |term| logic.constant(term).and_then(as_number);
                let term = match (op, number(a.term), number(b.term)) {
                    (BinaryOp::Add | BinaryOp::Subtract, Some(a), Some(b))
                        if (a + sign * b).is_finite() =>
                    {
                        logic.number(a + sign * b)
                    }
                    (BinaryOp::Add | BinaryOp::Subtract, _, Some(b)) => {
                        logic.term(Term::Plus(a.term, Real::new(sign * b)), || ty)
                    }
                    (BinaryOp::Add, Some(a), _) => {
                        logic.term(Term::Plus(b.term, Real::new(a)), || ty)
                    }
                    (BinaryOp::Multiply, ..) if has_point && is_numeric(&ty) && !ty.is_float() => {
                        let product = logic.applied("*", [a.term, b.term], ty);
                        logic.applied("float", [product], Type::FLOAT)
                    }
                    (BinaryOp::Multiply, Some(a), Some(b))
                        if !ty.is_float() && (a * b).abs() < MOST_EXACT =>
                    {
                        logic.number(a * b)
                    }
                    _ => logic.applied(op.symbol(), [a.term, b.term], ty),
                };
                Some(term.into())
            }))
        })
    }

    /// Notes that an operator fails on this pair of values.
    pub(super) fn clash(
        &mut self,
        symbol: &str,
        sides: [(&Operand, Extent); 2],
        help: Option<&str>,
    ) {
        let [(a, _), (b, _)] = sides;
        let both = self.logic().and(a.when, b.when);
        self.hazard(both, |eval| {
            let message = format!(
                "`{symbol}` cannot be applied to {} and {}",
                article(&a.ty),
                article(&b.ty)
            );
            let is_culprit = |side: &Operand| {
                side.ty == Type::Null || eval.facts.flow.logic.constant(side.term).is_none()
            };
            let [(operand, at), (other, other_at)] =
                if b.ty == Type::Null || (!is_culprit(a) && is_culprit(b)) {
                    [sides[1], sides[0]]
                } else {
                    sides
                };
            let mut found = Diagnostic::new(rules::TYPE_MISMATCH, eval.span(at), message)
                .label(format!("this is {}", article(&operand.ty)));
            if operand.ty != Type::Null {
                found =
                    found.related(eval.span(other_at), format!("this is {}", article(&other.ty)));
                found.help = help.map(str::to_owned);
                found = found.remedy(help.and_then(|_| eval.clash_remedy(symbol, sides)));
            }
            let found = eval.facts.unless_replaced(found, other.term);
            eval.operation_hazard(found, operand, at)
        });
    }

    /// `~` for a `+` that joins text, and the size of a list that is compared.
    fn clash_remedy(&mut self, symbol: &str, sides: [(&Operand, Extent); 2]) -> Option<Remedy> {
        if self.mode.bare {
            return None;
        }
        if symbol == "+" {
            let between = self.span(Extent { start: sides[0].1.end, end: sides[1].1.start });
            let start = between.start + self.facts.sources.slice(between).find('+')? as u32;
            return Some(Remedy::replace(
                crate::source::Span { start, end: start + 1, ..between },
                "~",
            ));
        }
        let (_, list) = sides.iter().find(|(side, _)| side.ty.kind() == Some(ValueKind::Array))?;
        Some(Remedy::surround(self.span(*list), "", " | length"))
    }
}

pub fn is_numeric(ty: &Type) -> bool {
    matches!(ty.kind(), Some(ValueKind::Number | ValueKind::Boolean))
}

/// What Python gives for these operands, unless it refuses them.
fn result_type(op: BinaryOp, a: &Type, b: &Type) -> Option<Type> {
    use ValueKind::{Array, Object, String};
    let (a_counts, b_counts) = (is_numeric(a) || a.is_unknown(), is_numeric(b) || b.is_unknown());
    let is_unstored = |ty: &Type| {
        ty.kind() == Some(Array) && !kinds_of(ty).overlaps(kinds::LIST.or(kinds::TUPLE))
    };
    match (op, a.kind(), b.kind()) {
        (BinaryOp::Concat, ..) | (BinaryOp::Remainder, Some(String), _) => Some(Type::String),
        (BinaryOp::Remainder, ..) if a.is_unknown() => Some(Type::Unknown),
        _ if *a == Type::Null || *b == Type::Null => None,
        _ if is_numeric(a) && is_numeric(b) => Some(number_type(op, a, b)),
        (BinaryOp::Add, Some(String), Some(String)) => Some(Type::String),
        (BinaryOp::Add | BinaryOp::Multiply, ..) if [a, b].iter().any(|ty| is_unstored(ty)) => None,
        (BinaryOp::Add, Some(Array), _) | (BinaryOp::Add, _, Some(Array))
            if !kinds_of(a).overlaps(kinds_of(b)) =>
        {
            None
        }
        (BinaryOp::Multiply, Some(Array), _) | (BinaryOp::Multiply, _, Some(Array))
            if !(a_counts || b_counts) || a.is_float() || b.is_float() =>
        {
            None
        }
        (BinaryOp::Add | BinaryOp::Multiply, ..)
            if [a, b].iter().any(|ty| ty.kind() == Some(Array) && kinds_of(ty) != kinds::LIST) =>
        {
            Some(Type::Unknown)
        }
        (BinaryOp::Add, Some(Array), Some(Array)) => {
            Some(Type::list(alike([item_type(a), item_type(b)])))
        }
        (BinaryOp::Multiply, Some(String | Array), _)
        | (BinaryOp::Multiply, _, Some(String | Array))
            if a.is_float() || b.is_float() =>
        {
            None
        }
        (BinaryOp::Add, Some(kind), None) | (BinaryOp::Add, None, Some(kind)) if kind != Object => {
            Some(if kind == ValueKind::Boolean { Type::NUMBER } else { Type::of_kind(kind) })
        }
        (BinaryOp::Multiply, Some(String | Array), _) if b_counts => Some(a.widened()),
        (BinaryOp::Multiply, _, Some(String | Array)) if a_counts => Some(b.widened()),
        (BinaryOp::Add | BinaryOp::Multiply | BinaryOp::BitOr, ..) if a_counts && b_counts => {
            Some(Type::Unknown)
        }
        // The keys of a mapping are a set.
        (BinaryOp::Subtract, Some(Array), _) if !kinds_of(a).overlaps(kinds::VIEW) => None,
        (BinaryOp::Subtract, Some(Array) | None, Some(Array) | None)
        | (BinaryOp::BitOr, Some(Object) | None, Some(Object) | None) => Some(Type::Unknown),
        _ => (a_counts && b_counts).then(|| number_type(op, a, b)),
    }
}

/// What arithmetic on two numbers gives.
pub fn number_type(op: BinaryOp, a: &Type, b: &Type) -> Type {
    let (whole, float) = (a.is_whole() && b.is_whole(), a.is_float() || b.is_float());
    let divisor = if let Type::Literal(value) = b { value.as_f64() } else { None };
    Type::Number(match (op, divisor) {
        (BinaryOp::Divide, _) => Bounds { float: true, ..Bounds::ANY },
        (BinaryOp::FloorDivide, _) => Bounds { whole: true, float, ..Bounds::ANY },
        (BinaryOp::Remainder, Some(divisor @ 1.0..)) if whole => {
            Bounds { max: divisor - 1.0, float, ..Bounds::COUNT }
        }
        (BinaryOp::Power, _) => Bounds { float, ..Bounds::ANY },
        _ => Bounds { whole, float, ..Bounds::ANY },
    })
}
