//! Finds secrets in text, to mask them for people or to store references in their place.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt::Write;
use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::data::Data;
use crate::template::{Reference, Text, Variables};

/// A value shorter than this, such as `1`, is hidden only where it stands as a word of its own.
const SHORT: usize = 6;

/// The least length of what may be a key.
const KEY: usize = 8;

/// The least length of the start or the end of a secret that is hidden beside an ellipsis.
const FRAGMENT: usize = 4;

/// What is shown for a secret that is no variable's value.
pub const HIDDEN: &str = "********";

#[derive(Clone, Default)]
pub struct Secrets {
    secrets: Vec<Secret>,
}

#[derive(Clone)]
struct Secret {
    value: String,
    /// What stands in its place, such as `${TOKEN}`.
    shown: String,
    /// What is searched for.
    spellings: Vec<(Form, String)>,
}

/// How text is made from a secret.
#[derive(Clone, PartialEq)]
enum Form {
    Whole,
    /// As inside a JSON string.
    Json,
    /// As in a URL's query.
    Url,
    /// These bytes of it.
    Part(Range<usize>),
}

impl Secrets {
    /// The text with its variables replaced. Their values are secret from now on, and shown as `${NAME}`.
    pub fn bind(&mut self, text: &Text, variables: &Variables) -> String {
        self.add_references(&text.0, variables);
        text.resolve(variables)
    }

    pub fn add(&mut self, value: &str, shown: &str) {
        let value = value.trim();
        if value.is_empty() || self.secrets.iter().any(|it| it.value == value && it.shown == shown)
        {
            return;
        }
        // A server may quote just the key out of a header or an address.
        let words =
            value.split(|c: char| c.is_whitespace() || "/?&=:@".contains(c)).filter(|word| {
                word.len() >= 2 * KEY || (word.len() >= KEY && word.contains(char::is_numeric))
            });
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= KEY);
        let parts = lines.chain(words).map(|part| {
            let start = part.as_ptr().addr() - value.as_ptr().addr();
            Form::Part(start..start + part.len())
        });
        let mut spellings: Vec<(Form, String)> = Vec::new();
        for form in [Form::Whole, Form::Json, Form::Url].into_iter().chain(parts) {
            let text = form.of(value);
            if spellings.iter().all(|(_, known)| *known != text) {
                spellings.push((form, text));
            }
        }
        self.secrets.push(Secret { value: value.to_owned(), shown: shown.to_owned(), spellings });
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// Only the values that could be keys, for text in which a common word must stay as it is.
    pub fn credentials(&self) -> Self {
        let mut keys = self.clone();
        for secret in &mut keys.secrets {
            let is_key = |text: &str| text.len() >= KEY && !text.contains(char::is_whitespace);
            secret.spellings.retain(|(_, text)| is_key(text));
        }
        keys
    }

    pub fn redact(&self, text: &str) -> String {
        self.mask(text).unwrap_or_else(|| text.to_owned())
    }

    /// The text with its secrets hidden, if it has any.
    pub fn mask(&self, text: &str) -> Option<String> {
        let found = self.find(text);
        (!found.is_empty()).then(|| {
            splice(text, found, String::push_str, |out, secret, _| out.push_str(&secret.shown))
        })
    }

    /// The text with `${NAME}` for each secret and `$$` for each `$`, which [`Self::restore`] undoes.
    pub fn to_references<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let found = self.find(text);
        if found.is_empty() && !text.contains('$') {
            return text.into();
        }
        let escape = |out: &mut String, plain: &str| {
            for piece in plain.split_inclusive('$') {
                out.extend([piece, if piece.ends_with('$') { "$" } else { "" }]);
            }
        };
        let refer = |out: &mut String, secret: &Secret, form: &Form| {
            let _ = write!(out, "${{{}{}}}", secret.name(), form.suffix());
        };
        splice(text, found, escape, refer).into()
    }

    /// Puts values back: a variable's from `variables`, any other from what is known now.
    /// `on_variable` hears of each variable. One that is not set stays a reference.
    pub fn restore(&self, text: &str, variables: &Variables, on_variable: &dyn Fn(&str)) -> String {
        let (mut restored, mut rest) = (String::with_capacity(text.len()), text);
        while let Some((plain, after)) = rest.split_once('$') {
            restored.push_str(plain);
            let Some((reference, after)) =
                after.strip_prefix('{').and_then(|it| it.split_once('}'))
            else {
                restored.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let (name, form) = reference.split_once('|').unwrap_or((reference, ""));
            let known = || self.secrets.iter().find(|it| it.digest() == name).map(|it| &it.value);
            restored += &match variables.get(name).or_else(known) {
                Some(value) => Form::read(form).of(value.trim()),
                None if name.starts_with('#') => HIDDEN.to_owned(),
                None => format!("${{{name}}}"),
            };
            if !name.starts_with('#') {
                on_variable(name);
            }
            rest = after;
        }
        restored + rest
    }

    /// From left to right, the longer first. They may overlap.
    fn find(&self, text: &str) -> Vec<(Range<usize>, &Secret, Form)> {
        let mut found = Vec::new();
        for secret in &self.secrets {
            for (form, spelling) in secret.spellings.iter().filter(|it| it.1.len() <= text.len()) {
                let places = text.match_indices(spelling).map(|(at, _)| at..at + spelling.len());
                let counts = |at: &Range<usize>| at.len() >= SHORT || is_word(text, at);
                found.extend(places.filter(counts).map(|at| (at, secret, form.clone())));
            }
        }
        if !self.is_empty() {
            for (at, mark) in text.match_indices('…') {
                let fragments = |secret| fragments(secret, text, at..at + mark.len());
                found.extend(self.secrets.iter().flat_map(fragments));
            }
        }
        found.sort_by_key(|(at, ..)| (at.start, Reverse(at.end)));
        found
    }

    pub fn add_references(&mut self, text: &str, variables: &Variables) {
        for Reference { name, default, .. } in Reference::all(text) {
            match variables.get(name) {
                Some(value) => self.add(value, &format!("${{{name}}}")),
                None => self.add_references(default.unwrap_or_default(), variables),
            }
        }
    }
}

impl Secret {
    /// How stored text refers to it.
    fn name(&self) -> Cow<'_, str> {
        let variable = self.shown.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        variable.map_or_else(|| self.digest().into(), Cow::from)
    }

    fn digest(&self) -> String {
        let digest = Sha256::digest(&self.value);
        format!("#{:08x}", u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]))
    }
}

impl Form {
    fn of(&self, value: &str) -> String {
        match self {
            Self::Whole => value.to_owned(),
            Self::Json => {
                let quoted = Data::from(value).to_json(None);
                quoted[1..quoted.len() - 1].to_owned()
            }
            Self::Url => (reqwest::Url::parse_with_params("x:", [("", value)]).ok())
                .and_then(|url| Some(url.query()?.strip_prefix('=')?.to_owned()))
                .unwrap_or_else(|| value.to_owned()),
            // A new value of the variable may be shorter.
            Self::Part(range) => value.get(range.clone()).unwrap_or(value).to_owned(),
        }
    }

    fn suffix(&self) -> String {
        match self {
            Self::Whole => String::new(),
            Self::Json => "|json".to_owned(),
            Self::Url => "|url".to_owned(),
            Self::Part(range) => format!("|{range:?}"),
        }
    }

    fn read(name: &str) -> Self {
        let range = |(start, end): (&str, &str)| Some(start.parse().ok()?..end.parse().ok()?);
        match name {
            "json" => Self::Json,
            "url" => Self::Url,
            _ => name.split_once("..").and_then(range).map_or(Self::Whole, Self::Part),
        }
    }
}

/// Messages shorten long text with an ellipsis, which may fall in the middle of a secret.
fn fragments<'s>(
    secret: &'s Secret,
    text: &str,
    mark: Range<usize>,
) -> impl Iterator<Item = (Range<usize>, &'s Secret, Form)> + use<'s> {
    let (value, before, after) = (&secret.value, &text[..mark.start], &text[mark.end..]);
    let lengths = || (FRAGMENT..value.len()).rev();
    let start = lengths().find(|&n| value.get(..n).is_some_and(|start| before.ends_with(start)));
    let end =
        lengths().find(|&n| value.get(value.len() - n..).is_some_and(|end| after.starts_with(end)));
    let start = start.map(|n| (mark.start - n..mark.start, secret, Form::Part(0..n)));
    let end =
        end.map(|n| (mark.end..mark.end + n, secret, Form::Part(value.len() - n..value.len())));
    start.into_iter().chain(end)
}

fn is_word(text: &str, at: &Range<usize>) -> bool {
    !text[..at.start].ends_with(char::is_alphanumeric)
        && !text[at.end..].starts_with(char::is_alphanumeric)
}

fn splice(
    text: &str,
    found: Vec<(Range<usize>, &Secret, Form)>,
    write_plain: impl Fn(&mut String, &str),
    write_secret: impl Fn(&mut String, &Secret, &Form),
) -> String {
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    for (at, secret, form) in found {
        if at.start >= copied {
            write_plain(&mut out, &text[copied..at.start]);
            write_secret(&mut out, secret, &form);
            copied = at.end;
        }
    }
    write_plain(&mut out, &text[copied..]);
    out
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn variables() -> Variables {
        [("KEY", "s3\"cr/et"), ("LONG", "s3\"cr/et-2"), ("ON", "1"), ("NONE", "")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into()
    }

    #[test]
    fn values_are_hidden_however_they_are_spelt() {
        let mut secrets = Secrets::default();
        let text = Text("${KEY} ${UNSET:-${LONG}} ${ON}${NONE} ${UNSET:-public}".into());
        assert_eq!(secrets.bind(&text, &variables()), "s3\"cr/et s3\"cr/et-2 1 public");
        assert_eq!(
            secrets.redact(r#"é s3"cr/et-2 xs3"cr/etx "s3\"cr/et" s3%22cr%2Fet on=1 401 public"#),
            r#"é ${LONG} x${KEY}x "${KEY}" ${KEY} on=${ON} 401 public"#
        );
    }

    #[test]
    fn a_secret_that_a_message_cuts_short_is_hidden() {
        let mut secrets = Secrets::default();
        secrets.add("k7Qp2mXw9z", "${TOKEN}");
        assert_eq!(secrets.redact("a k7Qp2m… and …mXw9z, k7…"), "a ${TOKEN}… and …${TOKEN}, k7…");
    }

    #[test]
    fn a_reference_takes_the_value_that_the_variable_has_now() {
        let mut secrets = Secrets::default();
        secrets.add("old-value", "${KEY}");
        secrets.add("a-literal", HIDDEN);
        let stored = secrets.to_references("$old-value ${KEY} a-literal");
        let restore = |known: &Secrets| known.restore(&stored, &variables(), &|_| ());
        assert_eq!(restore(&secrets), "$s3\"cr/et ${KEY} a-literal");
        assert_eq!(restore(&Secrets::default()), "$s3\"cr/et ${KEY} ********");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn stored_text_has_no_secret_and_is_restored(
            pieces in prop::collection::vec(prop::sample::select(
                &["$", "{", "}", "|", "KEY", "…", "é", "s3\"cr/et", "s3\\\"cr/et", "s3%22cr%2Fet", "s3\"c", "-2"][..]
            ), 0..12)
        ) {
            let (text, mut secrets) = (pieces.concat(), Secrets::default());
            secrets.add_references("${KEY}${LONG}", &variables());
            let stored = secrets.to_references(&text);
            prop_assert!(!stored.contains("cr/et"));
            prop_assert_eq!(secrets.restore(&stored, &variables(), &|_| ()), text);
        }
    }
}
