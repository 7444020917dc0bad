//! The text that a template gives, as far as it can be known, and the value that is read back from it.

use super::template::{Piece, Printed};
use crate::check::facts::Location;
use crate::check::logic::{Cond, Logic, Term, TermId};
use crate::ir::{Type, ValueKind};
use crate::template::convert::{self, OutputType};
use crate::template::python;

/// Past this many alternatives, or this much copying, the text is simply unknown.
const MOST_FORMS: usize = 32;
const MOST_COPIED_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub enum Form<'p> {
    Text(String),
    /// One printed value, perhaps with blanks around it.
    One(TermId, Location<'p>),
    /// Anything else. It holds at least this literal text.
    Mixed(String),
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
    let unknown = || vec![(Cond::TRUE, Form::Mixed(String::new()))];
    let Some(pieces) = pieces else { return unknown() };
    let mut forms = vec![(Cond::TRUE, Form::Text(String::new()))];
    let mut copied = 0;
    for piece in pieces {
        let additions = match &piece.printed {
            _ if piece.in_loop => unknown(),
            Printed::Text(text) if text.contains("${") => unknown(),
            Printed::Text(text) => vec![(Cond::TRUE, Form::Text((*text).to_owned()))],
            Printed::Value(value, location) => {
                let form = |term| {
                    logic.constant(term).map_or(Form::One(term, *location), |value| {
                        Form::Text(python::to_text(value))
                    })
                };
                value.terms().map(|(when, term)| (when, form(term))).collect()
            }
        };
        for (before, form) in std::mem::take(&mut forms) {
            for (when, addition) in &additions {
                forms.push((logic.all([before, piece.when, *when]), joined(&form, addition)));
            }
            forms.push((logic.without(before, piece.when), form));
        }
        forms.retain(|(when, _)| *when != Cond::FALSE);
        copied += forms.iter().map(|(_, form)| form.literal().len()).sum::<usize>();
        if forms.len() > MOST_FORMS || copied > MOST_COPIED_BYTES {
            return unknown();
        }
    }
    forms
}

fn joined<'p>(first: &Form<'p>, second: &Form<'p>) -> Form<'p> {
    match (first, second) {
        (Form::Text(a), Form::Text(b)) => Form::Text(format!("{a}{b}")),
        (Form::Text(blank), one @ Form::One(..)) | (one @ Form::One(..), Form::Text(blank))
            if blank.trim().is_empty() =>
        {
            one.clone()
        }
        _ => Form::Mixed([first.literal(), second.literal()].concat()),
    }
}

impl<'p> Form<'p> {
    pub fn literal(&self) -> &str {
        match self {
            Self::Text(text) | Self::Mixed(text) => text,
            Self::One(..) => "",
        }
    }

    /// The value that `destination` reads from this text: a term to reason with, and its type.
    pub fn read(&self, logic: &mut Logic<'p>, destination: Destination) -> (TermId, Type) {
        let forced = match destination {
            Destination::Set(OutputType::String) => Some(Type::String),
            Destination::Set(OutputType::Number | OutputType::Integer) => Some(Type::NUMBER),
            Destination::Set(OutputType::Boolean) => Some(Type::Bool),
            Destination::Set(OutputType::List) => Some(Type::of_kind(ValueKind::Array)),
            Destination::Set(OutputType::Dict) => Some(Type::of_kind(ValueKind::Object)),
            _ => None,
        };
        let known = match self {
            Self::Text(text) => destination.read(text).map(|value| {
                let term = logic.of_value(&value);
                (Some(term), logic[term].ty.clone())
            }),
            Self::One(term, _) => Some(read_back(logic, *term, destination)),
            Self::Mixed(_) => Some((None, Type::Reread)),
        };
        let (term, ty) = match (known, forced) {
            (Some((term, ty)), Some(forced)) if ty.kind() != forced.kind() => {
                let keeps_text = forced == Type::String && ty == Type::Reread;
                (term.filter(|_| keeps_text), forced)
            }
            (None, forced) => (None, forced.unwrap_or_default()),
            (Some(known), _) => known,
        };
        (term.unwrap_or_else(|| logic.unique(ty.clone(), [])), ty)
    }
}

impl Destination {
    fn read(self, text: &str) -> Option<serde_json::Value> {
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

/// A value that was printed and read again. The term is the same one if tests of it come out the same.
fn read_back(logic: &Logic, term: TermId, destination: Destination) -> (Option<TermId>, Type) {
    let ty = &logic[term].ty;
    match (&logic[term].term, ty.kind()) {
        _ if destination == Destination::Set(OutputType::String) => {
            (Some(term), if ty.is_unknown() { Type::Reread } else { ty.clone() })
        }
        (Term::Applied("tojson" | "json", operands), _) => {
            let is_data = is_data(&logic[operands[0]].ty);
            (
                is_data.then_some(operands[0]),
                if is_data { logic[operands[0]].ty.clone() } else { Type::Unknown },
            )
        }
        _ if destination.keeps(ty, false) => (Some(term), ty.clone()),
        (_, Some(ValueKind::Boolean)) => {
            (None, Type::union([Type::literal("True"), Type::literal("False")]))
        }
        _ if *ty == Type::Unknown => (Some(term), Type::Unknown),
        (_, Some(ValueKind::String) | None) => {
            (ty.variants().iter().all(|ty| *ty != Type::Null).then_some(term), Type::Reread)
        }
        _ if !is_data(ty) => (None, Type::Reread),
        (_, Some(kind @ (ValueKind::Array | ValueKind::Object)))
            if matches!(destination, Destination::Set(_)) =>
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
