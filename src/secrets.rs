//! Keeps the values of variables out of messages.

use std::cmp::Reverse;

use crate::template::{Reference, Text, Variables};

/// A value shorter than this, such as `1`, is hidden only where it stands as a word of its own.
const SHORT: usize = 6;

/// The least length of what may be a key.
const KEY: usize = 8;

/// Values to hide in text that others wrote, such as a program's stderr or the body of an HTTP error.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Each spelling of a value, the longest first, with what is shown in its place.
    spellings: Vec<(String, String)>,
}

impl Secrets {
    /// The text with its variables replaced. Their values are secret from now on, and shown as `${NAME}`.
    pub fn bind(&mut self, text: &Text, variables: &Variables) -> String {
        self.add_references(&text.0, variables);
        text.resolve(variables)
    }

    pub fn add(&mut self, value: &str, shown: &str) {
        let value = value.trim();
        let in_json = serde_json::Value::from(value).to_string();
        let in_url = reqwest::Url::parse_with_params("x:", [("", value)]).ok();
        let in_url = in_url.as_ref().and_then(|url| url.query()?.strip_prefix('='));
        let spellings = [value, &in_json[1..in_json.len() - 1]].into_iter().chain(in_url);
        // A server may quote just the key out of a header or an address.
        let parts = value.split(|c: char| c.is_whitespace() || "/?&=:@".contains(c));
        let keys = parts.filter(|part| {
            part.len() >= 2 * KEY || (part.len() >= KEY && part.contains(char::is_numeric))
        });
        for spelling in spellings.chain(value.lines().map(str::trim)).chain(keys) {
            if !spelling.is_empty() && self.spellings.iter().all(|(known, _)| known != spelling) {
                self.spellings.push((spelling.to_owned(), shown.to_owned()));
            }
        }
        self.spellings.sort_by_key(|(spelling, _)| Reverse(spelling.len()));
    }

    /// Only the values that could be keys, for text in which a common word must stay as it is.
    pub fn credentials(&self) -> Self {
        let mut keys = self.clone();
        keys.spellings
            .retain(|(value, _)| value.len() >= KEY && !value.contains(char::is_whitespace));
        keys
    }

    /// Cut a text short only after this: half a secret is not recognised.
    pub fn redact(&self, text: &str) -> String {
        let mut redacted = String::with_capacity(text.len());
        let mut at = 0;
        while let Some(next) = text[at..].chars().next() {
            let (length, shown) = match self.starting_at(text, at) {
                Some((spelling, shown)) => (spelling.len(), shown.as_str()),
                None => (next.len_utf8(), &text[at..at + next.len_utf8()]),
            };
            redacted.push_str(shown);
            at += length;
        }
        redacted
    }

    fn starting_at(&self, text: &str, at: usize) -> Option<&(String, String)> {
        let (before, rest) = text.split_at(at);
        self.spellings.iter().find(|(spelling, _)| {
            rest.strip_prefix(spelling).is_some_and(|after| {
                spelling.len() >= SHORT
                    || !(before.ends_with(char::is_alphanumeric)
                        || after.starts_with(char::is_alphanumeric))
            })
        })
    }

    fn add_references(&mut self, text: &str, variables: &Variables) {
        for Reference { name, default, .. } in Reference::all(text) {
            match variables.get(name) {
                Some(value) => self.add(value, &format!("${{{name}}}")),
                None => self.add_references(default.unwrap_or_default(), variables),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_hidden_however_they_are_spelt() {
        let variables = [("KEY", "s3\"cr/et"), ("LONG", "s3\"cr/et-2"), ("ON", "1"), ("NONE", "")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
        let mut secrets = Secrets::default();
        let text = Text("${KEY} ${UNSET:-${LONG}} ${ON}${NONE} ${UNSET:-public}".into());
        assert_eq!(secrets.bind(&text, &variables), "s3\"cr/et s3\"cr/et-2 1 public");
        assert_eq!(
            secrets.redact(r#"é s3"cr/et-2 xs3"cr/etx "s3\"cr/et" s3%22cr%2Fet on=1 401 public"#),
            r#"é ${LONG} x${KEY}x "${KEY}" ${KEY} on=${ON} 401 public"#
        );
    }
}
