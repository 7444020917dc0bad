//! Values that change when their text is read back: a null, a list, prose, or arithmetic left as text.

use super::WorkflowEval;
use super::destinations::{with_filter, with_tojson};
use super::rendered::{Destination, Form, Part, forms, json_subject};
use super::template::{Piece, Printed, TemplateEval};
use crate::check::explain::article;
use crate::check::facts::{Frame, HazardKind, Location};
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Quoting, StepKind, Template, Type, ValueKind, shape};
use crate::template::convert::OutputType;
use crate::template::{builtins, python};

const KEEP_TEXT: &str =
    "use `value` with `output_type: string`, or print the whole string with `| tojson`";

/// Stands for a printed value in the outline of a text. YAML takes it for a letter.
const FILLER: &str = "…";

impl<'p> WorkflowEval<'_, 'p> {
    /// What is lost or changed when `destination` reads this form.
    pub(super) fn conversion_trap(
        &mut self,
        form: &Form<'p>,
        template: &Template,
        destination: Destination,
    ) -> Option<Diagnostic> {
        match form {
            Form::One(term, location) => self.python_text(*term, *location, destination),
            Form::Text(text) => changed_number(text, template, destination)
                .or_else(|| yaml_syntax(form, template, destination)),
            Form::Mixed(parts) => self
                .loose_operator(parts, template, destination)
                .or_else(|| yaml_syntax(form, template, destination)),
        }
    }

    fn python_text(
        &mut self,
        term: TermId,
        location: Location<'p>,
        destination: Destination,
    ) -> Option<Diagnostic> {
        let ty = self.facts.flow.logic[term].ty.clone();
        let is_lost = |ty: &&Type| {
            matches!(ty.kind(), Some(ValueKind::Array | ValueKind::Object))
                && !ty.is_lazy()
                && !destination.keeps(ty, false)
        };
        let collection = ty.variants().iter().find(is_lost);
        let message = match (destination, collection) {
            (Destination::Set(wanted), Some(collection))
                if wanted != OutputType::String && holds_null(collection) =>
            {
                "a null inside this becomes the text `None`".to_owned()
            }
            (
                Destination::Set(OutputType::Auto),
                Some(collection @ (Type::Sequence(..) | Type::Tuple(_))),
            ) => {
                let found = Diagnostic::new(
                    rules::PYTHON_TEXT,
                    self.facts.span(location),
                    format!("this is {}, which stays text", article(collection)),
                );
                return Some(with_filter(found.help("add `| list`"), location.text(), "list"));
            }
            (Destination::Mapping { is_text: false }, Some(collection)) => {
                format!("the sub-workflow gets this as Python text, not as {}", article(collection))
            }
            (Destination::Result { .. }, Some(collection)) => {
                format!("the result gets this as Python text, not as {}", article(collection))
            }
            (Destination::Result { is_text }, None)
                if ty == Type::String && json_subject(&self.facts.flow.logic, term).is_none() =>
            {
                let kinds =
                    if is_text { "a boolean or JSON" } else { "a number, a boolean or JSON" };
                let message =
                    format!("if this string spells {kinds}, the result holds that instead");
                let found =
                    Diagnostic::new(rules::RESULT_REREAD, self.facts.span(location), message);
                return Some(with_tojson(found, location.text()));
            }
            _ => return None,
        };
        let found = Diagnostic::new(rules::PYTHON_TEXT, self.facts.span(location), message)
            .label(format!("this is `{ty}`"));
        Some(match self.facts.is_raw_output(term) {
            true => found.help("a step without an `output` schema keeps its reply under `result`"),
            false => with_tojson(found, location.text()),
        })
    }

    pub(super) fn null_as_text(
        &mut self,
        frame: Frame<'p>,
        when: Cond,
        location: Location<'p>,
        advise: impl FnOnce(Diagnostic) -> Diagnostic,
    ) {
        TemplateEval::new(self, frame).hazard(when, |eval| {
            let message = "when this is null, it arrives as the text `None`";
            HazardKind::Trap(Box::new(advise(Diagnostic::new(
                rules::PYTHON_TEXT,
                eval.facts.span(location),
                message,
            ))))
        });
    }

    /// What a program would misread in a whole argument, or in all of its input.
    pub(super) fn check_program_data(
        &mut self,
        frame: Frame<'p>,
        template: &Template,
        pieces: Option<&[Piece<'p>]>,
        is_option: bool,
    ) {
        let forms = forms(&mut self.facts.flow.logic, pieces);
        if let [(_, Form::One(term, location))] = forms[..] {
            let ty = &self.facts.flow.logic[term].ty;
            if matches!(ty, Type::List(_) | Type::Object(_))
                && !(Destination::Mapping { is_text: false }).keeps(ty, false)
            {
                let message = format!(
                    "the program gets this as Python text, not as {}",
                    if is_option { "arguments or JSON" } else { "JSON" }
                );
                let found = Diagnostic::new(rules::PYTHON_TEXT, self.facts.span(location), message);
                TemplateEval::new(self, frame).warn(with_tojson(found, location.text()));
            }
        }
        for &(when, ref form) in forms.iter().filter(|_| is_option) {
            let logic = &mut self.facts.flow.logic;
            if let Form::One(term, location) = *form
                && logic[term].ty.is_nullable()
                && logic[term].ty.without_null().kind() == Some(ValueKind::String)
            {
                let null = logic.test(term, Test::NULL);
                let null = logic.and(when, null);
                self.null_as_text(frame, null, location, |it| it.help("give it a `| default(…)`"));
            }
        }
        let gives = |is_wanted: fn(&str) -> bool| {
            forms.iter().any(|(_, form)| is_wanted(&form.outline(FILLER)))
        };
        if is_option
            && forms.len() > 1
            && gives(str::is_empty)
            && gives(|text| text.starts_with('-'))
        {
            let found = Diagnostic::new(
                rules::SHELL_SYNTAX,
                template.span,
                "where this gives no option, the program gets an empty argument",
            );
            TemplateEval::new(self, frame).warn(
                found.help("give it another option in an `else`, or build the command in a shell"),
            );
        }
    }

    /// `{{ n }} + 1`
    fn loose_operator(
        &self,
        parts: &[Part<'p>],
        template: &Template,
        destination: Destination,
    ) -> Option<Diagnostic> {
        const OPERATORS: [&str; 11] = ["+", "*", "==", "!=", "<", "<=", ">", ">=", "-", "/", "//"];
        let operators = match destination {
            Destination::Set(OutputType::Auto) | Destination::Mapping { is_text: false } => {
                &OPERATORS[..]
            }
            // In a result, `3 / 10` and `1 - 5` are a score and a range.
            Destination::Result { .. } => &OPERATORS[..8],
            _ => return None,
        };
        let mut words = Vec::new();
        for part in parts {
            match part {
                Part::Text(text) => words.extend(text.split_whitespace().take(8)),
                Part::Value(term, _) => {
                    let ty = &self.facts.flow.logic[*term].ty;
                    words.push(match ty.kind() {
                        Some(ValueKind::Number) => "1",
                        Some(ValueKind::Boolean) => "True",
                        Some(ValueKind::Array) => "[]",
                        _ if ty.is_unknown() => "1",
                        _ => FILLER,
                    });
                }
                Part::Unknown => return None,
            }
        }
        let is_operand = |word: &str| word.parse::<f64>().is_ok();
        let is_formula = match words[..] {
            [_, "==" | "!=", _] | ["True", "and" | "or", "True", ..] | ["not", "True"] => true,
            ["[]", "+", other, ..] => other.starts_with('['),
            ["[]" | "1", "|", filter] => builtins::find(builtins::FILTERS, filter).is_some(),
            [first, _, _, ..] => is_operand(first) && words[1..].chunks(2).all(|pair| matches!(pair, [operator, right] if operators.contains(operator) && is_operand(right))),
            _ => false,
        };
        // Without spaces, `1/2` and `1-2` are as likely a path or a name.
        let is_spaced = || {
            parts.iter().filter_map(Part::text).any(|text| text.contains(' ') || text.contains('+'))
        };
        (is_formula && is_spaced()).then(|| {
            let message = format!(
                "`{}` stands outside the braces, so it stays text and is not worked out",
                words[usize::from(words[0] != "not")]
            );
            Diagnostic::new(rules::MISSING_BRACES, template.span, message)
                .help("put the whole expression inside one `{{ }}`")
        })
    }

    /// A `set` step reads its text as YAML, which prose does not survive.
    pub(super) fn reread_prose(&mut self, pieces: &[Piece<'p>]) -> Option<Diagnostic> {
        let (writer, location) = pieces.iter().find_map(|piece| {
            let Printed::Value(value, location) = &piece.printed else { return None };
            value.terms().find_map(|(_, term)| Some((self.writer_of(term)?, *location)))
        })?;
        let message = format!("{writer}'s text is read again as YAML here");
        let found = Diagnostic::new(rules::SET_REREADS_TEXT, self.facts.span(location), message);
        Some(
            found
                .note("a `: ` makes it a mapping, a ` #` cuts it short, and line breaks are lost")
                .help(KEEP_TEXT),
        )
    }

    /// Who wrote `term`, if it is a string that no `enum` or `pattern` bounds.
    fn writer_of(&self, term: TermId) -> Option<&'static str> {
        let logic = &self.facts.flow.logic;
        let (owner, name) = match &logic[term].term {
            Term::Applied("trim" | "truncate" | "lower" | "upper" | "[:]", operands) => {
                return self.writer_of(operands[0]);
            }
            Term::Key(owner, name) if logic[term].ty.variants().contains(&Type::String) => {
                (*owner, name)
            }
            _ => return None,
        };
        if matches!(
            self.facts.workflow[logic.origin(term)?].kind,
            StepKind::Gate(_) | StepKind::Questions(_)
        ) {
            return self.facts.step_with_output(owner).is_none().then_some("a person");
        }
        let StepKind::Model(model) = &self.facts.workflow[self.facts.step_with_output(owner)?].kind
        else {
            return None;
        };
        let is_prose = match &model.output {
            Some(fields) => fields
                .iter()
                .any(|(declared, field)| **declared == **name && field.pattern.is_none()),
            None => shape::raw_reply_keys(model.provider.name).any(|key| key == name),
        };
        is_prose.then_some("a model")
    }
}

/// `"1.10"` and `"007"`, which the quotes do not keep from becoming numbers.
fn changed_number(text: &str, template: &Template, destination: Destination) -> Option<Diagnostic> {
    let is_reread =
        matches!(destination, Destination::Set(OutputType::Auto) | Destination::Result { .. });
    if !is_reread
        || template.quoting == Quoting::Plain
        || template.text != text
        || !text.chars().all(|c| c.is_ascii_digit() || c == '.')
    {
        return None;
    }
    let read =
        destination.read(text).map(|value| python::to_text(&value)).filter(|read| read != text)?;
    let found = Diagnostic::new(
        rules::SET_REREADS_TEXT,
        template.span,
        format!("this is read again, and becomes the number `{read}`"),
    );
    Some(found.help(format!("to keep it as text, write `'\"{text}\"'`")))
}

/// Text that happens to hold YAML's `: ` or ` #`.
fn yaml_syntax(form: &Form, template: &Template, destination: Destination) -> Option<Diagnostic> {
    if destination != Destination::Set(OutputType::Auto) {
        return None;
    }
    let outline = form.outline(FILLER);
    let text = outline.trim();
    if text.starts_with(['{', '[', '"', '\'', '|', '>', '-'])
        || !(text.contains(": ") || text.contains('#'))
    {
        return None;
    }
    let message = match destination.read(text)? {
        serde_json::Value::Object(fields) => {
            let is_prose = |key: &&String| {
                key.starts_with(char::is_uppercase) || key.contains(' ') || key.contains(FILLER)
            };
            format!(
                "this is read as YAML, and becomes a mapping with the key `{}`",
                fields.keys().next().filter(is_prose)?
            )
        }
        serde_json::Value::String(kept)
            if text.matches('#').count() > kept.matches('#').count() =>
        {
            "this is read as YAML, where all from the `#` on is a comment".to_owned()
        }
        _ => return None,
    };
    Some(Diagnostic::new(rules::SET_REREADS_TEXT, template.span, message).help(KEEP_TEXT))
}

fn holds_null(ty: &Type) -> bool {
    match ty {
        Type::Null => true,
        Type::List(item) => holds_null(item),
        Type::Object(object) => object.members.values().any(|member| holds_null(&member.ty)),
        Type::Union(variants) => variants.iter().any(holds_null),
        _ => false,
    }
}
