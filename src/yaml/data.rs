//! YAML as plain data.

use granit_parser::ScanError;
use serde_json::{Number, Value};

use super::{Document, Kind, Node, Scalar, Style, Type, scalar};
use crate::data::{Data, Map};
use crate::source::{FileId, Span};

/// Why text is not plain YAML data.
#[derive(Debug, PartialEq)]
pub enum DataError {
    /// It does not parse, or is only a comment.
    NotYaml,
    /// It parses, but has a key that is not text or an impossible date, or is past a limit.
    NotJson(String),
}

/// Reads text as one YAML document of plain data. Dates become ISO strings.
pub fn to_json(text: &str) -> Result<Value, DataError> {
    let (document, error) = read(text);
    data(&document, error).map(|data| data.to_value())
}

/// As [`to_json`], but whole numbers keep all their digits, and a tab outside quotes, brackets, comments and `|` blocks makes it invalid.
pub fn to_data_refusing_tabs(text: &str) -> Result<Data, DataError> {
    let (document, error) = read(text);
    if has_bare_tab(&document, text) {
        return Err(DataError::NotYaml);
    }
    data(&document, error)
}

fn read(text: &str) -> (Document<'_>, Option<ScanError>) {
    super::build::build(FileId(0), text, super::Input { text, ..Default::default() }, |value| value)
}

fn data(document: &Document, error: Option<ScanError>) -> Result<Data, DataError> {
    if let Some(limit) = document.diagnostics.last().filter(|_| !document.complete) {
        return Err(DataError::NotJson(limit.message.clone()));
    }
    if error.is_some() || !document.diagnostics.is_empty() || document.documents != 1 {
        return Err(DataError::NotYaml);
    }
    document.root.as_ref().map_or(Ok(Data::Null), value)
}

fn has_bare_tab(document: &Document, text: &str) -> bool {
    if !text.contains('\t') {
        return false;
    }
    let mut shelters = document.comments.clone();
    document.root.iter().for_each(|root| spans_that_allow_tabs(root, text, &mut shelters));
    let sheltered: usize = shelters.iter().map(|span| tabs(&text[span.range()])).sum();
    tabs(text) > sheltered
}

fn tabs(text: &str) -> usize {
    text.matches('\t').count()
}

fn spans_that_allow_tabs(node: &Node, text: &str, out: &mut Vec<Span>) {
    let is_flow = text[node.span.range()].starts_with(['[', '{']);
    match &node.kind {
        Kind::Scalar(scalar) if scalar.style == Style::Plain => {}
        Kind::List(items) if !is_flow => {
            items.iter().for_each(|it| spans_that_allow_tabs(it, text, out))
        }
        Kind::Map(entries) if !is_flow => (entries.iter().flat_map(|it| [&it.key, &it.value]))
            .for_each(|it| spans_that_allow_tabs(it, text, out)),
        _ => out.push(node.span),
    }
}

pub(super) fn value(node: &Node) -> Result<Data, DataError> {
    match &node.kind {
        Kind::Scalar(Scalar { ty: Type::Float(_), text, .. })
            if let Some(whole) = Data::integer(text) =>
        {
            Ok(whole)
        }
        Kind::Scalar(scalar) => scalar.to_json().map(Data::from).map_err(DataError::NotJson),
        Kind::List(items) => items.iter().map(value).collect::<Result<Vec<_>, _>>().map(Data::from),
        Kind::Map(entries) => {
            (entries.iter().map(|entry| Ok((key(&entry.key)?, value(&entry.value)?))))
                .collect::<Result<Map, _>>()
                .map(Data::from)
        }
        Kind::Tagged(tag, inner) => match (&**tag, inner.text()) {
            ("!!str", Some(text)) => Ok(text.into()),
            ("!!int" | "!!float" | "!!bool" | "!!null" | "!!seq" | "!!map", _) => value(inner),
            _ => Err(DataError::NotYaml),
        },
        Kind::Invalid => Err(DataError::NotYaml),
    }
}

fn key(node: &Node) -> Result<String, DataError> {
    match value(node)?.to_value() {
        Value::String(key) if node.scalar().is_none_or(|key| key.ty == Type::Text) => Ok(key),
        Value::Object(_) => Err(DataError::NotYaml),
        other => {
            let written = node.text().map_or_else(|| other.to_string(), str::to_owned);
            Err(DataError::NotJson(format!("the key `{written}` is not text")))
        }
    }
}

impl Scalar<'_> {
    /// The value, or else why JSON cannot hold it.
    pub fn to_json(&self) -> Result<Value, String> {
        let text = &*self.text;
        match self.ty {
            Type::Null => Ok(Value::Null),
            Type::Bool(value) => Ok(value.into()),
            Type::Int(value) => Ok(value.into()),
            Type::Float(value) => (text.parse::<u64>().ok().map(Number::from))
                .or(Number::from_f64(value))
                .map(Value::Number)
                .ok_or_else(|| format!("`{text}` is not a finite number")),
            Type::Date => (scalar::iso_date(text).map(Value::String))
                .ok_or_else(|| format!("`{text}` is not a real date")),
            Type::Text => Ok(text.into()),
        }
    }
}
