//! Loops that count their rounds, and what those rounds cost.

use petgraph::visit::EdgeRef;
use rustc_hash::FxHashSet;

use crate::check::facts::Facts;
use crate::check::flow::graph::{Edge, Node};
use crate::check::flow::{Cost, ProgramPoint};
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::ir::Exit;
use crate::source::Span;

/// How many `set` values are followed to find a count or a bound.
const MOST_HOPS: u32 = 4;

/// A count that takes more than the limit allows.
pub struct Overrun {
    pub needed: u64,
    /// The condition that counts.
    pub when: Span,
    /// Whether no run can end sooner.
    pub is_certain: bool,
    /// The input or `set` value that bounds the count, if it is not a literal.
    pub bound: Option<Span>,
}

/// What a run spends of something that is limited.
pub struct Meter<'m> {
    pub limit: u64,
    pub cost: &'m dyn Fn(Edge) -> u64,
    /// The least that is spent from a node to the end, if it leads there.
    pub to_end: &'m dyn Fn(Node) -> Option<u64>,
}

pub fn overrun(facts: &mut Facts, meter: &Meter) -> Option<Overrun> {
    let is_count = |&&(term, test): &&(TermId, Test)| {
        test != Test::less(1.0) && counts(facts, term, MOST_HOPS)
    };
    let counters: FxHashSet<TermId> =
        facts.flow.logic.questions().iter().filter(is_count).map(|(term, _)| *term).collect();
    if counters.is_empty() {
        return None;
    }
    let edges = facts.flow.graph.edges.edge_indices();
    let counted: Vec<Edge> = edges
        .filter(|&edge| {
            !facts
                .flow
                .logic
                .asks_only(facts.flow.condition(edge), |term| !counters.contains(&term))
        })
        .collect();
    if let Some(found) = first_overrun(facts, &counted, meter) {
        return Some(found);
    }
    let written: Vec<Cond> = counted.iter().map(|&edge| facts.flow.condition(edge)).collect();
    let mut bound = None;
    for (&edge, &taken) in counted.iter().zip(&written) {
        let taken = with_known_bounds(facts, taken, &mut bound);
        facts.flow.set_condition(edge, taken);
    }
    let found = bound.and_then(|_| first_overrun(facts, &counted, meter));
    counted.iter().zip(written).for_each(|(&edge, taken)| facts.flow.set_condition(edge, taken));
    // An input can be given another value.
    found.map(|found| Overrun {
        is_certain: found.is_certain && bound.is_some_and(|(_, is_fixed)| is_fixed),
        bound: bound.map(|(span, _)| span),
        ..found
    })
}

fn first_overrun(facts: &mut Facts, counted: &[Edge], meter: &Meter) -> Option<Overrun> {
    let graph = facts.flow.graph;
    let over = |cost, rest: u64| {
        if let Cost::AtLeast(spent) = cost {
            Some(spent.saturating_add(rest)).filter(|&needed| needed > meter.limit)
        } else {
            None
        }
    };
    let (when, needed) = graph
        .edges
        .edge_references()
        .filter(|edge| counted.contains(&edge.id()))
        .find_map(|edge| {
            let (Exit::Route(at), Some(step)) = (*edge.weight(), graph.step(edge.source())) else {
                return None;
            };
            let when = facts.workflow[step].routes[..=at]
                .iter()
                .rev()
                .find_map(|route| route.when.as_ref())?;
            let rest = (meter.cost)(edge.id()) + (meter.to_end)(edge.target())?;
            let taken = facts.flow.condition(edge.id());
            Some((
                when.span,
                over(
                    facts.flow.least_cost(ProgramPoint::After(edge.source()), taken, meter.cost),
                    rest,
                )?,
            ))
        })?;
    let always =
        over(facts.flow.least_cost(ProgramPoint::Before(graph.done), Cond::TRUE, meter.cost), 0);
    Some(Overrun {
        needed: always.unwrap_or(needed),
        when,
        is_certain: always.is_some(),
        bound: None,
    })
}

/// Whether `term` grows or shrinks with each round, or compares something that does.
fn counts(facts: &Facts, term: TermId, hops: u32) -> bool {
    let Some(hops) = hops.checked_sub(1) else { return false };
    match &facts.flow.logic[term].term {
        Term::Runs(_) | Term::Iteration => true,
        Term::Plus(base, _) => counts(facts, *base, hops),
        Term::Applied("<" | "==", operands) => {
            operands.iter().any(|&operand| counts(facts, operand, hops))
        }
        Term::Key(..) => facts.flow.definitions.get(&term).is_some_and(|cases| {
            cases.iter().any(|&(_, case)| {
                matches!(facts.flow.logic[case].term, Term::Plus(base, _) if base == term)
                    || counts(facts, case, hops)
            })
        }),
        _ => false,
    }
}

/// `taken`, with each bound replaced by the number that it is unless someone gives another.
fn with_known_bounds(facts: &mut Facts, taken: Cond, bound: &mut Option<(Span, bool)>) -> Cond {
    let mut known = Vec::new();
    for term in facts.flow.logic.terms_in(taken) {
        let Term::Applied(operator @ ("<" | "=="), operands) = facts.flow.logic[term].term.clone()
        else {
            continue;
        };
        let Some((side, (number, span, is_fixed))) =
            (0..2).find_map(|side| Some((side, usual_number(facts, operands[side], MOST_HOPS)?)))
        else {
            continue;
        };
        let (logic, count) = (&mut facts.flow.logic, operands[1 - side]);
        let constant = logic.number(number);
        let (below, same) =
            (logic.test(count, Test::less(number)), logic.test(count, Test::Equals(constant)));
        let at_most = logic.or(below, same);
        known.push((
            term,
            if operator == "==" {
                same
            } else if side == 1 {
                below
            } else {
                logic.not(at_most)
            },
        ));
        *bound = Some((span, is_fixed && bound.is_none_or(|(_, is_fixed)| is_fixed)));
    }
    facts.flow.logic.rewrite(taken, &mut |_, term, _| {
        known.iter().find(|(of, _)| *of == term).map(|(_, holds)| *holds)
    })
}

/// An input's default or a `set` step's constant, where it is declared, and whether it is a constant.
fn usual_number(facts: &Facts, term: TermId, hops: u32) -> Option<(f64, Span, bool)> {
    if let Some(input) = facts.input_of(term) {
        return Some((input.default.as_ref()?.as_f64()?, input.name.span, false));
    }
    let logic = &facts.flow.logic;
    let inner = |term| usual_number(facts, term, hops.checked_sub(1)?);
    let changed = |term, change: &dyn Fn(f64) -> f64| {
        inner(term).map(|(number, span, is_fixed)| (change(number), span, is_fixed))
    };
    match &logic[term].term {
        Term::Plus(base, more) => return changed(*base, &|number| number + more.get()),
        Term::Applied("int", operands) => return changed(operands[0], &f64::trunc),
        Term::Applied("*", operands) => {
            return (0..2).find_map(|at| {
                let factor = logic.constant(operands[1 - at])?.as_f64()?;
                changed(operands[at], &|number| number * factor).filter(|(it, ..)| it.is_finite())
            });
        }
        _ => {}
    }
    let [(_, value)] = facts.flow.definitions.get(&term)?[..] else { return None };
    match logic.constant(value) {
        Some(constant) => Some((
            constant.as_f64()?,
            facts.declaration(term).unwrap_or(facts.workflow[logic.origin(term)?].name.span),
            true,
        )),
        None => inner(value),
    }
}
