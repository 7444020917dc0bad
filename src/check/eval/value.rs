//! What the checker knows of an expression's value: a list of cases, each under its condition.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::check::facts::{AbsenceReason, Absent, Location};
use crate::check::logic::{Cond, Logic, TermId, Test};
use crate::ir::{Template, Type};
use crate::template::tree::{Macro, Name};

/// Past this many cases a value is simply unknown.
const MOST_CASES: usize = 24;

/// The cases exclude each other. Where none holds, evaluation has already failed.
#[derive(Clone, Default)]
pub struct Value<'p>(pub SmallVec<[(Cond, Case<'p>); 1]>);

#[derive(Clone)]
pub enum Case<'p> {
    Data(TermId),
    /// Jinja's undefined: harmless until it is used.
    Missing(Rc<Absent<'p>>),
    Macro(Rc<Callable<'p>>),
    Method(Rc<Method<'p>>),
    Namespace(Rc<Namespace<'p>>),
    /// The names that an imported template defines.
    Module(Rc<[(&'p str, Value<'p>)]>),
    /// A name that only another branch of an `if` has set, so that its outer meaning shows.
    Unset,
}

/// Names that a template has set. A later one hides an earlier.
pub type Locals<'p> = Vec<(&'p str, Value<'p>)>;

#[derive(Clone)]
pub struct Callable<'p> {
    pub definition: Rc<Macro<'p>>,
    pub takes: Extras,
    pub file: &'p Template,
    /// Whether it was imported without context.
    pub without_context: bool,
    /// The scope that defines it, unless that is the template's outermost.
    pub scope: Option<u32>,
    /// The names of its file, if it was imported.
    pub module: Option<Rc<Locals<'p>>>,
}

/// The arguments that a macro takes without declaring them, because its body reads their names.
#[derive(Clone, Copy)]
pub struct Extras {
    pub varargs: bool,
    pub kwargs: bool,
    pub caller: bool,
}

/// A method that is given a name, as in `{% set get = row.get %}`.
pub struct Method<'p> {
    pub owner: Value<'p>,
    pub name: Name<'p>,
    pub file: &'p Template,
}

/// What `namespace()` gives.
pub struct Namespace<'p> {
    /// Stands for the whole in messages: an object of the fields that it starts with.
    pub term: TermId,
    /// Each field, with every value that it has been given so far.
    pub fields: RefCell<Vec<(&'p str, Value<'p>)>>,
    /// For each field that a tag sets: when one has.
    pub set_when: RefCell<FxHashMap<&'p str, Cond>>,
    pub is_read: Cell<bool>,
}

/// One kind of value that an operand may have.
#[derive(Clone)]
pub struct Operand {
    pub when: Cond,
    pub term: TermId,
    /// Unknown, null, or of one kind.
    pub ty: Type,
}

impl<'p> From<TermId> for Value<'p> {
    fn from(term: TermId) -> Self {
        Case::Data(term).into()
    }
}

impl<'p> From<Case<'p>> for Value<'p> {
    fn from(case: Case<'p>) -> Self {
        Self(SmallVec::from_buf([(Cond::TRUE, case)]))
    }
}

impl<'p> Case<'p> {
    pub fn missing(
        name: impl Into<Cow<'p, str>>,
        location: Location<'p>,
        reason: AbsenceReason,
        reached: Cond,
    ) -> Self {
        Self::Missing(Rc::new(Absent { name: name.into(), location, reason, reached }))
    }
}

impl<'p> Value<'p> {
    pub fn boolean(logic: &mut Logic, truth: Cond) -> Self {
        Self::either(logic, truth, TermId::TRUE.into(), TermId::FALSE.into())
    }

    pub fn either(logic: &mut Logic, test: Cond, yes: Self, no: Self) -> Self {
        match test {
            Cond::TRUE => yes,
            Cond::FALSE => no,
            _ => {
                let (mut both, otherwise) = (Self::default(), logic.not(test));
                both.add_all(logic, test, yes);
                both.add_all(logic, otherwise, no);
                both
            }
        }
    }

    /// `term` where `there` holds, and otherwise missing.
    pub fn present(
        logic: &mut Logic,
        there: Cond,
        term: TermId,
        missing: impl FnOnce() -> Case<'p>,
    ) -> Self {
        if there == Cond::TRUE {
            term.into()
        } else {
            Self::either(logic, there, term.into(), missing().into())
        }
    }

    pub fn add(&mut self, logic: &mut Logic, when: Cond, case: Case<'p>) {
        if when == Cond::FALSE {
            return;
        }
        let is_same =
            |known: &Case| matches!((known, &case), (Case::Data(a), Case::Data(b)) if a == b);
        if let Some((known, _)) = self.0.iter_mut().find(|(_, known)| is_same(known)) {
            *known = logic.or(*known, when);
        } else if self.0.len() < MOST_CASES {
            self.0.push((when, case));
        } else {
            self.0.push((when, case));
            let (when, terms): (_, Vec<_>) =
                (self.exists(logic), self.terms().map(|(_, term)| term).collect());
            self.0 = smallvec![(when, Case::Data(logic.unique(Type::Unknown, terms)))];
        }
    }

    pub fn add_all(&mut self, logic: &mut Logic, when: Cond, other: Self) {
        for (also, case) in other.0 {
            let both = logic.and(when, also);
            self.add(logic, both, case);
        }
    }

    pub fn terms(&self) -> impl Iterator<Item = (Cond, TermId)> {
        self.0.iter().filter_map(|(when, case)| {
            if let Case::Data(term) = case { Some((*when, *term)) } else { None }
        })
    }

    pub fn only_term(&self) -> Option<TermId> {
        if let [(_, Case::Data(term))] = self.0[..] { Some(term) } else { None }
    }

    /// One term for the whole value.
    pub fn as_term(&self, logic: &mut Logic) -> TermId {
        self.only_term().unwrap_or_else(|| {
            let (ty, terms): (_, Vec<_>) =
                (self.ty(logic, Cond::TRUE), self.terms().map(|(_, term)| term).collect());
            logic.unique(ty, terms)
        })
    }

    fn exists(&self, logic: &mut Logic) -> Cond {
        logic.any(self.0.iter().map(|(when, _)| *when))
    }

    pub fn is_missing(&self, logic: &mut Logic) -> Cond {
        logic.any(
            self.0
                .iter()
                .filter(|(_, case)| matches!(case, Case::Missing(_)))
                .map(|(when, _)| *when),
        )
    }

    pub fn passes(&self, logic: &mut Logic, test: Test) -> Cond {
        self.0.iter().fold(Cond::FALSE, |passes, (when, case)| {
            let here = match case {
                Case::Data(term) => logic.test(*term, test),
                Case::Macro(_) | Case::Method(_) | Case::Module(_) | Case::Namespace(_) => {
                    matches!(test, Test::Defined | Test::Truthy).into()
                }
                Case::Missing(_) | Case::Unset => Cond::FALSE,
            };
            let here = logic.and(*when, here);
            logic.or(passes, here)
        })
    }

    /// Its data, split by kind.
    pub fn operands(&self, logic: &mut Logic) -> SmallVec<[Operand; 1]> {
        let mut operands = SmallVec::new();
        for (when, term) in self.terms() {
            let ty = logic[term].ty.clone();
            if ty.kind().is_some() || ty.variants().len() == 1 {
                operands.push(Operand { when, term, ty });
                continue;
            }
            if ty.variants()[0] == Type::Reread {
                let null = logic.test(term, Test::NULL);
                let sides = [
                    (logic.without(when, null), Type::Reread),
                    (logic.and(when, null), Type::Null),
                ];
                let possible = sides.into_iter().filter(|(when, _)| *when != Cond::FALSE);
                operands.extend(possible.map(|(when, ty)| Operand { when, term, ty }));
                continue;
            }
            let mut kinds = Vec::new();
            for kind in ty.variants().iter().map(Type::kind) {
                if !kinds.contains(&kind) {
                    kinds.push(kind);
                }
            }
            for kind in kinds {
                let is_kind = logic.test(term, kind.map_or(Test::NULL, Test::Is));
                let (when, variants) = (logic.and(when, is_kind), ty.variants().iter());
                let ty = Type::union(variants.filter(|variant| variant.kind() == kind).cloned());
                operands.extend((when != Cond::FALSE).then_some(Operand { when, term, ty }));
            }
        }
        operands
    }

    /// Its type where `guard` holds.
    pub fn ty(&self, logic: &mut Logic, guard: Cond) -> Type {
        if let [(Cond::TRUE, Case::Data(term))] = self.0[..]
            && logic[term].ty.kind().is_some()
        {
            return logic[term].ty.clone();
        }
        let mut operands = self.operands(logic);
        if guard != Cond::FALSE {
            operands.retain(|operand| logic.and(guard, operand.when) != Cond::FALSE);
        }
        Type::union(operands.into_iter().map(|operand| operand.ty))
    }
}
