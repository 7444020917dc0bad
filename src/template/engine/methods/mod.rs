//! The methods of lists, mappings and numbers.

mod case;
mod text;

use minijinja::Value;

use super::arguments::{Arguments, unknown};
use super::value::{self, Items, Mapping, Outcome, Shape, View, fail, view, wrong};
use super::{access, budget, compare, print};
pub use case::{capitalize, is_all_in_case, is_in_word};
pub use text::{lines, pad, replace, strip};

pub fn call(owner: &Value, name: &str, arguments: &Arguments) -> Outcome {
    match (view(owner), name) {
        (View::Text(text), _) => text::call(owner, text, name, arguments),
        (View::Items(items), _) => of_list(owner, items, name, arguments),
        (View::Mapping(mapping), _) => of_mapping(owner, mapping, name, arguments),
        (_, "conjugate") => Ok(owner.clone()),
        (number, "is_integer") => Ok(number.float().is_some_and(|it| it.fract() == 0.0).into()),
        (number, "bit_length" | "bit_count") => {
            let size = number.int().ok_or_else(|| fail("a fraction has no bits"))?.unsigned_abs();
            let length = u128::BITS - size.leading_zeros();
            Ok(if name == "bit_count" { size.count_ones() } else { length }.into())
        }
        _ => Err(unknown("method", name)),
    }
}

fn of_list(owner: &Value, list: &Items, name: &str, arguments: &Arguments) -> Outcome {
    let length = value::length(owner)?;
    let absent =
        || fail(format!("{} is not in the list", print::excerpt(&arguments.value("value"))));
    // No lock is held while other values are looked at: they may hold this list.
    match name {
        "copy" => return value::list(value::iterate(owner)?),
        "count" => return Ok(places(owner, arguments)?.len().into()),
        "index" => {
            return places(owner, arguments)?.first().map(|&at| at.into()).ok_or_else(absent);
        }
        "pop" => {
            let index = arguments.int("index", -1)?;
            let item = access::item(owner, &index.into())?;
            let item = item.ok_or_else(|| fail(format!("the list has no item {index} to pop")))?;
            let place = access::position(index, length);
            budget::spend(length - place)?;
            list.all().remove(place);
            return Ok(item);
        }
        "append" | "insert" => {
            let place = access::position(arguments.int("index", i64::MAX)?, length);
            budget::spend(budget::ITEM_BYTES + length - place)?;
            list.all().insert(place, arguments.value("object"));
        }
        "extend" => {
            let added = value::iterate(&arguments.value("iterable"))?;
            budget::fits_items(length + added.len())?;
            list.all().extend(added);
        }
        "remove" => {
            let place = *places(owner, arguments)?.first().ok_or_else(absent)?;
            list.all().remove(place);
        }
        "clear" => list.all().clear(),
        "reverse" => budget::spend(length).map(|()| list.all().reverse())?,
        "sort" if arguments.given("key").is_some() => {
            return Err(fail("`sort` cannot take a `key`; use the filter, with `attribute=`"));
        }
        "sort" => {
            let reverse = arguments.flag("reverse", false)?;
            let sorted = compare::sort(value::iterate(owner)?, reverse, |it| Ok(vec![it.clone()]))?;
            *list.all() = sorted;
        }
        _ => return Err(unknown("method", name)),
    }
    Ok(().into())
}

/// Where the list has `value`, between `start` and `stop`.
fn places(list: &Value, arguments: &Arguments) -> Outcome<Vec<usize>> {
    let (items, wanted) = (value::iterate(list)?, arguments.value("value"));
    let start = access::position(arguments.int("start", 0)?, items.len());
    let stop = access::position(arguments.int("stop", i64::MAX)?, items.len());
    (start..stop)
        .filter_map(|at| compare::equal(&items[at], &wanted).map(|is| is.then_some(at)).transpose())
        .collect()
}

fn of_mapping(owner: &Value, mapping: &Mapping, name: &str, arguments: &Arguments) -> Outcome {
    let (key, default) = (arguments.value("key"), arguments.value("default"));
    let view_of = |name, part: fn((Value, Value)) -> Outcome| {
        let parts = mapping.pairs()?.into_iter().map(part).collect::<Outcome<_>>()?;
        value::sequence(Shape::View(name), parts, None)
    };
    match name {
        "get" => Ok(mapping.get(&key)?.unwrap_or(default)),
        "keys" => view_of("keys", |(key, _)| Ok(key)),
        "values" => view_of("values", |(_, value)| Ok(value)),
        "items" => view_of("items", |(key, value)| value::tuple(vec![key, value])),
        "copy" => value::mapping(mapping.pairs()?),
        "fromkeys" => {
            let keys = value::iterate(&arguments.value("iterable"))?;
            value::mapping(keys.into_iter().map(|key| (key, arguments.value("value"))))
        }
        "update" => update(owner, given_pairs(arguments)?),
        "setdefault" => match mapping.get(&key)? {
            Some(present) => Ok(present),
            None => mapping.insert(key, default.clone()).map(|()| default),
        },
        "pop" => {
            value::check_key(&key, 0)?;
            budget::spend(value::length(owner)?)?;
            let removed = mapping.all().shift_remove(&key);
            (removed.or_else(|| arguments.get("default").cloned()))
                .ok_or_else(|| fail(format!("there is no field {} to pop", print::excerpt(&key))))
        }
        "popitem" => {
            let (key, value) = mapping.all().pop().ok_or_else(|| fail("the mapping is empty"))?;
            value::tuple(vec![key, value])
        }
        "clear" => {
            mapping.all().clear();
            Ok(().into())
        }
        _ => Err(unknown("method", name)),
    }
}

pub fn update(owner: &Value, pairs: impl IntoIterator<Item = (Value, Value)>) -> Outcome {
    if let View::Mapping(mapping) = view(owner) {
        pairs.into_iter().try_for_each(|(key, value)| mapping.insert(key, value))?;
    }
    Ok(().into())
}

/// The entries that `dict(…)` would make of these arguments.
pub fn given_pairs(arguments: &Arguments) -> Outcome<Vec<(Value, Value)>> {
    let first = match &arguments.positional[..] {
        [] => Vec::new(),
        [source] => pairs(source)?,
        _ => return Err(fail("expected one mapping or list of pairs, and named arguments")),
    };
    Ok([first, arguments.keywords.clone()].concat())
}

/// The entries of a mapping, or of a list of pairs.
pub fn pairs(source: &Value) -> Outcome<Vec<(Value, Value)>> {
    if let View::Mapping(mapping) = view(source) {
        return mapping.pairs();
    }
    let pair = |item: &Value| match &value::iterate(item)?[..] {
        [key, value] => Ok((key.clone(), value.clone())),
        _ => Err(wrong(item, |_| format!("{} is not a key and a value", print::excerpt(item)))),
    };
    value::iterate(source)?.iter().map(pair).collect()
}
