//! Filters that give or take a number.

use minijinja::Value;

use crate::template::engine::arguments::Arguments;
use crate::template::engine::arithmetic::{self, checked};
use crate::template::engine::value::{self, Outcome, fail, view, wrong};
use crate::template::python;

pub fn to_float(subject: &Value) -> Option<f64> {
    subject.as_str().map_or_else(|| view(subject).approximate(), python::parse_float)
}

pub fn float(subject: &Value, arguments: &Arguments) -> Outcome {
    value::is_true(subject)?;
    let default = || arguments.get("default").cloned().unwrap_or(0.0.into());
    Ok(to_float(subject).map_or_else(default, Value::from))
}

pub fn int(subject: &Value, arguments: &Arguments) -> Outcome {
    value::is_true(subject)?;
    if matches!(view(subject), value::View::Special(special) if special.digits().is_some()) {
        return Ok(subject.clone());
    }
    let base = u32::try_from(arguments.int("base", 10)?).unwrap_or(u32::MAX);
    let exact =
        subject.as_str().map_or_else(|| view(subject).int(), |it| python::parse_int(it, base));
    match (exact, to_float(subject)) {
        (Some(number), _) => Ok(value::int(number)),
        (_, Some(number)) if number.is_finite() => arithmetic::truncate(number),
        _ => Ok(arguments.get("default").cloned().unwrap_or(0.into())),
    }
}

pub fn abs(subject: &Value) -> Outcome {
    match view(subject).int() {
        Some(number) => checked(number.checked_abs()),
        None => Ok(expect_number(subject, "abs")?.abs().into()),
    }
}

pub fn round(subject: &Value, arguments: &Arguments) -> Outcome {
    let number = expect_number(subject, "round")?;
    let precision = arguments.int("precision", 0)?.clamp(-300, 300) as i32;
    let scale = 10f64.powi(precision);
    // Adding zero drops the sign of -0.0, as Python's detour through a whole number does.
    Ok(match (arguments.text("method", "common")?, view(subject).int()) {
        ("ceil", _) => ((number * scale).ceil() / scale + 0.0).into(),
        ("floor", _) => ((number * scale).floor() / scale + 0.0).into(),
        ("common", Some(whole)) => checked(round_whole(whole, precision))?,
        ("common", _) if arguments.get("precision").is_some_and(Value::is_none) => {
            arithmetic::truncate(number.round_ties_even())?
        }
        ("common", _) => match usize::try_from(precision) {
            Ok(digits) => format!("{number:.digits$}").parse().unwrap_or(number).into(),
            Err(_) => {
                let unit = 10f64.powi(-precision);
                ((number / unit).round_ties_even() * unit).into()
            }
        },
        _ => return Err(fail("`method` must be `common`, `ceil` or `floor`")),
    })
}

fn round_whole(number: i128, precision: i32) -> Option<i128> {
    let Some(unit) = 10i128.checked_pow(precision.min(0).unsigned_abs()) else { return Some(0) };
    let (units, rest) = (number.div_euclid(unit), number.rem_euclid(unit));
    let goes_up = rest > unit - rest || rest == unit - rest && units % 2 != 0;
    (units + i128::from(goes_up)).checked_mul(unit)
}

pub fn file_size(subject: &Value, binary: bool) -> Outcome {
    let bytes = to_float(subject).map_or_else(|| expect_number(subject, "filesizeformat"), Ok)?;
    Ok(match bytes {
        1.0 => "1 Byte".into(),
        _ if bytes < if binary { 1024.0 } else { 1000.0 } => {
            format!("{} Bytes", bytes as i128).into()
        }
        _ => minijinja_contrib::filters::filesizeformat(bytes, Some(binary)).into(),
    })
}

fn expect_number(subject: &Value, filter: &str) -> Outcome<f64> {
    view(subject)
        .float()
        .ok_or_else(|| wrong(subject, |noun| format!("`{filter}` needs a number, not {noun}")))
}
