//! Filters that give a generator.

use minijinja::Value;

use super::{comparison_key, follow};
use crate::template::engine::arguments::Arguments;
use crate::template::engine::value::{self, Outcome, Shape, View, fail, view, wrong};
use crate::template::engine::{budget, predicates};

pub fn map(subject: &Value, arguments: &Arguments) -> Outcome {
    let by_attribute = arguments.get("attribute").filter(|_| arguments.positional.is_empty());
    generate(or_empty(subject), |item| match by_attribute {
        Some(path) => follow(&item, Some(path), arguments.given("default")).map(Some),
        None => {
            let mut rest = arguments.clone();
            let name = take_first(&mut rest, "`map` needs the name of a filter, or `attribute=`")?;
            super::apply(value::expect_text(&name, "the name of a filter")?, &item, rest).map(Some)
        }
    })
}

/// `select`, `reject`, `selectattr` or `rejectattr`.
pub fn choose(subject: &Value, name: &str, arguments: &Arguments) -> Outcome {
    generate(or_empty(subject), |item| {
        let mut rest = arguments.clone();
        let path = name.ends_with("attr").then(|| take_first(&mut rest, "no attribute is named"));
        let tested = follow(&item, path.transpose()?.as_ref(), None)?;
        let passes = match take_first(&mut rest, "") {
            Ok(test) => {
                predicates::apply(value::expect_text(&test, "the name of a test")?, &tested, rest)?
            }
            Err(_) => value::is_true(&tested)?,
        };
        Ok((passes == name.starts_with("select")).then_some(item))
    })
}

pub fn unique(subject: &Value, arguments: &Arguments) -> Outcome {
    let seen = value::Mapping::default();
    generate(Some(subject), |item| {
        let key = comparison_key(&item, arguments.given("attribute"), arguments)?;
        let is_new = seen.get(&key)?.is_none();
        seen.insert(key, ().into())?;
        Ok(is_new.then_some(item))
    })
}

pub fn items(subject: &Value) -> Outcome {
    let pairs = match view(subject) {
        View::Mapping(mapping) => mapping.pairs()?,
        View::Missing(_) => Vec::new(),
        _ => return Err(wrong(subject, |noun| format!("`items` needs a mapping, not {noun}"))),
    };
    lazy(pairs.into_iter().map(|(key, value)| value::tuple(vec![key, value])))
}

pub fn batch(subject: &Value, arguments: &Arguments) -> Outcome {
    let (items, size) = (value::iterate(subject)?, arguments.size("linecount", 1)?);
    lazy(items.chunks(if size == 0 { usize::MAX } else { size }).map(|chunk| {
        let mut batch = chunk.to_vec();
        if let Some(fill) = arguments.given("fill_with").filter(|_| batch.len() < size) {
            budget::fits_items(size)?;
            batch.resize(size, fill.clone());
        }
        value::list(batch)
    }))
}

/// The `slice` filter.
pub fn share(subject: &Value, arguments: &Arguments) -> Outcome {
    let (items, count) = (value::iterate(subject)?, arguments.size("slices", 1)?);
    let each = items.len().checked_div(count).ok_or_else(|| fail("`slices` must be at least 1"))?;
    let longer = items.len() % count;
    let mut items = items.into_iter();
    lazy((0..count).map(|index| {
        let fill = arguments.given("fill_with").filter(|_| index >= longer).cloned();
        value::list(items.by_ref().take(each + usize::from(index < longer)).chain(fill).collect())
    }))
}

fn lazy(items: impl Iterator<Item = Outcome>) -> Outcome {
    value::sequence(Shape::Lazy, items.collect::<Outcome<_>>()?, None)
}

/// Stops at the first failure, and keeps it for whoever reads that far.
fn generate(
    subject: Option<&Value>,
    mut step: impl FnMut(Value) -> Outcome<Option<Value>>,
) -> Outcome {
    let read = subject.map_or(Ok((Vec::new(), None)), value::iterate_until_failure);
    let (source, earlier) = read.unwrap_or_else(|failure| (Vec::new(), Some(failure)));
    let mut items = Vec::new();
    let outcome = source.into_iter().try_for_each(|item| step(item).map(|made| items.extend(made)));
    value::sequence(Shape::Lazy, items, outcome.err().or(earlier))
}

/// `map` and `select` take anything false, even `none`, for an empty list.
fn or_empty(subject: &Value) -> Option<&Value> {
    value::is_true(subject).unwrap_or(true).then_some(subject)
}

fn take_first(arguments: &mut Arguments, complaint: &str) -> Outcome {
    if arguments.positional.is_empty() {
        Err(fail(complaint))
    } else {
        Ok(arguments.positional.remove(0))
    }
}
