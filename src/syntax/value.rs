//! The pieces from which a grammar is made.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::read::wire::{self, Parts};
use super::schema::REQUIRED_MARK;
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
    /// If the value is a mapping, the gravest level at which one of its keys was passed over.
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

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entry<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_newtype_struct(wire::ENTRY, Expect::<Self>(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Expect<Entry<T>> {
    type Value = Entry<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a value with its place")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Entry<T>, A::Error> {
        // The reader has reported the error, and a tree can be read on after one.
        let value = parts.next_element().ok().flatten();
        let (key, span, whole) = (parts.span()?, parts.span()?, parts.span()?);
        Ok(Entry { value, key, span, whole, skipped: parts.one_of(wire::LEVELS)? })
    }
}

impl<'de, T: Deserialize<'de>, const REQUIRED: bool, const NULLABLE: bool> Deserialize<'de>
    for Key<T, REQUIRED, NULLABLE>
{
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if NULLABLE {
            return Option::deserialize(from).map(Self);
        }
        // An entry fails only if its key is missing.
        match Box::deserialize(from) {
            Err(missing) if REQUIRED => Err(missing),
            entry => Ok(Self(entry.ok())),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Map<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Expect::<Self>(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Expect<Map<T>> {
    type Value = Map<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Map<T>, A::Error> {
        let mut entries = Vec::with_capacity(map.size_hint().unwrap_or_default());
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(Map(entries))
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_newtype_struct(wire::NAME, Expect::<Self>(PhantomData))
    }
}

impl Visitor<'_> for Expect<Name> {
    type Value = Name;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("text")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Name, E> {
        Ok(Name(text.to_owned()))
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_newtype_struct(wire::TEXT, Expect::<Self>(PhantomData))
    }
}

impl<'de> Visitor<'de> for Expect<Text> {
    type Value = Text;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("text with its place")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Text, A::Error> {
        Ok(Text {
            text: parts.next_element()?.unwrap_or_default(),
            span: parts.span()?,
            quoting: parts.one_of(wire::QUOTINGS)?,
            is_file: parts.one_of([false, true])?,
        })
    }
}

impl<'de, const MIN: u64, const MAX: u64> Deserialize<'de> for Whole<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let number = i64::deserialize(from)?;
        within(number as f64, MIN, MAX).map(|()| Self(number as u64))
    }
}

impl<'de, const MIN: u64, const MAX: u64> Deserialize<'de> for Real<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let number = f64::deserialize(from)?;
        within(number, MIN, MAX).map(|()| Self(number))
    }
}

fn within<E: Error>(number: f64, min: u64, max: u64) -> Result<(), E> {
    match max {
        _ if (min as f64..=max as f64).contains(&number) => Ok(()),
        u64::MAX if number < min as f64 => Err(E::custom(format!("must be at least {min}"))),
        u64::MAX => Err(E::custom("is too large")),
        _ => Err(E::custom(format!("must be between {min} and {max}"))),
    }
}

impl<'de, A: Deserialize<'de>, B: Deserialize<'de>, const WHEN: usize> Deserialize<'de>
    for Either<A, B, WHEN>
{
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_tuple_struct(wire::EITHER, WHEN, Expect::<Self>(PhantomData))
    }
}

impl<'de, A: Deserialize<'de>, B: Deserialize<'de>, const WHEN: usize> Visitor<'de>
    for Expect<Either<A, B, WHEN>>
{
    type Value = Either<A, B, WHEN>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("one of two forms")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        A::deserialize(from).map(Either::Usual)
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        B::deserialize(from).map(Either::Special)
    }
}

impl<'de> Deserialize<'de> for Structure {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        type Collection = OrMapping<List<Data>, Map<Data>>;
        Ok(match Either::<Collection, Value, { wire::IS_SCALAR }>::deserialize(from)? {
            Either::Usual(Either::Usual(items)) => Self::List(items),
            Either::Usual(Either::Special(entries)) => Self::Map(entries),
            Either::Special(scalar) => Self::Scalar(scalar),
        })
    }
}

/// The visitor that makes a `T`.
struct Expect<T>(PhantomData<T>);

/// Gives a wrapper the schema that its body makes, in place rather than by name.
macro_rules! inline_schema {
    ($([$($generics:tt)*] $type:ty => |$generator:pat_param| $schema:expr;)*) => {$(
        impl<$($generics)*> JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

inline_schema! {
    [T: JsonSchema] Entry<T> => |generator| generator.subschema_for::<T>();
    [T: JsonSchema, const REQUIRED: bool, const NULLABLE: bool] Key<T, REQUIRED, NULLABLE> => |generator| {
        let mut schema = match NULLABLE {
            true => generator.subschema_for::<Option<T>>(),
            false => generator.subschema_for::<T>(),
        };
        schema.insert(REQUIRED_MARK.into(), REQUIRED.into());
        schema
    };
    [T: JsonSchema] Map<T> => |generator| {
        json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<T>()})
    };
    [] Name => |_| json_schema!({"type": "string"});
    [] Text => |_| json_schema!({"type": "string"});
    [] Structure => |_| json_schema!({});
    [const MIN: u64, const MAX: u64] Whole<MIN, MAX> => |_| bounded("integer", MIN, MAX);
    [const MIN: u64, const MAX: u64] Real<MIN, MAX> => |_| bounded("number", MIN, MAX);
    [A: JsonSchema, B: JsonSchema, const WHEN: usize] Either<A, B, WHEN> => |generator| {
        let mut special = generator.subschema_for::<B>();
        if WHEN == wire::IS_TEMPLATE {
            special.insert("pattern".into(), r"\{[{%]".into());
        }
        json_schema!({"anyOf": [generator.subschema_for::<A>(), special]})
    };
}

fn bounded(kind: &str, min: u64, max: u64) -> Schema {
    let mut schema = json_schema!({"type": kind, "minimum": min});
    if max != u64::MAX {
        schema.insert("maximum".into(), max.into());
    }
    schema
}
