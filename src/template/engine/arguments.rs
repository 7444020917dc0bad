//! A call's arguments, matched to the parameters that the tables of builtins give.

use minijinja::Value;

use super::value::{self, Outcome, fail};
use crate::diagnostic::wording;
use crate::template::builtins::{self, Builtin, Parameter};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(Value, Value)>,
    parameters: &'static [Parameter],
}

impl Arguments {
    pub fn new(mut positional: Vec<Value>) -> Self {
        let named = positional.pop_if(|last| last.is_kwargs());
        let pairs = named.as_ref().and_then(|named| named.as_object()?.try_iter_pairs());
        Self { positional, keywords: pairs.into_iter().flatten().collect(), parameters: &[] }
    }

    /// Checks the arguments against the builtin of that name.
    pub fn for_builtin(self, table: &'static [Builtin], kind: &str, name: &str) -> Outcome<Self> {
        self.bind(builtins::find(table, name).ok_or_else(|| unknown(kind, name))?)
    }

    pub fn bind(mut self, builtin: &Builtin) -> Outcome<Self> {
        let Builtin { name, parameters, .. } = *builtin;
        self.parameters = parameters;
        if builtin.variadic {
            return Ok(self);
        }
        if self.positional.len() > parameters.len() {
            let most = wording::count(parameters.len(), "argument");
            return Err(fail(format!("`{name}` takes {most}, not {}", self.positional.len())));
        }
        for (keyword, _) in &self.keywords {
            match parameters.iter().position(|(parameter, _)| keyword.as_str() == Some(parameter)) {
                None => return Err(fail(format!("`{name}` has no argument named `{keyword}`"))),
                Some(index) if index < self.positional.len() => {
                    return Err(fail(format!("`{name}` is given `{keyword}` twice")));
                }
                Some(_) => {}
            }
        }
        match parameters[..builtin.required]
            .iter()
            .find(|(required, _)| self.get(required).is_none())
        {
            Some((absent, _)) => Err(fail(format!("`{name}` needs the argument `{absent}`"))),
            None => Ok(self),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        let index = self.parameters.iter().position(|(parameter, _)| *parameter == name);
        index.and_then(|index| self.positional.get(index)).or_else(|| {
            self.keywords.iter().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
        })
    }

    /// The argument, or `none`.
    pub fn value(&self, name: &str) -> Value {
        self.get(name).cloned().unwrap_or_else(|| ().into())
    }

    /// The argument, unless it is absent or `none`.
    pub fn given(&self, name: &str) -> Option<&Value> {
        self.get(name).filter(|value| !value.is_none())
    }

    pub fn flag(&self, name: &str, default: bool) -> Outcome<bool> {
        self.get(name).map_or(Ok(default), value::is_true)
    }

    pub fn int(&self, name: &str, default: i64) -> Outcome<i64> {
        let read = |given| value::expect_int(given, &format!("`{name}`"));
        self.given(name).map_or(Ok(default), read)
    }

    /// A whole number, of which a negative one means the same as 0.
    pub fn size(&self, name: &str, default: i64) -> Outcome<usize> {
        Ok(usize::try_from(self.int(name, default)?).unwrap_or(0))
    }

    pub fn text<'a>(&'a self, name: &str, default: &'a str) -> Outcome<&'a str> {
        self.get(name).map_or(Ok(default), |given| value::expect_text(given, &format!("`{name}`")))
    }

    pub fn optional_text(&self, name: &str) -> Outcome<Option<&str>> {
        self.given(name).map(|_| self.text(name, "")).transpose()
    }
}

pub fn unknown(kind: &str, name: &str) -> minijinja::Error {
    fail(format!("there is no {kind} named `{name}`"))
}
