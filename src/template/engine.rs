//! Rendering.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Variables;
use super::tree::Extent;

/// What a template can read. The engine asks only for the names that the template mentions.
pub trait Names {
    fn get(&self, name: &str) -> Option<Value>;
}

/// The text of the files that a template may include, by the name that it uses for them.
pub type Includes<'a> = BTreeMap<&'a str, &'a str>;

#[derive(Clone, Debug, PartialEq)]
pub struct RenderError {
    pub message: String,
    /// The failing expression, in the text as it was written.
    pub at: Option<Extent>,
    /// The include that `at` lies in, if not the template itself.
    pub include: Option<String>,
}

/// Renders templates, compiling each text once.
pub struct Engine {}

impl Engine {
    pub fn new(_variables: Variables) -> Self {
        todo!("template")
    }

    pub fn render(
        &self,
        _text: &str,
        _includes: &Includes,
        _names: &dyn Names,
    ) -> Result<String, RenderError> {
        todo!("template")
    }

    /// Judges a `when` in either form. For the bare form, `names` gives the flattened scope.
    pub fn holds(&self, _condition: &str, _names: &dyn Names) -> Result<bool, RenderError> {
        todo!("template")
    }
}
