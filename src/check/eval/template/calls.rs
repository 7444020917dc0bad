//! Calls of functions, macros and methods.

use super::TemplateEval;
use super::bindings::is_method;
use super::expressions::MUTATORS;
use super::inputs::kinds_where;
use super::loops::is_progress;
use super::macros::CALLER;
use super::members::methods_of;
use super::mixtures::Need;
use super::signatures::{Given, is_spread, mismatched_call, returned};
use super::statements::find;
use crate::check::eval::value::{Callable, Case, Operand, Value};
use crate::check::explain::article;
use crate::check::facts::{AbsenceReason, Location};
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, Level, Remedy, rules, wording};
use crate::ir::{Bounds, Type};
use crate::template::builtins::{self, Builtin, kinds};
use crate::template::python;
use crate::template::tree::{Argument, Expr, ExprKind, Name};

impl<'p> TemplateEval<'_, 'p> {
    pub(super) fn call(&mut self, callee: &Expr<'p>, arguments: &[Argument<'p>]) -> Value<'p> {
        let functions = if self.mode.bare { builtins::BARE_FUNCTIONS } else { builtins::FUNCTIONS };
        let target = match &callee.kind {
            _ if let Some((base, name)) = self.called_member(callee) => {
                let owner = self.strict_value(base);
                if !matches!(owner.0[..], [(_, Case::Module(_))]) {
                    return self.method(&owner, base, name, arguments);
                }
                self.member(&owner, name.text.into(), self.location(name.at))
            }
            ExprKind::Name(text)
                if builtins::find(functions, text).is_some()
                    && find(&self.locals, text).is_none() =>
            {
                return self.function(functions, Name { text, at: callee.at }, arguments);
            }
            _ => self.bindable(callee),
        };
        let target = self.strict(target);
        // A macro's argument may be undefined, so long as the macro does not use it.
        let values: Vec<_> =
            arguments.iter().map(|argument| self.bindable(argument.value())).collect();
        let [(_, Case::Macro(callable))] = &target.0[..] else {
            for operand in target.operands(self.logic()).iter().filter(|it| !it.ty.is_unknown()) {
                self.misuse(operand, callee.at, |subject| {
                    format!("{subject} is {}, and cannot be called", article(&operand.ty))
                });
            }
            let owners = target.0.iter().filter_map(|(_, case)| {
                if let Case::Method(method) = case { Some(&method.owner) } else { None }
            });
            let made_from: Vec<_> = values
                .iter()
                .chain([&target])
                .chain(owners)
                .flat_map(Value::terms)
                .map(|(_, term)| term)
                .collect();
            return self.logic().unique(Type::Unknown, made_from).into();
        };
        self.call_macro(callable, callee, arguments, values)
    }

    /// The owner and the name in a call of a member. Jinja finds a method by `owner['name']` too.
    fn called_member<'e>(&self, callee: &'e Expr<'p>) -> Option<(&'e Expr<'p>, Name<'p>)> {
        let is_attribute = matches!(callee.kind, ExprKind::Attribute(..));
        callee
            .as_member()
            .filter(|(_, name)| is_attribute || (!self.mode.bare && is_method(name.text)))
    }

    fn function(
        &mut self,
        table: &'static [Builtin],
        name: Name<'p>,
        arguments: &[Argument<'p>],
    ) -> Value<'p> {
        let function = self.builtin(table, "function", name, arguments);
        let given = self.arguments(arguments);
        let Some(function) = function else { return self.unknown() };
        if function.name == "namespace" && given.iter().all(|it| it.keyword().is_some()) {
            return self.namespace(given);
        }
        self.check_arguments(function, &given);
        if let [only] = &given[..]
            && only.is_positional()
        {
            for operand in only.value.operands(self.logic()) {
                match function.name {
                    "dict" | "namespace" => {
                        self.require(&operand, kinds::ITERABLE, only.expr().at, function.name);
                    }
                    "int" | "float" => self.try_words(&operand, function, only.expr().at),
                    _ => {}
                }
            }
        }
        let operands: Vec<_> = given.iter().map(|given| given.term).collect();
        if let ("int", [subject]) = (function.name, &given[..])
            && let [operand] = &subject.value.operands(self.logic())[..]
            && self.is_integer(operand)
        {
            return operand.term.into();
        }
        if let ("str", [subject]) = (function.name, &given[..]) {
            return self.map_operands(&subject.value, |eval, operand| {
                let words = eval.on_each_value(operand, ("string", false), &[]);
                words.or_else(|| {
                    Some(eval.logic().applied("str", [operand.term], Type::String).into())
                })
            });
        }
        if function.name == "dict" && given.iter().all(|it| it.keyword().is_some()) {
            let logic = self.logic();
            let entries = given.iter().filter_map(|it| Some([logic.text(it.keyword()?), it.term]));
            let terms = entries.flatten().collect();
            return self.mapping(terms);
        }
        let ty = match function.name {
            "rand" => Type::Number(Bounds { min: 0.0, max: 1.0, float: true, whole: false }),
            _ => returned(function.returns, &Type::Unknown),
        };
        match function.name {
            "range" | "int" | "float" | "str" => self.logic().applied(name.text, operands, ty),
            _ => self.logic().unique(ty, operands),
        }
        .into()
    }

    fn call_macro(
        &mut self,
        callable: &Callable<'p>,
        callee: &Expr<'p>,
        arguments: &[Argument<'p>],
        values: Vec<Value<'p>>,
    ) -> Value<'p> {
        let definition = &callable.definition;
        let names = definition.parameters.iter().map(|(name, _)| name.text);
        let declared = callable.without_extras(arguments);
        if let Some(problem) = mismatched_call(names.clone(), 0, &declared) {
            let message = format!("the macro `{}` {problem}", definition.name);
            let found = Diagnostic::new(rules::WRONG_ARGUMENTS, self.span(callee.at), message);
            self.warn(found.help(format!(
                "it is `{}({})`",
                definition.name,
                Vec::from_iter(names).join(", ")
            )));
            return self.anything(Type::String);
        }
        let mut positions = names;
        let mut bound: Vec<_> = (arguments.iter().zip(values))
            .filter_map(|(argument, value)| match argument {
                Argument::Positional(_) => Some((positions.next()?, value)),
                Argument::Keyword(name, _) => (*name == CALLER
                    || positions.clone().any(|it| it == *name))
                .then_some((*name, value)),
                Argument::Spread(_) | Argument::SpreadKeywords(_) => None,
            })
            .collect();
        for (name, default) in &definition.parameters {
            if default.is_none()
                && find(&bound, name.text).is_none()
                && !arguments.iter().any(is_spread)
            {
                let (location, guard) = (self.location(callee.at), self.frame.guard);
                bound.push((
                    name.text,
                    Case::missing(name.text, location, AbsenceReason::NotPassed, guard).into(),
                ));
            }
        }
        self.expand(callable, bound)
    }

    fn method(
        &mut self,
        owner: &Value<'p>,
        base: &Expr<'p>,
        name: Name<'p>,
        arguments: &[Argument<'p>],
    ) -> Value<'p> {
        let location = self.location(name.at);
        if self.is_at_cursor(location) {
            self.member(owner, name.text.into(), location);
        }
        if let [(_, Case::Namespace(namespace))] = &owner.0[..] {
            let field = self.namespace_field(namespace, name.text, location);
            self.strict(field);
        }
        if name.text == "cycle"
            && arguments.is_empty()
            && owner.only_term().is_some_and(|term| is_progress(&self.logic()[term].ty))
        {
            self.fail(Cond::TRUE, |eval| {
                let message = "`cycle` needs the values to give in turn";
                Diagnostic::new(rules::WRONG_ARGUMENTS, eval.span(name.at), message)
            });
        }
        self.note_operand(owner, base, |_| {
            kinds_where(|ty| builtins::find(methods_of(ty), name.text).is_some())
        });
        if let ("get", [Argument::Positional(key), rest @ ..]) = (name.text, arguments)
            && rest.len() <= 1
            && let ExprKind::Literal(crate::template::tree::Literal::Text(text)) = &key.kind
            && owner.terms().all(|(_, term)| self.has_get(term))
        {
            let fallback =
                rest.first().map_or(TermId::NULL.into(), |fallback| self.value(fallback.value()));
            return self.get(owner, base, (text.clone(), self.literal_location(key)), fallback);
        }
        let given = self.arguments(arguments);
        if let ("get", [key, rest @ ..], [mapping]) =
            (name.text, &given[..], &owner.operands(self.logic())[..])
            && rest.len() <= 1
            && given.iter().all(Given::is_positional)
            && self.has_get(mapping.term)
            && let Some(field) = self.by_key(mapping, &key.value, key.expr())
        {
            let fallback = rest.first().map_or(TermId::NULL.into(), |it| it.value.clone());
            let there = field.passes(self.logic(), Test::Defined);
            return Value::either(self.logic(), there, field, fallback);
        }
        let terms: Vec<_> = given.iter().map(|given| given.term).collect();
        let result = self.map_operands(owner, |eval, operand| {
            if operand.ty.is_unknown()
                && ["append", "extend", "insert", "remove"].contains(&name.text)
                && let mapping = eval.with_written_kind(operand)
                && !mapping.ty.is_unknown()
            {
                eval.no_method(&mapping, base, name);
                return None;
            }
            let field = operand
                .ty
                .as_object()
                .and_then(|object| object.members.get(name.text))
                .filter(|_| !eval.mode.bare);
            let operands = [&[operand.term], &terms[..]].concat();
            if operand.ty.is_unknown() || field.is_some_and(|field| field.ty.is_unknown()) {
                // Only text has most of these methods, so their result is known even when their owner is not.
                let method = builtins::find(builtins::TEXT_METHODS, name.text);
                if let Some(method) = method.filter(|it| !["count", "index"].contains(&it.name)) {
                    eval.check_arguments(method, &given);
                }
                let is_view = ["keys", "values", "items"].contains(&name.text) && field.is_none();
                let method = method.or_else(|| {
                    builtins::find(builtins::MAP_METHODS, name.text).filter(|_| is_view)
                });
                let ty =
                    method.map_or(Type::Unknown, |method| returned(method.returns, &operand.ty));
                return Some(eval.logic().applied(name.text, operands, ty).into());
            }
            if field.is_some() {
                eval.misuse(operand, name.at, |subject| {
                    format!("{subject} is a field here, not a method")
                });
                return None;
            }
            if builtins::find(methods_of(&operand.ty), name.text).is_none() {
                eval.no_method(operand, base, name);
                return None;
            }
            let method = eval.builtin(methods_of(&operand.ty), "method", name, arguments)?;
            if !eval.require(operand, method.subject, base.at, name.text) {
                return None;
            }
            eval.assuming(operand.when, |eval| match name.text {
                // A list has these too, and looks for anything.
                "count" | "index" => {
                    eval.given_type_of(operand.term, |eval| eval.check_arguments(method, &given))
                }
                _ => eval.check_arguments(method, &given),
            });
            match (name.text, &given[..]) {
                ("count" | "index", [sought])
                    if operand.ty.kind() == Some(crate::ir::ValueKind::Array) =>
                {
                    eval.check_sought((&sought.value, sought.expr()), operand, base);
                }
                ("startswith" | "endswith", [part]) => {
                    eval.check_case(&operand.term.into(), part.term, part.expr().at);
                    let logic = &eval.facts.flow.logic;
                    let parts = match &logic[part.term].term {
                        Term::Applied("()", parts) => &parts[..],
                        _ => std::slice::from_ref(&part.term),
                    };
                    let text = |&part: &TermId| Some(logic.constant(part)?.as_str()?.to_owned());
                    let texts: Option<Vec<_>> = parts.iter().map(text).collect();
                    let has = |word: &str, text: &str| {
                        if name.text == "startswith" {
                            word.starts_with(text)
                        } else {
                            word.ends_with(text)
                        }
                    };
                    if let Some(holds) = texts.and_then(|texts| {
                        let has_any = |word: &str| texts.iter().any(|text| has(word, text));
                        eval.for_words(operand, part.expr().at, has_any)
                    }) {
                        return Some(Value::boolean(eval.logic(), holds));
                    }
                }
                ("join", [parts]) => {
                    let part = eval.item_of(&parts.value);
                    eval.require_items(&part, kinds::TEXT, parts.expr().at, "join");
                    eval.check_mixture(
                        parts.term,
                        Need::Each(kinds::TEXT),
                        parts.expr().at,
                        "join",
                    );
                }
                ("format", [fields]) if matches!(fields.argument, Argument::SpreadKeywords(_)) => {
                    eval.check_named_fields(base, false, &fields.value);
                }
                ("format_map", [fields]) if fields.is_positional() => {
                    eval.check_named_fields(base, false, &fields.value);
                }
                ("update" | "setdefault", _) => {
                    let added = eval.logic().unique(Type::Unknown, &terms[..]);
                    eval.updated.push((operand.ty.clone(), added));
                }
                ("format", _) => eval.check_format(operand.term, name, false, &given),
                _ => {}
            }
            if name.text == "count"
                && eval.logic()[operand.term].term == Term::History
                && let Some(step) = terms.first().and_then(|&name| eval.step_named(name))
            {
                return Some(eval.logic().counter(Term::Runs(step)).into());
            }
            let ty = returned(method.returns, &operand.ty);
            // Each call takes another item out.
            if MUTATORS.contains(&name.text) {
                return Some(eval.logic().unique(ty, operands).into());
            }
            let is_plain = given.iter().all(Given::is_positional);
            let values = is_plain.then(|| eval.on_each_value(operand, (name.text, true), &terms));
            // The filter does the same, so a test of one decides a test of the other.
            let name = if name.text == "strip" { "trim" } else { name.text };
            values.flatten().or_else(|| Some(eval.logic().applied(name, operands, ty).into()))
        });
        if MUTATORS.contains(&name.text) {
            self.changed(base, &terms);
        }
        result
    }

    fn has_get(&self, term: TermId) -> bool {
        let ty = &self.facts.flow.logic[term].ty;
        let is_mapping = |ty: &Type| {
            *ty == Type::Null
                || ty.as_object().is_some_and(|object| !object.members.contains_key("get"))
        };
        ty.is_unknown() || ty.variants().iter().all(is_mapping)
    }

    /// `owner.get('key', fallback)`
    fn get(
        &mut self,
        owner: &Value<'p>,
        base: &Expr<'p>,
        key: (std::borrow::Cow<'p, str>, Location<'p>),
        fallback: Value<'p>,
    ) -> Value<'p> {
        for operand in
            owner.operands(self.logic()).iter().filter(|operand| operand.ty == Type::Null)
        {
            self.misuse(operand, base.at, |subject| {
                format!("{subject} is null, which has no method `get`")
            });
        }
        let outer = std::mem::replace(&mut self.mode.in_guard, true);
        let field = self.member(owner, key.0, key.1);
        self.mode.in_guard = outer;
        self.note_guarded(&field);
        let there = field.passes(self.logic(), Test::Defined);
        Value::either(self.logic(), there, field, fallback)
    }

    fn no_method(&mut self, operand: &Operand, base: &Expr<'p>, name: Name<'p>) {
        if operand.ty == Type::Null {
            return self.misuse(operand, base.at, |subject| {
                format!("{subject} is null, which has no method `{}`", name.text)
            });
        }
        self.hazard(operand.when, |eval| {
            let message = format!(
                "{} is {}, which has no method `{}`",
                eval.quoted(base.at),
                article(&operand.ty),
                name.text
            );
            let mut found = Diagnostic::new(rules::TYPE_MISMATCH, eval.span(name.at), message);
            let methods = methods_of(&operand.ty).iter().map(|method| method.name);
            if let Some(help) = eval.facts.shape_hint(operand.term) {
                found = found.help(help);
            } else if builtins::find(builtins::FILTERS, name.text).is_some() {
                found = found.help(format!("there is a filter of that name: `| {}`", name.text));
            } else if let Some(meant) = wording::closest(name.text, methods) {
                let remedy = Remedy::replace(found.span, meant);
                found = found.help(format!("did you mean `{meant}`?")).remedy(remedy);
            }
            eval.operation_hazard(found, operand, base.at)
        });
    }

    /// The text of a string literal, without its quotes.
    pub(super) fn literal_location(&self, literal: &Expr<'p>) -> Location<'p> {
        let mut at = literal.at;
        if matches!(literal.kind, ExprKind::Literal(_)) && at.end - at.start >= 2 {
            (at.start, at.end) = (at.start + 1, at.end - 1);
        }
        self.location(at)
    }

    pub(super) fn unknown_builtin(
        &mut self,
        table: &'static [Builtin],
        noun: &str,
        name: &str,
        location: Location<'p>,
    ) {
        // A name is looked up only when it is reached, so a template may first ask whether it exists.
        if self.branch != Cond::TRUE && self.asks_for_builtin(noun, name) {
            return;
        }
        let mut found = Diagnostic::new(
            rules::UNKNOWN_FILTER,
            self.facts.span(location),
            format!("there is no {noun} `{name}`"),
        );
        let known_as = match name {
            "len" | "size" => "length",
            "str" => "string",
            "strip" => "trim",
            "null" | "None" => "none",
            "list" | "array" => "sequence",
            "dict" | "object" => "mapping",
            _ => {
                wording::closest(name, table.iter().map(|builtin| builtin.name)).unwrap_or_default()
            }
        };
        if builtins::find(table, known_as).is_some() {
            found = found.help(format!("did you mean `{known_as}`?"));
            found.fix = Some(crate::diagnostic::Fix::suggested(found.span, known_as));
        } else if [builtins::TEXT_METHODS, builtins::MAP_METHODS]
            .iter()
            .any(|methods| builtins::find(methods, name).is_some())
        {
            found = found.help(format!("there is a method of that name: `.{name}(…)`"));
        }
        if self.branch == Cond::FALSE && self.expansions.1 == 0 {
            found.level = Level::Warning;
        }
        self.state.diagnostics.push(found);
    }

    /// An optional input is never missing, so a fallback for it never applies.
    pub(super) fn check_fallback(
        &mut self,
        value: &Value<'p>,
        at: crate::template::tree::Extent,
        effect: &str,
    ) {
        let Some(input) = value.only_term().and_then(|term| self.facts.input_of(term)) else {
            return;
        };
        if !input.required && input.default.is_none() {
            let zero = python::repr(&input.kind.zero());
            let found = Diagnostic::new(
                rules::UNUSED_FALLBACK,
                self.span(at),
                format!("the input `{}` {effect}", *input.name),
            )
            .related(input.name.span, format!("when it is not given, it is `{zero}`"));
            self.warn(found.help("give the input a `default`, or test its truth"));
        }
    }
}
