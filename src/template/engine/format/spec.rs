//! One field's format, such as `>8,.2f`.

use minijinja::Value;

use crate::template::engine::budget;
use crate::template::engine::value::{Outcome, fail, view, wrong};
use crate::template::python;

/// More digits than any fraction has.
const MOST_DIGITS: usize = 2000;

#[derive(Clone, Copy)]
pub struct Spec {
    pub fill: char,
    pub align: Option<char>,
    pub sign: Option<char>,
    pub alternate: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

impl Spec {
    pub fn parse(written: &str) -> Outcome<Self> {
        const ALIGNS: &str = "<>=^";
        let mut characters = written.chars();
        let fill =
            characters.next().filter(|_| characters.as_str().starts_with(|it| ALIGNS.contains(it)));
        let rest = &mut if fill.is_some() { characters.as_str() } else { written };
        let align = take_any(rest, ALIGNS);
        let sign = take_any(rest, "+- ").filter(|&sign| sign != '-');
        let alternate = take_any(rest, "#").is_some();
        let zero = take_any(rest, "0");
        let spec = Self {
            fill: fill.or(zero).unwrap_or(' '),
            align,
            sign,
            alternate,
            width: take_number(rest)?.unwrap_or(0),
            grouping: take_any(rest, ",_"),
            precision: take_any(rest, ".").map(|_| take_number(rest)).transpose()?.flatten(),
            kind: take_any(rest, "bcdeEfFgGnosxX%"),
        };
        match rest.is_empty() {
            true => Ok(spec),
            false => Err(fail(format!("{} is not a format", python::excerpt(written)))),
        }
    }

    pub fn text(&self, text: &str) -> Outcome<String> {
        let kept: String = text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        self.pad("", &kept, '<')
    }

    pub fn number(&self, value: &Value) -> Outcome<String> {
        if self.precision.is_some_and(|precision| precision > MOST_DIGITS) {
            return Err(fail(format!("a number can have {MOST_DIGITS} digits at most")));
        }
        let (negative, prefix, digits) = match (self.kind, view(value).int(), view(value).float()) {
            (Some('c'), Some(code), _) => {
                let character = u32::try_from(code).ok().and_then(char::from_u32);
                let character = character.ok_or_else(|| fail("no character has that number"))?;
                return self.pad("", &character.to_string(), '>');
            }
            (None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X'), Some(number), _) => {
                let (prefix, digits) = self.whole(number.unsigned_abs());
                (number < 0, if self.alternate { prefix } else { "" }, digits)
            }
            (None | Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'n' | '%'), _, Some(number)) => {
                (number.is_sign_negative() && !number.is_nan(), "", self.fraction(number.abs()))
            }
            _ => return Err(wrong(value, |noun| format!("this format does not suit {noun}"))),
        };
        let sign = if negative { Some('-') } else { self.sign };
        let head = sign.map(String::from).unwrap_or_default() + prefix;
        let digits = self.grouped(digits, head.len());
        let default = if self.fill == '0' { '=' } else { '>' };
        match self.kind.is_some_and(char::is_uppercase) {
            true => self.pad(&head.to_uppercase(), &digits.to_uppercase(), default),
            false => self.pad(&head, &digits, default),
        }
    }

    fn whole(&self, size: u128) -> (&'static str, String) {
        let least = self.precision.unwrap_or(0);
        match self.kind {
            Some('b') => ("0b", format!("{size:0least$b}")),
            Some('o') => ("0o", format!("{size:0least$o}")),
            Some('x' | 'X') => ("0x", format!("{size:0least$x}")),
            _ => ("", format!("{size:0least$}")),
        }
    }

    fn fraction(&self, size: f64) -> String {
        let precision = self.precision.unwrap_or(6);
        let point = if self.alternate && precision == 0 { "." } else { "" };
        match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            Some('%') => format!("{:.precision$}{point}%", size * 100.0).to_lowercase(),
            _ if !size.is_finite() => python::float_text(size),
            Some('f') => format!("{size:.precision$}{point}"),
            Some('e') => {
                let (digits, exponent) = scientific(size, precision);
                format!("{digits}{point}e{exponent:+03}")
            }
            None if self.precision.is_none() => python::float_text(size),
            _ => self.general(size, precision.max(1)),
        }
    }

    /// `g`: so many significant digits, with an exponent only if it is needed.
    fn general(&self, size: f64, significant: usize) -> String {
        let (digits, exponent) = scientific(size, significant - 1);
        let tidy = |digits: String| match digits.contains('.') {
            true if !self.alternate => digits.trim_end_matches('0').trim_end_matches('.').into(),
            false if self.alternate => digits + ".",
            _ => digits,
        };
        // With no letter given, a point and a digit must always fit.
        let most = significant as i32 - i32::from(self.kind.is_none());
        if !(-4..most).contains(&exponent) {
            return format!("{}e{exponent:+03}", tidy(digits));
        }
        let plain = tidy(format!("{size:.*}", (significant as i32 - 1 - exponent) as usize));
        if self.kind.is_none() && !plain.contains('.') { plain + ".0" } else { plain }
    }

    fn grouped(&self, digits: String, head: usize) -> String {
        let Some(separator) = self.grouping else { return digits };
        let is_binary = matches!(self.kind, Some('b' | 'o' | 'x' | 'X'));
        let end = digits.find(|it: char| !is_binary && !it.is_ascii_digit());
        let (whole, tail) = digits.split_at(end.unwrap_or(digits.len()));
        // Zeros that pad the number are grouped like its digits.
        let is_padded = self.fill == '0' && matches!(self.align, None | Some('='));
        let least = if is_padded { self.width.saturating_sub(head + tail.len()) } else { 0 };
        let mut reversed = String::new();
        for (index, digit) in whole.chars().rev().chain(std::iter::repeat('0')).enumerate() {
            if index >= whole.len() && reversed.len() >= least {
                break;
            }
            if index > 0 && index % if is_binary { 4 } else { 3 } == 0 {
                reversed.push(separator);
            }
            reversed.push(digit);
        }
        reversed.chars().rev().chain(tail.chars()).collect()
    }

    fn pad(&self, head: &str, body: &str, default: char) -> Outcome<String> {
        budget::fits(self.width.saturating_mul(self.fill.len_utf8()))?;
        let room = self.width.saturating_sub(head.len() + body.chars().count());
        let fill = |count| self.fill.to_string().repeat(count);
        Ok(match self.align.unwrap_or(default) {
            '<' => [head, body, &fill(room)].concat(),
            '^' => [&fill(room / 2), head, body, &fill(room - room / 2)].concat(),
            '=' => [head, &fill(room), body].concat(),
            _ => [&fill(room), head, body].concat(),
        })
    }
}

fn scientific(size: f64, precision: usize) -> (String, i32) {
    let text = format!("{size:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.into(), exponent.parse().unwrap_or(0))
}

/// Takes the next character if it is one of `choices`.
pub fn take_any(rest: &mut &str, choices: &str) -> Option<char> {
    let next = rest.chars().next().filter(|&next| choices.contains(next))?;
    *rest = &rest[next.len_utf8()..];
    Some(next)
}

pub fn take_number(rest: &mut &str) -> Outcome<Option<usize>> {
    let digits: String = std::iter::from_fn(|| take_any(rest, "0123456789")).collect();
    let number = (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX));
    budget::fits(number.unwrap_or(0)).map(|()| number)
}
