//! One node of the tree, as it is being read.

use serde::de::DeserializeSeed;

use super::{Error, Reader, wire};
use crate::diagnostic::{Diagnostic, rules};
use crate::limits;
use crate::source::{FileId, Span};
use crate::yaml::{self, Kind, Node, Type};

pub struct NodeReader<'r, 'a, 'n> {
    pub reader: &'r mut Reader<'a>,
    pub cursor: Cursor<'n>,
}

/// A node, and how it was reached.
#[derive(Clone, Copy)]
pub struct Cursor<'n> {
    pub node: &'n Node<'n>,
    /// The nearest key above it.
    pub key: Option<&'n Node<'n>>,
    /// Whether a list lies between that key and the node.
    pub is_item: bool,
    pub depth: usize,
}

impl<'n> Cursor<'n> {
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

    /// The smallest span that identifies it.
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
        self.tagged("!file")
    }

    /// The path after `!yamlfile`.
    pub fn yaml_file(self) -> Option<&'n Node<'n>> {
        self.tagged("!yamlfile")
    }

    fn tagged(self, wanted: &str) -> Option<&'n Node<'n>> {
        match &self.node.kind {
            Kind::Tagged(tag, path) if &**tag == wanted => Some(path),
            _ => None,
        }
    }
}

impl<'a, 'n> NodeReader<'_, 'a, 'n> {
    /// Reads the node, and reports any error from the type that asked for it.
    pub fn run<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        let Self { reader, cursor } = self;
        seed.deserialize(NodeReader { reader, cursor }).map_err(|error| {
            if !matches!(error, Error::Reported) {
                let message = format!("{} {error}", cursor.title());
                reader.report(Diagnostic::new(rules::INVALID_VALUE, cursor.mark(), message));
            }
            Error::Reported
        })
    }

    pub fn fail(&mut self, diagnostic: Diagnostic) -> Error {
        self.reader.report(diagnostic);
        Error::Reported
    }

    /// Opens the file that the node names with a tag.
    pub fn open(&mut self, path: &Node) -> Result<FileId, Error> {
        let Some(name) = path.text().filter(|name| !name.is_empty()) else {
            let span = self.cursor.node.span;
            let tag = if self.cursor.file().is_some() { "!file" } else { "!yamlfile" };
            let message = format!("`{tag}` needs a path");
            return Err(self.fail(Diagnostic::new(rules::WRONG_TYPE, span, message)));
        };
        self.reader.require(path.span.file, name, path.inner_span()).ok_or(Error::Reported)
    }

    /// Calls `read` on the node, or on the data in the file that it names.
    pub fn data<T>(self, read: impl FnOnce(NodeReader) -> Result<T, Error>) -> Result<T, Error> {
        self.follow(true, read)
    }

    /// The same where text fits, so that `!file` is text and only `!yamlfile` is followed.
    pub fn value<T>(self, read: impl FnOnce(NodeReader) -> Result<T, Error>) -> Result<T, Error> {
        self.follow(false, read)
    }

    fn follow<T>(
        mut self,
        file_is_data: bool,
        read: impl FnOnce(NodeReader) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let span = self.cursor.node.span;
        let Some(path) = self.cursor.yaml_file().or(self.cursor.file().filter(|_| file_is_data))
        else {
            if self.cursor.depth > limits::YAML_DEPTH {
                return Err(self.fail(yaml::too_deep(self.cursor.mark())));
            }
            return read(self);
        };
        let file = self.open(path)?;
        if self.reader.reading.contains(&file) {
            let message = format!("`{}` includes itself", path.text().unwrap_or_default());
            return Err(self.fail(Diagnostic::new(rules::INCLUDE_CYCLE, span, message)));
        }
        self.reader.count_included(file, span).ok_or(Error::Reported)?;
        let text = self.reader.sources[file].text.clone();
        let root = self.reader.document(file, &text).ok_or(Error::Reported)?;
        self.reader.reading.push(file);
        let cursor = Cursor { node: &root, depth: self.cursor.depth + 1, ..self.cursor };
        let value = NodeReader { reader: self.reader, cursor }.follow(file_is_data, read);
        self.reader.reading.pop();
        value
    }

    /// Whether the node names a file that holds a list or a mapping.
    pub fn names_data(&mut self) -> bool {
        let is_collection = |root: &Node| matches!(root.kind, Kind::List(_) | Kind::Map(_));
        self.cursor
            .file()
            .is_some_and(|path| self.peek(path, |root| root.is_some_and(is_collection)))
    }

    /// Whether the node is null, or a `!yamlfile` that holds nothing else.
    pub fn is_null(&mut self) -> bool {
        match self.cursor.yaml_file() {
            Some(path) => self.peek(path, |root| root.is_none_or(Node::is_null)),
            None => self.cursor.node.is_null(),
        }
    }

    /// Whether the file at `path` is YAML that passes `test`. Nothing is reported.
    fn peek(&mut self, path: &Node, test: impl FnOnce(Option<&Node>) -> bool) -> bool {
        let name = path.text().unwrap_or_default();
        self.reader.open(path.span.file, name, path.inner_span()).is_ok_and(|file| {
            let document = yaml::parse(file, &self.reader.sources[file].text);
            document.diagnostics.is_empty() && test(document.root.as_ref())
        })
    }

    pub fn mapping(&mut self) -> Result<&'n [yaml::Entry<'n>], Error> {
        match &self.cursor.node.kind {
            Kind::Map(entries) => Ok(entries),
            _ => Err(self.wrong_type("a mapping", None)),
        }
    }

    pub fn passes(&mut self, test: usize) -> bool {
        let node = self.cursor.node;
        let text = node.scalar().filter(|scalar| matches!(scalar.ty, Type::Text | Type::Date));
        match test {
            wire::IS_MAPPING => matches!(node.kind, Kind::Map(_)) || self.names_data(),
            wire::IS_TEXT => text.is_some() || self.cursor.file().is_some(),
            wire::IS_TEMPLATE => {
                text.is_some_and(|scalar| scalar.text.contains("{{") || scalar.text.contains("{%"))
            }
            _ => node.scalar().is_some(),
        }
    }
}
