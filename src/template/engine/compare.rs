//! Equality, order and membership. Values of different kinds have no order.

use std::cmp::Ordering;

use minijinja::Value;

use super::budget;
use super::value::{self, Items, Missing, Outcome, Shape, View, fail, view};

pub fn holds(left: &Value, symbol: &str, right: &Value) -> Outcome<bool> {
    let ordered = |test: fn(Ordering) -> bool| Ok(order(left, right, 0)?.is_some_and(test));
    match symbol {
        "==" => equal(left, right),
        "!=" => equal(left, right).map(|equal| !equal),
        "<" => ordered(Ordering::is_lt),
        "<=" => ordered(Ordering::is_le),
        ">" => ordered(Ordering::is_gt),
        ">=" => ordered(Ordering::is_ge),
        "in" => contains(right, left),
        "not in" => contains(right, left).map(|found| !found),
        _ => Ok(identical(left, right) == (symbol == "is")),
    }
}

pub fn equal(left: &Value, right: &Value) -> Outcome<bool> {
    equal_at(left, right, 0)
}

fn equal_at(left: &Value, right: &Value, depth: usize) -> Outcome<bool> {
    let depth = budget::deeper(depth)?;
    Ok(match (view(left), view(right)) {
        (View::Missing(missing @ Missing { lenient: false, .. }), _)
        | (_, View::Missing(missing @ Missing { lenient: false, .. })) => {
            return Err(missing.error());
        }
        (View::Missing(_), View::Missing(_)) | (View::None, View::None) => true,
        (View::Text(a), View::Text(b)) => {
            a.len() == b.len() && budget::spend(a.len() / 8).map(|()| a == b)?
        }
        (View::Items(a), View::Items(b)) if same_shape(a, b) && a.shape != Shape::Lazy => {
            let (first, second) = (value::iterate(left)?, value::iterate(right)?);
            first.len() == second.len()
                && match a.shape {
                    Shape::View(_) => all(first, |item| contains(right, &item))?,
                    _ => all(first.iter().zip(&second), |(a, b)| equal_at(a, b, depth))?,
                }
        }
        (View::Mapping(a), View::Mapping(b)) => {
            value::length(left)? == value::length(right)?
                && all(a.pairs()?, |(key, value)| {
                    b.get(&key)?.map_or(Ok(false), |other| equal_at(&value, &other, depth))
                })?
        }
        (a, b) => numeric_order(a, b)
            .map_or_else(|| identical(left, right), |order| order == Some(Ordering::Equal)),
    })
}

/// `None` if one of them is not a number (NaN).
fn order(left: &Value, right: &Value, depth: usize) -> Outcome<Option<Ordering>> {
    let depth = budget::deeper(depth)?;
    match (view(left), view(right)) {
        (View::Missing(missing), _) | (_, View::Missing(missing)) => Err(missing.error()),
        (View::Text(a), View::Text(b)) => {
            budget::spend(a.len().min(b.len())).map(|()| Some(a.cmp(b)))
        }
        (View::Items(a), View::Items(b))
            if same_shape(a, b) && matches!(a.shape, Shape::List | Shape::Tuple | Shape::Group) =>
        {
            order_of_lists(&value::iterate(left)?, &value::iterate(right)?, depth)
        }
        (a, b) => numeric_order(a, b)
            .ok_or_else(|| fail(format!("cannot compare {} with {}", a.noun(), b.noun()))),
    }
}

pub fn order_of_lists(left: &[Value], right: &[Value], depth: usize) -> Outcome<Option<Ordering>> {
    for (a, b) in left.iter().zip(right) {
        if !equal_at(a, b, depth)? {
            return order(a, b, depth);
        }
    }
    Ok(Some(left.len().cmp(&right.len())))
}

fn numeric_order(a: View, b: View) -> Option<Option<Ordering>> {
    if let (View::Special(a), View::Special(b)) = (a, b) {
        let (a, b) = (a.digits()?, b.digits()?);
        let by_size = (a.len(), a).cmp(&(b.len(), b));
        return Some(Some(match (a.starts_with('-'), b.starts_with('-')) {
            (false, false) => by_size,
            (true, true) => by_size.reverse(),
            (a_is_negative, b_is_negative) => b_is_negative.cmp(&a_is_negative),
        }));
    }
    match (a.int(), b.int()) {
        (Some(a), Some(b)) => Some(Some(a.cmp(&b))),
        _ => Some(a.approximate()?.partial_cmp(&b.approximate()?)),
    }
}

pub fn same_shape(a: &Items, b: &Items) -> bool {
    let plain = |shape| match shape {
        Shape::Group => Shape::Tuple,
        Shape::Range(..) => Shape::Range(0, 0, 0),
        other => other,
    };
    plain(a.shape) == plain(b.shape)
}

/// Python's `is`. Text and numbers count as identical when they are equal and of one kind.
pub fn identical(left: &Value, right: &Value) -> bool {
    match (view(left), view(right)) {
        (View::None, View::None) => true,
        (View::Bool(a), View::Bool(b)) => a == b,
        (View::Int(a), View::Int(b)) => a == b,
        (View::Float(a), View::Float(b)) => a == b,
        (View::Text(a), View::Text(b)) => a == b,
        (View::Items(a), View::Items(b)) => std::ptr::eq(a, b),
        (View::Mapping(a), View::Mapping(b)) => std::ptr::eq(a, b),
        (View::Special(a), View::Special(b)) => std::ptr::eq(a, b),
        _ => false,
    }
}

pub fn contains(container: &Value, wanted: &Value) -> Outcome<bool> {
    match view(container) {
        View::Text(text) => {
            budget::spend(text.len())?;
            Ok(text.contains(value::expect_text(wanted, "what is looked for in text")?))
        }
        View::Mapping(mapping) => Ok(mapping.get(wanted)?.is_some()),
        View::Items(items) if items.shape != Shape::Lazy => {
            // Item by item, as a copy of a long list would cost more than the search.
            let items = (0..).map_while(|index| items.get(index));
            all(items, |item| equal(&item, wanted).map(|equal| !equal)).map(|absent| !absent)
        }
        _ => {
            let (items, failure) = value::iterate_until_failure(container)?;
            let found = !all(&items, |item| equal(item, wanted).map(|equal| !equal))?;
            failure.filter(|_| !found).map_or(Ok(found), Err)
        }
    }
}

fn all<T>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(T) -> Outcome<bool>,
) -> Outcome<bool> {
    items.into_iter().map(&mut test).find(|passed| !matches!(passed, Ok(true))).unwrap_or(Ok(true))
}

/// Puts `items` in the order of their keys, keeping that of equal ones.
pub fn sort<T>(
    items: Vec<T>,
    reverse: bool,
    key: impl Fn(&T) -> Outcome<Vec<Value>>,
) -> Outcome<Vec<T>> {
    let keyed = items.into_iter().map(|item| Ok((key(&item)?, item))).collect::<Outcome<_>>()?;
    let wanted = Some(if reverse { Ordering::Greater } else { Ordering::Less });
    let sorted = merge_sort(keyed, &|a, b| Ok(order_of_lists(&a.0, &b.0, 0)? == wanted))?;
    Ok(sorted.into_iter().map(|(_, item)| item).collect())
}

/// The standard sort cannot fail, and may panic if the order is not total.
fn merge_sort<T>(mut items: Vec<T>, precedes: &dyn Fn(&T, &T) -> Outcome<bool>) -> Outcome<Vec<T>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    let mut later = merge_sort(items.split_off(items.len() / 2), precedes)?.into_iter().peekable();
    for item in merge_sort(items, precedes)? {
        while later.peek().map_or(Ok(false), |next| precedes(next, &item))? {
            merged.extend(later.next());
        }
        merged.push(item);
    }
    merged.extend(later);
    Ok(merged)
}
