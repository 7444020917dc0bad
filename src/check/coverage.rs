//! Steps whose routes can all be false.

use serde_json::Value;

use super::facts::{Facts, ProgramFacts};
use super::flow::ProgramPoint;
use super::flow::graph::node;
use super::logic::{Cond, OTHER_TEXT, Sample, Term, TermId, Test, as_number};
use crate::diagnostic::{Diagnostic, Remedy, rules};
use crate::ir::{Program, StepId, Type};
use crate::template::python;

/// How many values, and how many of their subjects, a message names.
const MOST_NAMED: usize = 4;

pub fn check(_: &Program, facts: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    facts.workflows.iter_mut().for_each(|facts| report(facts, out));
}

fn report(facts: &mut Facts, out: &mut Vec<Diagnostic>) {
    for (id, open) in facts.uncovered.clone() {
        let (step, point, open) =
            (&facts.workflow[id], ProgramPoint::After(node(id)), within_named_values(facts, open));
        let Some(last) = step.routes.last().and_then(|route| route.when.as_ref()) else {
            continue;
        };
        if !facts.flow.can_happen(point, open) {
            continue;
        }
        let message = match example(facts, id, open) {
            Some(example) => format!("no route of `{}` is taken when {example}", *step.name),
            None => format!("the conditions of `{}` can all be false", *step.name),
        };
        let found = Diagnostic::new(rules::UNCOVERED_CASE, last.span, message)
            .label("if this is false too, the run fails");
        let to_end = Remedy::Append(step.name.span, "routes", serde_json::json!({"to": "$end"}));
        out.push(found.help("end the list with a route that has no `when`").remedy(to_end));
    }
}

/// We cannot know what a script prints. If the routes name several values of a field, we take those for all.
fn within_named_values(facts: &mut Facts, mut open: Cond) -> Cond {
    let logic = &mut facts.flow.logic;
    for term in logic.terms_in(open) {
        let mut source = term;
        while let Term::Applied("lower" | "upper" | "trim" | "string", operands) =
            &logic[source].term
        {
            source = operands[0];
        }
        let named: Vec<_> = logic
            .tests_in(open, term)
            .into_iter()
            .filter(|test| matches!(test, Test::Equals(_)))
            .collect();
        let is_numeric = named.iter().any(|test| matches!(test, Test::Equals(value) if logic.constant(*value).is_some_and(Value::is_number)));
        if logic[source].ty.is_unknown() && named.len() > 1 && !is_numeric {
            let each: Vec<_> = named.into_iter().map(|test| logic.test(term, test)).collect();
            let is_named = logic.any(each);
            open = logic.and(open, is_named);
        }
    }
    open
}

/// As in "`review.output.kind` is `'question'`".
fn example(facts: &mut Facts, id: StepId, mut open: Cond) -> Option<String> {
    let (workflow, terms) = (facts.workflow, facts.flow.logic.terms_in(open));
    let mut parts = Vec::new();
    for &term in terms.get(..MOST_NAMED.min(terms.len())).filter(|_| terms.len() <= MOST_NAMED)? {
        let tests = facts.flow.logic.tests_in(open, term);
        let (outcomes, mut uncovered) = (facts.flow.logic.outcomes(term, open), Vec::new());
        for (sample, outcome) in outcomes {
            let both = facts.flow.logic.and(open, outcome);
            if uncovered.len() < MOST_NAMED
                && facts.flow.can_happen(ProgramPoint::After(node(id)), both)
            {
                uncovered.push((describe(facts, term, &sample, &tests), both));
            }
        }
        // With several subjects, the values of one depend on those of the others.
        uncovered.truncate(if terms.len() == 1 { MOST_NAMED } else { 1 });
        open = uncovered.first()?.1;
        let values: Vec<_> = uncovered.into_iter().map(|(described, _)| described).collect();
        let subject = facts.flow.logic.source_path(term, &|step| workflow[step].name.as_str())?;
        let subject = subject
            .strip_prefix(&format!("{}.", *workflow[id].name))
            .filter(|rest| rest.starts_with("output"))
            .unwrap_or(&subject);
        parts.push(format!("`{subject}` is {}", values.join(" or ")));
    }
    (!parts.is_empty()).then(|| parts.join(" and "))
}

/// The values that come out of `tests` as `sample` does.
fn describe(facts: &Facts, term: TermId, sample: &Sample, tests: &[Test]) -> String {
    let logic = &facts.flow.logic;
    let Some(value) = sample else { return "missing".to_owned() };
    let constants = || {
        tests.iter().filter_map(|test| {
            if let Test::Equals(constant) = test { logic.constant(*constant) } else { None }
        })
    };
    let is_named = constants().any(|named| {
        named == value || as_number(named).is_some_and(|named| Some(named) == value.as_f64())
    });
    let is_choice = logic[term]
        .ty
        .variants()
        .iter()
        .any(|ty| matches!(ty, Type::Literal(choice) if **choice == *value));
    match value {
        Value::Null => "null".to_owned(),
        Value::Bool(flag) => format!("`{flag}`"),
        _ if is_named || is_choice => format!("`{}`", python::repr(value)),
        Value::Array(items) => if items.is_empty() { "empty" } else { "not empty" }.to_owned(),
        Value::Object(fields) => if fields.is_empty() { "empty" } else { "not empty" }.to_owned(),
        Value::String(text) if text == OTHER_TEXT && constants().next().is_some() => {
            "any other string".to_owned()
        }
        Value::String(text) => if text.is_empty() { "empty" } else { "not empty" }.to_owned(),
        Value::Number(number) => {
            let number = number.as_f64().unwrap_or_default();
            let bounds = || {
                tests.iter().filter_map(|test| {
                    if let Test::Less(bound) = test { Some(bound.get()) } else { None }
                })
            };
            let low = bounds().filter(|&bound| bound <= number).max_by(f64::total_cmp).map(|low| {
                let is_excluded = constants().any(|named| as_number(named) == Some(low));
                format!("{} {low}", if is_excluded { "above" } else { "at least" })
            });
            let high = bounds()
                .filter(|&bound| bound > number)
                .min_by(f64::total_cmp)
                .map(|high| format!("below {high}"));
            let limits: Vec<_> = low.into_iter().chain(high).collect();
            if limits.is_empty() {
                format!("`{number}`, for instance")
            } else {
                limits.join(" and ")
            }
        }
    }
}
