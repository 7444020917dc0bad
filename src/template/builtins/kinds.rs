//! Sets of the kinds of value that Python tells apart.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u16);

pub const NONE: Kinds = Kinds(1);
pub const BOOL: Kinds = Kinds(1 << 1);
pub const INT: Kinds = Kinds(1 << 2);
pub const FLOAT: Kinds = Kinds(1 << 3);
pub const TEXT: Kinds = Kinds(1 << 4);
pub const LIST: Kinds = Kinds(1 << 5);
pub const TUPLE: Kinds = Kinds(1 << 6);
pub const RANGE: Kinds = Kinds(1 << 7);
pub const VIEW: Kinds = Kinds(1 << 8);
pub const LAZY: Kinds = Kinds(1 << 9);
pub const MAPPING: Kinds = Kinds(1 << 10);

pub const ANY: Kinds = Kinds((1 << 11) - 1);
/// In Python a boolean is a whole number.
pub const WHOLE: Kinds = BOOL.or(INT);
pub const NUMBER: Kinds = WHOLE.or(FLOAT);
/// What has positions.
pub const INDEXED: Kinds = TEXT.or(LIST).or(TUPLE).or(RANGE);
pub const SIZED: Kinds = INDEXED.or(VIEW).or(MAPPING);
pub const ITERABLE: Kinds = SIZED.or(LAZY);
/// What a mapping can have as a key.
pub const KEY: Kinds = NONE.or(NUMBER).or(TEXT).or(TUPLE);
pub const JSON: Kinds = KEY.or(LIST).or(MAPPING);
/// For a parameter whose default `none` stands for.
pub const WHOLE_OR_NONE: Kinds = WHOLE.or(NONE);
pub const TEXT_OR_NONE: Kinds = TEXT.or(NONE);

impl Kinds {
    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// As in "a string or a tuple". It names only the kinds that an author would think of.
impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names = [
            (LIST, "a list", Kinds::default()),
            (TEXT, "a string", Kinds::default()),
            (FLOAT, "a number", Kinds::default()),
            (INT, "a whole number", FLOAT),
            (BOOL, "a boolean", INT),
            (MAPPING, "a mapping", Kinds::default()),
            (TUPLE, "a tuple", LIST),
            (RANGE, "a range", LIST),
            (VIEW, "a view of a mapping", LIST),
            (LAZY, "a lazy sequence", LIST),
            (NONE, "`none`", ANY.without(NONE)),
        ];
        let named: Vec<&str> = (names.into_iter())
            .filter(|&(kind, _, wider)| self.overlaps(kind) && !self.overlaps(wider))
            .map(|(_, name, _)| name)
            .collect();
        match named.split_last() {
            Some((last, others @ [_, ..])) => write!(f, "{} or {last}", others.join(", ")),
            _ => f.write_str(&named.concat()),
        }
    }
}
