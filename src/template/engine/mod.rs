//! Rendering.
//!
//! minijinja runs the control flow: branches, loops, scopes, macros and inheritance. Its values do
//! not behave as Python's, so `rewrite` first turns every operation into a call of one of `hooks`.

mod access;
mod arguments;
mod arithmetic;
mod budget;
mod compare;
mod filters;
mod format;
mod functions;
mod hooks;
mod json;
mod methods;
mod objects;
mod predicates;
mod print;
mod program;
mod rewrite;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use minijinja::Environment;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::tree::Extent;
use super::{Variables, convert, is_jinja_condition, text, unix_lines};
use program::Program;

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
pub struct Engine {
    variables: Variables,
    environment: OnceLock<Environment<'static>>,
    /// One text may be compiled with different includes.
    templates: Mutex<FxHashMap<String, Vec<Arc<Program>>>>,
    conditions: Mutex<FxHashMap<String, Arc<Program>>>,
}

impl Engine {
    pub fn new(variables: Variables) -> Self {
        Self {
            variables,
            environment: OnceLock::new(),
            templates: Mutex::default(),
            conditions: Mutex::default(),
        }
    }

    pub fn render(
        &self,
        text: &str,
        includes: &Includes,
        names: &dyn Names,
    ) -> Result<String, RenderError> {
        if !text.contains('{') {
            return Ok(unix_lines(text).into_owned());
        }
        self.template(text, includes)?.run(names)
    }

    /// Judges a `when` in either form. For the bare form, `names` gives the flattened scope.
    pub fn holds(&self, condition: &str, names: &dyn Names) -> Result<bool, RenderError> {
        let program = match is_jinja_condition(condition) {
            true => self.template(condition, &Includes::new())?,
            false => self.condition(condition)?,
        };
        Ok(convert::condition(&program.run(names)?))
    }

    fn template(&self, text: &str, includes: &Includes) -> Result<Arc<Program>, RenderError> {
        let mut templates = value::lock(&self.templates);
        let mut known = templates.get(text).into_iter().flatten();
        if let Some(program) = known.find(|program| program.has_includes(includes)) {
            return Ok(program.clone());
        }
        let program = Program::template(self.environment(), text, includes, &self.variables)?;
        let program = Arc::new(program);
        templates.entry(text.to_owned()).or_default().push(program.clone());
        Ok(program)
    }

    fn condition(&self, written: &str) -> Result<Arc<Program>, RenderError> {
        let mut conditions = value::lock(&self.conditions);
        if let Some(program) = conditions.get(written) {
            return Ok(program.clone());
        }
        let bound = text::resolve(written, &self.variables);
        let program = Arc::new(Program::condition(self.environment(), written, &bound)?);
        conditions.insert(written.to_owned(), program.clone());
        Ok(program)
    }

    fn environment(&self) -> Environment<'static> {
        self.environment.get_or_init(hooks::environment).clone()
    }
}
