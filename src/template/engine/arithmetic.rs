//! Python's operators on numbers, text and lists.

use minijinja::Value;

use super::value::{self, Items, Outcome, Shape, View, fail, view, wrong};
use super::{budget, compare, filters, format, print};

pub fn binary(left: &Value, symbol: &str, right: &Value) -> Outcome {
    let (first, second) = (view(left), view(right));
    if symbol == "~" {
        return print::join(&[left.clone(), right.clone()], "");
    }
    if let (Some(a), Some(b)) = (first.int(), second.int()) {
        let result = whole(a, symbol, b)?;
        let stays_boolean =
            matches!((first, symbol, second), (View::Bool(_), "&" | "|" | "^", View::Bool(_)));
        return Ok(if stays_boolean { result.is_true().into() } else { result });
    }
    if let (Some(a), Some(b)) = (first.float(), second.float()) {
        return fractional(a, symbol, b);
    }
    match (first, symbol, second) {
        (View::Text(pattern), "%", _) => format::percent(pattern, right),
        (View::Text(_), "+", View::Text(_)) if left.is_safe() || right.is_safe() => {
            let joined = print::join(&[filters::escape(left)?, filters::escape(right)?], "")?;
            Ok(Value::from_safe_string(joined.to_string()))
        }
        (View::Text(a), "+", View::Text(b)) => value::text([a, b].concat()),
        (View::Items(a), "+", View::Items(b)) if is_stored(a) && compare::same_shape(a, b) => {
            value::sequence(a.shape, [value::iterate(left)?, value::iterate(right)?].concat(), None)
        }
        (View::Text(_) | View::Items(_), "*", View::Int(_) | View::Bool(_)) => repeat(left, right),
        (View::Int(_) | View::Bool(_), "*", View::Text(_) | View::Items(_)) => repeat(right, left),
        (View::Mapping(a), "|", View::Mapping(b)) => {
            value::mapping([a.pairs()?, b.pairs()?].concat())
        }
        (View::Items(Items { shape: Shape::View("keys"), .. }), "-", View::Items(_)) => {
            difference(left, right)
        }
        (View::Missing(missing), ..) | (.., View::Missing(missing)) => Err(missing.error()),
        _ => {
            let joins = symbol == "+" && (left.as_str().is_some() || right.as_str().is_some());
            let hint = if joins { "; `~` joins any values as text" } else { "" };
            let (first, second) = (first.noun(), second.noun());
            Err(fail(format!("`{symbol}` does not work on {first} and {second}{hint}")))
        }
    }
}

pub fn unary(operand: &Value, symbol: &str) -> Outcome {
    match (symbol, view(operand), view(operand).int()) {
        ("-", _, Some(number)) => checked(number.checked_neg()),
        ("+", _, Some(number)) => Ok(value::int(number)),
        ("~", _, Some(number)) => Ok(value::int(!number)),
        ("-", View::Float(number), _) => Ok((-number).into()),
        ("+", View::Float(number), _) => Ok(number.into()),
        _ => Err(wrong(operand, |noun| format!("`{symbol}` does not work on {noun}"))),
    }
}

pub fn checked(result: Option<i128>) -> Outcome {
    result
        .map(value::int)
        .ok_or_else(|| fail("the number is too large: whole numbers have 38 digits at most"))
}

/// `int(number)`
pub fn truncate(number: f64) -> Outcome {
    checked((number.abs() < i128::MAX as f64).then_some(number as i128))
}

fn whole(a: i128, symbol: &str, b: i128) -> Outcome {
    // Python rounds a quotient down, where Rust rounds it towards zero.
    let rounded_up = || a.checked_rem(b).is_some_and(|rest| rest != 0 && (rest < 0) != (b < 0));
    let count = u32::try_from(b).ok();
    checked(match symbol {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "//" if b != 0 => a.checked_div(b).map(|quotient| quotient - i128::from(rounded_up())),
        "%" if b != 0 => a.checked_rem(b).map(|rest| if rounded_up() { rest + b } else { rest }),
        "**" if b >= 0 => count.and_then(|count| a.checked_pow(count)),
        "&" => Some(a & b),
        "|" => Some(a | b),
        "^" => Some(a ^ b),
        "<<" | ">>" if b < 0 => return Err(fail("cannot shift by a negative number")),
        "<<" => count.and_then(|count| a.checked_mul(2i128.checked_pow(count)?)),
        ">>" => Some(a >> b.min(127)),
        _ => return fractional(a as f64, symbol, b as f64),
    })
}

fn fractional(a: f64, symbol: &str, b: f64) -> Outcome {
    let remainder = || match a % b {
        0.0 => 0f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Ok(Value::from(match symbol {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" | "//" | "%" if b == 0.0 => return Err(fail("cannot divide by zero")),
        "/" => a / b,
        "//" => ((a - remainder()) / b).round().copysign(a / b),
        "%" => remainder(),
        "**" => match a.powf(b) {
            power if power.is_finite() || !a.is_finite() || !b.is_finite() => power,
            _ => return Err(fail("this power is too large, or is not a real number")),
        },
        _ => return Err(fail(format!("`{symbol}` works on whole numbers only"))),
    }))
}

fn is_stored(items: &Items) -> bool {
    matches!(items.shape, Shape::List | Shape::Tuple | Shape::Group)
}

fn repeat(repeated: &Value, times: &Value) -> Outcome {
    let times = usize::try_from(value::expect_int(times, "a count")?).unwrap_or(0);
    match view(repeated) {
        View::Text(text) => {
            budget::fits(text.len().saturating_mul(times))?;
            value::text_like(repeated, text.repeat(times))
        }
        View::Items(items) if is_stored(items) => {
            let once = value::iterate(repeated)?;
            let count = once.len().saturating_mul(times);
            budget::fits_items(count)?;
            value::sequence(items.shape, once.into_iter().cycle().take(count).collect(), None)
        }
        other => Err(fail(format!("`*` cannot repeat {}", other.noun()))),
    }
}

/// Python gives a set here, in no fixed order.
fn difference(keys: &Value, unwanted: &Value) -> Outcome {
    let unwanted = value::list(value::iterate(unwanted)?)?;
    let mut kept = Vec::new();
    for key in value::iterate(keys)? {
        if !compare::contains(&unwanted, &key)? {
            kept.push(key);
        }
    }
    value::sequence(Shape::View("keys"), kept, None)
}
