//! serde's `Deserializer` for one node.

use serde::de::value::{StrDeserializer, StringDeserializer};
use serde::de::{Deserializer, Visitor};

use super::access::{Entries, EntryParts, Fields, Items, Variant};
use super::cursor::{Cursor, NodeReader};
use super::{Error, wire};
use crate::syntax::keys;
use crate::yaml::Kind;

/// Methods that all read the node in the same way.
macro_rules! forward {
    ($($method:ident)* => $target:ident) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for NodeReader<'_, '_, '_> {
    type Error = Error;

    forward!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_u8 deserialize_u16
        deserialize_u32 deserialize_u64 => deserialize_i64);
    forward!(deserialize_f32 => deserialize_f64);
    forward!(deserialize_char deserialize_str deserialize_identifier => deserialize_string);
    forward!(deserialize_bytes deserialize_byte_buf deserialize_unit => deserialize_any);

    /// Takes anything, as `metadata` does: a tag that means nothing to us is dropped.
    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        match &self.cursor.node.kind {
            Kind::Scalar(scalar) => (scalar.to_json())
                .unwrap_or_else(|_| scalar.text.as_ref().into())
                .deserialize_any(visitor)
                .map_err(|error| Error::Complaint(error.to_string())),
            Kind::List(_) => self.deserialize_seq(visitor),
            Kind::Map(_) => self.deserialize_map(visitor),
            Kind::Tagged(..) if self.cursor.yaml_file().is_some() => {
                self.value(|place| place.deserialize_any(visitor))
            }
            Kind::Tagged(..) if self.names_data() => {
                self.data(|place| place.deserialize_any(visitor))
            }
            Kind::Tagged(..) if self.cursor.file().is_some() => self.deserialize_string(visitor),
            Kind::Tagged(_, node) => NodeReader { cursor: Cursor { node, ..self.cursor }, ..self }
                .deserialize_any(visitor),
            Kind::Invalid => Err(Error::Reported),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.value(|mut place| visitor.visit_bool(place.boolean()?))
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.value(|mut place| visitor.visit_i64(place.whole()?))
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.value(|mut place| visitor.visit_f64(place.real()?))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.value(|mut place| visitor.visit_string(place.text()?.text))
    }

    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match name {
            wire::ENTRY => visitor.visit_seq(EntryParts::new(self)),
            wire::NAME => self.value(|mut place| visitor.visit_str(&place.fixed_text("text")?)),
            wire::TEXT => {
                let text = self.value(|mut place| place.text())?;
                let quoting = wire::index_in(wire::QUOTINGS, text.quoting);
                let numbers = [wire::pack(text.span), quoting, text.is_file.into()];
                let text = StringDeserializer::new(text.text);
                visitor.visit_seq(wire::Sequence(Some(text), numbers.into_iter()))
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.data(|mut place| match &place.cursor.node.kind {
            Kind::List(items) => visitor.visit_seq(Items { place, items: items.iter() }),
            _ => {
                let fix = place.wrap("[", "]");
                Err(place.wrong_type("a list", fix))
            }
        })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        test: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match name {
            wire::EITHER => self.value(|mut place| match place.passes(test) {
                true => visitor.visit_some(place),
                false => visitor.visit_newtype_struct(place),
            }),
            _ => self.deserialize_seq(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.data(|mut place| {
            let entries = place.mapping()?.iter();
            visitor.visit_map(Entries { place, entries, current: None })
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.data(|mut place| {
            if !matches!(place.cursor.node.kind, Kind::Map(_)) {
                let fix =
                    keys::main_key(name).and_then(|key| place.wrap(&format!("{{{key}: "), "}"));
                return Err(place.wrong_type("a mapping", fix));
            }
            let mut fields = Fields::new(place, name, keys);
            let value = visitor.visit_map(&mut fields);
            fields.finish(value.as_ref().err());
            value
        })
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    /// A step's variant is its `type`. Any other enum is a word, or a mapping with one key.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name == keys::STEP {
            return self.data(|mut place| {
                place.mapping()?;
                let name = place.step_type();
                visitor.visit_enum(Variant { name, place })
            });
        }
        if let [entry] = self.cursor.node.entries()
            && let Some(&name) = variants.iter().find(|name| entry.key.text() == Some(name))
        {
            let place = NodeReader { cursor: self.cursor.value(entry), ..self };
            return visitor.visit_enum(Variant { name, place });
        }
        visitor.visit_enum(StrDeserializer::new(self.value(|mut place| place.word(variants))?))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }
}
