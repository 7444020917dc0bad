//! `Deserialize` for the building blocks of a grammar.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::wire::{self, Parts};
use crate::syntax::value::*;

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
