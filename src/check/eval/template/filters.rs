//! Filters.

use super::TemplateEval;
use super::loops::is_progress;
use super::members::{item_type, methods_of};
use super::mixtures::Need;
use super::signatures::{Given, argument, returned};
use crate::check::eval::destinations::with_filter;
use crate::check::eval::value::{Operand, Value};
use crate::check::explain::article;
use crate::check::logic::{Cond, Logic, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Bounds, Sequence, Type, ValueKind};
use crate::template::builtins::{self, Builtin, Returns, kinds};
use crate::template::tree::{Argument, Expr, Name};

/// A filter, with where it is written and what it is given.
#[derive(Clone, Copy)]
pub struct FilterCall<'c, 'p> {
    pub filter: &'static Builtin,
    pub name: Name<'p>,
    pub subject: &'c Expr<'p>,
    pub arguments: &'c [Argument<'p>],
    pub given: &'c [Given<'c, 'p>],
}

impl<'p> TemplateEval<'_, 'p> {
    pub(super) fn filter(
        &mut self,
        subject: &Expr<'p>,
        name: Name<'p>,
        arguments: &[Argument<'p>],
    ) -> Value<'p> {
        let filter = self.builtin(builtins::FILTERS, "filter", name, arguments);
        if matches!(name.text, "default" | "d") {
            return self.default(subject, name.text == "default", arguments);
        }
        let (value, given) = (self.strict_value(subject), self.arguments(arguments));
        self.offer_builtins(builtins::FILTERS, name, &value);
        let Some(filter) = filter else { return self.unknown() };
        if filter.subject != kinds::ANY && filter.returns.kinds() != kinds::LAZY {
            self.require_data(&value, subject.at, filter.name);
            self.note_operand(&value, subject, |_| filter.subject);
        }
        if filter.name != "first" {
            self.consume(&value, subject);
        }
        self.apply_filter(FilterCall { filter, name, subject, arguments, given: &given }, &value)
    }

    pub(super) fn apply_filter(
        &mut self,
        call: FilterCall<'_, 'p>,
        value: &Value<'p>,
    ) -> Value<'p> {
        self.check_arguments(call.filter, call.given);
        self.try_constants(call.filter, "|", call.name, call.given);
        self.map_operands(value, |eval, operand| {
            eval.accepts(call, operand).then(|| eval.apply(call, operand))
        })
    }

    /// `default` replaces null too; its short name `d` does not.
    fn default(
        &mut self,
        subject: &Expr<'p>,
        replaces_null: bool,
        arguments: &[Argument<'p>],
    ) -> Value<'p> {
        let value = self.guarded(subject);
        let (mut fallback, mut if_false) = (Value::from(self.logic().text("")), Cond::FALSE);
        for (position, argument) in arguments.iter().enumerate() {
            match (position, argument) {
                (1, Argument::Positional(flag)) | (_, Argument::Keyword("boolean", flag)) => {
                    if_false = self.condition(flag)
                }
                _ => fallback = self.value(argument.value()),
            }
        }
        let has_effect = fallback.passes(self.logic(), Test::Truthy) != Cond::FALSE;
        if if_false == Cond::FALSE && has_effect {
            self.check_fallback(
                &value,
                subject.at,
                "is never missing, so this fallback is never used",
            );
        }
        let logic = self.logic();
        let (defined, truthy) =
            (value.passes(logic, Test::Defined), value.passes(logic, Test::Truthy));
        let null = if replaces_null { value.passes(logic, Test::NULL) } else { Cond::FALSE };
        let empty = logic.without(if_false, truthy);
        let replaced = logic.or(null, empty);
        let kept = logic.without(defined, replaced);
        Value::either(logic, kept, value, fallback)
    }

    /// Whether the filter can take this operand. If not, that is noted.
    fn accepts(
        &mut self,
        FilterCall { filter, subject, .. }: FilterCall<'_, 'p>,
        operand: &Operand,
    ) -> bool {
        // These fail only once their result is read, and take anything false for an empty list.
        if matches!(filter.returns, Returns::LazyItems | Returns::LazyList) {
            return self.for_each_item(|eval| {
                eval.require(operand, filter.subject, subject.at, filter.name)
            });
        }
        if matches!(filter.name, "json" | "tojson") && holds_sequence(&operand.ty) {
            let (span, written) = (self.span(subject.at), self.location(subject.at).text());
            let is_whole = matches!(operand.ty, Type::Sequence(..));
            let advised = |found: Diagnostic| match is_whole {
                true => with_filter(found.help("add `| list` first"), written, "list"),
                false => found.help("end that part's expression with `| list`"),
            };
            if filter.name == "json" {
                let message =
                    "`json` writes a lazy sequence, a view or a range as text, not as a list";
                self.warn(advised(Diagnostic::new(rules::LAZY_SEQUENCE, span, message)));
            } else if !is_whole {
                let message = "JSON cannot hold the lazy sequence, view or range inside this";
                let found =
                    |_: &mut Self| advised(Diagnostic::new(rules::TYPE_MISMATCH, span, message));
                match surely_holds_sequence(self.logic(), operand.term) {
                    true => self.fail(operand.when, found),
                    false => self.for_each_item(|eval| eval.fail(operand.when, found)),
                }
            }
        }
        self.require(operand, filter.subject, subject.at, filter.name)
    }

    fn apply(&mut self, call: FilterCall<'_, 'p>, operand: &Operand) -> Value<'p> {
        let FilterCall { filter, given, .. } = call;
        let operands: Vec<_> =
            std::iter::once(operand.term).chain(given.iter().map(|given| given.term)).collect();
        let arguments = &operands[1..];
        if given.iter().all(Given::is_positional)
            && let Some(value) = self.on_each_value(operand, (filter.name, false), arguments)
        {
            return value;
        }
        self.check_filtered(call, operand);
        match filter.name {
            "fromjson" | "filesizeformat" => self.try_words(operand, filter, call.subject.at),
            "attr" => self.check_attr(call, operand),
            "dictsort"
                if argument(filter, given, "by")
                    .and_then(|by| self.logic().constant(by.term))
                    .is_some_and(|by| by == "value") =>
            {
                let values = self.logic().applied(
                    "values",
                    [operand.term],
                    returned(Returns::ValueView, &operand.ty),
                );
                self.assuming(operand.when, |eval| {
                    eval.check_mixture(values, Need::Order, call.subject.at, filter.name)
                });
            }
            _ => {}
        }
        let by_items = self.assuming(operand.when, |eval| eval.check_items(call, operand));
        if filter.name == "int" && self.is_integer(operand) {
            return operand.term.into();
        }
        let counted = self.facts.types.run_lists.get(&operand.term).copied();
        let ty = match (filter.name, &self.facts.flow.logic[operand.term].term, counted) {
            ("length" | "count", _, Some(step)) => {
                return self.logic().counter(Term::Runs(step)).into();
            }
            ("length" | "count", Term::History, _) => {
                return self.logic().counter(Term::Iteration).into();
            }
            ("length" | "count", ..) => {
                let counted = self.mapping_behind(operand.term).unwrap_or(operand.term);
                return self.logic().term(Term::Length(counted), || Type::COUNT).into();
            }
            ("int" | "float", ..) if operand.ty == Type::Null => {
                return match argument(filter, given, "default") {
                    Some(default) => default.value.clone(),
                    None => self.logic().number(0.0).into(),
                };
            }
            ("last", Term::History, _) => return self.logic().recent(1).into(),
            ("list", ..) if matches!(operand.ty, Type::List(_)) => {
                return operand.term.into();
            }
            ("string", ..) if operand.ty.kind() == Some(ValueKind::String) => {
                return operand.term.into();
            }
            ("first" | "last", ..) if operand.ty.as_object().is_none() => {
                return self.element(filter.name, operand, TermId::NULL).into();
            }
            ("random", ..) => {
                let drawn = self.logic().unique(item_type(&operand.ty), operands);
                self.logic()[drawn].optional = true;
                return drawn.into();
            }
            ("format", ..) => {
                self.check_format(operand.term, call.name, true, given);
                Type::String
            }
            _ => by_items.unwrap_or_else(|| self.result_of(call, &operand.ty)),
        };
        let logic = self.logic();
        let result = logic.applied(filter.name, &operands[..], ty);
        logic[result].optional = filter.returns == Returns::Item;
        // These give as many items as they take.
        if matches!(filter.name, "list" | "sort" | "dictsort")
            && !operand.ty.is_lazy()
            && !operand.ty.is_unknown()
        {
            logic[result].truth = Some(logic.test(operand.term, Test::Truthy));
        }
        self.track_run_list(filter.name, operand.term, arguments, result);
        result.into()
    }

    /// Whether `int` surely leaves it as it is. A whole number from outside may be written `1.0`.
    pub(super) fn is_integer(&mut self, operand: &Operand) -> bool {
        let (flow, mut term) = (&self.facts.flow, operand.term);
        while let Term::Plus(base, _) = flow.logic[term].term {
            term = base;
        }
        let is_count =
            matches!(flow.logic[term].term, Term::Runs(_) | Term::Iteration | Term::Length(_))
                || flow.definitions.contains_key(&term);
        operand.ty.is_whole()
            && !operand.ty.is_float()
            && (is_count || self.facts.is_exit_code(term, self.frame))
    }

    /// `attr` finds only what Python calls an attribute, which in data is a method.
    fn check_attr(&mut self, call: FilterCall<'_, 'p>, operand: &Operand) {
        let name = call.given.first().and_then(|it| self.facts.flow.logic.constant(it.term));
        let Some(name) = name.and_then(|it| it.as_str()).map(str::to_owned) else { return };
        if !matches!(operand.ty, Type::List(_) | Type::Object(_))
            || is_progress(&operand.ty)
            || builtins::find(methods_of(&operand.ty), &name).is_some()
        {
            return;
        }
        self.undefined(operand.when, call.subject.at, |eval| {
            let message = format!("{} has no attribute `{name}`", article(&operand.ty));
            let help = match operand.ty {
                Type::List(_) => format!("for each item's field, write `map(attribute='{name}')`"),
                _ => format!("`attr` never reads a field; write `['{name}']`"),
            };
            Diagnostic::new(rules::TYPE_MISMATCH, eval.span(call.name.at), message).help(help)
        });
    }

    /// What the signature says, made sharper or wider by the arguments.
    fn result_of(
        &self,
        FilterCall { filter, given, .. }: FilterCall<'_, 'p>,
        subject: &Type,
    ) -> Type {
        let logic = &self.facts.flow.logic;
        let term = |parameter| argument(filter, given, parameter).map(|given| given.term);
        let ty = returned(filter.returns, subject);
        match filter.name {
            // These give their `default` when the text is no number.
            "int" | "float" => match term("default").map(|default| &logic[default].ty) {
                None => ty,
                Some(default) if default.is_whole() && filter.name == "int" => ty,
                Some(default) if default.kind() == Some(ValueKind::Number) => Type::NUMBER,
                Some(_) => Type::Unknown,
            },
            "abs" => Type::Number(Bounds {
                whole: subject.is_whole(),
                float: subject.is_float(),
                ..Bounds::COUNT
            }),
            "round" => {
                let precision =
                    term("precision").map(|term| logic.constant(term).and_then(|it| it.as_i64()));
                let method = term("method").and_then(|term| logic.constant(term));
                let is_directed = method.is_some_and(|method| method != "common");
                let float = is_directed || (subject.is_float() && precision != Some(None));
                Type::Number(Bounds {
                    whole: matches!(precision, None | Some(Some(..=0))),
                    float,
                    ..Bounds::ANY
                })
            }
            "batch" | "slice" if term("fill_with").is_some() => {
                Type::sequence(Sequence::Lazy, Type::list(Type::Unknown))
            }
            _ => ty,
        }
    }

    /// Follows `context.history | select('eq', 'step') | list`, whose length is how often that step ran.
    fn track_run_list(
        &mut self,
        filter: &str,
        subject: TermId,
        arguments: &[TermId],
        result: TermId,
    ) {
        let logic = &self.facts.flow.logic;
        let is_equality = |term| {
            logic
                .constant(term)
                .is_some_and(|name| ["eq", "equalto", "=="].iter().any(|test| name == test))
        };
        let step = match (filter, &logic[subject].term, arguments) {
            ("select", Term::History, &[test, name]) if is_equality(test) => self.step_named(name),
            ("list", ..) => self.facts.types.run_lists.get(&subject).copied(),
            _ => None,
        };
        let Some(step) = step else { return };
        self.facts.types.run_lists.insert(result, step);
        if filter == "list" {
            let runs = self.logic().counter(Term::Runs(step));
            self.logic()[result].truth = Some(self.logic().test(runs, Test::Truthy));
        }
    }
}

/// Whether this is, or may have inside it, a sequence that is not JSON.
fn holds_sequence(ty: &Type) -> bool {
    match ty {
        Type::Sequence(shape, _) => *shape != Sequence::Tuple,
        Type::Object(object) => object.members.values().any(|member| holds_sequence(&member.ty)),
        Type::List(item) => holds_sequence(item),
        Type::Tuple(tuple) => tuple.items.iter().any(holds_sequence),
        _ => false,
    }
}

/// The same for a value that is written out, and so cannot be empty instead.
fn surely_holds_sequence(logic: &Logic, term: TermId) -> bool {
    match &logic[term].term {
        Term::Applied("[]" | "()" | "{}", parts) => (parts.iter())
            .find(|&&part| holds_sequence(&logic[part].ty))
            .is_some_and(|&part| surely_holds_sequence(logic, part)),
        _ => matches!(logic[term].ty, Type::Sequence(..)),
    }
}
