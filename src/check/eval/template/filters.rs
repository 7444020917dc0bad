//! Filters.

use super::TemplateEval;
use super::calls::{Given, expr_of, returned};
use super::members::item_type;
use crate::check::eval::value::{Operand, Value};
use crate::check::explain::article;
use crate::check::facts::{HazardKind, Location, end_of};
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::ir::{Type, ValueKind};
use crate::template::builtins::{self, Builtin, Returns};
use crate::template::tree::{Argument, Expr, Extent, Name};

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
        let Some(filter) = filter else { return self.unknown() };
        self.map_operands(&value, |eval, operand| {
            if let ("select" | "reject", [_, sought]) = (filter.name, &given[..]) {
                eval.note_history_use(operand.term, sought.term, sought.expr);
            }
            eval.accepts(filter, operand, subject.at).then(|| eval.apply(filter, operand, &given))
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
                _ => fallback = self.value(expr_of(argument)),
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

    /// Whether `filter` can take this operand. If not, that is noted.
    fn accepts(&mut self, filter: &Builtin, operand: &Operand, at: Extent) -> bool {
        use ValueKind::{Array, Boolean, Number, Object, String};
        let needs_size =
            matches!(filter.name, "length" | "count" | "last" | "random" | "tojson" | "json");
        if needs_size && self.logic()[operand.term].lazy {
            self.hazard(operand.when, |eval| {
                let span = eval.span(at);
                let found = Diagnostic::new(
                    rules::TYPE_MISMATCH,
                    span,
                    format!("`{}` cannot take a lazy sequence", filter.name),
                )
                .help("add `| list` first")
                .fix(Fix::certain(end_of(span), " | list"));
                HazardKind::Operation { found: Box::new(found), null: None }
            });
            return false;
        }
        let (kinds, wanted): (&[ValueKind], _) = match filter.name {
            "length" | "count" | "join" | "list" | "first" | "last" | "sort" | "reverse"
            | "sum" | "min" | "max" | "groupby" => {
                (&[String, Array, Object], "a list, a string or a mapping")
            }
            "abs" | "round" => (&[Number, Boolean], "a number"),
            "dictsort" | "items" => (&[Object], "a mapping"),
            "indent" | "wordwrap" | "fromjson" => (&[String], "a string"),
            "truncate" => (&[String, Array, Object], "a string"),
            _ => return true,
        };
        let fits =
            operand.ty.is_unknown() || operand.ty.kind().is_some_and(|kind| kinds.contains(&kind));
        if !fits {
            self.misuse(operand, at, |subject| {
                format!(
                    "`{}` needs {wanted}, but {subject} is {}",
                    filter.name,
                    article(&operand.ty)
                )
            });
        }
        fits
    }

    fn apply(
        &mut self,
        filter: &'static Builtin,
        operand: &Operand,
        given: &[Given<'_, 'p>],
    ) -> Value<'p> {
        let arguments: Vec<_> = given.iter().map(|given| given.term).collect();
        if let Some(value) = self.on_each_value(operand, filter.name, &arguments) {
            return value;
        }
        let field = self.item_field(filter, operand, given);
        let inner = self.inner_builtin(filter, given);
        let is_lazy = self.logic()[operand.term].lazy;
        let counted = self.facts.types.run_lists.get(&operand.term).copied();
        let ty = match (filter.name, &self.facts.flow.logic[operand.term].term, counted) {
            ("length" | "count", _, Some(step)) => {
                return self.logic().counter(Term::Runs(step)).into();
            }
            ("length" | "count", Term::History, _) => {
                return self.logic().counter(Term::Iteration).into();
            }
            ("length" | "count", ..) => {
                return self.logic().term(Term::Length(operand.term), || Type::COUNT).into();
            }
            ("last", Term::History, _) => return self.logic().recent(1).into(),
            ("list", ..) if !is_lazy && operand.ty.kind() == Some(ValueKind::Array) => {
                return operand.term.into();
            }
            ("string", ..) if operand.ty.kind() == Some(ValueKind::String) => {
                return operand.term.into();
            }
            ("first" | "last", ..) if operand.ty.as_object().is_none() => {
                return self.element(filter.name, operand, TermId::NULL).into();
            }
            ("map", ..) => Type::list(
                field
                    .or(inner.map(|inner| returned(inner.returns, &item_type(&operand.ty))))
                    .unwrap_or_default(),
            ),
            ("sum", ..) if arguments.is_empty() => Type::NUMBER,
            ("int", ..) if arguments.is_empty() => Type::INTEGER,
            // These give their argument when the text is no number.
            ("int" | "float", ..)
                if arguments.iter().any(|&term| {
                    self.facts.flow.logic[term].ty.kind() != Some(ValueKind::Number)
                }) =>
            {
                Type::Unknown
            }
            // `select` and similar filters are how nulls are filtered out.
            _ if filter.returns == Returns::LazyItems => Type::list(Type::union(
                item_type(&operand.ty).variants().iter().filter(|ty| **ty != Type::Null).cloned(),
            )),
            _ => returned(filter.returns, &operand.ty),
        };
        let logic = self.logic();
        let result = logic.applied(filter.name, [&[operand.term], &arguments[..]].concat(), ty);
        if matches!(filter.returns, Returns::LazyItems | Returns::LazyList) {
            (logic[result].lazy, logic[result].truth) = (true, Some(Cond::TRUE));
        }
        logic[result].optional = filter.returns == Returns::Item;
        self.track_run_list(filter.name, operand.term, &arguments, result);
        result.into()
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

    /// Checks the field that a filter reads from each item, and gives its type.
    fn item_field(
        &mut self,
        filter: &Builtin,
        list: &Operand,
        given: &[Given<'_, 'p>],
    ) -> Option<Type> {
        let by_position = match filter.name {
            "selectattr" | "rejectattr" => Some(0),
            _ => filter.parameters.iter().position(|name| *name == "attribute"),
        };
        let positional = by_position
            .and_then(|position| given.get(position))
            .filter(|given| given.keyword.is_none());
        let attribute =
            given.iter().find(|given| given.keyword == Some("attribute")).or(positional)?;
        let Term::Text(std::borrow::Cow::Borrowed(path)) = self.logic()[attribute.term].term else {
            return None;
        };
        if path.contains(',') || path.split('.').any(|key| key.parse::<u32>().is_ok()) {
            return None;
        }
        let Location::In(file, mut at) = self.literal_location(attribute.expr) else { return None };
        let mut value = self.item_of(&list.term.into());
        for key in path.split('.') {
            at.end = at.start + key.len() as u32;
            value = self.strict(value);
            value = self.member(&value, key.into(), Location::In(file, at));
            at.start = at.end + 1;
        }
        let logic = &self.facts.flow.logic;
        let tolerates = |given: &Given| {
            given.keyword == Some("default")
                || logic
                    .constant(given.term)
                    .is_some_and(|test| test == "defined" || test == "undefined")
        };
        let has_fallback = given.iter().any(tolerates);
        // An earlier filter may have dropped the items that lack an optional field.
        if has_fallback || value.terms().next().is_some() {
            self.note_guarded(&value);
        } else {
            self.assuming(list.when, |eval| eval.strict(value.clone()));
        }
        Some(if has_fallback { Type::Unknown } else { value.ty(self.logic(), Cond::TRUE) })
    }

    /// Checks the filter that `map` applies, or the test that `select` and similar filters apply.
    fn inner_builtin(
        &mut self,
        filter: &Builtin,
        given: &[Given<'_, 'p>],
    ) -> Option<&'static Builtin> {
        let (table, noun, position) = match filter.name {
            "map" => (builtins::FILTERS, "filter", 0),
            "select" | "reject" => (builtins::TESTS, "test", 0),
            "selectattr" | "rejectattr" => (builtins::TESTS, "test", 1),
            _ => return None,
        };
        let named = given.get(position).filter(|given| given.keyword.is_none())?;
        let name = self.logic().constant(named.term)?.as_str()?.to_owned();
        let inner = builtins::find(table, &name);
        if inner.is_none() {
            self.unknown_builtin(table, noun, &name, self.literal_location(named.expr));
        }
        inner
    }
}
