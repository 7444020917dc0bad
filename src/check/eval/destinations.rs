//! Templates whose text is read back as data: `set` values and the workflow's result.

use super::WorkflowEval;
use super::rendered::{Destination, Form, Part, forms_for, json_subject, read_back};
use super::spellings::{Fidelity, Reader};
use super::template::{Piece, Printed};
use crate::check::explain::article;
use crate::check::facts::{Facts, Frame, Location, Slot, end_of};
use crate::check::flow::graph::node;
use crate::check::flow::{Flow, ProgramPoint};
use crate::check::logic::{Cond, Logic, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, Edit, Fix, rules};
use crate::ir::{
    self, Bounds, Entry, Field, Fields, Object, Set, SetValue, StepId, Template, Type, ValueKind,
};
use crate::source::{Span, Spanned};
use crate::template::convert::{self, OutputType};
use crate::template::python;
use crate::template::tree::{ExprKind, Node};

/// What a template gives once its text is read.
#[derive(Default)]
pub struct Converted<'p> {
    pub forms: Vec<(Cond, Form<'p>)>,
    pub cases: Vec<(Cond, TermId)>,
    /// The type of each case, once it is read.
    pub types: Vec<Type>,
    /// When a value that is declared nullable arrives as null.
    null: Option<Cond>,
    pub ty: Type,
}

impl<'p> WorkflowEval<'_, 'p> {
    pub(super) fn set(&mut self, id: StepId, set: &'p Set, frame: Frame<'p>) {
        let values: Vec<_> = match &set.value {
            SetValue::One(template, wanted) => vec![(None, template, *wanted)],
            SetValue::Many(entries) => entries
                .iter()
                .map(|entry| (Some(entry.name.as_str()), &entry.value, OutputType::Auto))
                .collect(),
        };
        let convert = |&(key, template, wanted): &(Option<&'p str>, &'p Template, OutputType)| {
            self.convert(
                frame,
                template,
                Destination::Set(wanted),
                Slot::Output(self.facts.id, id, key),
            )
        };
        let mut converted: Vec<_> = values.iter().map(convert).collect();
        let output = self.facts.output_term(id);
        let slots: Vec<_> = values
            .iter()
            .map(|(key, ..)| key.map_or(output, |key| self.facts.flow.logic.key(output, key)))
            .collect();
        for (value, &slot) in converted.iter_mut().zip(&slots) {
            drop_int(&mut self.facts.flow, slot, &mut value.cases);
            value.ty = counter_type(&self.facts.flow.logic, slot, &value.cases)
                .unwrap_or(value.ty.clone());
        }
        for (&(_, template, _), value) in values.iter().zip(&converted) {
            // A lone constant is a setting that the author means to change, so tests of it are not reported as constant.
            let is_setting = value.cases.len() == 1
                && self.facts.flow.logic.constant(value.cases[0].1).is_some();
            let ty = if value.ty == Type::Null {
                Type::union([Type::Reread, Type::Null])
            } else if is_setting {
                value.ty.widened()
            } else {
                value.ty.clone()
            };
            // A member of several groups may have another type in each.
            let both = self
                .facts
                .types
                .converted
                .get(&template.span)
                .map(|known| Type::union([known.clone(), ty.clone()]));
            self.facts.types.converted.insert(template.span, both.unwrap_or(ty));
        }
        if let Some(fields) = set.output.as_ref().filter(|_| !self.facts.workflow[id].gaps.output) {
            self.check_set_schema(set, fields, &converted, frame);
        }
        self.facts.refresh_step_term(id);
        // Asking for the slots again gives them their new types.
        let output = self.facts.output_term(id);
        values
            .iter()
            .filter_map(|(key, ..)| *key)
            .for_each(|key| _ = self.facts.flow.logic.key(output, key));
        if frame.point == ProgramPoint::Before(node(id)) {
            self.facts
                .flow
                .definitions
                .extend(slots.into_iter().zip(converted.into_iter().map(|value| value.cases)));
        }
    }

    fn check_set_schema(
        &mut self,
        set: &Set,
        fields: &Fields,
        converted: &[Converted<'p>],
        frame: Frame<'p>,
    ) {
        let entries = match &set.value {
            SetValue::Many(entries) => entries,
            SetValue::One(template, _) => {
                let wanted = Object::of_fields(fields).into();
                return self.check_shape(template, &converted[0].ty, &wanted, frame);
            }
        };
        for (name, field) in fields {
            let found = match entries.iter().zip(converted).find(|(entry, _)| *entry.name == **name)
            {
                None => Diagnostic::new(
                    rules::TYPE_MISMATCH,
                    name.span,
                    format!("`values` has no entry `{}`", **name),
                )
                .help("every field of a `set` step's `output` needs a value"),
                Some((entry, value)) if value.ty.kind().is_some_and(|kind| kind != field.kind) => {
                    let message = format!(
                        "`{}` is declared as `{}`, but this is {}",
                        **name,
                        field.kind.name(),
                        article(&value.ty)
                    );
                    let found = Diagnostic::new(rules::TYPE_MISMATCH, entry.value.span, message)
                        .related(name.span, "declared here");
                    (value.cases.iter())
                        .fold(found, |found, &(_, term)| self.facts.unless_replaced(found, term))
                }
                Some((entry, value)) => {
                    let reported = self.facts.hazards.len();
                    self.check_constraints(entry, (name, field), value, frame);
                    if self.facts.hazards.len() == reported {
                        self.check_shape(&entry.value, &value.ty, &Type::of_field(field), frame);
                    }
                    continue;
                }
            };
            self.state.diagnostics.push(found);
        }
    }

    /// Holds the fields and the items inside a value to the step's `output`.
    fn check_shape(&mut self, template: &Template, given: &Type, wanted: &Type, frame: Frame<'p>) {
        if let Some((problem, may_pass)) = misfit(given, &wanted.without_null()) {
            let message = format!("this does not fit the step's `output`: {problem}");
            let found = Diagnostic::new(rules::TYPE_MISMATCH, template.span, message);
            self.refuse(frame, Cond::TRUE, may_pass, found.label(format!("this is `{given}`")));
        }
    }

    /// Holds a value to its field's `enum`, bounds and pattern.
    fn check_constraints(
        &mut self,
        entry: &Entry,
        (name, field): (&Spanned<String>, &Field),
        value: &Converted<'p>,
        frame: Frame<'p>,
    ) {
        let fields = vec![(name.clone(), field.clone())];
        let bounds =
            [&field.minimum, &field.maximum].into_iter().flatten().map(ToString::to_string);
        let reader = Reader {
            accepted: &Vec::from_iter(field.choices.iter().map(python::to_text).chain(bounds)),
            read: &|text| {
                let value = convert::set_value(text, OutputType::Auto)?;
                ir::check_output(&fields, &serde_json::json!({name.as_str(): value}))
            },
            finding: &|problem| {
                Diagnostic::new(rules::TYPE_MISMATCH, entry.value.span, problem)
                    .related(name.span, "declared here")
            },
        };
        // Examples say nothing of whether a string matches a pattern, or a list has the right items.
        let is_exact = |(_, form): &(Cond, Form<'p>)| {
            self.spellings(form, &[])
                .is_some_and(|all| all.iter().all(|it| it.fidelity == Fidelity::Exact))
        };
        let is_word = !field.choices.is_empty()
            && value.forms.iter().all(|(_, form)| !matches!(form, Form::Mixed(_)));
        if is_word
            || matches!(field.kind, ValueKind::Number | ValueKind::Boolean)
            || value.forms.iter().all(is_exact)
        {
            self.try_reading(frame, &value.forms, &reader);
        }
    }

    /// The entries of `output`, an `output_template` or a route's `output`.
    pub(super) fn result_entries(&mut self, entries: &'p [Entry], frame: Frame<'p>) {
        for entry in entries {
            let Facts { program, workflow, id, .. } = *self.facts;
            let (template, mut is_text) = (&entry.value, false);
            let pieces = self.eval(frame, template).render(template, |nodes| {
                is_text =
                    workflow.parsed_result_is_text(program, nodes, template.scope, frame.step);
            });
            let (destination, slot) =
                (Destination::Result { is_text }, Slot::Result(id, &entry.name));
            let converted = self.convert_rendered(frame, template, pieces, destination, slot);
            let mut ty = converted.ty;
            match converted.null {
                Some(null) => {
                    let null = self.facts.flow.logic.and(frame.guard, null);
                    self.facts.types.null_results.push((template.span, frame.point, null));
                }
                // The caller knows better than we do when a null that is written out comes.
                None if ty != Type::Null && ty.is_nullable() => ty = Type::Unknown,
                None => {}
            }
            self.facts.types.converted.insert(template.span, ty);
        }
    }

    pub(super) fn convert(
        &mut self,
        frame: Frame<'p>,
        template: &'p Template,
        destination: Destination,
        slot: Slot<'p>,
    ) -> Converted<'p> {
        let pieces = self.render(frame, template);
        self.convert_rendered(frame, template, pieces, destination, slot)
    }

    fn convert_rendered(
        &mut self,
        frame: Frame<'p>,
        template: &'p Template,
        pieces: Option<Vec<Piece<'p>>>,
        destination: Destination,
        slot: Slot<'p>,
    ) -> Converted<'p> {
        self.taint(pieces.as_deref(), slot);
        let is_yaml = destination == Destination::Set(OutputType::Auto);
        let prose =
            pieces.as_deref().filter(|_| is_yaml).and_then(|pieces| self.reread_prose(pieces));
        let is_reported = prose.is_some();
        self.state.diagnostics.extend(prose);
        let forms =
            forms_for(&mut self.facts.flow.logic, pieces.as_deref(), destination.keeps_blanks());
        if let Destination::Set(wanted) = destination {
            self.check_output_type(frame, &forms, template, wanted);
        }
        if is_yaml || destination == (Destination::Mapping { is_text: false }) {
            self.check_written_null(frame, pieces.as_deref().unwrap_or_default());
        }
        let mut converted = Converted::default();
        for (when, form) in &forms {
            let is_checked =
                !is_reported && self.facts.flow.logic.and(frame.guard, *when) != Cond::FALSE;
            let frame = if is_checked { frame } else { Frame { guard: Cond::FALSE, ..frame } };
            if is_checked {
                let trap = self.conversion_trap(form, template, destination);
                self.state.diagnostics.extend(trap);
            }
            self.read(frame, (*when, form), destination, &mut converted);
        }
        // Authors mix kinds here on purpose, as in a number or `''`, and tell them apart by other means.
        let ty = Type::union(converted.types.iter().cloned()).bounded();
        // The exception is the empty text that an `if` without `else` leaves, which the flow search can follow.
        let is_followed = is_yaml
            && frame.step.is_some_and(|step| frame.point == ProgramPoint::Before(node(step)));
        let only_lacks_else = || {
            is_followed
                && !template.text.contains("else")
                && matches!(ty.variants(), [a, b] if [a, b].contains(&&Type::literal("")))
        };
        let is_vague = ty.mixes_kinds() && !only_lacks_else();
        Converted { forms, ty: if is_vague { Type::Unknown } else { ty }, ..converted }
    }

    /// `{{ days if known else none }}`
    fn check_written_null(&mut self, frame: Frame<'p>, pieces: &[Piece<'p>]) {
        let [Piece { when, printed: Printed::Value(value, location), .. }] = pieces else { return };
        if let Some((null, _)) = value.terms().find(|&(_, term)| term == TermId::NULL) {
            let null = self.facts.flow.logic.and(*when, null);
            self.null_as_text(frame, null, *location, |found| with_tojson(found, location.text()));
        }
    }

    fn check_output_type(
        &mut self,
        frame: Frame<'p>,
        forms: &[(Cond, Form<'p>)],
        template: &Template,
        wanted: OutputType,
    ) {
        let logic = &self.facts.flow.logic;
        let printed = if let [(_, Form::One(term, _))] = *forms {
            logic[term].ty.clone()
        } else {
            Type::Unknown
        };
        match wanted {
            OutputType::String => return,
            OutputType::Auto if !matches!(forms, [(_, Form::Text(_))]) => return,
            OutputType::List => self.refuse_joined(frame, forms),
            OutputType::Boolean if self.refuse_numbers(frame, forms, template) => return,
            _ => {}
        }
        let reader = Reader {
            accepted: &[],
            read: &|text| convert::set_data(text, wanted).map(drop),
            finding: &|problem| Diagnostic {
                help: (printed.is_float() && wanted == OutputType::Integer)
                    .then(|| "convert it with `| int`, or divide with `//`".to_owned()),
                ..Diagnostic::new(rules::TYPE_MISMATCH, template.span, problem)
            },
        };
        self.try_reading(frame, forms, &reader);
    }

    /// Notes a hazard where a boolean is wanted and a number is printed. Gives whether there is one.
    fn refuse_numbers(
        &mut self,
        frame: Frame<'p>,
        forms: &[(Cond, Form<'p>)],
        template: &Template,
    ) -> bool {
        let logic = &mut self.facts.flow.logic;
        let is_number = |ty: &Type| ty.admits(&2.into()) && ty.kind().is_some() && !ty.is_float();
        let numbers = forms
            .iter()
            .filter(|(_, form)| matches!(*form, Form::One(term, _) if is_number(&logic[term].ty.without_null())));
        let numbers = Vec::from_iter(numbers.map(|&(when, _)| when));
        if numbers.is_empty() {
            return false;
        }
        let fails = if numbers.len() == forms.len() { Cond::TRUE } else { logic.any(numbers) };
        let message = "no number but 0 and 1 is read as true or false";
        let found = Diagnostic::new(rules::TYPE_MISMATCH, template.span, message);
        self.refuse(frame, fails, true, found.help("compare it, as in `> 0`"));
        true
    }

    /// Adds the values that `destination` reads from one form of the text.
    fn read(
        &mut self,
        frame: Frame<'p>,
        (mut when, form): (Cond, &Form<'p>),
        destination: Destination,
        out: &mut Converted<'p>,
    ) {
        let (term, ty) = match *form {
            Form::Text(ref text) => {
                return out.add_text(&mut self.facts.flow.logic, when, text, destination);
            }
            Form::One(printed, _) if self.spells_fraction(printed) => {
                return self.read_examples(when, form, destination, out);
            }
            Form::One(printed, location) => {
                let subject = json_subject(&self.facts.flow.logic, printed);
                let (term, is_json) = (subject.unwrap_or(printed), subject.is_some());
                let mut ty = self.facts.flow.logic[term].ty.clone();
                if ty.is_nullable() {
                    let null = self.facts.flow.logic.test(term, Test::NULL);
                    let here = self.facts.flow.logic.and(when, null);
                    if self.facts.tool_failure(term).is_none() {
                        self.read_null(frame, (here, location), is_json, destination, out);
                    }
                    (when, ty) = (self.facts.flow.logic.without(when, null), ty.without_null());
                }
                if !is_json
                    && ty.is_finite()
                    && (destination.forced_type().is_some() || !destination.keeps(&ty, false))
                {
                    return self.read_examples(when, form, destination, out);
                }
                read_back(term, ty, is_json, destination)
            }
            Form::Mixed(ref parts) => {
                match written_keys(&self.facts.flow.logic, form, parts, destination) {
                    Some(mapping) => (None, mapping),
                    None => return self.read_examples(when, form, destination, out),
                }
            }
        };
        out.add(&mut self.facts.flow.logic, when, (term, ty), destination);
    }

    fn read_null(
        &mut self,
        frame: Frame<'p>,
        (when, location): (Cond, Location<'p>),
        is_json: bool,
        destination: Destination,
        out: &mut Converted<'p>,
    ) {
        let (logic, text) = (&mut self.facts.flow.logic, if is_json { "null" } else { "None" });
        if !logic.is_possible(when) {
            return;
        }
        out.add_text(logic, when, text, destination);
        if is_json || destination.keeps(&Type::Null, false) {
            out.null = Some(logic.or(out.null.unwrap_or(Cond::FALSE), when));
        } else if destination.forced_type().is_none() {
            self.null_as_text(frame, when, location, |found| with_tojson(found, location.text()));
        }
    }

    /// Reads each text that the form can give, or else enough examples to know its kind.
    fn read_examples(
        &mut self,
        when: Cond,
        form: &Form<'p>,
        destination: Destination,
        out: &mut Converted<'p>,
    ) {
        let logic = &self.facts.flow.logic;
        let is_bounded = |part: &Part| match part {
            Part::Value(term, _) => {
                logic[*term].ty.is_finite() || logic[*term].ty.kind() == Some(ValueKind::Number)
            }
            other => other.text().is_some(),
        };
        // A string can make YAML of any text, but JSON only of text that starts or ends like it.
        let may_be_data = || {
            matches!(destination, Destination::Set(_))
                || form.outline("a").trim_start().starts_with(['{', '['])
        };
        let is_telling =
            !matches!(form, Form::Mixed(parts) if !parts.iter().all(is_bounded) && may_be_data());
        let Some(spellings) = is_telling.then(|| self.spellings(form, &[])).flatten() else {
            return out.add(&mut self.facts.flow.logic, when, (None, Type::Reread), destination);
        };
        let logic = &mut self.facts.flow.logic;
        for spelling in spellings {
            let when = logic.and(when, spelling.when);
            if spelling.fidelity == Fidelity::Exact {
                out.add_text(logic, when, &spelling.examples[0], destination);
                continue;
            }
            let values = spelling.examples.iter().filter_map(|text| destination.read(text));
            let kind = Type::union(values.map(|value| Type::of_value(&value).widened())).kind();
            let kind = kind.filter(|&kind| {
                spelling.fidelity == Fidelity::Typical || kind == ValueKind::String
            });
            out.add(logic, when, (None, kind.map_or(Type::Reread, Type::of_kind)), destination);
        }
    }
}

impl<'p> Converted<'p> {
    fn add_text(
        &mut self,
        logic: &mut Logic<'p>,
        when: Cond,
        text: &str,
        destination: Destination,
    ) {
        let term = destination.read(text).map(|value| logic.of_value(&value));
        let ty = term.map_or(Type::Unknown, |term| logic[term].ty.clone());
        self.add(logic, when, (term, ty), destination);
    }

    /// Without a term, the value is like no other.
    fn add(
        &mut self,
        logic: &mut Logic<'p>,
        when: Cond,
        (term, ty): (Option<TermId>, Type),
        destination: Destination,
    ) {
        if when == Cond::FALSE {
            return;
        }
        let (term, ty) = match destination.forced_type() {
            Some(forced) if ty.kind() != forced.kind() => (None, forced),
            Some(forced) if forced.is_whole() && !ty.is_whole() => (term, forced),
            _ => (term, ty),
        };
        self.cases.push((when, term.unwrap_or_else(|| logic.unique(ty.clone(), []))));
        self.types.push(ty);
    }
}

/// Why a value of the `given` type does not have the `wanted` one, and whether some value still may.
fn misfit(given: &Type, wanted: &Type) -> Option<(String, bool)> {
    match (given, wanted) {
        (Type::List(given), Type::List(wanted)) => Some((misfit(given, wanted)?.0, true)),
        (Type::Object(given), Type::Object(wanted)) => {
            wanted.members.iter().find_map(|(name, wanted)| match given.members.get(name) {
                Some(given) => misfit(&given.ty, &wanted.ty).filter(|_| given.required),
                // A model may add fields of its own.
                None => (wanted.required && given.rest.is_none())
                    .then(|| (format!("it has no field `{name}`"), true)),
            })
        }
        _ => (given.kind()? != wanted.kind()?).then(|| {
            (format!("{} stands where {} is declared", article(given), article(wanted)), false)
        }),
    }
}

/// The type of a mapping whose keys are written out, and whose printed values cannot add any.
fn written_keys(
    logic: &Logic,
    form: &Form,
    parts: &[Part],
    destination: Destination,
) -> Option<Type> {
    let is_scalar = |part: &Part| match *part {
        Part::Value(term, _) => {
            json_subject(logic, term).is_some() || logic[term].ty.kind() == Some(ValueKind::Number)
        }
        _ => part.text().is_some(),
    };
    if !parts.iter().all(is_scalar) || !parts[0].text()?.trim_start().starts_with('{') {
        return None;
    }
    let (one, other) =
        (destination.read(&form.outline("1"))?, destination.read(&form.outline("2"))?);
    let keys = one.as_object()?.keys();
    let is_fixed = keys.clone().eq(other.as_object()?.keys());
    is_fixed.then(|| Object::closed(keys.map(|key| (key.as_str(), Type::Unknown))).into())
}

/// In `n | int + 1` or `(n + 1) | int`, the `int` does nothing if `n` is otherwise only set to whole
/// constants, here or in another step.
fn drop_int(flow: &mut Flow, slot: TermId, cases: &mut [(Cond, TermId)]) {
    let logic = &flow.logic;
    let without_int = |term: TermId| match &logic[term].term {
        Term::Applied("int", operands) => operands[0],
        _ => term,
    };
    let is_start =
        |&(_, term): &(Cond, TermId)| logic.constant(term).is_some() && logic[term].ty.is_whole();
    let is_count = |term| {
        term == slot || flow.definitions.get(&term).is_some_and(|it| it.iter().all(is_start))
    };
    let sum_of = |&(_, term): &(Cond, TermId)| match logic[without_int(term)].term {
        Term::Plus(base, step)
            if step.get().fract() == 0.0
                && is_count(without_int(base))
                && logic[term].ty.is_whole() =>
        {
            Some(Term::Plus(without_int(base), step))
        }
        _ => None,
    };
    if cases.iter().all(|case| sum_of(case).is_some() || is_start(case)) {
        let sums = Vec::from_iter(cases.iter().map(sum_of));
        for ((_, term), sum) in cases.iter_mut().zip(sums) {
            *term = sum.map_or(*term, |sum| flow.logic.term(sum, || Type::INTEGER));
        }
    }
}

/// A value that starts at a constant and then only grows, or only shrinks, never passes that constant.
fn counter_type(logic: &Logic, slot: TermId, cases: &[(Cond, TermId)]) -> Option<Type> {
    let mut bounds = Bounds { min: f64::INFINITY, max: f64::NEG_INFINITY, ..Bounds::COUNT };
    for &(_, term) in cases {
        let (number, min, max) = match logic[term].term {
            Term::Number(start) => (start.get(), start.get(), start.get()),
            Term::Plus(base, step) if base == slot && step.get() > 0.0 => {
                (step.get(), bounds.min, f64::INFINITY)
            }
            Term::Plus(base, step) if base == slot => (step.get(), f64::NEG_INFINITY, bounds.max),
            _ => return None,
        };
        bounds = Bounds {
            min: bounds.min.min(min),
            max: bounds.max.max(max),
            whole: bounds.whole && number.fract() == 0.0,
            float: false,
        };
    }
    (bounds.min.is_finite() != bounds.max.is_finite()).then_some(Type::Number(bounds))
}

/// Offers `| tojson` after the expression at the diagnostic's span.
pub fn with_tojson(found: Diagnostic, written: Option<&str>) -> Diagnostic {
    with_filter(found.help("print it with `| tojson`"), written, "tojson")
}

/// Adds the fix that applies `filter` to the expression at the diagnostic's span.
pub fn with_filter(found: Diagnostic, written: Option<&str>, filter: &str) -> Diagnostic {
    let mut fix = Fix::suggested(end_of(found.span), format!(" | {filter}"));
    // A filter binds tighter than any operator.
    let binds_tightly = |text: &str| {
        crate::template::parse(&format!("{{{{ {text} }}}}")).is_ok_and(|nodes| {
            use ExprKind::*;
            matches!(&nodes[..], [Node::Print(expr)] if matches!(expr.kind, Name(_) | Attribute(..) | Index(..) | Slice(..) | Call(..) | Filter(..)))
        })
    };
    if !written.is_some_and(binds_tightly) {
        fix.edits[0].text.insert(0, ')');
        let start = Span { end: found.span.start, ..found.span };
        fix.edits.insert(0, Edit { span: start, text: "(".to_owned() });
    }
    found.fix(fix)
}
