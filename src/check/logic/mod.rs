//! Conditions on run-time values: formulas over simple tests of terms.
//!
//! Guards, route conditions and the ways to fail are all such formulas, so narrowing a type, knowing
//! that a step ran and finding an uncovered value are one question: can this formula hold?
//!
//! A formula that grows too large is replaced by a test of a new, unknown value. What is proved with
//! it holds for every value of that test, so errors stay true, and other formulas are not affected.

mod bdd;
mod probe;
mod term;

use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Type, ValueKind};
use crate::limits;
pub use bdd::Cond;
use bdd::{Diagrams, Variable};
pub use probe::{OTHER_TEXT, Sample, as_number};
use term::TermInfo;
pub use term::{Owner, Term, TermId};

/// A number that can be a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Real(u64);

/// A question about one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Defined,
    Truthy,
    Is(ValueKind),
    /// The term is a constant.
    Equals(TermId),
    Less(Real),
}

#[derive(Default)]
pub struct Logic<'p> {
    diagrams: Diagrams,
    terms: Vec<TermInfo<'p>>,
    /// Each with its term's hash. The terms stay out of it, so that it fits in the processor's cache.
    term_ids: HashTable<(u32, TermId)>,
    /// What each variable of the diagrams asks.
    questions: Vec<(TermId, Test)>,
    answers: FxHashMap<(TermId, Test), Cond>,
    /// The stand-in for each operation that was too large.
    approximations: FxHashMap<[Cond; 3], Cond>,
    /// How often one has been used.
    approximated: usize,
    /// The lengths of the lists that are constants.
    lengths: FxHashMap<TermId, usize>,
}

type Replace<'r, 'p> = dyn FnMut(&mut Logic<'p>, TermId, Test) -> Option<Cond> + 'r;

impl Real {
    pub fn new(number: f64) -> Self {
        // Adding zero turns -0 into 0.
        Self((number + 0.0).to_bits())
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

impl Test {
    pub const NULL: Self = Self::Equals(TermId::NULL);

    pub fn less(bound: f64) -> Self {
        Self::Less(Real::new(bound))
    }
}

impl<'p> Logic<'p> {
    pub fn with_capacity(terms: usize) -> Self {
        let (terms, term_ids) = (Vec::with_capacity(terms), HashTable::with_capacity(terms));
        let mut logic = Self { terms, term_ids, ..Self::default() };
        logic.term(Term::Null, || Type::Null);
        logic.term(Term::Bool(false), || Type::literal(false));
        logic.term(Term::Bool(true), || Type::literal(true));
        logic
    }

    pub fn approximated(&self) -> usize {
        self.approximated
    }

    /// A condition that can go either way, whatever else holds.
    pub fn undecided(&mut self) -> Cond {
        let term = self.unique(Type::Bool, []);
        self.test(term, Test::Truthy)
    }

    fn approximation(&mut self) -> Cond {
        self.approximated += 1;
        self.undecided()
    }

    /// `yes` where `test` holds, and `no` elsewhere.
    #[inline]
    pub fn choose(&mut self, test: Cond, yes: Cond, no: Cond) -> Cond {
        match test {
            Cond::TRUE => yes,
            Cond::FALSE => no,
            _ => self.choose_in_diagrams([test, yes, no]),
        }
    }

    fn choose_in_diagrams(&mut self, operands: [Cond; 3]) -> Cond {
        if self.approximated > 0
            && let Some(&known) = self.approximations.get(&operands)
        {
            self.approximated += 1;
            return known;
        }
        self.diagrams.choose(operands).unwrap_or_else(|| {
            let stand_in = self.approximation();
            self.approximations.insert(operands, stand_in);
            stand_in
        })
    }

    pub fn and(&mut self, a: Cond, b: Cond) -> Cond {
        self.choose(a, b, Cond::FALSE)
    }

    pub fn or(&mut self, a: Cond, b: Cond) -> Cond {
        self.choose(a, Cond::TRUE, b)
    }

    pub fn not(&mut self, cond: Cond) -> Cond {
        self.choose(cond, Cond::FALSE, Cond::TRUE)
    }

    /// `a` and not `b`.
    pub fn without(&mut self, a: Cond, b: Cond) -> Cond {
        self.choose(b, Cond::FALSE, a)
    }

    pub fn all(&mut self, conds: impl IntoIterator<Item = Cond>) -> Cond {
        conds.into_iter().fold(Cond::TRUE, |all, cond| self.and(all, cond))
    }

    pub fn any(&mut self, conds: impl IntoIterator<Item = Cond>) -> Cond {
        conds.into_iter().fold(Cond::FALSE, |any, cond| self.or(any, cond))
    }

    /// When `term` passes `test`.
    pub fn test(&mut self, term: TermId, test: Test) -> Cond {
        if let Some(value) = self.constant(term) {
            return self.passes(Some(value), test).into();
        }
        let info = &self[term];
        let known = match test {
            Test::Defined => info.presence.or((!info.optional).then_some(Cond::TRUE)),
            Test::Truthy => info.truth,
            _ => None,
        };
        if let Some(known) = known.or_else(|| self.answers.get(&(term, test)).copied()) {
            return known;
        }
        let answer = self.in_other_terms(term, test).unwrap_or_else(|| self.ask(term, test));
        self.answers.insert((term, test), answer);
        answer
    }

    /// When a value that is each term under its condition passes `test`.
    pub fn test_cases(&mut self, cases: &[(Cond, TermId)], test: Test) -> Cond {
        cases.iter().fold(Cond::FALSE, |passes, &(when, term)| {
            let here = self.test(term, test);
            self.choose(when, here, passes)
        })
    }

    /// Restates a test in canonical form, so that equal tests are shared: `n + 1 > 3` is `n > 2`.
    fn in_other_terms(&mut self, term: TermId, test: Test) -> Option<Cond> {
        let number = match test {
            Test::Equals(constant) => self.constant(constant).and_then(as_number),
            _ => None,
        };
        let is_counter = matches!(self[term].term, Term::Runs(_) | Term::Iteration);
        Some(match (&self[term].term, test, number) {
            (&Term::Plus(base, more), Test::Less(bound), _) => {
                self.test(base, Test::less(bound.get() - more.get()))
            }
            (&Term::Plus(base, more), _, Some(number)) => {
                let shifted = self.number(number - more.get());
                self.test(base, Test::Equals(shifted))
            }
            (Term::History, Test::Truthy, _) => {
                let iteration = self.counter(Term::Iteration);
                self.test(iteration, test)
            }
            (&Term::Length(of), Test::Truthy | Test::Less(_) | Test::Equals(_), _) => {
                let (filled, if_filled) = (self.test(of, Test::Truthy), self.ask(term, test));
                self.choose(filled, if_filled, self.passes(Some(&0.into()), test).into())
            }
            (_, Test::Truthy, _) if is_counter => {
                let zero = self.test(term, Test::less(1.0));
                self.not(zero)
            }
            (_, Test::Less(bound), _) if is_counter && bound.get().fract() != 0.0 => {
                self.test(term, Test::less(bound.get().ceil()))
            }
            (_, _, Some(number)) if is_counter => {
                let (at_most, less) = (
                    self.test(term, Test::less(number.floor() + 1.0)),
                    self.test(term, Test::less(number)),
                );
                self.without(at_most, less)
            }
            _ => return None,
        })
    }

    /// A new variable, unless the term's type settles the question.
    fn ask(&mut self, term: TermId, test: Test) -> Cond {
        match (&self[term].term, test) {
            (Term::Runs(_) | Term::Iteration, Test::Less(bound)) if bound.get() > 0.0 => {}
            _ => {
                let samples = self.possible_samples(term, &[test]);
                let passing =
                    samples.iter().filter(|sample| self.passes(sample.as_ref(), test)).count();
                if passing == 0 || passing == samples.len() {
                    return (passing > 0).into();
                }
            }
        }
        self.questions.push((term, test));
        self.diagrams.variable(self.questions.len() as Variable - 1)
    }

    fn possible_samples(&self, term: TermId, tests: &[Test]) -> Vec<Sample> {
        let mut samples = self.samples(term, tests);
        // A length is only asked about where its value is not empty.
        if matches!(self[term].term, Term::Length(_)) {
            samples.retain(|sample| {
                sample.as_ref().and_then(as_number).is_some_and(|length| length >= 1.0)
            });
            samples.extend(self[term].ty.admits(&1.into()).then(|| Some(1.into())));
        }
        samples
    }

    /// The terms that `cond` asks about, oldest first.
    pub fn terms_in(&self, cond: Cond) -> Vec<TermId> {
        let mut terms: Vec<_> = self.questions_in(cond).map(|(_, term, _)| term).collect();
        terms.sort_unstable();
        terms.dedup();
        terms
    }

    /// Whether every term that `cond` asks about is one that `is_wanted`.
    pub fn asks_only(&self, cond: Cond, is_wanted: impl Fn(TermId) -> bool) -> bool {
        self.questions_in(cond).all(|(_, term, _)| is_wanted(term))
    }

    /// Every test that any condition makes.
    pub fn questions(&self) -> &[(TermId, Test)] {
        &self.questions
    }

    /// `cond` where the terms that `is_absent` picks pass no test.
    pub fn without_terms(&mut self, cond: Cond, is_absent: impl Fn(TermId) -> bool) -> Cond {
        self.rewrite(cond, &mut |_, term, _| is_absent(term).then_some(Cond::FALSE))
    }

    /// The tests of `term` that `cond` makes.
    pub fn tests_in(&self, cond: Cond, term: TermId) -> Vec<Test> {
        self.questions_in(cond).filter(|&(_, of, _)| of == term).map(|(.., test)| test).collect()
    }

    fn questions_in(&self, cond: Cond) -> impl Iterator<Item = (Variable, TermId, Test)> {
        self.diagrams.variables_in(cond).into_iter().map(|variable| {
            let (term, test) = self.questions[variable as usize];
            (variable, term, test)
        })
    }

    /// One sample of `term` for each way in which `cond`'s tests of it can come out, with that outcome.
    pub fn outcomes(&mut self, term: TermId, cond: Cond) -> Vec<(Sample, Cond)> {
        let (variables, tests): (Vec<_>, Vec<_>) = self
            .questions_in(cond)
            .filter(|&(_, of, _)| of == term)
            .map(|(variable, _, test)| (variable, test))
            .unzip();
        let mut seen = FxHashSet::default();
        let mut outcomes = Vec::new();
        for sample in self.possible_samples(term, &tests).into_iter().take(limits::LOGIC_STEPS) {
            let mut outcome = Cond::TRUE;
            for (&variable, &test) in variables.iter().zip(&tests) {
                let asked = self.diagrams.variable(variable);
                outcome = if self.passes(sample.as_ref(), test) {
                    self.and(asked, outcome)
                } else {
                    self.without(outcome, asked)
                };
            }
            if seen.insert(outcome) {
                outcomes.push((sample, outcome));
            }
        }
        outcomes
    }

    /// When some value of `term` makes `cond` hold.
    pub fn for_some_value(&mut self, term: TermId, cond: Cond) -> Cond {
        let mut some = Cond::FALSE;
        let tests = self.tests_in(cond, term);
        // Each test brings a sample, and each sample passes every test.
        if tests.len().saturating_mul(tests.len()) > 64 * self.diagrams.allowance() {
            return self.approximation();
        }
        for sample in self.possible_samples(term, &tests) {
            let mut answer = |logic: &mut Self, of, test| {
                (of == term).then(|| logic.passes(sample.as_ref(), test).into())
            };
            let with_sample = self.rewrite(cond, &mut answer);
            some = self.or(some, with_sample);
            if some == Cond::TRUE {
                break;
            }
        }
        some
    }

    /// Whether any values of the right types make `cond` hold, whatever the route.
    pub fn is_possible(&mut self, cond: Cond) -> bool {
        if cond.is_constant() {
            return cond == Cond::TRUE;
        }
        // A lone test can go either way, so only terms with several can contradict themselves.
        let mut terms: Vec<_> = self.questions_in(cond).map(|(_, term, _)| term).collect();
        terms.sort_unstable();
        let shared = terms.chunk_by(TermId::eq).filter(|tests| tests.len() > 1);
        shared.fold(cond, |cond, tests| self.for_some_value(tests[0], cond)) != Cond::FALSE
    }

    /// Replaces tests by formulas, all at once.
    pub fn rewrite(&mut self, cond: Cond, replace: &mut Replace<'_, 'p>) -> Cond {
        self.rewrite_at(0, cond, replace, &mut FxHashMap::default())
            .unwrap_or_else(|| self.approximation())
    }

    fn rewrite_at(
        &mut self,
        depth: u32,
        cond: Cond,
        replace: &mut Replace<'_, 'p>,
        done: &mut FxHashMap<Cond, Cond>,
    ) -> Option<Cond> {
        let Some(decision) = self.diagrams.decision(cond) else { return Some(cond) };
        if let Some(&result) = done.get(&cond) {
            return Some(result);
        }
        if depth > limits::LOGIC_DEPTH || done.len() + depth as usize > self.diagrams.allowance() {
            return None;
        }
        self.diagrams.count_work(1);
        let (term, test) = self.questions[decision.variable as usize];
        let result = match replace(self, term, test) {
            Some(Cond::TRUE) => self.rewrite_at(depth + 1, decision.yes, replace, done)?,
            Some(Cond::FALSE) => self.rewrite_at(depth + 1, decision.no, replace, done)?,
            replaced => {
                let test = replaced.unwrap_or_else(|| self.diagrams.variable(decision.variable));
                let yes = self.rewrite_at(depth + 1, decision.yes, replace, done)?;
                let no = self.rewrite_at(depth + 1, decision.no, replace, done)?;
                self.choose(test, yes, no)
            }
        };
        if depth > 0 {
            done.insert(cond, result);
        }
        Some(result)
    }
}

impl<'p> Index<TermId> for Logic<'p> {
    type Output = TermInfo<'p>;

    fn index(&self, term: TermId) -> &TermInfo<'p> {
        &self.terms[term.0 as usize]
    }
}

impl IndexMut<TermId> for Logic<'_> {
    fn index_mut(&mut self, term: TermId) -> &mut Self::Output {
        &mut self.terms[term.0 as usize]
    }
}
