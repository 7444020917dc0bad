//! Sample values that show every way in which a few tests can come out for a type.

use serde_json::{Value, json};

use super::term::json_number;
use super::{Logic, TermId, Test};
use crate::ir::{Bounds, Sequence, Type, ValueKind};
use crate::template::python;

/// Stands for any string that no test names.
pub const OTHER_TEXT: &str = "\u{0}other";

/// A value, or its absence.
pub type Sample = Option<Value>;

impl Logic<'_> {
    pub(super) fn samples(&self, term: TermId, tests: &[Test]) -> Vec<Sample> {
        let named = |test: &Test| match *test {
            Test::Equals(constant) => self.constant(constant).cloned(),
            Test::Less(bound) => Some(json_number(bound.get())),
            _ => None,
        };
        let named: Vec<Value> = tests.iter().filter_map(named).collect();
        let mut values = Vec::new();
        add_samples(&self[term].ty, &named, &mut values);
        values.into_iter().map(Some).chain(tests.contains(&Test::Defined).then_some(None)).collect()
    }

    pub(super) fn passes(&self, sample: Option<&Value>, test: Test) -> bool {
        sample.is_some_and(|value| match test {
            Test::Defined => true,
            Test::Truthy => python::is_true(value),
            Test::Is(kind) => ValueKind::of(value) == Some(kind),
            Test::Less(bound) => as_number(value).is_some_and(|number| number < bound.get()),
            Test::Equals(constant) => self.constant(constant).is_some_and(|constant| {
                constant == value
                    || as_number(value).is_some_and(|number| as_number(constant) == Some(number))
            }),
        })
    }
}

/// In Python, `True` is 1.
pub fn as_number(value: &Value) -> Option<f64> {
    value.as_f64().or(value.as_bool().map(f64::from))
}

fn add_samples(ty: &Type, named: &[Value], out: &mut Vec<Value>) {
    match ty {
        Type::Null => out.push(Value::Null),
        Type::Bool => out.extend([json!(true), json!(false)]),
        Type::Literal(value) => out.push((**value).clone()),
        Type::Number(bounds) => out.extend(numbers(*bounds, named).map(json_number)),
        Type::String => {
            out.extend(named.iter().filter(|value| value.is_string()).cloned());
            out.extend([json!(OTHER_TEXT), json!("")]);
        }
        Type::Sequence(Sequence::Lazy, _) => out.push(json!([null])),
        Type::Tuple(tuple) => {
            out.push(if tuple.items.is_empty() { json!([]) } else { json!([null]) })
        }
        Type::List(_) | Type::Sequence(..) => out.extend([json!([]), json!([null])]),
        Type::Object(object) => {
            out.extend(object.members.values().all(|member| !member.required).then(|| json!({})));
            out.extend(
                (object.rest.is_some() || !object.members.is_empty()).then(|| json!({"": null})),
            );
        }
        Type::Union(variants) => {
            variants.iter().for_each(|variant| add_samples(variant, named, out))
        }
        Type::Unknown | Type::Reread => {
            // The kinds that the tests name come first, as they make the best examples.
            let others = [
                ValueKind::Boolean,
                ValueKind::String,
                ValueKind::Number,
                ValueKind::Array,
                ValueKind::Object,
            ];
            let mut kinds: Vec<_> =
                named.iter().filter_map(ValueKind::of).take(1).chain(others).collect();
            kinds.dedup();
            kinds.into_iter().for_each(|kind| add_samples(&Type::of_kind(kind), named, out));
            out.push(Value::Null);
        }
    }
}

/// Each number that is named, and one from each stretch around them.
fn numbers(bounds: Bounds, named: &[Value]) -> impl Iterator<Item = f64> {
    let mut marks: Vec<f64> =
        named.iter().filter_map(as_number).chain([0.0, bounds.min, bounds.max]).collect();
    marks.retain(|mark| mark.is_finite());
    marks.sort_by(f64::total_cmp);
    let whole = marks.iter().flat_map(|mark| [mark.floor() + 1.0, mark.ceil() - 1.0]);
    let between = marks.windows(2).map(|pair| pair[0].midpoint(pair[1]));
    let mut numbers: Vec<f64> = marks.iter().copied().chain(whole).chain(between).collect();
    // Negative numbers make poor examples.
    numbers.sort_by_key(|number| *number < 0.0);
    numbers.into_iter().filter(move |&number| bounds.holds(number))
}
