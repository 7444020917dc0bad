//! Filters that go through all of a list at once.

use minijinja::Value;

use super::{comparison_key, follow};
use crate::template::engine::arguments::Arguments;
use crate::template::engine::value::{
    self, Items, Missing, Outcome, Shape, View, fail, lock, view, wrong,
};
use crate::template::engine::{arithmetic, budget, chance, compare, print};

/// `first`, `last` or `random`.
pub fn pick(subject: &Value, name: &str) -> Outcome {
    let item = match (view(subject), name) {
        (View::Items(lazy @ Items { shape: Shape::Lazy, .. }), "first") => {
            let mut items = lazy.all();
            budget::spend(items.len())?;
            let first = (!items.is_empty()).then(|| items.remove(0));
            first.map(Ok).or_else(|| lock(&lazy.failure).take().map(Err)).transpose()?
        }
        (lazy @ View::Items(Items { shape: Shape::Lazy, .. }), _) => {
            return Err(fail(format!("`{name}` does not work on {}", lazy.noun())));
        }
        (View::Items(items), "first") => items.get(0),
        (View::Items(items), "last") => items.get(items.len().saturating_sub(1)),
        (View::Text(text), "first") => text.chars().next().map(Value::from),
        (View::Text(text), "last") => text.chars().next_back().map(Value::from),
        (_, "first") => value::iterate(subject)?.into_iter().next(),
        (_, "last") => value::iterate(subject)?.pop(),
        (View::Items(items), _) if items.len() > 0 => {
            items.get(chance::draw(|rng| rng.usize(..items.len())))
        }
        _ => value::iterate(subject).map(|items| chance::draw(|rng| rng.choice(items)))?,
    };
    Ok(item.unwrap_or_else(|| {
        Missing::because(format!("`{name}` found no item: there are none"), None)
    }))
}

pub fn reverse(subject: &Value) -> Outcome {
    let shape = match view(subject) {
        View::Text(text) => return value::text(text.chars().rev().collect::<String>()),
        View::Items(Items { shape: Shape::Lazy, .. }) => Shape::List,
        _ => Shape::Lazy,
    };
    value::sequence(shape, value::iterate(subject)?.into_iter().rev().collect(), None)
}

pub fn join(subject: &Value, arguments: &Arguments) -> Outcome {
    let separator = arguments.get("d").map_or(Ok("".into()), print::text)?;
    print::join(&followed(subject, arguments)?, &separator)
}

pub fn sum(subject: &Value, arguments: &Arguments) -> Outcome {
    let mut total = arguments.get("start").cloned().unwrap_or(0.into());
    if total.as_str().is_some() {
        return Err(fail("`sum` does not add up text; use `join`"));
    }
    // Since 3.12, Python makes up for what is rounded away (Neumaier's sum).
    let mut lost = 0.0;
    for item in followed(subject, arguments)? {
        if let (View::Float(a), View::Float(b)) = (view(&total), view(&item)) {
            let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
            lost += (large - (a + b)) + small;
        }
        total = arithmetic::binary(&total, "+", &item)?;
    }
    if lost == 0.0 || !lost.is_finite() {
        Ok(total)
    } else {
        arithmetic::binary(&total, "+", &lost.into())
    }
}

/// The first item that no other beats by `symbol`.
pub fn extreme(subject: &Value, symbol: &str, arguments: &Arguments) -> Outcome {
    let mut best: Option<(Value, Value)> = None;
    for item in value::iterate(subject)? {
        let key = comparison_key(&item, arguments.given("attribute"), arguments)?;
        if best.as_ref().map_or(Ok(true), |(best, _)| compare::holds(&key, symbol, best))? {
            best = Some((key, item));
        }
    }
    let none = || Missing::because("an empty list has no smallest or largest item", None);
    Ok(best.map_or_else(none, |(_, item)| item))
}

pub fn sort(subject: &Value, arguments: &Arguments) -> Outcome {
    let attribute = arguments.given("attribute");
    let paths = match attribute.and_then(Value::as_str) {
        Some(paths) => paths.split(',').map(|path| Some(path.into())).collect(),
        None => vec![attribute.cloned()],
    };
    let keys = |item: &Value| {
        paths.iter().map(|path| comparison_key(item, path.as_ref(), arguments)).collect()
    };
    value::list(compare::sort(value::iterate(subject)?, arguments.flag("reverse", false)?, keys)?)
}

pub fn sort_pairs(subject: &Value, arguments: &Arguments) -> Outcome {
    let View::Mapping(mapping) = view(subject) else {
        return Err(wrong(subject, |noun| format!("`dictsort` needs a mapping, not {noun}")));
    };
    let by_value = match arguments.text("by", "key")? {
        by @ ("key" | "value") => by == "value",
        _ => return Err(fail("`by` must be `key` or `value`")),
    };
    let sorted =
        compare::sort(mapping.pairs()?, arguments.flag("reverse", false)?, |(key, value)| {
            Ok(vec![comparison_key(if by_value { value } else { key }, None, arguments)?])
        })?;
    let pairs = sorted.into_iter().map(|(key, value)| value::tuple(vec![key, value]));
    value::list(pairs.collect::<Outcome<_>>()?)
}

pub fn group(subject: &Value, arguments: &Arguments) -> Outcome {
    let path = arguments.given("attribute");
    let key = |item: &Value| comparison_key(item, path, arguments);
    let mut groups: Vec<Vec<Value>> = Vec::new();
    for item in compare::sort(value::iterate(subject)?, false, |item| Ok(vec![key(item)?]))? {
        match groups.last_mut() {
            Some(group) if compare::equal(&key(&group[0])?, &key(&item)?)? => group.push(item),
            _ => groups.push(vec![item]),
        }
    }
    let named = groups.into_iter().map(|members| {
        let grouper = follow(&members[0], path, arguments.given("default"))?;
        value::sequence(Shape::Group, vec![grouper, value::list(members)?], None)
    });
    value::list(named.collect::<Outcome<_>>()?)
}

fn followed(subject: &Value, arguments: &Arguments) -> Outcome<Vec<Value>> {
    let path = arguments.given("attribute");
    value::iterate(subject)?.iter().map(|item| follow(item, path, None)).collect()
}
