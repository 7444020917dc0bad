//! Boolean formulas as binary decision diagrams, so that equal formulas are the same number.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::limits;

/// A formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cond(u32);

/// The index of a yes-or-no question. Higher ones are decided first.
pub type Variable = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Decision {
    pub variable: Variable,
    pub yes: Cond,
    pub no: Cond,
}

#[derive(Default)]
pub struct Diagrams {
    decisions: Vec<Decision>,
    /// Each variable's two literals, which are most of all formulas, and `FALSE` until they are made.
    literals: Vec<[Cond; 2]>,
    known: FxHashMap<Decision, Cond>,
    choices: FxHashMap<[Cond; 3], Cond>,
    /// All the work so far, and what the operation in progress may still do.
    work: usize,
    allowance: usize,
}

impl Cond {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);

    pub fn is_constant(self) -> bool {
        self.0 < 2
    }
}

impl Decision {
    /// Whether it is a variable or the negation of one.
    fn is_literal(&self) -> bool {
        self.yes.is_constant() && self.no.is_constant()
    }
}

impl From<bool> for Cond {
    fn from(truth: bool) -> Self {
        Self(truth.into())
    }
}

impl Diagrams {
    /// How much work one operation may do. It shrinks once the workflow has had its share, so that
    /// time stays in proportion to the workflow's size.
    pub fn allowance(&self) -> usize {
        if self.work > limits::LOGIC_WORK { limits::LOGIC_LAST_STEPS } else { limits::LOGIC_STEPS }
    }

    pub fn count_work(&mut self, work: usize) {
        self.work += work;
    }

    pub fn variable(&mut self, variable: Variable) -> Cond {
        self.decide(Decision { variable, yes: Cond::TRUE, no: Cond::FALSE })
    }

    pub fn decision(&self, cond: Cond) -> Option<Decision> {
        cond.0.checked_sub(2).map(|index| self.decisions[index as usize])
    }

    /// `yes` where `test` holds, and `no` elsewhere; nothing if that takes too much work.
    pub fn choose(&mut self, operands: [Cond; 3]) -> Option<Cond> {
        self.allowance = self.allowance();
        self.choose_at(0, operands)
    }

    fn choose_at(&mut self, depth: u32, [test, yes, no]: [Cond; 3]) -> Option<Cond> {
        let yes = if yes == test { Cond::TRUE } else { yes };
        let no = if no == test { Cond::FALSE } else { no };
        let operands = [test, yes, no];
        match operands {
            [Cond::TRUE, ..] => return Some(yes),
            [Cond::FALSE, ..] => return Some(no),
            [_, Cond::TRUE, Cond::FALSE] => return Some(test),
            _ if yes == no => return Some(yes),
            _ => {}
        }
        let decisions = operands.map(|cond| self.decision(cond));
        // A choice between literals is worked out sooner than it is looked up.
        let is_kept = !decisions.iter().flatten().all(Decision::is_literal);
        if is_kept {
            if let Some(&known) = self.choices.get(&operands) {
                return Some(known);
            }
            self.allowance =
                self.allowance.checked_sub(1).filter(|_| depth <= limits::LOGIC_DEPTH)?;
            self.work += 1;
        }
        let variable =
            decisions.iter().flatten().map(|decision| decision.variable).max().unwrap_or_default();
        let side = |pick: fn(Decision) -> Cond| {
            std::array::from_fn(|at| {
                decisions[at].filter(|top| top.variable == variable).map_or(operands[at], pick)
            })
        };
        let yes = self.choose_at(depth + 1, side(|top| top.yes))?;
        let no = self.choose_at(depth + 1, side(|top| top.no))?;
        let result = self.decide(Decision { variable, yes, no });
        if is_kept {
            self.choices.insert(operands, result);
        }
        Some(result)
    }

    fn decide(&mut self, decision: Decision) -> Cond {
        if decision.yes == decision.no {
            return decision.yes;
        }
        let slot = if decision.is_literal() {
            let variable = decision.variable as usize;
            self.literals.resize(self.literals.len().max(variable + 1), [Cond::FALSE; 2]);
            &mut self.literals[variable][decision.yes.0 as usize]
        } else {
            self.known.entry(decision).or_insert(Cond::FALSE)
        };
        if *slot == Cond::FALSE {
            self.decisions.push(decision);
            *slot = Cond(self.decisions.len() as u32 + 1);
        }
        *slot
    }

    /// The variables on which `cond` depends, in order.
    pub fn variables_in(&self, cond: Cond) -> Vec<Variable> {
        match self.decision(cond) {
            None => return Vec::new(),
            Some(only) if only.is_literal() => return vec![only.variable],
            Some(_) => {}
        }
        let (mut variables, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![cond]);
        while let Some(cond) = pending.pop() {
            if let Some(decision) = self.decision(cond).filter(|_| seen.insert(cond)) {
                variables.push(decision.variable);
                pending.extend([decision.yes, decision.no]);
            }
        }
        variables.sort_unstable();
        variables.dedup();
        variables
    }
}
