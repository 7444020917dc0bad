//! Format strings, which are filled in with sample values to see whether their arguments fit.

use serde_json::{Value as Json, json};

use super::TemplateEval;
use super::loops::is_progress;
use super::signatures::{Given, is_spread};
use super::trials::TRIAL_COST;
use crate::check::eval::value::Value;
use crate::check::facts::Location;
use crate::check::logic::{Cond, Term, TermId};
use crate::data::Data;
use crate::diagnostic::{Diagnostic, Level, rules};
use crate::ir::{Sequence, Type, ValueKind};
use crate::template::Includes;
use crate::template::tree::{Expr, ExprKind, Extent, Name};

/// A longer pattern, or one with more combinations of samples, is not tried.
const LONGEST_PATTERN: usize = 1000;
const MOST_TRIALS: usize = 27;

type Arguments<'a, 'p> = [(Option<&'p str>, &'a Value<'p>)];

impl<'p> TemplateEval<'_, 'p> {
    /// `pattern | format(…)` with `is_percent`, and otherwise `pattern.format(…)`.
    pub(super) fn check_format(
        &mut self,
        pattern: TermId,
        name: Name<'p>,
        is_percent: bool,
        given: &[Given<'_, 'p>],
    ) {
        if !given.iter().any(|it| is_spread(it.argument)) {
            let arguments: Vec<_> = given.iter().map(|it| (it.keyword(), &it.value)).collect();
            self.try_format(pattern, name.at, is_percent, &arguments);
        }
    }

    /// `pattern % values`
    pub(super) fn check_percent(&mut self, pattern: TermId, at: Extent, values: &Value<'p>) {
        let Some(term) = values.only_term() else { return };
        let info = &self.facts.flow.logic[term];
        let text = self.facts.flow.logic.constant(pattern).and_then(Json::as_str);
        let text = text.unwrap_or_default().replace("%%", "");
        let (has_field, has_named_field) = (text.contains('%'), text.contains("%("));
        let parts: Vec<Value> = match (&info.term, &info.ty, info.ty.without_null().kind()) {
            (Term::Applied("()", parts), ..) => parts.iter().map(|&part| part.into()).collect(),
            (_, Type::Null, _)
            | (.., Some(ValueKind::String | ValueKind::Number | ValueKind::Boolean)) => {
                vec![values.clone()]
            }
            // Text without a field takes a list, as it does a mapping.
            (
                _,
                Type::List(_)
                | Type::Sequence(Sequence::Lazy | Sequence::View | Sequence::Range, _),
                _,
            ) if has_field => vec![values.clone()],
            (_, Type::Object(_), _) if has_field && !has_named_field => vec![values.clone()],
            _ => return,
        };
        self.try_format(pattern, at, true, &Vec::from_iter(parts.iter().map(|part| (None, part))));
    }

    /// Reads from a closed mapping each field that a written pattern names, as `%(id)s` or `{id}`.
    pub(super) fn check_named_fields(
        &mut self,
        pattern: &Expr<'p>,
        is_percent: bool,
        fields: &Value<'p>,
    ) {
        let is_closed = |term: TermId| {
            self.facts.flow.logic[term].ty.as_object().is_some_and(|object| object.rest.is_none())
        };
        let (ExprKind::Literal(_), Location::In(file, at), true) =
            (&pattern.kind, self.location(pattern.at), fields.only_term().is_some_and(is_closed))
        else {
            return;
        };
        let text = file.text.get(at.range()).unwrap_or_default();
        let (mark, opening, ends) = if is_percent { ('%', "(", ")") } else { ('{', "", "}:!.[") };
        let mut marks = text.match_indices(mark).map(|(offset, _)| offset + 1);
        while let Some(after) = marks.next() {
            // A doubled mark stands for itself.
            if text[after..].starts_with(mark) {
                marks.next();
                continue;
            }
            let Some(rest) = text[after..].strip_prefix(opening) else { continue };
            let length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or_default();
            if rest.starts_with(char::is_alphabetic)
                && rest[length..].starts_with(|c: char| ends.contains(c))
                && !text[..after].ends_with("${")
            {
                let start = at.start as usize + after + opening.len();
                let location = Location::In(file, Extent::new(start, start + length));
                let field = self.member(fields, rest[..length].into(), location);
                self.strict(field);
            }
        }
    }

    fn try_format(
        &mut self,
        pattern: TermId,
        at: Extent,
        is_percent: bool,
        arguments: &Arguments<'_, 'p>,
    ) {
        let Some(pattern) =
            self.logic().constant(pattern).and_then(Json::as_str).map(str::to_owned)
        else {
            return;
        };
        // A field may read inside its value, and a huge width would take long to fill.
        let has_huge_width =
            pattern.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 3);
        let fields = pattern.split('{').skip(1).filter_map(|field| field.split([':', '}']).next());
        let logic = &self.facts.flow.logic;
        // No sample has the keys of a mapping, but it has the same attributes.
        let is_plain = |term: TermId| match &logic[term].ty {
            ty @ Type::Object(_) => !is_progress(ty),
            ty => ty.kind() == Some(ValueKind::String),
        };
        let are_plain = arguments.iter().all(|(_, value)| value.only_term().is_some_and(is_plain));
        let reads_inside = !is_percent
            && fields
                .into_iter()
                .any(|path| path.contains('[') || (path.contains('.') && !are_plain));
        if pattern.len() > LONGEST_PATTERN || has_huge_width || reads_inside {
            return;
        }
        let help = match is_percent {
            true if pattern.contains('{') => {
                Some("this fills `%s` fields; `{}` fields are for the method `.format(…)`")
            }
            false if !pattern.contains('{') => {
                Some("this fills `{}` fields; `%s` fields are for the filter `| format(…)`")
            }
            _ => None,
        };
        let finding = |eval: &mut Self, problem: &str| {
            let message = format!("the values do not fit this format: {problem}");
            let found = Diagnostic {
                help: help.map(str::to_owned),
                ..Diagnostic::new(rules::WRONG_ARGUMENTS, eval.span(at), message)
            };
            // A pattern of the wrong sort suits no value.
            let terms = arguments.iter().flat_map(|(_, value)| value.terms());
            (terms.filter(|_| help.is_none()))
                .fold(found, |found, (_, term)| eval.facts.unless_replaced(found, term))
        };
        if !is_percent && help.is_some() && !arguments.is_empty() {
            let found = finding(self, "it has no `{}` field");
            return self.warn(Diagnostic { level: Level::Warning, ..found });
        }
        let types = arguments.iter().map(|(_, value)| value.ty(self.logic(), Cond::TRUE));
        let mut choices: Vec<_> = types.map(|ty| samples(&ty.without_null())).collect();
        if let Some(problem) = self.refusal(&pattern, is_percent, arguments, &choices) {
            return self.fail(Cond::TRUE, |eval| finding(eval, &problem));
        }
        for (index, (_, value)) in arguments.iter().enumerate() {
            let operands = value.operands(self.logic());
            // Its one kind has been tried, unless that is null.
            let is_tried =
                |ty: &Type| ty.is_unknown() || (operands.len() == 1 && *ty != Type::Null);
            for operand in operands.iter().filter(|operand| !is_tried(&operand.ty)) {
                let own =
                    if operand.ty == Type::Null { vec![Json::Null] } else { samples(&operand.ty) };
                let others = std::mem::replace(&mut choices[index], own);
                if let Some(problem) = self.refusal(&pattern, is_percent, arguments, &choices) {
                    self.fail(operand.when, |eval| finding(eval, &problem));
                }
                choices[index] = others;
            }
        }
    }

    /// Why the first combination of samples fails, if they all do.
    fn refusal(
        &mut self,
        pattern: &str,
        is_percent: bool,
        arguments: &Arguments,
        choices: &[Vec<Json>],
    ) -> Option<String> {
        let trials =
            choices.iter().try_fold(1usize, |product, samples| product.checked_mul(samples.len()));
        let trials = trials.filter(|&trials| trials <= MOST_TRIALS)?;
        let written: Vec<_> = (arguments.iter().enumerate())
            .map(|(index, (keyword, _))| {
                format!("{}values[{index}]", keyword.map_or(String::new(), |it| format!("{it}=")))
            })
            .collect();
        let call = format!(
            "{{{{ pattern{}format({}) }}}}",
            if is_percent { "|" } else { "." },
            written.join(",")
        );
        let mut first = None;
        for mut trial in 0..trials {
            let pick = |samples: &Vec<Json>| {
                let sample = samples[trial % samples.len()].clone();
                trial /= samples.len();
                sample
            };
            let names = Data::from(
                json!({"pattern": pattern, "values": Vec::from_iter(choices.iter().map(pick))}),
            );
            self.state.spend(TRIAL_COST).then_some(())?;
            first.get_or_insert(
                self.state.engine.render(&call, &Includes::new(), &names).err()?.message,
            );
        }
        first
    }
}

/// One value for each way in which a format can treat this type.
fn samples(ty: &Type) -> Vec<Json> {
    match ty.kind() {
        _ if ty.is_float() => vec![json!(1.5)],
        Some(ValueKind::Number) => vec![json!(1), json!(1.5)],
        Some(ValueKind::String) => vec![json!("a")],
        Some(kind) => vec![kind.zero()],
        None => vec![json!(1), json!(1.5), json!("a")],
    }
}
