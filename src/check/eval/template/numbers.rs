//! Comparisons of computed numbers, restated as comparisons of what they are computed from.

use super::TemplateEval;
use crate::check::logic::{Cond, Logic, Term, TermId, Test, as_number};
use crate::ir::{Type, ValueKind};

impl TemplateEval<'_, '_> {
    /// When `term` is less than a number, or equal to a constant. The flow search follows a count from
    /// round to round, so a test of its quotient or remainder is made a test of the count.
    pub(super) fn compares(&mut self, term: TermId, test: Test) -> Cond {
        let divided = self.divided_count(term);
        let logic = self.logic();
        let number = match test {
            Test::Less(bound) => Some(bound.get()),
            Test::Equals(constant) => logic.constant(constant).and_then(as_number),
            _ => None,
        };
        let Some(((operator, count, divisor), number)) =
            divided.zip(number).filter(|((.., divisor), number)| (divisor * number).is_finite())
        else {
            return logic.test(term, test);
        };
        let mut is_below = |bound: f64| logic.test(count, Test::less(bound));
        // 0.07 * 100 is not quite 7, although 7 / 100 is 0.07.
        let nearest = (number * divisor).round();
        let product = if nearest / divisor == number { nearest } else { number * divisor };
        match (operator, test) {
            ("%", _) => {
                let is_small = is_below(divisor);
                let (as_count, otherwise) = (logic.test(count, test), logic.test(term, test));
                logic.choose(is_small, as_count, otherwise)
            }
            ("//", Test::Less(_)) => is_below(number.ceil() * divisor),
            ("//", _) => {
                let at_most = is_below((number.floor() + 1.0) * divisor);
                let less = is_below(number.ceil() * divisor);
                logic.without(at_most, less)
            }
            (_, Test::Less(_)) => is_below(product),
            _ => {
                let product = logic.number(product);
                logic.test(count, Test::Equals(product))
            }
        }
    }

    /// When a count, or its quotient or remainder, is true: the same as a comparison with 0 says.
    pub(super) fn is_not_zero(&mut self, term: TermId) -> Option<Cond> {
        let flow = &self.facts.flow;
        let is_kept = flow.logic[term].ty.is_whole() && flow.definitions.contains_key(&term);
        (is_kept || self.divided_count(term).is_some()).then(|| {
            let zero = self.logic().number(0.0);
            let is_zero = self.compares(term, Test::Equals(zero));
            self.logic().not(is_zero)
        })
    }

    /// The operator, the count and the divisor, if `term` divides a count by a whole constant.
    fn divided_count(&self, term: TermId) -> Option<(&'static str, TermId, f64)> {
        let flow = &self.facts.flow;
        let Term::Applied(name, operands) = &flow.logic[term].term else { return None };
        let operator = ["/", "//", "%"].into_iter().find(|operator| operator == name)?;
        let [count, divisor] = operands[..] else { return None };
        let divisor = flow.logic.constant(divisor).and_then(as_number)?;
        // Only a number that is never negative is its own remainder while it is small.
        let (base, least) = match flow.logic[count].term {
            Term::Plus(base, more) if more.get().fract() == 0.0 => (base, more.get()),
            _ => (count, 0.0),
        };
        let Type::Number(bounds) = flow.logic[base].ty else { return None };
        let is_count =
            flow.logic[base].term.depends_on_route() || flow.definitions.contains_key(&base);
        let fits = bounds.whole && (operator != "%" || bounds.min + least >= 0.0);
        (is_count && fits && divisor >= 1.0 && divisor.fract() == 0.0)
            .then_some((operator, count, divisor))
    }
}

/// Two sides that compare as these do: `n | float` is `n`, `n * 100` against 80 is `n` against 0.8,
/// `a - b` against 0 is `a` against `b`, and `12 - n` against 2 is 10 against `n`.
pub fn simplified(logic: &mut Logic, a: TermId, b: TermId) -> (TermId, TermId) {
    let is_number = |term: TermId| logic[term].ty.kind() == Some(ValueKind::Number);
    let number = |term| logic.constant(term).and_then(as_number);
    let mut sides = [a, b].map(|side| match &logic[side].term {
        Term::Applied("float", operands) if is_number(operands[0]) => operands[0],
        _ => side,
    });
    let scaled = [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find_map(|(side, at)| {
        let Term::Applied("*", operands) = &logic[sides[side]].term else { return None };
        let factor = number(operands[1 - at]).filter(|it| *it >= 1.0 && it.fract() == 0.0)?;
        is_number(operands[at]).then_some((side, operands[at], number(sides[1 - side])? / factor))
    });
    let difference = (0..2).find_map(|side| {
        let Term::Applied("-", operands) = &logic[sides[side]].term else { return None };
        let ([from, taken], bound) = (*operands.first_chunk()?, number(sides[1 - side])?);
        let rest = number(from).map(|from| from - bound).filter(|rest| rest.fract() == 0.0);
        (is_number(from) && is_number(taken) && (bound == 0.0 || rest.is_some()))
            .then_some((side, from, rest, taken))
    });
    if let Some((side, term, bound)) = scaled {
        (sides[side], sides[1 - side]) = (term, logic.number(bound));
    } else if let Some((side, from, rest, taken)) = difference {
        (sides[side], sides[1 - side]) = (rest.map_or(from, |rest| logic.number(rest)), taken);
    }
    sides.into()
}
