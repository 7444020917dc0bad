//! What a plain scalar means.

/// The type of a scalar, with its value unless that is its text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// It has the form of a date or a time stamp, though perhaps not of a real one.
    Date,
    Text,
}

/// Types a plain scalar by YAML 1.2, or by 1.1 if `legacy`.
pub fn type_of(text: &str, legacy: bool) -> Type {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Type::Null,
        "true" | "True" | "TRUE" => Type::Bool(true),
        "false" | "False" | "FALSE" => Type::Bool(false),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" if legacy => Type::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" if legacy => Type::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Type::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Type::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Type::Float(f64::NEG_INFINITY),
        _ if !text.starts_with(|first| matches!(first, '0'..='9' | '+' | '-' | '.')) => Type::Text,
        _ => (with_radix(text, legacy).or_else(|| number(text)))
            .or_else(|| Moment::parse(text).map(|_| Type::Date))
            .unwrap_or(Type::Text),
    }
}

/// Reads a decimal number, which may have `_` between its digits.
pub fn number(text: &str) -> Option<Type> {
    if !text.bytes().all(|byte| byte.is_ascii_digit() || b"+-._eE".contains(&byte)) {
        return None;
    }
    let digits = text.replace('_', "");
    digits.parse().map(Type::Int).or_else(|_| digits.parse().map(Type::Float)).ok()
}

fn with_radix(text: &str, legacy: bool) -> Option<Type> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2)? {
        ("0x", digits) => (16, digits),
        ("0o", digits) => (8, digits),
        ("0b", digits) => (2, digits),
        _ if legacy && unsigned.starts_with('0') => (8, unsigned),
        _ => return None,
    };
    let digits = Some(digits.replace('_', "")).filter(|digits| !digits.starts_with(['+', '-']))?;
    let value = i64::from_str_radix(&digits, radix).ok()?;
    Some(Type::Int(if text.starts_with('-') { -value } else { value }))
}

/// The ISO form of a scalar of type `Date`; `None` if there is no such day or time.
pub fn iso_date(text: &str) -> Option<String> {
    let Moment { date: [year, month, day], time } = Moment::parse(text)?;
    let days = match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => return None,
    };
    if year == 0 || !(1..=days).contains(&day) {
        return None;
    }
    let date = format!("{year:04}-{month:02}-{day:02}");
    let Some(([hour, minute, second], rest)) = time else { return Some(date) };
    (hour < 24 && minute < 60 && second < 60)
        .then(|| format!("{date}T{hour:02}:{minute:02}:{second:02}{rest}"))
}

struct Moment {
    date: [u32; 3],
    /// The clock, and then the fraction and the zone in ISO form.
    time: Option<([u32; 3], String)>,
}

impl Moment {
    fn parse(text: &str) -> Option<Self> {
        let rest = &mut { text };
        let date = [digits(rest, "", 4, 4)?, digits(rest, "-", 1, 2)?, digits(rest, "-", 1, 2)?];
        if rest.is_empty() {
            return (text.len() == "YYYY-MM-DD".len()).then_some(Self { date, time: None });
        }
        *rest = rest.strip_prefix(['T', 't', ' ', '\t'])?.trim_start();
        let clock = [digits(rest, "", 1, 2)?, digits(rest, ":", 2, 2)?, digits(rest, ":", 2, 2)?];

        let mut tail = String::new();
        if let Some(fraction) = rest.strip_prefix('.') {
            *rest = fraction.trim_start_matches(|c: char| c.is_ascii_digit());
            let micros = &fraction[..(fraction.len() - rest.len()).min(6)];
            if micros.contains(|digit| digit != '0') {
                tail = format!(".{micros:0<6}");
            }
        }
        *rest = rest.trim_start();
        match *rest {
            "" => {}
            "Z" => tail += "+00:00",
            _ => {
                let sign = if rest.starts_with('-') { "-" } else { "+" };
                let hours = digits(rest, sign, 1, 2)?;
                let minutes = if rest.is_empty() { 0 } else { digits(rest, ":", 2, 2)? };
                if !rest.is_empty() {
                    return None;
                }
                tail += &format!("{sign}{hours:02}:{minutes:02}");
            }
        }
        Some(Self { date, time: Some((clock, tail)) })
    }
}

/// Takes `lead` and then a number of `least` to `most` digits off the front of `text`.
fn digits(text: &mut &str, lead: &str, least: usize, most: usize) -> Option<u32> {
    let after = text.strip_prefix(lead)?;
    let (number, rest) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    (least..=most).contains(&number.len()).then(|| number.parse().ok())?
}
