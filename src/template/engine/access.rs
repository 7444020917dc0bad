//! Fields, items, attributes and slices.

use minijinja::Value;

use super::functions::Special;
use super::rewrite::Scope;
use super::value::{self, Items, Missing, Outcome, Shape, View, fail, view, wrong};
use super::{budget, print};
use crate::diagnostic::wording;
use crate::template::builtins::{self, LIST_METHODS, MAP_METHODS, NUMBER_METHODS, TEXT_METHODS};

/// `base.key` and `base[key]` alike: a mapping's field wins over its method.
pub fn item_or_attribute(base: &Value, key: &Value, site: Option<usize>) -> Outcome {
    let found = item(base, key)?.or_else(|| attribute(base, key.as_str()?));
    Ok(found.unwrap_or_else(|| missing(base, key, site)))
}

pub fn required_item(base: &Value, key: &Value, site: usize) -> Outcome {
    item(base, key)?.ok_or_else(|| wrong(&missing(base, key, Some(site)), str::to_owned))
}

pub fn item(base: &Value, key: &Value) -> Outcome<Option<Value>> {
    let index = |length: usize| {
        let index = view(key).int()?;
        usize::try_from(if index < 0 { index + length as i128 } else { index }).ok()
    };
    Ok(match (view(base), view(key)) {
        (View::Missing(missing), _) | (View::Mapping(_), View::Missing(missing)) => {
            return Err(missing.error());
        }
        (View::Mapping(mapping), _) => mapping.get(key).unwrap_or_default(),
        (View::Items(Items { shape: Shape::Lazy | Shape::View(_), .. }), _) => None,
        (View::Items(items), _) => index(items.len()).and_then(|index| items.get(index)),
        (View::Text(text), _) => {
            index(text.chars().count()).and_then(|index| text.chars().nth(index)).map(Value::from)
        }
        _ => None,
    })
}

pub fn attribute(base: &Value, name: &str) -> Option<Value> {
    let table = match (view(base), name) {
        (View::Items(group @ Items { shape: Shape::Group, .. }), "grouper" | "list") => {
            return group.get(usize::from(name == "list"));
        }
        (View::Items(Items { shape: Shape::Lazy | Shape::View(_), .. }), _) => return None,
        (View::Items(Items { shape: Shape::List, .. }), _)
        | (View::Items(_), "count" | "index") => LIST_METHODS,
        (View::Text(_), _) => TEXT_METHODS,
        (View::Mapping(_), _) => MAP_METHODS,
        (View::Bool(_) | View::Int(_) | View::Float(_), _) => NUMBER_METHODS,
        (View::Special(special), _) => return special.attribute(base, name),
        (View::Native, _) => return native_attribute(base, name),
        _ => return None,
    };
    builtins::find(table, name).map(|method| Special::method(base, method))
}

fn native_attribute(base: &Value, name: &str) -> Option<Value> {
    let get = |name: &str| base.get_attr(name).ok().filter(|found| !found.is_undefined());
    if get("index0").is_some() {
        return Special::loop_method(base, name).or_else(|| get(name));
    }
    let exported = |scope: Scope| get(&scope.identifier(name)).filter(|_| !name.starts_with('_'));
    exported(Scope::Shared).or_else(|| exported(Scope::Isolated))
}

fn missing(base: &Value, key: &Value, site: Option<usize>) -> Value {
    let kind = if key.as_str().is_some() { "field" } else { "item" };
    let lack = format!("has no {kind} {}", print::excerpt(key));
    let reason = match view(base) {
        View::Mapping(mapping) => match mapping.len() {
            0 => format!("is empty, so it {lack}"),
            1..=12 => {
                let keys = mapping.all().keys().map(print::excerpt).collect::<Vec<_>>();
                let keys = keys.iter().map(|key| key.trim_matches('`'));
                format!("{lack}; it has {}", wording::and_list(keys))
            }
            _ => lack,
        },
        View::Items(items) if kind == "item" && items.shape == Shape::List => {
            format!("{lack}; it has {}", wording::count(items.len(), "item"))
        }
        View::Special(_) | View::Native => lack,
        other => format!("is {}, so it {lack}", other.noun()),
    };
    Missing::because(if site.is_some() { reason } else { format!("an item {reason}") }, site)
}

pub fn slice(base: &Value, start: &Value, stop: &Value, step: &Value) -> Outcome {
    let bound = |bound: &Value| {
        (!bound.is_none()).then(|| value::expect_int(bound, "a slice's bound")).transpose()
    };
    let (start, stop, step) = (bound(start)?, bound(stop)?, bound(step)?.unwrap_or(1));
    if step == 0 {
        return Err(fail("a slice's step cannot be zero"));
    }
    match view(base) {
        View::Text(text) => {
            budget::spend(text.len())?;
            let picked = pick(text.chars(), text.chars().count(), start, stop, step);
            value::text_like(base, picked.collect::<String>())
        }
        View::Items(items @ Items { shape, .. })
            if !matches!(shape, Shape::Lazy | Shape::View(_)) =>
        {
            let indices = pick(0..items.len(), items.len(), start, stop, step);
            let picked = indices.filter_map(|index| items.get(index)).collect();
            let is_tuple = matches!(shape, Shape::Tuple | Shape::Group);
            if is_tuple { value::tuple(picked) } else { value::list(picked) }
        }
        _ => Err(wrong(base, |noun| format!("{noun} cannot be sliced"))),
    }
}

fn pick<'a, T>(
    items: impl DoubleEndedIterator<Item = T> + 'a,
    length: usize,
    start: Option<i64>,
    stop: Option<i64>,
    step: i64,
) -> Box<dyn Iterator<Item = T> + 'a> {
    let stride = step.unsigned_abs() as usize;
    // Going backwards is going forwards in the mirror, where index `i` is `-1 - i`.
    let place = |index: i64| position(if step < 0 { !index } else { index }, length);
    let (start, stop) = (start.map_or(0, place), stop.map_or(length, place));
    let count = stop.saturating_sub(start);
    match step < 0 {
        true => Box::new(items.rev().skip(start).take(count).step_by(stride)),
        false => Box::new(items.skip(start).take(count).step_by(stride)),
    }
}

/// Where a bound falls among `length` items. A negative one counts from the end.
pub fn position(index: i64, length: usize) -> usize {
    let distance = usize::try_from(index.unsigned_abs()).unwrap_or(usize::MAX);
    if index < 0 { length.saturating_sub(distance) } else { distance.min(length) }
}
