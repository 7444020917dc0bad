//! Whatever can be called: global functions, methods and macros; and the objects that they make.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use minijinja::{State, Value};

use super::arguments::{Arguments, unknown};
use super::rewrite::IMPLICIT_PARAMETERS;
use super::value::{self, Missing, Outcome, Shape, View, fail, view, wrong};
use super::{access, arithmetic, budget, chance, filters, methods, print};
use crate::diagnostic::wording;
use crate::template::builtins::{self, Builtin};
use crate::template::python;

/// A value that is not data.
#[derive(Debug)]
pub struct Special {
    /// The value that it wraps, or belongs to.
    pub inner: Value,
    role: Role,
}

#[derive(Debug)]
enum Role {
    Function(&'static Builtin),
    Method(&'static Builtin),
    Macro {
        name: String,
        parameters: Vec<String>,
        implicit: [bool; 3],
    },
    Namespace,
    /// With the number of its calls.
    Joiner(AtomicUsize),
    /// With the place of its current item.
    Cycler(AtomicUsize),
    CyclerNext,
    CyclerReset,
    LoopCycle,
    LoopChanged,
    /// A whole number past 128 bits. It can be printed and compared.
    BigInt,
}

pub fn call(state: &mut State, callee: &Value, arguments: Arguments) -> Outcome {
    let refusal = || wrong(callee, |noun| format!("{noun} cannot be called"));
    let View::Special(Special { inner, role }) = view(callee) else { return Err(refusal()) };
    match role {
        Role::Function(function) => call_function(function.name, &arguments.bind(function)?),
        Role::Method(method) => methods::call(inner, method.name, &arguments.bind(method)?),
        Role::Macro { name, parameters, implicit } => {
            inner.call(state, &macro_arguments(name, parameters, *implicit, arguments)?)
        }
        Role::Joiner(calls) if calls.fetch_add(1, Relaxed) == 0 => Ok("".into()),
        Role::Joiner(_) => Ok(inner.clone()),
        Role::CyclerNext | Role::CyclerReset => {
            let View::Special(Special { inner: items, role: Role::Cycler(place) }) = view(inner)
            else {
                return Err(refusal());
            };
            match role {
                Role::CyclerNext => cycle(items, place.fetch_add(1, Relaxed)),
                _ => {
                    place.store(0, Relaxed);
                    Ok(().into())
                }
            }
        }
        Role::LoopCycle => {
            let index = inner.get_attr("index0")?.as_usize().unwrap_or(0);
            cycle(&value::list(arguments.positional)?, index)
        }
        Role::LoopChanged => {
            let spelt = print::repr(&value::list(arguments.positional)?)?;
            inner.call_method(state, "changed", &[spelt.into()])
        }
        Role::Namespace | Role::Cycler(_) | Role::BigInt => Err(refusal()),
    }
}

/// What a name stands for: its value, or else a function, or else nothing.
pub fn or_function(found: &Value, table: &'static [Builtin], name: &str, site: usize) -> Value {
    if !found.is_undefined() {
        return found.clone();
    }
    match builtins::find(table, name) {
        Some(function) => Special::wrap(().into(), Role::Function(function)),
        None => Missing::because("is not defined", Some(site)),
    }
}

/// `{% set namespace.field = value %}`, which prints nothing.
pub fn assign(namespace: &Value, field: &Value, value: &Value) -> Outcome {
    match view(namespace) {
        View::Special(Special { inner, role: Role::Namespace }) => {
            methods::update(inner, [(field.clone(), value.clone())]).map(|_| "".into())
        }
        _ => Err(wrong(namespace, |noun| {
            format!("only the fields of a `namespace()` can be set, and this is {noun}")
        })),
    }
}

/// `mentioned` names the implicit parameters that the macro takes.
pub fn wrap_macro(body: &Value, name: String, parameters: Vec<String>, mentioned: &str) -> Value {
    let implicit = IMPLICIT_PARAMETERS.map(|implicit| mentioned.contains(implicit));
    Special::wrap(body.clone(), Role::Macro { name, parameters, implicit })
}

impl Special {
    fn wrap(inner: Value, role: Role) -> Value {
        Value::from_object(Self { inner, role })
    }

    pub fn big_int(digits: &str) -> Value {
        Self::wrap(digits.into(), Role::BigInt)
    }

    /// Those of a whole number past 128 bits.
    pub fn digits(&self) -> Option<&str> {
        self.inner.as_str().filter(|_| matches!(self.role, Role::BigInt))
    }

    pub fn method(owner: &Value, method: &'static Builtin) -> Value {
        Self::wrap(owner.clone(), Role::Method(method))
    }

    pub fn loop_method(owner: &Value, name: &str) -> Option<Value> {
        match name {
            "cycle" => Some(Self::wrap(owner.clone(), Role::LoopCycle)),
            "changed" => Some(Self::wrap(owner.clone(), Role::LoopChanged)),
            _ => None,
        }
    }

    /// `this` is the value that holds `self`.
    pub fn attribute(&self, this: &Value, name: &str) -> Option<Value> {
        match (&self.role, name) {
            (Role::Namespace, _) => access::item(&self.inner, &name.into()).ok()?,
            (Role::Cycler(place), "current") => cycle(&self.inner, place.load(Relaxed)).ok(),
            (Role::Cycler(_), "next") => Some(Self::wrap(this.clone(), Role::CyclerNext)),
            (Role::Cycler(_), "reset") => Some(Self::wrap(this.clone(), Role::CyclerReset)),
            (Role::Macro { name, .. }, "name") => Some(name.into()),
            (Role::Macro { parameters, .. }, "arguments") => {
                value::tuple(parameters.iter().map(Value::from).collect()).ok()
            }
            _ => None,
        }
    }

    pub fn is_namespace(&self) -> bool {
        matches!(self.role, Role::Namespace)
    }

    pub fn is_callable(&self) -> bool {
        !matches!(self.role, Role::Namespace | Role::Cycler(_) | Role::BigInt)
    }

    /// What Python would print, without the address.
    pub fn description(&self) -> String {
        match &self.role {
            Role::Function(function) => format!("<function {}>", function.name),
            Role::Method(method) => format!("<built-in method {}>", method.name),
            Role::Macro { name, .. } => format!("<Macro '{name}'>"),
            _ => self.digits().unwrap_or("<object>").into(),
        }
    }
}

fn cycle(items: &Value, turn: usize) -> Outcome {
    let place = turn.checked_rem(value::length(items)?);
    let place = place.ok_or_else(|| fail("there are no items to cycle through"))?;
    access::item_or_attribute(items, &place.into(), None)
}

/// The implicit parameters and then the declared ones, each undefined if it was not given.
fn macro_arguments(
    name: &str,
    parameters: &[String],
    [takes_varargs, takes_kwargs, takes_caller]: [bool; 3],
    arguments: Arguments,
) -> Outcome<Vec<Value>> {
    let Arguments { mut positional, mut keywords, .. } = arguments;
    let mut take = |wanted: &str| {
        let index = keywords.iter().position(|(key, _)| key.as_str() == Some(wanted));
        index.map_or(Value::UNDEFINED, |index| keywords.remove(index).1)
    };
    let varargs = positional.split_off(parameters.len().min(positional.len()));
    positional.extend(parameters[positional.len()..].iter().map(|parameter| take(parameter)));
    let caller = if takes_caller { take(IMPLICIT_PARAMETERS[2]) } else { Value::UNDEFINED };
    if !varargs.is_empty() && !takes_varargs {
        let most = wording::count(parameters.len(), "argument");
        return Err(fail(format!("the macro `{name}` takes {most} at most")));
    }
    if let Some((keyword, _)) = keywords.first().filter(|_| !takes_kwargs) {
        return Err(fail(format!("the macro `{name}` cannot take the argument `{keyword}`")));
    }
    Ok([vec![value::tuple(varargs)?, value::mapping(keywords)?, caller], positional].concat())
}

fn call_function(name: &str, arguments: &Arguments) -> Outcome {
    let subject = arguments.get("x").cloned().unwrap_or(0.into());
    let unreadable = |kind| fail(format!("{} is not {kind}", print::excerpt(&subject)));
    match name {
        "range" => range(arguments),
        "dict" => value::mapping(methods::given_pairs(arguments)?),
        "namespace" => {
            Ok(Special::wrap(value::mapping(methods::given_pairs(arguments)?)?, Role::Namespace))
        }
        "cycler" => {
            let items = value::list(arguments.positional.clone())?;
            cycle(&items, 0).map(|_| Special::wrap(items, Role::Cycler(0.into())))
        }
        "joiner" => {
            let separator = arguments.get("sep").map_or(Ok(", ".into()), print::text)?;
            Ok(Special::wrap(value::text(separator)?, Role::Joiner(0.into())))
        }
        "lipsum" => filters::filler_text(arguments),
        "str" => arguments.get("object").map_or(Ok("".into()), |it| value::text(print::text(it)?)),
        "float" => {
            filters::to_float(&subject).map(Value::from).ok_or_else(|| unreadable("a number"))
        }
        "int" => match view(&subject) {
            View::Float(number) => arithmetic::truncate(number),
            View::Text(text) => (u32::try_from(arguments.int("base", 10)?).ok())
                .and_then(|base| python::parse_int(text, base).map(value::int))
                .ok_or_else(|| unreadable("a whole number")),
            other => other.int().map(value::int).ok_or_else(|| unreadable("a number")),
        },
        "rand" => Ok(chance::draw(Rng::f64).into()),
        "randint" => {
            let product =
                arithmetic::binary(&chance::draw(Rng::f64).into(), "*", &arguments.value("top"))?;
            arithmetic::truncate(view(&product).float().unwrap_or_default())
        }
        _ => Err(unknown("function", name)),
    }
}

fn range(arguments: &Arguments) -> Outcome {
    let first = value::expect_int(&arguments.value("start"), "the end of a range")?;
    let (start, stop) = match arguments.get("stop") {
        Some(stop) => (first, value::expect_int(stop, "the end of a range")?),
        None => (0, first),
    };
    let step = arguments.int("step", 1)?;
    if step == 0 {
        return Err(fail("a range's step cannot be zero"));
    }
    let is_empty = (stop > start) != (step > 0);
    let count = if is_empty { 0 } else { stop.abs_diff(start).div_ceil(step.unsigned_abs()) };
    budget::fits_items(usize::try_from(count).unwrap_or(usize::MAX))?;
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
    let items = numbers.take(count as usize).map(Value::from).collect();
    value::sequence(Shape::Range(start, stop, step), items, None)
}
