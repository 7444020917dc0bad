//! The filters, tests, functions and methods that exist. The engine and the checker share these lists.

mod jinja;
mod methods;

pub use jinja::{BARE_FUNCTIONS, FILTERS, FUNCTIONS, TESTS};
pub use methods::{LIST_METHODS, MAP_METHODS, NUMBER_METHODS, TEXT_METHODS};

/// A filter, test, function or method.
#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    /// The names of its parameters, after the value that it is applied to.
    pub parameters: &'static [&'static str],
    /// How many of those must be given.
    pub required: usize,
    /// Whether it takes any further arguments.
    pub variadic: bool,
    pub returns: Returns,
    /// One line, for editors.
    pub summary: &'static str,
}

/// What a builtin gives, in terms of the value that it is applied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Text,
    Number,
    Bool,
    None,
    /// A value of the same type.
    Same,
    /// One of its items.
    Item,
    /// A list of its items.
    Items,
    /// A lazy sequence of its items: it has no length, and is always true.
    LazyItems,
    TextList,
    /// A list of something else.
    List,
    /// A lazy sequence of something else.
    LazyList,
    Map,
    Unknown,
}

pub fn find(table: &'static [Builtin], name: &str) -> Option<&'static Builtin> {
    table.iter().find(|builtin| builtin.name == name)
}

const fn fixed(
    name: &'static str,
    parameters: &'static [&'static str],
    required: usize,
    returns: Returns,
    summary: &'static str,
) -> Builtin {
    Builtin { name, parameters, required, variadic: false, returns, summary }
}

const fn variadic(
    name: &'static str,
    parameters: &'static [&'static str],
    required: usize,
    returns: Returns,
    summary: &'static str,
) -> Builtin {
    Builtin { name, parameters, required, variadic: true, returns, summary }
}
