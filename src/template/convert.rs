//! Every template yields text, and each destination reads that text in its own way.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use super::python;
use crate::data::{Data, ReadError};
use crate::yaml::{self, DataError};

const LONGEST_WAIT_SECONDS: f64 = 24.0 * 3600.0;

/// How a `set` step reads its rendered text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputType {
    /// As YAML, or as text if it is not YAML.
    #[default]
    Auto,
    /// Exactly as it is.
    String,
    /// As a whole number, or else a fraction.
    Number,
    /// As a whole number.
    Integer,
    /// As `true`, `1`, `yes`, `y` or `on`, or their opposites.
    Boolean,
    /// As a YAML list.
    List,
    /// As a YAML mapping.
    Dict,
}

/// The value of a `set` step.
pub fn set_data(text: &str, wanted: OutputType) -> Result<Data, String> {
    let trimmed = python::trim(text);
    let whole = || python::parse_int(trimmed, 10).map(Data::Int).or_else(|| Data::integer(trimmed));
    let (value, kind) = match wanted {
        OutputType::String => return Ok(text.into()),
        OutputType::Auto if trimmed.is_empty() => return Ok("".into()),
        OutputType::Auto => {
            let spells_null = matches!(trimmed, "null" | "Null" | "NULL" | "~");
            let value = data(text)?.filter(|value| spells_null || *value != Data::Null);
            return Ok(value.unwrap_or_else(|| text.into()));
        }
        OutputType::Integer => (whole(), "a whole number"),
        OutputType::Number => {
            (whole().or_else(|| Some(Value::from(fraction(trimmed)?).into())), "a number")
        }
        OutputType::Boolean => (boolean(trimmed).map(Data::Bool), "true or false"),
        OutputType::List => (data(text)?.filter(|value| value.as_list().is_some()), "a list"),
        OutputType::Dict => (data(text)?.filter(|value| value.as_map().is_some()), "a mapping"),
    };
    value.ok_or_else(|| format!("{} is not {kind}", python::excerpt(text)))
}

/// The same as strict JSON, which has no whole numbers past 64 bits.
pub fn set_value(text: &str, wanted: OutputType) -> Result<Value, String> {
    match set_data(text, wanted)? {
        value if wanted == OutputType::Integer && !value.is_strict_json() => {
            Err(format!("{} is too large a number", python::excerpt(text)))
        }
        value => Ok(value.to_value()),
    }
}

/// An `input_mapping` entry. The only error is JSON that is too deep.
pub fn mapped_input(text: &str) -> Result<Data, ReadError> {
    Ok(json(text)?.unwrap_or_else(|| text.into()))
}

/// An entry of the workflow's result. The only error is JSON that is too deep.
pub fn result_value(text: &str) -> Result<Data, ReadError> {
    Ok(match python::trim(text) {
        "True" | "true" => Data::Bool(true),
        "False" | "false" => Data::Bool(false),
        "None" | "null" => Data::Null,
        trimmed => json_or_number(trimmed, &['{', '[', '"'])?.unwrap_or_else(|| text.into()),
    })
}

/// For a place that is declared `string`: `value`, which was read from `text`, unless it is a number.
/// The version `2.10` must not become `2.1`.
pub fn keeping_text(value: Data, text: &str) -> Data {
    if value.is_number() { text.into() } else { value }
}

/// An input from the command line that has no declared type.
pub fn undeclared_input(text: &str) -> Result<Data, ReadError> {
    let text = python::trim(text);
    Ok(match text.to_ascii_lowercase().as_str() {
        "true" => Data::Bool(true),
        "false" => Data::Bool(false),
        "null" => Data::Null,
        _ => json_or_number(text, &['{', '['])?.unwrap_or_else(|| text.into()),
    })
}

/// The value of `text`, if it is JSON.
pub fn json(text: &str) -> Result<Option<Data>, ReadError> {
    match Data::parse(text) {
        Err(ReadError::Syntax(_)) => Ok(None),
        read => read.map(Some),
    }
}

/// A whole number, or with a `.` a fraction, as Python spells them.
/// One that 64 bits cannot hold is not taken for a number, so that no digit is lost.
pub fn number(text: &str) -> Option<Number> {
    if text.contains('.') { fraction(text) } else { integer(text) }
}

/// A Jinja `when`.
pub fn condition(text: &str) -> bool {
    let text = python::trim(text);
    !["false", "0", "no", ""].iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// A `wait` step's duration in seconds, within its bounds.
pub fn duration(text: &str) -> Result<f64, String> {
    let trimmed = python::trim(text);
    let (amount, unit) = [("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((trimmed.strip_suffix(suffix)?.trim_end(), unit)))
        .unwrap_or((trimmed, 1.0));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let shown = python::excerpt(trimmed);
    match amount.parse::<f64>().ok().filter(|_| amount.splitn(2, '.').all(is_digits)) {
        None => Err(format!("{shown} is not a duration such as `30s`, `500ms`, `5m` or `1h`")),
        Some(0.0) => Err(format!("a wait must be longer than zero, but this one is {shown}")),
        Some(amount) if amount * unit > LONGEST_WAIT_SECONDS => {
            Err(format!("a wait can be 24 hours at most, but this one is {shown}"))
        }
        Some(amount) => Ok(amount * unit),
    }
}

fn data(text: &str) -> Result<Option<Data>, String> {
    // The reference's parser refuses bare tabs, so a table from a script keeps its lines there.
    match yaml::to_data_refusing_tabs(text) {
        Ok(value) => Ok(Some(value)),
        Err(DataError::NotYaml) => Ok(None),
        Err(DataError::NotJson(reason)) => {
            Err(format!("{} is read as YAML, and {reason}", python::excerpt(text)))
        }
    }
}

fn json_or_number(text: &str, json_starts: &[char]) -> Result<Option<Data>, ReadError> {
    match text.starts_with(json_starts) {
        true => json(text),
        false => Ok(number(text).map(|it| Value::from(it).into()).or_else(|| Data::integer(text))),
    }
}

fn integer(text: &str) -> Option<Number> {
    Number::from_i128(python::parse_int(text, 10)?)
}

fn fraction(text: &str) -> Option<Number> {
    Number::from_f64(python::parse_float(text)?)
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "y" | "on" => Some(true),
        "false" | "0" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_destination_reads_text_in_its_own_way() {
        // The text, then what an input, a mapping and the result make of it.
        for (text, expected) in [
            ("True", json!([true, "True", true])),
            ("TRUE", json!([true, "TRUE", "TRUE"])),
            ("None", json!(["None", "None", null])),
            ("007", json!([7, "007", 7])),
            (" -1_000 ", json!([-1000, " -1_000 ", -1000])),
            ("1.10", json!([1.1, 1.1, 1.1])),
            ("1e3", json!(["1e3", 1000.0, "1e3"])),
            ("\"q\"", json!(["\"q\"", "q", "q"])),
            (" ['a'] ", json!(["['a']", " ['a'] ", " ['a'] "])),
        ] {
            let read = [undeclared_input, mapped_input, result_value].map(|it| it(text).unwrap());
            let read = json!(read);
            assert_eq!(read, expected, "{text}");
        }
    }

    #[test]
    fn text_with_a_bare_tab_stays_as_it_is() {
        for text in ["a\tb\nc\td", "a:\t1", "1\t", "- 'a\tb'\t\n"] {
            assert_eq!(set_value(text, OutputType::Auto), Ok(json!(text)));
        }
        for text in ["{\n\t\"a\": \"x\\ty\"\n}", "a: 'x\ty' # one\ttwo", "a: |-\n  x\ty"] {
            assert_eq!(set_value(text, OutputType::Auto), Ok(json!({"a": "x\ty"})), "{text}");
        }
    }

    #[test]
    fn an_output_type_is_kept_to() {
        assert_eq!(set_value("1e3", OutputType::Number), Ok(json!(1000.0)));
        assert_eq!(set_value(" Off\n", OutputType::Boolean), Ok(json!(false)));
        assert_eq!(
            set_value("1.0", OutputType::Integer),
            Err("`1.0` is not a whole number".into())
        );
    }

    #[test]
    fn a_set_value_keeps_every_digit() {
        let big = "1234567890".repeat(5);
        let read = |text: &str, wanted| set_data(text, wanted).unwrap().to_json(None);
        assert_eq!(read(&big, OutputType::Number), big);
        assert_eq!(
            read(&format!("{{'id': {}}}", &big[..22]), OutputType::Auto),
            format!(r#"{{"id": {}}}"#, &big[..22])
        );
    }

    #[test]
    fn a_result_may_be_a_whole_number_of_any_size() {
        let big = "1234567890".repeat(5);
        assert_eq!(result_value(&big).unwrap().to_json(None), big);
    }

    #[test]
    fn durations_have_units_and_bounds() {
        let seconds = [" 2.5 m ", "500ms", "7", "24h"].map(|text| duration(text).unwrap());
        assert_eq!(seconds, [150.0, 0.5, 7.0, 86400.0]);
        for text in ["0s", "25h", "-1", "1e3", ".5", "5 days", ""] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
