//! Names for run-time values. Two expressions with the same term have the same value.

use std::borrow::Cow;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::{Cond, Logic, Real};
use crate::ir::{StepId, Type, scope};
use crate::template::python;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(pub(super) u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term<'p> {
    Null,
    Bool(bool),
    Number(Real),
    Text(Cow<'p, str>),
    Workflow,
    Context,
    /// What the step's name stands for in a template.
    Step(StepId),
    Key(TermId, Cow<'p, str>),
    /// How often the step has run.
    Runs(StepId),
    Iteration,
    History,
    /// `context.history[-n]`
    Recent(u32),
    /// A number plus a constant.
    Plus(TermId, Real),
    Length(TermId),
    /// An operator, filter or method that we do not look into.
    Applied(&'p str, Box<[TermId]>),
    /// Some item of a list. The number tells one loop from the next.
    Item(u32, TermId),
    /// A value that is like no other, with the terms that it was made from.
    Unique(u32, Box<[TermId]>),
}

/// What can change a term's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// It is made of constants and inputs.
    Constant,
    Step(StepId),
    /// Any step.
    AnyStep,
}

#[derive(Debug)]
pub struct TermInfo<'p> {
    pub term: Term<'p>,
    pub ty: Type,
    pub owner: Owner,
    /// Whether it is a key that its object may lack.
    pub optional: bool,
    /// When it is there, where that follows from other terms.
    pub presence: Option<Cond>,
    /// When it is true, where that follows from other terms.
    pub truth: Option<Cond>,
}

impl Term<'_> {
    /// Whether its value depends only on the route taken.
    pub fn depends_on_route(&self) -> bool {
        matches!(self, Self::Runs(_) | Self::Iteration | Self::Recent(_))
    }

    pub fn operands(&self) -> &[TermId] {
        match self {
            Self::Key(inner, _)
            | Self::Plus(inner, _)
            | Self::Length(inner)
            | Self::Item(_, inner) => std::slice::from_ref(inner),
            Self::Applied(_, operands) | Self::Unique(_, operands) => operands,
            _ => &[],
        }
    }
}

impl TermId {
    pub const NULL: Self = Self(0);
    pub const FALSE: Self = Self(1);
    pub const TRUE: Self = Self(2);
}

impl<'p> Logic<'p> {
    /// The id of `term`. Its type is asked for only the first time.
    pub fn term(&mut self, term: Term<'p>, ty: impl FnOnce() -> Type) -> TermId {
        let hash = FxBuildHasher.hash_one(&term) as u32;
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_it = |&(other, id): &(u32, TermId)| other == hash && self[id].term == term;
        if let Some(&(_, id)) = self.term_ids.find(spread(hash), is_it) {
            return id;
        }
        let owner = match term {
            Term::Step(step) => Owner::Step(step),
            Term::Context | Term::History | Term::Item(..) | Term::Unique(..) => Owner::AnyStep,
            _ if term.depends_on_route() => Owner::AnyStep,
            _ => term.operands().iter().fold(Owner::Constant, |owner, &operand| {
                match (owner, self[operand].owner) {
                    (Owner::Constant, other) | (other, Owner::Constant) => other,
                    (first, second) if first == second => first,
                    _ => Owner::AnyStep,
                }
            }),
        };
        let id = TermId(self.terms.len() as u32);
        self.terms.push(TermInfo {
            term,
            ty: ty(),
            owner,
            optional: false,
            presence: None,
            truth: None,
        });
        self.term_ids.insert_unique(spread(hash), (hash, id), |&(hash, _)| spread(hash));
        id
    }

    pub fn text(&mut self, text: impl Into<Cow<'p, str>>) -> TermId {
        let text = text.into();
        self.term(Term::Text(text.clone()), || Type::literal(text))
    }

    pub fn number(&mut self, number: f64) -> TermId {
        self.term(Term::Number(Real::new(number)), || Type::of_value(&json_number(number)))
    }

    pub fn counter(&mut self, term: Term<'p>) -> TermId {
        self.term(term, || Type::COUNT)
    }

    pub fn recent(&mut self, back: u32) -> TermId {
        self.term(Term::Recent(back), || Type::String)
    }

    pub fn unique(&mut self, ty: Type, made_from: impl Into<Box<[TermId]>>) -> TermId {
        self.term(Term::Unique(self.terms.len() as u32, made_from.into()), || ty.bounded())
    }

    pub fn item(&mut self, list: TermId, ty: Type) -> TermId {
        self.term(Term::Item(self.terms.len() as u32, list), || ty.bounded())
    }

    /// The step from whose result `term` was first taken, if it was taken from one.
    pub fn origin(&self, mut term: TermId) -> Option<StepId> {
        loop {
            match &self[term].term {
                Term::Step(step) => return Some(*step),
                other => term = *other.operands().first()?,
            }
        }
    }

    /// The member `name` of an object, with the type that its owner gives it.
    pub fn key(&mut self, owner: TermId, name: impl Into<Cow<'p, str>>) -> TermId {
        let name = name.into();
        let mut objects = self[owner].ty.variants().iter().filter_map(Type::as_object);
        let (ty, optional) = match (objects.next(), objects.next()) {
            (Some(object), None) => match object.members.get(&*name) {
                Some(member) => (member.ty.clone(), !member.required),
                None => (object.rest.clone().unwrap_or_default(), true),
            },
            _ => (Type::Unknown, true),
        };
        let id = self.term(Term::Key(owner, name), Type::default);
        // A `set` step's type sharpens once the step is checked.
        (self[id].ty, self[id].optional) = (ty, optional);
        id
    }

    pub fn applied(
        &mut self,
        name: &'p str,
        operands: impl Into<Box<[TermId]>>,
        ty: Type,
    ) -> TermId {
        let id = self.term(Term::Applied(name, operands.into()), Type::default);
        self[id].ty = ty.bounded();
        id
    }

    pub fn of_value(&mut self, value: &Value) -> TermId {
        match value {
            Value::Null => TermId::NULL,
            Value::Bool(true) => TermId::TRUE,
            Value::Bool(false) => TermId::FALSE,
            Value::Number(number) => self.number(number.as_f64().unwrap_or_default()),
            Value::String(text) => self.text(text.clone()),
            _ => {
                let term = self.unique(Type::of_value(value), []);
                self.lengths.extend(value.as_array().map(|items| (term, items.len())));
                term
            }
        }
    }

    /// How many items `list` has, if it is written out.
    pub fn length(&self, list: TermId) -> Option<usize> {
        let count = |term: &TermId| self.constant(*term)?.as_u64().map(|count| count as usize);
        match &self[list].term {
            Term::Applied("[]", items) => Some(items.len()),
            Term::Applied("list" | "sort", operands) => self.length(operands[0]),
            Term::Applied("range", bounds) => match &bounds[..] {
                [end] => count(end),
                [start, end] => Some(count(end)?.saturating_sub(count(start)?)),
                _ => None,
            },
            _ => self.lengths.get(&list).copied(),
        }
    }

    pub fn constant(&self, term: TermId) -> Option<&Value> {
        match (&self[term].term, &self[term].ty) {
            (Term::Null, _) => Some(&Value::Null),
            (Term::Bool(_) | Term::Number(_) | Term::Text(_), Type::Literal(value)) => Some(value),
            _ => None,
        }
    }

    /// The step at the start of a chain of keys.
    pub fn root_step(&self, mut term: TermId) -> Option<StepId> {
        while let Term::Key(owner, _) = self[term].term {
            term = owner;
        }
        if let Term::Step(step) = self[term].term { Some(step) } else { None }
    }

    /// The term at the start of a chain of keys, and those keys.
    pub fn path(&self, mut term: TermId) -> (&Term<'p>, Vec<&str>) {
        let mut keys = Vec::new();
        while let Term::Key(owner, name) = &self[term].term {
            keys.push(&**name);
            term = *owner;
        }
        keys.reverse();
        (&self[term].term, keys)
    }

    /// How a template would write `term`, if it is as plain as a path.
    pub fn source_path(&self, term: TermId, name_of: &dyn Fn(StepId) -> &'p str) -> Option<String> {
        let (root, keys) = self.path(term);
        let root = match root {
            Term::Workflow => scope::WORKFLOW.to_owned(),
            Term::Step(step) => name_of(*step).to_owned(),
            Term::Iteration => format!("{}.iteration", scope::CONTEXT),
            Term::Length(of) => format!("{} | length", self.source_path(*of, name_of)?),
            _ => python::repr(self.constant(term)?),
        };
        Some(keys.iter().fold(root, |path, key| path + "." + key))
    }
}

/// A whole number prints without a fraction.
pub fn json_number(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 1e15 {
        Value::from(number as i64)
    } else {
        Value::from(number)
    }
}
