//! Rendering.
//!
//! minijinja runs the control flow: branches, loops, scopes, macros and inheritance. Its values do
//! not behave as Python's, so `rewrite` first turns every operation into a call of one of `hooks`.

mod access;
mod arguments;
mod arithmetic;
mod budget;
mod chance;
mod compare;
mod containers;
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

use super::tree::Extent;
use super::{Variables, convert, is_jinja_condition, text, unix_lines};
use crate::data::Data;
use program::Program;

/// What a template can read. The engine asks only for the names that the template mentions.
pub trait Names {
    fn get(&self, name: &str) -> Option<Data>;

    /// What `random`, `rand()` and the like follow from.
    fn seed(&self) -> u64 {
        0
    }

    /// Called after a rendering that drew a random number.
    fn on_draw(&self) {}
}

impl Names for Data {
    fn get(&self, name: &str) -> Option<Data> {
        Data::get(self, name).cloned()
    }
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

/// Renders templates, keeping the compiled form of those that are used again.
pub struct Engine {
    variables: Variables,
    environment: OnceLock<Environment<'static>>,
    templates: Cache,
    conditions: Cache,
}

/// For each text seen, its programs: it may be used with different includes.
type Cache = Mutex<FxHashMap<String, Vec<Arc<Program>>>>;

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
        compiled(&self.templates, text, includes, || {
            Program::template(self.environment(), text, includes, &self.variables)
        })
    }

    fn condition(&self, written: &str) -> Result<Arc<Program>, RenderError> {
        compiled(&self.conditions, written, &Includes::new(), || {
            Program::condition(
                self.environment(),
                written,
                &text::resolve(written, &self.variables),
            )
        })
    }

    fn environment(&self) -> Environment<'static> {
        self.environment.get_or_init(hooks::environment).clone()
    }
}

/// Most texts are rendered once, and minijinja reserves some 12 KiB for even the smallest. Keeping
/// that costs more than compiling does, so a program is kept only from its second use.
fn compiled(
    cache: &Cache,
    text: &str,
    includes: &Includes,
    compile: impl FnOnce() -> Result<Program, RenderError>,
) -> Result<Arc<Program>, RenderError> {
    let mut cache = value::lock(cache);
    let Some(programs) = cache.get_mut(text) else {
        cache.insert(text.to_owned(), Vec::new());
        return compile().map(Arc::new);
    };
    if let Some(program) = programs.iter().find(|program| program.has_includes(includes)) {
        return Ok(program.clone());
    }
    let program = Arc::new(compile()?);
    programs.push(program.clone());
    Ok(program)
}
