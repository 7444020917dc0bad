//! Jinja's tests: what follows `is`.

use minijinja::Value;

use super::arguments::{Arguments, unknown};
use super::value::{Items, Missing, Outcome, Shape, View, view};
use super::{arithmetic, budget, compare, methods, print};
use crate::template::builtins::{self, FILTERS, TESTS};

pub fn apply(name: &str, subject: &Value, arguments: Arguments) -> Outcome<bool> {
    let arguments = arguments.for_builtin(TESTS, "test", name)?;
    budget::spend(budget::ITEM_BYTES)?;
    let versus = |symbol| compare::holds(subject, symbol, &arguments.value("other"));
    let leaves = |divisor: Value, rest: i64| {
        compare::equal(&arithmetic::binary(subject, "%", &divisor)?, &rest.into())
    };
    let names = |table| subject.as_str().is_some_and(|name| builtins::find(table, name).is_some());
    let seen = view(subject);
    Ok(match name {
        "defined" => !matches!(seen, View::Missing(_)),
        "undefined" => matches!(seen, View::Missing(_)),
        "none" => matches!(seen, View::None),
        "boolean" => matches!(seen, View::Bool(_)),
        "true" => matches!(seen, View::Bool(true)),
        "false" => matches!(seen, View::Bool(false)),
        "integer" => match seen {
            View::Special(special) => special.digits().is_some(),
            _ => matches!(seen, View::Int(_)),
        },
        "float" => matches!(seen, View::Float(_)),
        "number" => seen.approximate().is_some(),
        "string" => matches!(seen, View::Text(_)),
        "mapping" => matches!(seen, View::Mapping(_)),
        "sequence" => match seen {
            View::Items(Items { shape, .. }) => !matches!(shape, Shape::Lazy | Shape::View(_)),
            View::Missing(missing) => missing.lenient,
            _ => matches!(seen, View::Text(_) | View::Mapping(_)),
        },
        "iterable" => match seen {
            View::Missing(missing @ Missing { lenient: false, .. }) => return Err(missing.error()),
            _ => {
                matches!(seen, View::Text(_) | View::Items(_) | View::Mapping(_) | View::Missing(_))
            }
        },
        "callable" => match seen {
            View::Special(special) => special.is_callable(),
            _ => matches!(seen, View::Missing(_)),
        },
        "escaped" => subject.is_safe(),
        "filter" => names(FILTERS),
        "test" => names(TESTS),
        "lower" | "upper" => {
            let text = print::text(subject)?;
            budget::spend(text.len())?;
            methods::is_all_in_case(&text, name == "upper")
        }
        "odd" => leaves(2.into(), 1)?,
        "even" => leaves(2.into(), 0)?,
        "divisibleby" => leaves(arguments.value("num"), 0)?,
        "in" => compare::contains(&arguments.value("seq"), subject)?,
        "sameas" => versus("is")?,
        "==" | "eq" | "equalto" => versus("==")?,
        "!=" | "ne" => versus("!=")?,
        "<" | "lt" | "lessthan" => versus("<")?,
        "<=" | "le" => versus("<=")?,
        ">" | "gt" | "greaterthan" => versus(">")?,
        ">=" | "ge" => versus(">=")?,
        _ => return Err(unknown("test", name)),
    })
}
