//! Text that may refer to `${VARIABLES}`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits;

/// Values of variables, by name.
pub type Variables = HashMap<String, String>;

/// Text in which `${NAME}` and `${NAME:-default}` are replaced when the workflow runs.
/// `${{` is plain text, and `$${` gives `${`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Text(pub String);

/// One `${NAME}` or `${NAME:-default}`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference<'a> {
    pub name: &'a str,
    /// It may hold references itself.
    pub default: Option<&'a str>,
    pub at: Range<usize>,
}

impl Text {
    /// The text itself, if no variable can change it.
    pub fn literal(&self) -> Option<&str> {
        (!self.0.contains("${")).then_some(&self.0)
    }

    /// The text with every variable replaced. `run` has refused to start if one is missing.
    pub fn resolve(&self, variables: &Variables) -> String {
        resolve(&self.0, variables).into_owned()
    }
}

impl<'a> Reference<'a> {
    /// The outermost references in `text`, in order.
    pub fn all(text: &'a str) -> Vec<Reference<'a>> {
        Marks::new(text)
            .filter_map(|mark| match mark {
                Mark::Reference(reference) => Some(reference),
                Mark::Escape(_) => None,
            })
            .collect()
    }

    /// Its value, or else the name of the variable that is missing.
    pub fn value(&self, variables: &Variables) -> Result<String, &'a str> {
        match variables.get(self.name) {
            Some(value) => Ok(value.clone()),
            None => replace(self.default.ok_or(self.name)?, |inner| inner.value(variables)),
        }
    }
}

/// `text` with its variables replaced. A missing one stays as it was written.
pub(super) fn resolve<'a>(text: &'a str, variables: &Variables) -> Cow<'a, str> {
    if !text.contains("${") {
        return Cow::Borrowed(text);
    }
    let Ok(resolved) = replace::<std::convert::Infallible>(text, |reference| {
        Ok(reference.value(variables).unwrap_or_else(|_| text[reference.at.clone()].to_owned()))
    });
    Cow::Owned(resolved)
}

fn replace<'a, E>(
    text: &'a str,
    value_of: impl Fn(&Reference<'a>) -> Result<String, E>,
) -> Result<String, E> {
    let mut replaced = String::with_capacity(text.len());
    let mut copied = 0;
    for mark in Marks::new(text) {
        replaced.push_str(&text[copied..mark.at().start]);
        match &mark {
            Mark::Reference(reference) => replaced.push_str(&value_of(reference)?),
            Mark::Escape(_) => replaced.push_str("${"),
        }
        copied = mark.at().end;
    }
    replaced.push_str(&text[copied..]);
    Ok(replaced)
}

pub(super) enum Mark<'a> {
    Reference(Reference<'a>),
    /// A `$${` that starts here.
    Escape(usize),
}

impl Mark<'_> {
    pub fn at(&self) -> Range<usize> {
        match self {
            Mark::Reference(reference) => reference.at.clone(),
            Mark::Escape(start) => *start..start + "$${".len(),
        }
    }
}

/// Finds references and escapes from left to right, in linear time whatever the text.
pub(super) struct Marks<'a> {
    text: &'a str,
    position: usize,
    /// The next `:` or `}`, remembered so that a run of `${` does not search for it again.
    name_end: usize,
    last_brace: Option<usize>,
}

impl<'a> Marks<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0, name_end: 0, last_brace: None }
    }

    /// The mark that the `{` at `brace` belongs to. Each call must be further on than the last.
    pub fn at_brace(&mut self, brace: usize) -> Option<Mark<'a>> {
        let text = self.text;
        let before = text[..brace].strip_suffix('$')?;
        if before.ends_with('$') {
            return Some(Mark::Escape(brace - 2));
        }
        let start = brace + 1;
        let last_brace = *self.last_brace.get_or_insert_with(|| text.rfind('}').unwrap_or(0));
        if start > last_brace || text[start..].starts_with(['{', '%', ':', '}']) {
            return None;
        }
        if self.name_end < start {
            self.name_end = start + text[start..].find([':', '}'])?;
        }
        let (name, rest) = (&text[start..self.name_end], &text[self.name_end..]);
        let default = match rest.strip_prefix(":-") {
            Some(rest) => Some(&rest[..balanced_end(rest).or_else(|| rest.find('}'))?]),
            None if rest.starts_with('}') => None,
            None => return None,
        };
        let end = self.name_end + default.map_or(0, |default| ":-".len() + default.len()) + 1;
        Some(Mark::Reference(Reference { name, default, at: before.len()..end }))
    }
}

impl<'a> Iterator for Marks<'a> {
    type Item = Mark<'a>;

    fn next(&mut self) -> Option<Mark<'a>> {
        loop {
            let dollar = self.position + self.text[self.position..].find('$')?;
            self.position = dollar + 1;
            if self.text[self.position..].starts_with('{')
                && let Some(mark) = self.at_brace(self.position)
            {
                self.position = mark.at().end;
                return Some(mark);
            }
        }
    }
}

/// The `}` that ends a default, past those of the references inside it.
fn balanced_end(default: &str) -> Option<usize> {
    let mut open = 0;
    for (index, brace) in default.match_indices(['{', '}']) {
        match brace {
            "}" if open == 0 => return Some(index),
            "}" => open -= 1,
            _ if open == limits::VARIABLE_DEPTH => return None,
            _ => open += usize::from(default[..index].ends_with('$')),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_replaced_once() {
        let variables = [("A", "aa"), ("E", ""), ("V", "${A}")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
        for (text, expected) in [
            ("${A}|${U:-d}|${E:-d}|${U:-http://h:1}", "aa|d||http://h:1"),
            ("$A ${} ${U:?x} ${A:1} ${A", "$A ${} ${U:?x} ${A:1} ${A"),
            ("${U:-${A}} ${A:-${U}} ${U:-${W:-x}y}", "aa aa xy"),
            ("$${A} ${{ A }} ${U:-$${A}}", "${A} ${{ A }} ${A}"),
            ("${V} ${U:-{#} ${U}", "${A} {# ${U}"),
        ] {
            assert_eq!(resolve(text, &variables), expected);
        }
    }

    #[test]
    fn the_missing_variable_is_named() {
        let references = Reference::all("é ${A:-x${B}} $${C}");
        assert_eq!(references, [Reference { name: "A", default: Some("x${B}"), at: 3..14 }]);
        assert_eq!(references[0].value(&Variables::new()), Err("B"));
    }
}
