//! Python's two ways to fill in a pattern: `%` and `format`.

mod spec;

use minijinja::Value;

use super::value::{self, Items, Outcome, Shape, View, fail, view, wrong};
use super::{access, arithmetic, budget, print};
use crate::template::python;
use spec::{Spec, take_any, take_number};

/// `pattern % given`
pub fn percent(pattern: &str, given: &Value) -> Outcome {
    let is_tuple =
        matches!(view(given), View::Items(Items { shape: Shape::Tuple | Shape::Group, .. }));
    let mut values =
        if is_tuple { value::iterate(given)? } else { vec![given.clone()] }.into_iter();
    let (mut filled, mut rest) = (String::new(), pattern);
    while let Some((plain, field)) = rest.split_once('%') {
        filled.push_str(plain);
        rest = field;
        if take_any(&mut rest, "%").is_some() {
            filled.push('%');
            continue;
        }
        if let Some((key, after)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            values = vec![required(given, &key.into())?].into_iter();
            rest = after;
        }
        let mut next =
            || values.next().ok_or_else(|| fail("there are more `%` fields than values"));
        let spec = percent_spec(&mut rest, &mut next)?;
        filled.push_str(&percent_field(spec, &next()?)?);
        budget::fits(filled.len())?;
    }
    // Python does not mind if whatever can be indexed goes unused.
    let may_go_unused = !is_tuple && matches!(view(given), View::Mapping(_) | View::Items(_));
    if values.next().is_some() && !may_go_unused {
        return Err(fail("there are more values than `%` fields"));
    }
    value::text(filled + rest)
}

fn percent_spec(rest: &mut &str, next: &mut dyn FnMut() -> Outcome) -> Outcome<Spec> {
    let flags: String = std::iter::from_fn(|| take_any(rest, "-+ #0")).collect();
    let mut size = |rest: &mut &str| match take_any(rest, "*") {
        Some(_) => value::expect_int(&next()?, "a width"),
        None => Ok(take_number(rest)?.unwrap_or(0) as i64),
    };
    let width = size(rest)?;
    let precision = take_any(rest, ".").map(|_| size(rest)).transpose()?;
    take_any(rest, "hlL");
    let kind = take_any(rest, "diouxXeEfFgGcrsa")
        .ok_or_else(|| fail("a `%` must be followed by a letter such as `s`, or be doubled"))?;
    let to_left = flags.contains('-') || width < 0;
    let zeros = flags.contains('0') && !to_left && !"crsa".contains(kind);
    Ok(Spec {
        fill: if zeros { '0' } else { ' ' },
        align: Some(if to_left {
            '<'
        } else if zeros {
            '='
        } else {
            '>'
        }),
        sign: ['+', ' '].into_iter().find(|&sign| flags.contains(sign)),
        alternate: flags.contains('#'),
        width: width.unsigned_abs() as usize,
        grouping: None,
        precision: precision.map(|precision| precision.max(0) as usize),
        kind: Some(kind),
    })
}

fn percent_field(spec: Spec, value: &Value) -> Outcome<String> {
    match (spec.kind, view(value)) {
        (Some(conversion @ ('r' | 's' | 'a')), _) => spec.text(&converted(value, conversion)?),
        (Some('c'), View::Text(text)) if text.chars().count() == 1 => spec.text(text),
        (Some('d' | 'i' | 'u'), View::Float(number)) => {
            percent_field(spec, &arithmetic::truncate(number)?)
        }
        (Some('d' | 'i' | 'u'), _) => Spec { kind: Some('d'), ..spec }.number(value),
        _ => spec.number(value),
    }
}

fn converted(value: &Value, conversion: char) -> Outcome<String> {
    let ascii = |it: char| if it.is_ascii() { it.into() } else { python::escape(it) };
    match conversion {
        's' => Ok(print::text(value)?.into_owned()),
        'r' => print::repr(value),
        _ => Ok(print::repr(value)?.chars().map(ascii).collect()),
    }
}

fn required(base: &Value, key: &Value) -> Outcome {
    access::item(base, key)?
        .ok_or_else(|| fail(format!("there is no value for the field {}", print::excerpt(key))))
}

/// `pattern.format(*positional, **named)`
pub fn braces(pattern: &str, positional: &[Value], named: &Value) -> Outcome {
    value::text(Fields { positional, named, next: 0 }.fill(pattern, false)?)
}

struct Fields<'a> {
    positional: &'a [Value],
    named: &'a Value,
    /// The value that the next `{}` takes.
    next: usize,
}

impl Fields<'_> {
    fn fill(&mut self, mut rest: &str, is_spec: bool) -> Outcome<String> {
        let unpaired = || fail("a brace in the pattern has no partner; double it to print it");
        let mut filled = String::new();
        while let Some(brace) = rest.find(['{', '}']) {
            filled.push_str(&rest[..brace]);
            rest = &rest[brace..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                filled.push_str(&rest[..1]);
                rest = &rest[2..];
                continue;
            }
            let mut open = 0;
            let closes = |character| {
                open += i32::from(character == '{') - i32::from(character == '}');
                open == 0
            };
            let end = rest.find(closes).filter(|_| rest.starts_with('{')).ok_or_else(unpaired)?;
            if is_spec && rest[1..end].contains('{') {
                return Err(fail("the fields of the pattern are nested too deeply"));
            }
            filled.push_str(&self.field(&rest[1..end])?);
            budget::fits(filled.len())?;
            rest = &rest[end + 1..];
        }
        Ok(filled + rest)
    }

    fn field(&mut self, field: &str) -> Outcome<String> {
        let (head, spec) = field.split_once(':').unwrap_or((field, ""));
        let value = match head.split_once('!') {
            None => self.value(head)?,
            Some((path, conversion)) => match conversion.parse() {
                Ok(conversion @ ('r' | 's' | 'a')) => {
                    converted(&self.value(path)?, conversion)?.into()
                }
                _ => return Err(fail("a `!` in a field must be followed by `r`, `s` or `a`")),
            },
        };
        if spec.is_empty() {
            return Ok(print::text(&value)?.into_owned());
        }
        let spec = Spec::parse(&self.fill(spec, true)?)?;
        let is_whole =
            view(&value).int().is_some() && spec.kind.is_none_or(|it| "bcdnoxX".contains(it));
        let is_plain = spec.sign.is_none() && spec.grouping.is_none() && !spec.alternate;
        match (value.as_str(), spec.kind) {
            (Some(text), None | Some('s')) if is_plain => spec.text(text),
            _ if is_whole && spec.precision.is_some() => {
                Err(fail("a whole number has no precision; add `f` to the format"))
            }
            _ => spec.number(&value),
        }
    }

    /// The value at a path such as `0`, `name` or `user[name]`.
    fn value(&mut self, path: &str) -> Outcome {
        let key = |text: &str| text.parse::<usize>().map_or_else(|_| text.into(), Value::from);
        let mut steps = path.split(['[', '.']);
        let first = match steps.next().unwrap_or_default() {
            "" => {
                self.next += 1;
                Value::from(self.next - 1)
            }
            first => key(first),
        };
        let start = match first.as_usize() {
            Some(index) => (self.positional.get(index).cloned())
                .ok_or_else(|| fail("there are more `{}` fields than values"))?,
            None => required(self.named, &first)?,
        };
        steps.try_fold(start, |base, step| match step.strip_suffix(']') {
            Some(index) => required(&base, &key(index)),
            None => access::attribute(&base, step).ok_or_else(|| {
                wrong(&base, |noun| format!("{noun} has no attribute `{step}`; write `[{step}]`"))
            }),
        })
    }
}
