//! A `Deserializer` for one node of the tree.

use serde::de::value::{StrDeserializer, StringDeserializer};
use serde::de::{DeserializeSeed, Deserializer, Visitor};

use super::access::{Entries, EntryParts, Fields, Items, Variant};
use super::{Error, Reader, wire};
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::limits;
use crate::source::{FileId, Span};
use crate::syntax::keys;
use crate::yaml::{self, Kind, Node, Type};

pub struct Place<'r, 'a, 'n> {
    pub reader: &'r mut Reader<'a>,
    pub site: Site<'n>,
}

/// A node, and how it was reached.
#[derive(Clone, Copy)]
pub struct Site<'n> {
    pub node: &'n Node<'n>,
    /// The nearest key above it.
    pub key: Option<&'n Node<'n>>,
    /// Whether a list lies between that key and the node.
    pub is_item: bool,
    pub depth: usize,
}

impl<'n> Site<'n> {
    pub fn root(node: &'n Node<'n>) -> Self {
        Self { node, key: None, is_item: false, depth: 0 }
    }

    pub fn item(self, node: &'n Node<'n>) -> Self {
        Self { node, is_item: true, depth: self.depth + 1, ..self }
    }

    pub fn value(self, entry: &'n yaml::Entry<'n>) -> Self {
        Self { node: &entry.value, key: Some(&entry.key), is_item: false, depth: self.depth + 1 }
    }

    /// The key whose value it is.
    pub fn own_key(self) -> Option<&'n Node<'n>> {
        self.key.filter(|_| !self.is_item)
    }

    /// How a message names it.
    pub fn title(self) -> String {
        match self.key.and_then(Node::text) {
            Some(key) if self.is_item => format!("an item of `{key}`"),
            Some(key) => format!("`{key}`"),
            None => "the file".to_owned(),
        }
    }

    /// The least text that stands for it.
    pub fn mark(self) -> Span {
        let first = match &self.node.kind {
            Kind::Map(entries) => entries.first().map(|entry| entry.key.span),
            Kind::List(items) => items.first().map(|item| item.span),
            _ if self.node.span.is_empty() => None,
            _ => return self.node.span,
        };
        self.own_key().map(|key| key.span).or(first).unwrap_or(self.node.span)
    }

    /// The path after `!file`.
    pub fn file(self) -> Option<&'n Node<'n>> {
        match &self.node.kind {
            Kind::Tagged(tag, path) if &**tag == "!file" => Some(path),
            _ => None,
        }
    }
}

impl<'a, 'n> Place<'_, 'a, 'n> {
    /// Reads the node, and reports any complaint of the type that wanted it.
    pub fn run<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        let Self { reader, site } = self;
        seed.deserialize(Place { reader, site }).map_err(|error| {
            if !matches!(error, Error::Reported) {
                let message = format!("{} {error}", site.title());
                reader.report(Diagnostic::new(rules::INVALID_VALUE, site.mark(), message));
            }
            Error::Reported
        })
    }

    pub fn fail(&mut self, diagnostic: Diagnostic) -> Error {
        self.reader.report(diagnostic);
        Error::Reported
    }

    /// Opens the file that the node names with `!file`.
    pub fn open(&mut self, path: &Node) -> Result<FileId, Error> {
        let Some(name) = path.text().filter(|name| !name.is_empty()) else {
            let span = self.site.node.span;
            return Err(self.fail(Diagnostic::new(
                rules::WRONG_TYPE,
                span,
                "`!file` needs a path",
            )));
        };
        self.reader.require(path.span.file, name, path.inner_span()).ok_or(Error::Reported)
    }

    /// Calls `read` on the node, or on the data in the file that it names.
    fn data<T>(mut self, read: impl FnOnce(Place) -> Result<T, Error>) -> Result<T, Error> {
        let span = self.site.node.span;
        let Some(path) = self.site.file() else {
            if self.site.depth > limits::YAML_DEPTH {
                return Err(self.fail(yaml::too_deep(self.site.mark())));
            }
            return read(self);
        };
        let file = self.open(path)?;
        if self.reader.reading.contains(&file) {
            let message = format!("`{}` includes itself", path.text().unwrap_or_default());
            return Err(self.fail(Diagnostic::new(rules::INCLUDE_CYCLE, span, message)));
        }
        self.reader.charge(file, span).ok_or(Error::Reported)?;
        let text = self.reader.sources[file].text.clone();
        let root = self.reader.document(file, &text).ok_or(Error::Reported)?;
        self.reader.reading.push(file);
        let site = Site { node: &root, depth: self.site.depth + 1, ..self.site };
        let value = Place { reader: self.reader, site }.data(read);
        self.reader.reading.pop();
        value
    }

    /// Whether the node names a file that holds a list or a mapping.
    fn names_data(&mut self) -> bool {
        let Some(path) = self.site.file() else { return false };
        let name = path.text().unwrap_or_default();
        self.reader.open(path.span.file, name, path.inner_span()).is_ok_and(|file| {
            let document = yaml::parse(file, &self.reader.sources[file].text);
            let is_collection = |root: Node| matches!(root.kind, Kind::List(_) | Kind::Map(_));
            document.diagnostics.is_empty() && document.root.is_some_and(is_collection)
        })
    }

    fn mapping(&mut self) -> Result<&'n [yaml::Entry<'n>], Error> {
        match &self.site.node.kind {
            Kind::Map(entries) => Ok(entries),
            _ => Err(self.wrong_type("a mapping", None)),
        }
    }

    fn passes(&mut self, test: usize) -> bool {
        let node = self.site.node;
        let text = node.scalar().filter(|scalar| matches!(scalar.ty, Type::Text | Type::Date));
        match test {
            wire::IS_MAPPING => matches!(node.kind, Kind::Map(_)) || self.names_data(),
            wire::IS_TEXT => text.is_some() || self.site.file().is_some(),
            wire::IS_TEMPLATE => {
                text.is_some_and(|scalar| scalar.text.contains("{{") || scalar.text.contains("{%"))
            }
            _ => node.scalar().is_some(),
        }
    }
}

/// Methods that all read the node in the same way.
macro_rules! forward {
    ($($method:ident)* => $target:ident) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Place<'_, '_, '_> {
    type Error = Error;

    forward!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_u8 deserialize_u16
        deserialize_u32 deserialize_u64 => deserialize_i64);
    forward!(deserialize_f32 => deserialize_f64);
    forward!(deserialize_char deserialize_str deserialize_identifier => deserialize_string);
    forward!(deserialize_bytes deserialize_byte_buf deserialize_unit => deserialize_any);

    /// Takes anything, as `metadata` does: a tag that means nothing to us is dropped.
    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        match &self.site.node.kind {
            Kind::Scalar(scalar) => (scalar.to_json())
                .unwrap_or_else(|_| scalar.text.as_ref().into())
                .deserialize_any(visitor)
                .map_err(|error| Error::Complaint(error.to_string())),
            Kind::List(_) => self.deserialize_seq(visitor),
            Kind::Map(_) => self.deserialize_map(visitor),
            Kind::Tagged(..) if self.names_data() => {
                self.data(|place| place.deserialize_any(visitor))
            }
            Kind::Tagged(..) if self.site.file().is_some() => self.deserialize_string(visitor),
            Kind::Tagged(_, node) => {
                Place { site: Site { node, ..self.site }, ..self }.deserialize_any(visitor)
            }
            Kind::Invalid => Err(Error::Reported),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.boolean()?)
    }

    fn deserialize_i64<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_i64(self.whole()?)
    }

    fn deserialize_f64<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_f64(self.real()?)
    }

    fn deserialize_string<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(self.text()?.text)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.site.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match name {
            wire::ENTRY => visitor.visit_seq(EntryParts::new(self)),
            wire::NAME => visitor.visit_str(&self.fixed_text("text")?),
            wire::TEXT => {
                let text = self.text()?;
                let quoting = wire::index_in(wire::QUOTINGS, text.quoting);
                let numbers = [wire::pack(text.span), quoting, text.is_file.into()];
                let text = StringDeserializer::new(text.text);
                visitor.visit_seq(wire::Sequence(Some(text), numbers.into_iter()))
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.data(|mut place| match &place.site.node.kind {
            Kind::List(items) => visitor.visit_seq(Items { place, items: items.iter() }),
            Kind::Scalar(scalar)
                if scalar.ty == Type::Text && scalar.style != yaml::Style::Block =>
            {
                let item = match scalar.style {
                    yaml::Style::Plain if scalar.text.contains([',', '?', '{', '[']) => {
                        yaml::quoted(&scalar.text)
                    }
                    _ => place.reader.sources.slice(place.site.node.span).to_owned(),
                };
                let fix = Fix::suggested(place.site.node.span, format!("[{item}]"));
                Err(place.wrong_type("a list", Some(fix)))
            }
            _ => Err(place.wrong_type("a list", None)),
        })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        test: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match name {
            wire::EITHER if self.passes(test) => visitor.visit_some(self),
            wire::EITHER => visitor.visit_newtype_struct(self),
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
            place.mapping()?;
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
        mut self,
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
        if let [entry] = self.site.node.entries()
            && let Some(&name) = variants.iter().find(|name| entry.key.text() == Some(name))
        {
            let place = Place { site: self.site.value(entry), ..self };
            return visitor.visit_enum(Variant { name, place });
        }
        visitor.visit_enum(StrDeserializer::new(self.word(variants)?))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }
}
