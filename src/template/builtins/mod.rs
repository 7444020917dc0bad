//! The filters, tests, functions and methods that exist. The engine, the checker and
//! completion share these tables, and a test holds them to what the engine does.

mod jinja;
pub mod kinds;
mod methods;
#[cfg(test)]
mod tests;

pub use jinja::{BARE_FUNCTIONS, FILTERS, FUNCTIONS, TESTS};
pub use kinds::Kinds;
pub use methods::{LIST_METHODS, MAP_METHODS, NUMBER_METHODS, TEXT_METHODS, TUPLE_METHODS};

/// A filter, test, function or method.
#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    /// What it can be applied to. On anything else it fails.
    pub subject: Kinds,
    /// The name of each parameter, and what it takes.
    pub parameters: &'static [Parameter],
    /// How many of those must be given.
    pub required: usize,
    /// Whether it takes any further arguments.
    pub variadic: bool,
    pub returns: Returns,
    /// One line, for editors.
    pub summary: &'static str,
}

pub type Parameter = (&'static str, Kinds);

/// What a builtin gives, in terms of the value that it is applied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Text,
    Number,
    Integer,
    /// A whole number that is not negative.
    Count,
    Float,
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
    /// A tuple of three strings.
    TextTriple,
    /// A lazy sequence of something else.
    LazyList,
    /// A lazy sequence of lists of its items.
    LazyChunks,
    /// A string for a string, a list for a lazy sequence, and otherwise a lazy sequence.
    Reversed,
    /// A list of pairs, each a key and a list of its items.
    Groups,
    /// One key with its value; a list of those; a lazy sequence of them.
    Pair,
    Pairs,
    LazyPairs,
    /// Views of a mapping.
    KeyView,
    ValueView,
    PairView,
    Range,
    Map,
    Unknown,
}

impl Returns {
    /// What the result can be, whatever the subject.
    pub fn kinds(self) -> Kinds {
        use kinds::*;
        match self {
            Self::Text => TEXT,
            Self::Number => NUMBER,
            Self::Integer | Self::Count => INT,
            Self::Float => FLOAT,
            Self::Bool => BOOL,
            Self::None => NONE,
            Self::Items | Self::TextList | Self::Groups | Self::Pairs => LIST,
            Self::LazyItems | Self::LazyList | Self::LazyChunks | Self::LazyPairs => LAZY,
            Self::Reversed => TEXT.or(LIST).or(LAZY),
            Self::TextTriple | Self::Pair => TUPLE,
            Self::KeyView | Self::ValueView | Self::PairView => VIEW,
            Self::Range => RANGE,
            Self::Map => MAPPING,
            Self::Same | Self::Item | Self::Unknown => ANY,
        }
    }
}

impl Builtin {
    pub fn position(&self, parameter: &str) -> Option<usize> {
        self.parameters.iter().position(|(name, _)| *name == parameter)
    }

    /// What `parameter` must be, if it is of the right kind and still cannot be `value`.
    pub fn refuses(&self, parameter: &str, value: &serde_json::Value) -> Option<&'static str> {
        let is_none_of = |words: &[&str]| value.as_str().is_some_and(|text| !words.contains(&text));
        match (self.name, parameter) {
            ("round", "method") if is_none_of(&["common", "ceil", "floor"]) => {
                Some("`common`, `ceil` or `floor`")
            }
            ("dictsort", "by") if is_none_of(&["key", "value"]) => Some("`key` or `value`"),
            ("split" | "rsplit" | "partition" | "rpartition", "sep") if value == "" => {
                Some("one character or more")
            }
            ("range", "step") if value == 0 => Some("other than 0"),
            (_, "fillchar") if value.as_str().is_some_and(|text| text.chars().count() != 1) => {
                Some("one character")
            }
            _ => None,
        }
    }

    /// The same builtin, for these subjects only.
    const fn on(self, subject: Kinds) -> Self {
        Self { subject, ..self }
    }
}

pub fn find(table: &'static [Builtin], name: &str) -> Option<&'static Builtin> {
    table.iter().find(|builtin| builtin.name == name)
}

const fn fixed(
    name: &'static str,
    parameters: &'static [Parameter],
    required: usize,
    returns: Returns,
    summary: &'static str,
) -> Builtin {
    Builtin { name, subject: kinds::ANY, parameters, required, variadic: false, returns, summary }
}

const fn variadic(
    name: &'static str,
    parameters: &'static [Parameter],
    required: usize,
    returns: Returns,
    summary: &'static str,
) -> Builtin {
    Builtin { name, subject: kinds::ANY, parameters, required, variadic: true, returns, summary }
}
