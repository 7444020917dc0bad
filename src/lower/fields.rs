//! Declared output fields.

use fancy_regex::Expr;
use serde_json::{Number, Value};

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Edit, Fix, Remedy, rules};
use crate::ir::{Field, Fields, StepGaps, ValueKind, compile_pattern};
use crate::limits;
use crate::source::{Span, Spanned};
use crate::syntax::{self, Data, List, Map, Nullable, Structure};

impl Lowerer<'_> {
    /// A step's `output`.
    pub fn output_fields(
        &mut self,
        output: Nullable<Map<syntax::Field>>,
        gaps: &mut StepGaps,
    ) -> Option<Fields> {
        gaps.output |= output.is_unread();
        let output = output.value()?;
        for field in output.0.iter().filter_map(|(_, field)| field.value.as_ref()) {
            if let Some(entry) = field.required.0.as_ref().filter(|it| it.value == Some(false)) {
                let message = "a step's own fields are always required";
                let help =
                    "write `nullable: true`, or move the field into an object's `properties`";
                let edits = [(entry.key, "nullable"), (entry.span, "true")]
                    .map(|(span, text)| Edit { span, text: text.into() });
                let fix = Fix {
                    title: "write `nullable: true`".into(),
                    edits: edits.into(),
                    certain: false,
                };
                self.report(
                    Diagnostic::new(rules::INVALID_VALUE, entry.whole, message).help(help).fix(fix),
                );
            }
        }
        Some(self.fields(output, gaps))
    }

    fn fields(&mut self, written: Map<syntax::Field>, gaps: &mut StepGaps) -> Fields {
        gaps.output |= written.has_unread();
        let mut fields = Vec::with_capacity(written.0.len());
        for (name, field) in written.read() {
            fields.extend(self.field(field.value, gaps).map(|field| (name, field)));
        }
        fields
    }

    fn field(&mut self, field: syntax::Field, gaps: &mut StepGaps) -> Option<Field> {
        gaps.output |=
            field.r#type.is_unread() || field.items.is_unread() || field.properties.is_unread();
        let kind = *field.r#type.get()?;
        self.check_fit(&field, kind);
        self.check_order(["minimum", "maximum"], [&field.minimum, &field.maximum], |it| *it);
        self.check_order(
            ["minLength", "maxLength"],
            [&field.min_length, &field.max_length],
            |it| it.0 as f64,
        );
        self.forbid_empty(&field.r#enum, "enum");
        if let Some(entry) = &field.description.0
            && entry.value.as_ref().is_some_and(|text| self.unrendered_tag(&text.0).is_some())
        {
            let message =
                "a field's `description` is not a template, so the model is shown the braces";
            self.report_with_help(
                rules::UNRENDERED_TEMPLATE,
                entry.span,
                message,
                "say it in the `prompt`",
            );
        }

        let (is_text, is_number) = (kind == ValueKind::String, kind == ValueKind::Number);
        let items = field.items.value().filter(|_| kind == ValueKind::Array);
        let properties = field.properties.value().filter(|_| kind == ValueKind::Object);
        let choices = field.r#enum.value().filter(|_| is_scalar(kind));
        Some(Field {
            kind,
            description: field.description.value().map(|description| description.0),
            required: field.required.value().unwrap_or(true),
            nullable: field.nullable.value().unwrap_or(false),
            choices: choices.and_then(|choices| self.choices(choices, kind)).unwrap_or_default(),
            pattern: field.pattern.name().filter(|_| is_text).and_then(|it| self.pattern(it)),
            min_length: field.min_length.value().filter(|_| is_text).map(|length| length.0),
            max_length: field.max_length.value().filter(|_| is_text).map(|length| length.0),
            minimum: field.minimum.value().filter(|_| is_number).and_then(number),
            maximum: field.maximum.value().filter(|_| is_number).and_then(number),
            items: items.and_then(|items| self.field(items, gaps)).map(Box::new),
            properties: properties.map(|it| self.fields(it, gaps)).unwrap_or_default(),
        })
    }

    /// Reports the keys that are for fields of another type.
    fn check_fit(&mut self, field: &syntax::Field, kind: ValueKind) {
        use ValueKind::*;
        let (ignored, refused) = (rules::IGNORED_KEY, rules::MISPLACED_KEY);
        for (name, key, fits, rule) in [
            ("items", field.items.key(), kind == Array, ignored),
            ("properties", field.properties.key(), kind == Object, ignored),
            ("enum", field.r#enum.key(), is_scalar(kind), refused),
            ("pattern", field.pattern.key(), kind == String, refused),
            ("minLength", field.min_length.key(), kind == String, refused),
            ("maxLength", field.max_length.key(), kind == String, refused),
            ("minimum", field.minimum.key(), kind == Number, refused),
            ("maximum", field.maximum.key(), kind == Number, refused),
        ] {
            if let Some(key) = key.filter(|_| !fits) {
                let message =
                    format!("`{name}` does not apply to a field of type `{}`", kind.name());
                let diagnostic = Diagnostic::new(rule, key, message);
                self.report(match (kind, name) {
                    (Array, _) => diagnostic.help("describe the array's items under `items`"),
                    _ => diagnostic
                        .help("remove it, or change the field's `type`")
                        .remedy(Remedy::Remove(key)),
                });
            }
        }
    }

    fn check_order<T>(&mut self, names: [&str; 2], bounds: [&Nullable<T>; 2], size: fn(&T) -> f64) {
        let [least, most] =
            bounds.map(|bound| -> Option<(f64, Span)> { bound.get().map(size).zip(bound.key()) });
        if let (Some((least, low)), Some((most, high))) = (least, most)
            && least > most
        {
            let message = format!("`{}` is more than `{}`, so no value fits", names[0], names[1]);
            self.report(
                Diagnostic::new(rules::CONFLICTING_KEYS, low, message)
                    .related(high, "the upper bound"),
            );
        }
    }

    /// `None` unless all of them could be read.
    fn choices(&mut self, choices: List<Data>, kind: ValueKind) -> Option<Vec<Value>> {
        let mut choice = |choice: Spanned<Data>| {
            let value = match choice.value {
                Data::Special(text) => Some(self.reader.fix(&text.text, choice.span)?.into()),
                Data::Usual(Structure::Scalar(scalar)) => Some(scalar),
                Data::Usual(_) => None,
            };
            let (help, fix, remedy) = match &value {
                Some(value) if ValueKind::of(value) == Some(kind) => return Some(value.clone()),
                Some(Value::Null) => ("write `nullable: true` to allow null", None, None),
                Some(_) if kind == ValueKind::String => {
                    let quoted = crate::yaml::quoted(self.reader.sources.slice(choice.span));
                    ("put it in quotes", Some(Fix::suggested(choice.span, quoted)), None)
                }
                _ => (
                    "remove it, or change the field's `type`",
                    None,
                    Some(Remedy::Remove(choice.span)),
                ),
            };
            let message =
                format!("this value of `enum` is not of the field's type, `{}`", kind.name());
            let found = Diagnostic::new(rules::WRONG_TYPE, choice.span, message).help(help);
            self.report(Diagnostic { fix, ..found.remedy(remedy) });
            None
        };
        let read: Vec<_> = choices.into_iter().map(|entry| choice(entry.spanned()?)).collect();
        read.into_iter().collect()
    }

    fn pattern(&mut self, pattern: Spanned<String>) -> Option<String> {
        let compiles = self.patterns.len() < limits::COMPILED_PATTERNS;
        let error = self.patterns.entry(pattern.value.clone()).or_insert_with(|| match compiles {
            true => compile_pattern(&pattern).err(),
            false => Expr::parse_tree(&pattern).err().map(|error| error.to_string()),
        });
        if let Some(reason) = error.clone() {
            let message = "`pattern` is not a valid regular expression";
            self.report(Diagnostic::new(rules::INVALID_VALUE, pattern.span, message).note(reason));
            return None;
        }
        Some(pattern.value)
    }
}

fn is_scalar(kind: ValueKind) -> bool {
    !matches!(kind, ValueKind::Array | ValueKind::Object)
}

/// A whole bound stays whole, since schemas and messages show it.
fn number(value: f64) -> Option<Number> {
    if value as i64 as f64 == value { Some((value as i64).into()) } else { Number::from_f64(value) }
}
