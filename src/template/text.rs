//! Text that may refer to `${VARIABLES}`.

use std::collections::HashMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    pub fn resolve(&self, _variables: &Variables) -> String {
        todo!("template")
    }
}

impl<'a> Reference<'a> {
    /// The outermost references in `text`, in order.
    pub fn all(_text: &'a str) -> Vec<Reference<'a>> {
        todo!("template")
    }

    /// Its value, or else the name of the variable that is missing.
    pub fn value(&self, _variables: &Variables) -> Result<String, &'a str> {
        todo!("template")
    }
}
