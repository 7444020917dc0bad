//! Serde's views of lists, mappings and variants.

use std::slice::Iter;

use serde::de::value::StrDeserializer;
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::cursor::{Cursor, NodeReader};
use super::{Error, wire};
use crate::diagnostic::{Diagnostic, Level, rules};
use crate::syntax::keys::{self, Mapping};
use crate::yaml::{Entry, Kind, Node};

/// A value, and then where it is; see [`crate::syntax::Entry`].
pub struct EntryParts<'r, 'a, 'n> {
    place: NodeReader<'r, 'a, 'n>,
    taken: usize,
}

impl<'r, 'a, 'n> EntryParts<'r, 'a, 'n> {
    pub fn new(place: NodeReader<'r, 'a, 'n>) -> Self {
        Self { place, taken: 0 }
    }

    fn number(&mut self) -> u128 {
        let (node, key) = (self.place.cursor.node, self.place.cursor.own_key());
        match self.taken {
            2 => wire::pack(key.unwrap_or(node).inner_span()),
            3 => wire::pack(node.inner_span()),
            4 => wire::pack(key.unwrap_or(node).span.to(node.span)),
            _ => {
                let skipped = std::mem::replace(&mut self.place.reader.skipped, Level::Off);
                wire::index_in(wire::LEVELS, skipped)
            }
        }
    }
}

impl<'de> SeqAccess<'de> for EntryParts<'_, '_, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.taken += 1;
        if self.taken > 1 {
            return wire::number(seed, Some(self.number()));
        }
        NodeReader { reader: self.place.reader, cursor: self.place.cursor }.run(seed).map(Some)
    }
}

pub struct Items<'r, 'a, 'n> {
    pub place: NodeReader<'r, 'a, 'n>,
    pub items: Iter<'n, Node<'n>>,
}

impl<'de> SeqAccess<'de> for Items<'_, '_, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(item) = self.items.next() else { return Ok(None) };
        NodeReader { reader: self.place.reader, cursor: self.place.cursor.item(item) }
            .run(seed)
            .map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

/// A mapping whose keys the author chooses.
pub struct Entries<'r, 'a, 'n> {
    pub place: NodeReader<'r, 'a, 'n>,
    pub entries: Iter<'n, Entry<'n>>,
    pub current: Option<&'n Entry<'n>>,
}

impl<'de> MapAccess<'de> for Entries<'_, '_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        for entry in &mut self.entries {
            if let Some(key) = key_of(&mut self.place, entry) {
                self.current = Some(entry);
                return seed.deserialize(StrDeserializer::new(key)).map(Some);
            }
            if matches!(entry.key.kind, Kind::Invalid) {
                return Err(Error::Reported);
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let entry = self.current.ok_or(Error::Reported)?;
        NodeReader { reader: self.place.reader, cursor: self.place.cursor.value(entry) }.run(seed)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.entries.len())
    }
}

fn key_of<'n>(place: &mut NodeReader, entry: &'n Entry<'n>) -> Option<&'n str> {
    let key = entry.key.text();
    if key.is_none() && !matches!(entry.key.kind, Kind::Invalid) {
        place.fail(Diagnostic::new(rules::WRONG_TYPE, entry.key.span, "a key must be text"));
    }
    key
}

/// A mapping whose keys the grammar gives.
pub struct Fields<'r, 'a, 'n> {
    place: NodeReader<'r, 'a, 'n>,
    name: &'static str,
    keys: &'static [&'static str],
    entries: Iter<'n, Entry<'n>>,
    /// `None` while a missing key is being inserted.
    current: Option<&'n Entry<'n>>,
    /// The keys that were neither written nor inserted; computed on demand.
    absent: Option<Vec<&'static str>>,
    skipped: Level,
}

impl<'r, 'a, 'n> Fields<'r, 'a, 'n> {
    pub fn new(
        place: NodeReader<'r, 'a, 'n>,
        name: &'static str,
        keys: &'static [&'static str],
    ) -> Self {
        let entries = place.cursor.node.entries().iter();
        Self { place, name, keys, entries, current: None, absent: None, skipped: Level::Off }
    }

    pub fn finish(self, error: Option<&Error>) {
        let reader = self.place.reader;
        reader.skipped = self.skipped;
        if let Some(&Error::MissingKey(key)) = error
            && !reader.required.contains(&(self.name, key))
        {
            reader.required.push((self.name, key));
        }
    }

    fn next_key(&mut self) -> Option<&'n str> {
        while let Some(entry) = self.entries.next() {
            self.current = Some(entry);
            match key_of(&mut self.place, entry) {
                Some(key)
                    if self.keys.contains(&key)
                        && !keys::has_input_for_mapping(self.name, entry) =>
                {
                    return Some(key);
                }
                Some(_) => {
                    if let Some(meant) = self.unknown_key(entry) {
                        return Some(self.insert_missing(meant));
                    }
                }
                None => self.skipped = Level::Error,
            }
        }
        self.current = None;
        if self.place.reader.required.iter().all(|(name, _)| *name != self.name) {
            return None;
        }
        let mapping = self.mapping();
        let missing = *mapping.absent.iter().find(|key| mapping.requires(key))?;
        if !mapping.node.entries().iter().any(|entry| matches!(entry.key.kind, Kind::Invalid)) {
            let diagnostic = keys::missing(&mapping, missing);
            self.place.reader.report(diagnostic);
        }
        Some(self.insert_missing(missing))
    }

    /// Gives serde a key that was not written.
    fn insert_missing(&mut self, key: &'static str) -> &'static str {
        self.absent.iter_mut().for_each(|absent| absent.retain(|other| *other != key));
        key
    }

    /// Reports a key that does not belong, and gives the key as which to read it, if any.
    fn unknown_key(&mut self, entry: &Entry) -> Option<&'static str> {
        let verdict = keys::diagnose(&self.mapping(), entry)?;
        if verdict.read_as.is_none() {
            self.skipped = self.skipped.max(verdict.diagnostic.level);
        }
        self.place.reader.report(verdict.diagnostic);
        verdict.read_as
    }

    fn mapping(&mut self) -> Mapping<'_> {
        let node = self.place.cursor.node;
        let unwritten = self.keys.iter().copied().filter(|key| node.get(key).is_none());
        Mapping {
            name: self.name,
            keys: self.keys,
            node,
            owner: self.place.cursor.own_key(),
            mark: self.place.cursor.mark(),
            absent: self.absent.get_or_insert_with(|| unwritten.collect()),
            required: &self.place.reader.required,
            sources: &self.place.reader.sources,
        }
    }
}

impl<'de> MapAccess<'de> for Fields<'_, '_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.next_key().map(|key| seed.deserialize(StrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let hole;
        let cursor = match self.current {
            Some(entry) => self.place.cursor.value(entry),
            None => {
                hole = Node { span: self.place.cursor.mark(), kind: Kind::Invalid };
                Cursor::root(&hole)
            }
        };
        NodeReader { reader: self.place.reader, cursor }.run(seed)
    }
}

pub struct Variant<'r, 'a, 'n> {
    pub name: &'static str,
    pub place: NodeReader<'r, 'a, 'n>,
}

impl<'de> EnumAccess<'de> for Variant<'_, '_, '_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(StrDeserializer::<Error>::new(self.name))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_, '_, '_> {
    type Error = Error;

    fn unit_variant(mut self) -> Result<(), Error> {
        let is_empty = self.place.cursor.node.is_null();
        if is_empty { Ok(()) } else { Err(self.place.wrong_type("empty", None)) }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        self.place.run(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.place.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.place.deserialize_struct(self.name, keys, visitor)
    }
}
