//! The pieces from which a grammar is made.

use serde_json::Value;

use super::read::wire;
use crate::diagnostic::Level;
use crate::ir::Quoting;
use crate::source::{Span, Spanned};

/// A value in a mapping or a list.
#[derive(Clone, Debug)]
pub struct Entry<T> {
    /// `None` if it could not be read. That has been reported, or awaits a variable.
    pub value: Option<T>,
    /// The key, without quotes. In a list, the item.
    pub key: Span,
    /// The value, without quotes.
    pub span: Span,
    /// From the key to the end of the value.
    pub whole: Span,
    /// If the value is a mapping, the highest level at which one of its keys was skipped.
    pub skipped: Level,
}

/// A key of the grammar, given or not. Boxed, because most keys of a step are not given.
#[derive(Clone, Debug)]
pub struct Key<T, const REQUIRED: bool, const NULLABLE: bool>(pub Option<Box<Entry<T>>>);

/// If it is missing, that is reported and it holds an entry without a value.
pub type Required<T> = Key<T, true, false>;
pub type Optional<T> = Key<T, false, false>;
/// Null is the same as leaving it out.
pub type Nullable<T> = Key<T, false, true>;

pub type List<T> = Vec<Entry<T>>;

/// A mapping whose keys the author chooses.
#[derive(Clone, Debug)]
pub struct Map<T>(pub Vec<(String, Entry<T>)>);

/// Text that shapes the workflow, so its variables have been fixed.
#[derive(Clone, Debug)]
pub struct Name(pub String);

/// Text as it was written, with its `${VAR}` references.
#[derive(Clone, Debug)]
pub struct Text {
    pub text: String,
    /// The scalar with its quotes, or the whole of a `!file`.
    pub span: Span,
    pub quoting: Quoting,
    pub is_file: bool,
}

/// A whole number within bounds.
#[derive(Clone, Copy, Debug)]
pub struct Whole<const MIN: u64, const MAX: u64 = { u64::MAX }>(pub u64);

/// A number within bounds.
#[derive(Clone, Copy, Debug)]
pub struct Real<const MIN: u64, const MAX: u64 = { u64::MAX }>(pub f64);

/// `Special` if the value passes the test that `WHEN` names.
#[derive(Clone, Debug)]
pub enum Either<A, B, const WHEN: usize> {
    Usual(A),
    Special(B),
}

pub type OrMapping<A, B> = Either<A, B, { wire::IS_MAPPING }>;
pub type OrScalar<A, B> = Either<A, B, { wire::IS_SCALAR }>;
pub type OrName<A> = Either<A, Name, { wire::IS_TEXT }>;
pub type OrText<A> = Either<A, Text, { wire::IS_TEXT }>;
pub type OrTemplate<A> = Either<A, Text, { wire::IS_TEMPLATE }>;

/// Any value, with spans. A `!file` in it is text.
pub type Data = OrText<Structure>;

#[derive(Clone, Debug)]
pub enum Structure {
    /// Null, a boolean or a number.
    Scalar(Value),
    List(List<Data>),
    Map(Map<Data>),
}

impl<T> Entry<T> {
    /// The value, with the span of the value alone.
    pub fn spanned(self) -> Option<Spanned<T>> {
        Some(Spanned::new(self.value?, self.span))
    }
}

impl Entry<Name> {
    pub fn name(self) -> Option<Spanned<String>> {
        Some(self.spanned()?.map(|name| name.0))
    }
}

impl<T, const REQUIRED: bool, const NULLABLE: bool> Key<T, REQUIRED, NULLABLE> {
    pub fn entry(self) -> Option<Entry<T>> {
        self.0.map(|entry| *entry)
    }

    pub fn value(self) -> Option<T> {
        self.0?.value
    }

    pub fn get(&self) -> Option<&T> {
        self.0.as_ref()?.value.as_ref()
    }

    /// Where the key is, if it was given.
    pub fn key(&self) -> Option<Span> {
        self.0.as_ref().map(|entry| entry.key)
    }

    /// Whether it was given, or had to be, and yet has no value.
    pub fn is_unread(&self) -> bool {
        self.0.as_ref().is_some_and(|entry| entry.value.is_none())
    }

    /// Whether it is unread, or has a part that is.
    pub fn lacks(&self, part_is_unread: impl FnOnce(&T) -> bool) -> bool {
        self.is_unread() || self.get().is_some_and(part_is_unread)
    }

    /// The value, with the span of the value alone.
    pub fn spanned(self) -> Option<Spanned<T>> {
        self.entry()?.spanned()
    }

    /// The value, with a span that covers the key too.
    pub fn setting(self) -> Option<Spanned<T>> {
        let entry = self.entry()?;
        Some(Spanned::new(entry.value?, entry.whole))
    }

    /// The value, with the span of its key.
    pub fn keyed(self) -> Option<Spanned<T>> {
        let entry = self.entry()?;
        Some(Spanned::new(entry.value?, entry.key))
    }
}

impl<const MIN: u64, const MAX: u64, const NULLABLE: bool> Key<Whole<MIN, MAX>, false, NULLABLE> {
    /// As [`Key::setting`]. The bounds say which types can hold it.
    pub fn number<N: TryFrom<u64>>(self) -> Option<Spanned<N>> {
        let Spanned { value, span } = self.setting()?;
        Some(Spanned::new(value.0.try_into().ok()?, span))
    }
}

impl<const MIN: u64, const MAX: u64, const NULLABLE: bool> Key<Real<MIN, MAX>, false, NULLABLE> {
    /// As [`Key::setting`].
    pub fn number(self) -> Option<Spanned<f64>> {
        Some(self.setting()?.map(|number| number.0))
    }
}

impl<const REQUIRED: bool, const NULLABLE: bool> Key<Name, REQUIRED, NULLABLE> {
    pub fn name(self) -> Option<Spanned<String>> {
        self.entry()?.name()
    }
}

impl<T, const REQUIRED: bool, const NULLABLE: bool> Default for Key<T, REQUIRED, NULLABLE> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Default for Map<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Map<T> {
    pub fn has_unread(&self) -> bool {
        self.0.iter().any(|(_, entry)| entry.value.is_none())
    }

    /// The entries that could be read, each with its key.
    pub fn read(self) -> impl Iterator<Item = (Spanned<String>, Spanned<T>)> {
        (self.0.into_iter())
            .filter_map(|(name, entry)| Some((Spanned::new(name, entry.key), entry.spanned()?)))
    }
}
