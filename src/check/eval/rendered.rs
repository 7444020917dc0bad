//! The text that a template gives, as far as it can be known, and the value that is read back from it.

use std::borrow::Cow;

use super::template::{Piece, Printed};
use crate::check::facts::Location;
use crate::check::logic::{Cond, Logic, Term, TermId};
use crate::ir::{Type, ValueKind};
use crate::template::convert::{self, OutputType};
use crate::template::python;

/// Past this many alternatives, or parts in one, the text is simply unknown.
const MOST_FORMS: usize = 32;
const MOST_PARTS: usize = 256;
/// Text that is joined from more values than this is taken as one.
const MOST_JOINED: usize = 16;

#[derive(Clone)]
pub enum Form<'p> {
    Text(String),
    /// One printed value, perhaps with blanks around it.
    One(TermId, Location<'p>),
    Mixed(Vec<Part<'p>>),
}

#[derive(Clone)]
pub enum Part<'p> {
    Text(Cow<'p, str>),
    Value(TermId, Location<'p>),
    /// What a loop or a variable gives.
    Unknown,
}

/// Where rendered text goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Destination {
    Set(OutputType),
    /// `is_text` if the input is declared `string`.
    Mapping {
        is_text: bool,
    },
    /// `is_text` if the entry is a lone read of a value declared `string`.
    Result {
        is_text: bool,
    },
}

/// The forms that the printed text can take, each under its condition.
pub fn forms<'p>(logic: &mut Logic<'p>, pieces: Option<&[Piece<'p>]>) -> Vec<(Cond, Form<'p>)> {
    forms_for(logic, pieces, false)
}

/// With `keeps_blanks`, the blanks around a word of an enum are part of the text.
pub fn forms_for<'p>(
    logic: &mut Logic<'p>,
    pieces: Option<&[Piece<'p>]>,
    keeps_blanks: bool,
) -> Vec<(Cond, Form<'p>)> {
    let unknown = || vec![(Cond::TRUE, Form::Mixed(vec![Part::Unknown]))];
    let Some(pieces) = pieces.filter(|pieces| pieces.len() <= MOST_PARTS) else { return unknown() };
    let mut forms: Vec<(Cond, Vec<Part>)> = vec![(Cond::TRUE, Vec::new())];
    for piece in pieces {
        let additions = match &piece.printed {
            _ if piece.in_loop => vec![(Cond::TRUE, vec![Part::Unknown])],
            Printed::Text(text) if text.contains("${") => vec![(Cond::TRUE, vec![Part::Unknown])],
            Printed::Text(text) => vec![(Cond::TRUE, vec![Part::Text((*text).into())])],
            Printed::Value(value, location) => {
                value.terms().map(|(when, term)| (when, parts_of(logic, term, *location))).collect()
            }
        };
        if let (Cond::TRUE, [(Cond::TRUE, only)]) = (piece.when, &additions[..]) {
            forms.iter_mut().for_each(|(_, parts)| parts.extend_from_slice(only));
            continue;
        }
        for (before, parts) in std::mem::take(&mut forms) {
            for (when, addition) in &additions {
                let longer = parts.iter().chain(addition).cloned().collect();
                forms.push((logic.all([before, piece.when, *when]), longer));
            }
            forms.push((logic.without(before, piece.when), parts));
        }
        forms.retain(|(when, _)| *when != Cond::FALSE);
        if forms.len() > MOST_FORMS {
            return unknown();
        }
    }
    forms.into_iter().map(|(when, parts)| (when, Form::new(logic, parts, keeps_blanks))).collect()
}

/// What printing `term` gives: `a ~ b` prints as `{{ a }}{{ b }}` does.
fn parts_of<'p>(logic: &Logic, term: TermId, location: Location<'p>) -> Vec<Part<'p>> {
    let (mut pending, mut parts) = (vec![term], Vec::new());
    while let Some(next) = pending.pop() {
        if pending.len() + parts.len() > MOST_JOINED {
            return vec![Part::Value(term, location)];
        }
        match (&logic[next].term, logic.constant(next)) {
            (_, Some(value)) => parts.push(Part::Text(python::to_text(value).into())),
            (Term::Applied("~" | "+", operands), _) if logic[next].ty == Type::String => {
                pending.extend(operands.iter().rev());
            }
            (Term::Applied("string", operands), _)
                if logic[operands[0]].ty.kind() == Some(ValueKind::Number) =>
            {
                pending.push(operands[0]);
            }
            _ => parts.push(Part::Value(next, location)),
        }
    }
    parts
}

impl Part<'_> {
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl<'p> Form<'p> {
    fn new(logic: &Logic, parts: Vec<Part<'p>>, keeps_blanks: bool) -> Self {
        if parts.iter().all(|part| part.text().is_some()) {
            return Self::Text(parts.iter().filter_map(Part::text).collect());
        }
        let is_word = |term: TermId| {
            logic[term].ty.is_finite() && logic[term].ty.kind() == Some(ValueKind::String)
        };
        let mut filled =
            parts.iter().filter(|part| part.text().is_none_or(|text| !text.trim().is_empty()));
        match (filled.next(), filled.next()) {
            (Some(&Part::Value(term, location)), None)
                if !(keeps_blanks && parts.len() > 1 && is_word(term)) =>
            {
                Self::One(term, location)
            }
            _ => Self::Mixed(parts),
        }
    }

    /// The text, with `filler` in place of each part that is not known.
    pub fn outline(&self, filler: &str) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::One(..) => filler.to_owned(),
            Self::Mixed(parts) => parts.iter().map(|part| part.text().unwrap_or(filler)).collect(),
        }
    }
}

/// The value that `tojson` or `json` has written, if `term` is its text.
pub fn json_subject(logic: &Logic, term: TermId) -> Option<TermId> {
    if let Term::Applied("tojson" | "json", operands) = &logic[term].term {
        Some(operands[0])
    } else {
        None
    }
}

impl Destination {
    /// The type that the value has whatever the text, since the step fails otherwise.
    pub fn forced_type(self) -> Option<Type> {
        let Self::Set(wanted) = self else { return None };
        Some(match wanted {
            OutputType::Auto => return None,
            OutputType::String => Type::String,
            OutputType::Number => Type::NUMBER,
            OutputType::Integer => Type::INTEGER,
            OutputType::Boolean => Type::Bool,
            OutputType::List => Type::of_kind(ValueKind::Array),
            OutputType::Dict => Type::of_kind(ValueKind::Object),
        })
    }

    pub fn keeps_blanks(self) -> bool {
        !matches!(self, Self::Set(wanted) if wanted != OutputType::String)
    }

    pub fn read(self, text: &str) -> Option<serde_json::Value> {
        match self {
            Self::Set(wanted) => convert::set_value(text, wanted).ok(),
            Self::Mapping { is_text } | Self::Result { is_text } => {
                let is_result = matches!(self, Self::Result { .. });
                let value = if is_result {
                    convert::result_value(text)
                } else {
                    convert::mapped_input(text)
                };
                let value = value.ok()?;
                Some(if is_text { convert::keeping_text(value, text) } else { value }.to_value())
            }
        }
    }

    /// Whether a value of this type is the same after being printed as Python would and read here.
    pub fn keeps(self, ty: &Type, nested: bool) -> bool {
        let is_yaml = matches!(self, Self::Set(_));
        let is_result = matches!(self, Self::Result { .. });
        match ty {
            Type::Number(_) => nested || self != Self::Mapping { is_text: true },
            Type::Bool => is_yaml || (is_result && !nested),
            Type::Null => is_result && !nested,
            Type::String | Type::Reread | Type::Unknown => is_yaml && nested,
            Type::Literal(value) if nested => is_yaml || value.is_number(),
            Type::Literal(value) => self.read(&python::to_text(value)).as_ref() == Some(value),
            Type::List(item) => self.keeps(item, true),
            Type::Sequence(..) | Type::Tuple(_) => false,
            Type::Object(object) => {
                is_yaml && object.members.values().all(|member| self.keeps(&member.ty, true))
            }
            Type::Union(variants) => variants.iter().all(|variant| self.keeps(variant, nested)),
        }
    }
}

/// A value of type `ty` that was printed, with `is_json` as JSON, and read again. The term is the
/// same one if tests of it come out the same.
pub fn read_back(
    term: TermId,
    ty: Type,
    is_json: bool,
    destination: Destination,
) -> (Option<TermId>, Type) {
    match ty.kind() {
        _ if destination == Destination::Set(OutputType::String) => {
            let is_text = ty.is_unknown() || ty.kind() == Some(ValueKind::String);
            ((is_text && !is_json).then_some(term), Type::String)
        }
        Some(ValueKind::Number) if destination == (Destination::Mapping { is_text: true }) => {
            (None, Type::String)
        }
        _ if is_json && is_data(&ty) => (Some(term), ty),
        _ if is_json => (None, Type::Unknown),
        _ if destination.keeps(&ty, false) || ty == Type::Unknown => (Some(term), ty),
        Some(ValueKind::String) | None => (Some(term), Type::Reread),
        Some(kind @ (ValueKind::Array | ValueKind::Object))
            if is_data(&ty) && matches!(destination, Destination::Set(_)) =>
        {
            (None, Type::of_kind(kind))
        }
        _ => (None, Type::Reread),
    }
}

/// Whether JSON keeps this type: a tuple, for one, comes back as a list.
fn is_data(ty: &Type) -> bool {
    match ty {
        Type::Sequence(..) | Type::Tuple(_) => false,
        Type::List(item) => is_data(item),
        Type::Object(object) => object.members.values().all(|member| is_data(&member.ty)),
        Type::Union(variants) => variants.iter().all(is_data),
        _ => true,
    }
}
