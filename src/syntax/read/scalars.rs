//! Reading a node as text, a number, a boolean or a word.

use std::borrow::Cow;

use super::Error;
use super::cursor::NodeReader;
use crate::diagnostic::{Diagnostic, Fix, rules, wording};
use crate::ir::Quoting;
use crate::syntax::{Text, keys};
use crate::yaml::{self, Kind, Style, Type};

impl<'n> NodeReader<'_, '_, 'n> {
    pub fn text(&mut self) -> Result<Text, Error> {
        let node = self.cursor.node;
        if let Some(path) = self.cursor.file() {
            let file = self.open(path)?;
            return self.reader.text_of(file, node.span).ok_or(Error::Reported);
        }
        let Some(scalar) = node.scalar().filter(|scalar| scalar.ty != Type::Null) else {
            return Err(self.wrong_type("text", None));
        };
        if scalar.ty != Type::Text {
            // Quoted, `true` would be a bare condition, and no better.
            if self.cursor.own_key().and_then(|key| key.text()) == Some("when") {
                let fix = Fix::suggested(node.span, format!("\"{{{{ {} }}}}\"", scalar.text));
                return Err(self.wrong_type("text", Some(fix)));
            }
            self.wrong_type("text", Some(Fix::certain(node.span, yaml::quoted(&scalar.text))));
        }
        let quoting = match scalar.style {
            Style::Plain => Quoting::Plain,
            Style::SingleQuoted => Quoting::Single,
            Style::DoubleQuoted => Quoting::Double,
            Style::Block => Quoting::Verbatim,
        };
        Ok(Text { text: scalar.text.to_string(), span: node.span, quoting, is_file: false })
    }

    /// The node's text, with its variables replaced.
    pub fn fixed_text(&mut self, wanted: &str) -> Result<Cow<'n, str>, Error> {
        let node = self.cursor.node;
        let text = match node.scalar() {
            Some(scalar) if scalar.ty == Type::Text => Cow::Borrowed(&*scalar.text),
            _ if wanted == "text" || self.cursor.file().is_some() => Cow::Owned(self.text()?.text),
            _ => return Err(self.wrong_type(wanted, None)),
        };
        if !text.contains("${") {
            return Ok(text);
        }
        self.reader.fix(&text, node.inner_span()).map(Cow::Owned).ok_or(Error::Reported)
    }

    pub fn boolean(&mut self) -> Result<bool, Error> {
        let word = |text: &str| match &*text.to_ascii_lowercase() {
            "true" | "t" | "yes" | "y" | "on" | "1" => Some(Type::Bool(true)),
            "false" | "f" | "no" | "n" | "off" | "0" => Some(Type::Bool(false)),
            _ => None,
        };
        self.convert("`true` or `false`", word, |ty| match ty {
            Type::Bool(value) => Some(value),
            Type::Int(value @ (0 | 1)) => Some(value == 1),
            _ => None,
        })
    }

    pub fn whole(&mut self) -> Result<i64, Error> {
        self.convert("a whole number", yaml::number, |ty| match ty {
            Type::Int(value) => Some(value),
            Type::Float(value) if value.fract() == 0.0 => Some(value as i64),
            Type::Bool(value) => Some(value.into()),
            _ => None,
        })
    }

    pub fn real(&mut self) -> Result<f64, Error> {
        self.convert("a number", yaml::number, |ty| match ty {
            Type::Int(value) => Some(value as f64),
            Type::Float(value) if value.is_finite() => Some(value),
            _ => None,
        })
    }

    /// Takes a scalar that passes `accept`, or text that `spell` turns into one.
    fn convert<T>(
        &mut self,
        wanted: &str,
        spell: fn(&str) -> Option<Type>,
        accept: fn(Type) -> Option<T>,
    ) -> Result<T, Error> {
        if let Some(value) = self.cursor.node.scalar().and_then(|scalar| accept(scalar.ty)) {
            return Ok(value);
        }
        let text = self.fixed_text(wanted)?;
        spell(text.trim()).and_then(accept).ok_or_else(|| {
            let message =
                format!("{} must be {wanted}, not `{}`", self.cursor.title(), text.trim());
            let diagnostic = Diagnostic::new(rules::WRONG_TYPE, self.cursor.mark(), message);
            self.fail(unrendered(diagnostic, &text))
        })
    }

    /// The one of `words` that the node holds.
    pub fn word(&mut self, words: &[&'static str]) -> Result<&'static str, Error> {
        let find = |text: &str| words.iter().copied().find(|word| *word == text);
        if let Some(word) = self.cursor.node.text().and_then(find) {
            return Ok(word);
        }
        let text = self.fixed_text(&wording::or_list(words))?;
        find(&text).ok_or_else(|| {
            let message = format!("{} cannot be `{text}`", self.cursor.title());
            let diagnostic =
                Diagnostic::new(rules::INVALID_VALUE, self.cursor.node.inner_span(), message);
            self.fail(unrendered(keys::offer_word(diagnostic, &text, words), &text))
        })
    }

    /// The variant of a step. One whose `type` is wrong is still read for its name and routes.
    pub fn step_type(&mut self) -> &'static str {
        let Some(entry) = keys::type_entry(self.cursor.node) else {
            let (name, diagnostic) = keys::implied_type(self.cursor.node, &self.reader.sources);
            self.reader.diagnostics.extend(diagnostic);
            return name;
        };
        let place = NodeReader { reader: self.reader, cursor: self.cursor.value(entry) };
        place.value(|mut place| place.word(&keys::step_types())).unwrap_or(keys::UNKNOWN_TYPE)
    }

    /// A fix that puts the node in brackets, if it is one line of text.
    pub fn wrap(&self, open: &str, close: &str) -> Option<Fix> {
        let (scalar, span) = (self.cursor.node.scalar()?, self.cursor.node.span);
        let item = match scalar.style {
            _ if scalar.ty != Type::Text || scalar.text.contains('\n') => return None,
            Style::Block => return None,
            Style::Plain if scalar.text.contains([',', '?', '{', '[']) => {
                &yaml::quoted(&scalar.text)
            }
            _ => self.reader.sources.slice(span),
        };
        Some(Fix::suggested(span, format!("{open}{item}{close}")))
    }

    pub fn wrong_type(&mut self, wanted: &str, fix: Option<Fix>) -> Error {
        let (found, help) = match &self.cursor.node.kind {
            Kind::Invalid => return Error::Reported,
            Kind::Map(_) if wanted == "text" => {
                ("a mapping".into(), Some("put the text in quotes if it holds `: `"))
            }
            Kind::Map(_) if wanted == "a list" => {
                ("a mapping".into(), Some("start each item with `- `"))
            }
            Kind::Map(_) => ("a mapping".into(), None),
            Kind::List(_) => ("a list".into(), None),
            Kind::Tagged(tag, _) => {
                (format!("tagged `{tag}`"), Some("the tags are `!file` and `!yamlfile`"))
            }
            Kind::Scalar(scalar) => match scalar.ty {
                Type::Null => ("empty".into(), Some("give it a value, or remove it")),
                Type::Text => ("text".into(), None),
                Type::Date => ("a date".into(), None),
                Type::Bool(_) => (format!("the boolean `{}`", scalar.text), None),
                Type::Int(_) | Type::Float(_) => (format!("the number `{}`", scalar.text), None),
            },
        };
        let message = format!("{} must be {wanted}, but it is {found}", self.cursor.title());
        let mut diagnostic = Diagnostic::new(rules::WRONG_TYPE, self.cursor.mark(), message);
        let rewritten = fix.as_ref().map(|fix| format!("write `{}`", fix.edits[0].text));
        diagnostic.help = help.map(str::to_owned).or(rewritten);
        diagnostic.fix = fix;
        self.fail(diagnostic)
    }
}

fn unrendered(diagnostic: Diagnostic, text: &str) -> Diagnostic {
    if !text.contains("{{") {
        return diagnostic;
    }
    diagnostic.help("this key is not a template, but it may hold `${VAR:-default}`")
}
