//! Holds the subject and the arguments of a builtin to its signature, and types its result.

use std::sync::Arc;

use super::TemplateEval;
use super::members::{item_type, value_type};
use crate::check::eval::destinations::with_filter;
use crate::check::eval::value::{Operand, Value};
use crate::check::explain::article;
use crate::check::logic::{Cond, TermId};
use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::{Sequence, Tuple, Type};
use crate::template::builtins::kinds::{self, Kinds};
use crate::template::builtins::{self, Builtin, Returns};
use crate::template::tree::{Argument, Expr, Extent, Name};

/// An evaluated argument.
pub struct Given<'e, 'p> {
    pub argument: &'e Argument<'p>,
    pub value: Value<'p>,
    pub term: TermId,
}

impl<'e, 'p> Given<'e, 'p> {
    pub fn expr(&self) -> &'e Expr<'p> {
        self.argument.value()
    }

    pub fn keyword(&self) -> Option<&'p str> {
        if let Argument::Keyword(name, _) = self.argument { Some(*name) } else { None }
    }

    pub fn is_positional(&self) -> bool {
        matches!(self.argument, Argument::Positional(_))
    }
}

/// The argument for a parameter, whether it is given by name or by position.
pub fn argument<'g, 'e, 'p>(
    builtin: &Builtin,
    given: &'g [Given<'e, 'p>],
    parameter: &str,
) -> Option<&'g Given<'e, 'p>> {
    let by_position =
        || given.iter().take_while(|it| it.is_positional()).nth(builtin.position(parameter)?);
    given.iter().find(|it| it.keyword() == Some(parameter)).or_else(by_position)
}

pub fn is_spread(argument: &Argument) -> bool {
    matches!(argument, Argument::Spread(_) | Argument::SpreadKeywords(_))
}

impl<'p> TemplateEval<'_, 'p> {
    pub(super) fn arguments<'e>(&mut self, arguments: &'e [Argument<'p>]) -> Vec<Given<'e, 'p>> {
        let evaluate = |argument: &'e Argument<'p>| {
            let value = self.strict_value(argument.value());
            Given { argument, term: value.as_term(self.logic()), value }
        };
        arguments.iter().map(evaluate).collect()
    }

    /// Looks a builtin up, and checks the number and the names of its arguments.
    pub(super) fn builtin(
        &mut self,
        table: &'static [Builtin],
        noun: &str,
        name: Name<'p>,
        arguments: &[Argument<'p>],
    ) -> Option<&'static Builtin> {
        let Some(builtin) = builtins::find(table, name.text) else {
            self.unknown_builtin(table, noun, name.text, self.location(name.at));
            return None;
        };
        let names = || builtin.parameters.iter().map(|(name, _)| *name);
        if !builtin.variadic
            && let Some(problem) = mismatched_call(names(), builtin.required, arguments)
        {
            let message = format!("the {noun} `{}` {problem}", name.text);
            let found = Diagnostic::new(rules::WRONG_ARGUMENTS, self.span(name.at), message);
            self.warn(found.help(format!(
                "it is `{}({})`",
                name.text,
                Vec::from_iter(names()).join(", ")
            )));
        }
        Some(builtin)
    }

    pub(super) fn check_arguments(&mut self, builtin: &Builtin, given: &[Given<'_, 'p>]) {
        for &(parameter, takes) in
            builtin.parameters.iter().filter(|(_, takes)| *takes != kinds::ANY)
        {
            let Some(given) = argument(builtin, given, parameter) else { continue };
            self.note_operand(&given.value, given.expr(), |_| takes);
            for operand in given.value.operands(self.logic()) {
                self.require(&operand, takes, given.expr().at, builtin.name);
            }
            let constant = self.logic().constant(given.term);
            if let Some(wanted) = constant.and_then(|value| builtin.refuses(parameter, value)) {
                let message = format!("`{parameter}` of `{}` must be {wanted}", builtin.name);
                self.fail(Cond::TRUE, |eval| {
                    Diagnostic::new(rules::WRONG_ARGUMENTS, eval.span(given.expr().at), message)
                });
            }
        }
    }

    /// Whether `operand` can be of a kind that `user` takes. If not, that is noted.
    pub(super) fn require(
        &mut self,
        operand: &Operand,
        takes: Kinds,
        at: Extent,
        user: &str,
    ) -> bool {
        let fits = kinds_of(&operand.ty).overlaps(takes);
        if !fits {
            self.misuse(operand, at, |subject| {
                format!("`{user}` needs {takes}, but {subject} is {}", article(&operand.ty))
            });
        }
        fits
    }
}

/// What is wrong with these arguments for these parameters, as the end of a sentence.
pub fn mismatched_call<'a>(
    parameters: impl ExactSizeIterator<Item = &'a str> + Clone,
    required: usize,
    arguments: &[Argument],
) -> Option<String> {
    if arguments.iter().any(is_spread) {
        return None;
    }
    let keywords = arguments.iter().filter_map(|argument| {
        if let Argument::Keyword(name, _) = argument { Some(*name) } else { None }
    });
    let positional = arguments.len() - keywords.clone().count();
    for keyword in keywords.clone() {
        match parameters.clone().position(|name| name == keyword) {
            None => return Some(format!("has no parameter `{keyword}`")),
            Some(at) if at < positional => return Some(format!("is given `{keyword}` twice")),
            Some(_) => {}
        }
    }
    if positional > parameters.len() {
        return Some(format!("takes at most {}", wording::count(parameters.len(), "argument")));
    }
    let mut needed = parameters.take(required).skip(positional);
    needed
        .any(|name| keywords.clone().all(|keyword| keyword != name))
        .then(|| format!("needs {}", wording::count(required, "argument")))
}

/// Offers the filter that turns a value of this type into what is usually wanted in its place.
pub fn with_conversion(found: Diagnostic, ty: &Type, written: Option<&str>) -> Diagnostic {
    match ty {
        Type::Sequence(Sequence::Lazy | Sequence::View | Sequence::Range, _) => {
            let mut found = with_filter(found.help("add `| list` first"), written, "list");
            found.fix.iter_mut().for_each(|fix| fix.certain = true);
            found
        }
        _ if ty.is_float() && found.message.contains("whole number") => {
            with_filter(found.help("convert it with `| int`, or divide with `//`"), written, "int")
        }
        _ => found,
    }
}

/// The kinds that a value of this type can have.
pub fn kinds_of(ty: &Type) -> Kinds {
    match ty {
        Type::Unknown | Type::Reread => kinds::ANY,
        Type::Null => kinds::NONE,
        Type::Bool => kinds::BOOL,
        Type::String => kinds::TEXT,
        Type::Literal(value) if value.is_string() => kinds::TEXT,
        Type::Literal(value) if value.is_boolean() => kinds::BOOL,
        Type::Number(_) | Type::Literal(_) if ty.is_float() => kinds::FLOAT,
        Type::Number(_) | Type::Literal(_) => kinds::INT.or(kinds::FLOAT),
        Type::List(_) => kinds::LIST,
        Type::Object(_) => kinds::MAPPING,
        Type::Tuple(_) | Type::Sequence(Sequence::Tuple, _) => kinds::TUPLE,
        Type::Sequence(Sequence::Lazy, _) => kinds::LAZY,
        Type::Sequence(Sequence::View, _) => kinds::VIEW,
        Type::Sequence(Sequence::Range, _) => kinds::RANGE,
        Type::Union(variants) => variants.iter().map(kinds_of).fold(Kinds::default(), Kinds::or),
    }
}

/// The type that a builtin gives when applied to a `subject`.
pub fn returned(returns: Returns, subject: &Type) -> Type {
    let lazy = |item| Type::sequence(Sequence::Lazy, item);
    let view = |item| Type::sequence(Sequence::View, item);
    let value = || subject.as_object().map(value_type).unwrap_or_default();
    // A mapping that a template made may have other keys, and its type is then unknown.
    let key = || if subject.is_unknown() { Type::Unknown } else { Type::String };
    let pair = || Type::tuple([key(), value()]);
    match returns {
        Returns::Text => Type::String,
        Returns::Number => Type::NUMBER,
        Returns::Integer => Type::INTEGER,
        Returns::Count => Type::COUNT,
        Returns::Float => Type::FLOAT,
        Returns::Bool => Type::Bool,
        Returns::None => Type::Null,
        Returns::Same => subject.widened(),
        Returns::Item => item_type(subject),
        Returns::Items => Type::list(item_type(subject)),
        Returns::LazyItems => lazy(item_type(subject)),
        Returns::TextList => Type::list(Type::String),
        Returns::TextTriple => Type::tuple([Type::String, Type::String, Type::String]),
        Returns::LazyList => lazy(Type::Unknown),
        Returns::LazyChunks => lazy(Type::list(item_type(subject))),
        Returns::Reversed => match kinds_of(subject) {
            kinds::TEXT => Type::String,
            kinds::LAZY => Type::list(item_type(subject)),
            other if other.overlaps(kinds::TEXT.or(kinds::LAZY)) => Type::Unknown,
            _ => lazy(item_type(subject)),
        },
        Returns::Groups => {
            let items = vec![Type::Unknown, Type::list(item_type(subject))];
            Type::list(Type::Tuple(Arc::new(Tuple { items, is_group: true })))
        }
        Returns::Pair => pair(),
        Returns::Pairs => Type::list(pair()),
        Returns::LazyPairs => lazy(pair()),
        Returns::KeyView => view(key()),
        Returns::ValueView => view(value()),
        Returns::PairView => view(pair()),
        Returns::Range => Type::sequence(Sequence::Range, Type::INTEGER),
        Returns::Map | Returns::Unknown => Type::Unknown,
    }
}
