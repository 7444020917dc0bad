//! Examples of the text that a template gives, to try on whatever will read that text.

use serde_json::{Value, json};

use super::WorkflowEval;
use super::rendered::{Form, Part, json_subject};
use super::template::TemplateEval;
use crate::check::facts::Frame;
use crate::check::flow::Flow;
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::data::Data;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Bounds, Sequence, Type, ValueKind};
use crate::template::{Includes, python};

/// A form with more examples than this, or longer ones, is not tried.
const MOST_EXAMPLES: usize = 128;
const LONGEST_TEXT: usize = 1000;
/// How many `set` values and operators are followed to a constant or an input.
const MOST_HOPS: u32 = 4;

/// What is tried in place of a string: something for each reader to accept.
const GUESSES: [&str; 7] = ["1", "a", "", "1s", "true", "[1]", "{}"];

/// How well examples stand for the text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fidelity {
    /// There is one, and it is the text.
    Exact,
    /// They show each way in which a number prints.
    Typical,
    Guessed,
}

/// What is printed where `when` holds.
#[derive(Clone)]
pub struct Spelling {
    pub when: Cond,
    pub examples: Vec<String>,
    pub fidelity: Fidelity,
}

/// Something that reads rendered text, and may refuse it.
pub struct Reader<'r> {
    /// Texts that it accepts, beyond the usual guesses.
    pub accepted: &'r [String],
    pub read: &'r dyn Fn(&str) -> Result<(), String>,
    /// The finding for one of its refusals.
    pub finding: &'r dyn Fn(String) -> Diagnostic,
}

impl<'p> WorkflowEval<'_, 'p> {
    /// Notes a hazard where `reader` refuses every example of the text.
    pub(super) fn try_reading(
        &mut self,
        frame: Frame<'p>,
        forms: &[(Cond, Form<'p>)],
        reader: &Reader,
    ) {
        let (mut fails, mut first, mut may_pass) = (Cond::FALSE, None, false);
        for (when, form) in forms {
            let mut spellings = self.spellings(form, reader.accepted).unwrap_or_default();
            if let Form::One(term, _) = *form {
                // Any string may be the right one.
                let logic = &self.facts.flow.logic;
                let kind =
                    logic[json_subject(logic, term).unwrap_or(term)].ty.without_null().kind();
                spellings.retain(|it| {
                    it.fidelity != Fidelity::Guessed
                        || matches!(kind, Some(ValueKind::Array | ValueKind::Object))
                });
            }
            spellings.extend(self.default_spelling(form));
            for Spelling { when: spelt, examples, fidelity } in spellings {
                let Some(problem) = examples.first().and_then(|text| (reader.read)(text).err())
                else {
                    continue;
                };
                let logic = &mut self.facts.flow.logic;
                let here = logic.all([frame.guard, *when, spelt]);
                if examples[1..].iter().all(|text| (reader.read)(text).is_err())
                    && logic.is_possible(here)
                {
                    fails = logic.or(fails, here);
                    first.get_or_insert((problem, fidelity));
                    // A string at the start could open a list or a mapping that the rest continues.
                    may_pass |= fidelity == Fidelity::Guessed
                        && matches!(form, Form::Mixed(parts) if parts[0].text().is_none())
                        && ["[1]", "{}"].iter().any(|text| (reader.read)(text).is_ok());
                }
            }
        }
        let Some((problem, fidelity)) = first else { return };
        let mut found = (reader.finding)(problem);
        if fidelity != Fidelity::Exact {
            found = found.label("that is an example of what this gives");
        }
        for (_, form) in forms {
            if let Form::One(term, _) = *form {
                found = self.facts.unless_replaced(found, term);
            }
        }
        self.refuse(frame, fails, may_pass, found);
    }

    /// Notes that the text is refused when `fails` holds, or with `may_pass` nearly always then.
    pub(super) fn refuse(
        &mut self,
        frame: Frame<'p>,
        fails: Cond,
        may_pass: bool,
        found: Diagnostic,
    ) {
        let mut eval = TemplateEval::new(self, frame);
        match may_pass {
            true => eval.for_each_item(|eval| eval.fail(fails, |_| found)),
            false => eval.fail(fails, |_| found),
        }
    }

    /// Notes a hazard where a list is wanted, and `join` gives text with commas.
    pub(super) fn refuse_joined(&mut self, frame: Frame<'p>, forms: &[(Cond, Form<'p>)]) {
        for (when, form) in forms {
            let (&Form::One(term, location), logic) = (form, &self.facts.flow.logic) else {
                continue;
            };
            if let Term::Applied("join", operands) = &logic[term].term
                && operands
                    .iter()
                    .filter_map(|&it| logic.constant(it)?.as_str())
                    .any(|separator| separator.trim() == ",")
            {
                let message = "a list is wanted here, and items with commas between them are text";
                let found =
                    Diagnostic::new(rules::TYPE_MISMATCH, self.facts.span(location), message);
                self.refuse(frame, *when, true, found.help("print the list with `| tojson`"));
            }
        }
    }

    /// The spellings exclude each other. There are none if too little is known, or too much.
    pub(super) fn spellings(
        &mut self,
        form: &Form<'p>,
        accepted: &[String],
    ) -> Option<Vec<Spelling>> {
        let parts = match form {
            Form::Text(text) => return Some(vec![exact(Cond::TRUE, text.clone())]),
            Form::One(term, _) => return Some(self.printed(*term, accepted)),
            Form::Mixed(parts) => parts,
        };
        let mut all = vec![exact(Cond::TRUE, String::new())];
        for part in parts {
            let ends = match part {
                Part::Text(text) if text.len() <= LONGEST_TEXT => {
                    vec![exact(Cond::TRUE, text.to_string())]
                }
                Part::Value(term, _) => self.printed(*term, accepted),
                _ => return None,
            };
            let size = |spellings: &[Spelling]| {
                spellings.iter().map(|it| it.examples.len()).sum::<usize>()
            };
            let examples = size(&all) * size(&ends);
            if examples > MOST_EXAMPLES || !self.state.spend(examples) {
                return None;
            }
            let logic = &mut self.facts.flow.logic;
            let pairs = all.iter().flat_map(|start| ends.iter().map(move |end| (start, end)));
            let joined = pairs.map(|(start, end)| Spelling {
                when: logic.and(start.when, end.when),
                examples: start
                    .examples
                    .iter()
                    .flat_map(|a| end.examples.iter().map(move |b| format!("{a}{b}")))
                    .collect(),
                fidelity: start.fidelity.max(end.fidelity),
            });
            all = joined.filter(|spelling| spelling.when != Cond::FALSE).collect();
        }
        Some(all)
    }

    /// Examples of a pattern that is filled with one number.
    fn formatted(&mut self, term: TermId, accepted: &[String]) -> Option<Spelling> {
        let logic = &self.facts.flow.logic;
        let Term::Applied("format" | "%", operands) = &logic[term].term else { return None };
        let [pattern, number] = operands[..] else { return None };
        let (pattern, &Type::Number(bounds)) =
            (logic.constant(pattern)?.as_str()?, &logic[number].ty)
        else {
            return None;
        };
        // A huge width would take long to fill.
        if pattern.len() > LONGEST_TEXT || pattern.matches(|c: char| c.is_ascii_digit()).count() > 3
        {
            return None;
        }
        let call = if pattern.contains('{') {
            "{{ pattern.format(number) }}"
        } else {
            "{{ pattern % number }}"
        };
        let filled = |number| {
            let names = Data::from(json!({"pattern": pattern, "number": number}));
            self.state.engine.render(call, &Includes::new(), &names).ok()
        };
        let examples = Vec::from_iter(numbers(bounds, accepted).into_iter().filter_map(filled));
        (!examples.is_empty()).then_some(Spelling {
            when: Cond::TRUE,
            examples,
            fidelity: Fidelity::Typical,
        })
    }

    /// Whether `term` is a number with a fixed count of decimals, as `'%.1f' | format(n)` gives.
    pub(super) fn spells_fraction(&self, term: TermId) -> bool {
        let logic = &self.facts.flow.logic;
        let Term::Applied("format" | "%", operands) = &logic[term].term else { return false };
        let [pattern, number] = operands[..] else { return false };
        let pattern = logic.constant(pattern).and_then(Value::as_str).unwrap_or_default();
        let decimals = [("%.", "f"), ("{:.", "f}")].into_iter().find_map(|(start, end)| {
            pattern.strip_prefix(start)?.strip_suffix(end)?.parse::<u8>().ok()
        });
        decimals.is_some_and(|count| count > 0) && matches!(logic[number].ty, Type::Number(_))
    }

    fn printed(&mut self, term: TermId, accepted: &[String]) -> Vec<Spelling> {
        if let Some(spelling) = self.formatted(term, accepted) {
            return vec![spelling];
        }
        let logic = &mut self.facts.flow.logic;
        let subject = json_subject(logic, term);
        let print = |value: &Value| {
            if subject.is_some() { value.to_string() } else { python::to_text(value) }
        };
        let term = subject.unwrap_or(term);
        let (ty, mut spellings) = (logic[term].ty.clone(), Vec::new());
        for variant in ty.variants() {
            let guesses = || GUESSES.into_iter().chain(accepted.iter().map(String::as_str));
            let (examples, fidelity) = match variant {
                Type::Null => (vec![Value::Null], Fidelity::Exact),
                Type::Bool => (vec![json!(true), json!(false)], Fidelity::Exact),
                Type::Literal(value) => (vec![(**value).clone()], Fidelity::Exact),
                Type::Number(bounds) => (numbers(*bounds, accepted), Fidelity::Typical),
                Type::List(_) => (vec![json!([1]), json!([])], Fidelity::Guessed),
                Type::Object(_) => (vec![json!({"a": 1}), json!({})], Fidelity::Guessed),
                Type::Sequence(Sequence::View, _) if subject.is_none() => {
                    (vec![json!("dict_keys(['a'])")], Fidelity::Guessed)
                }
                Type::Tuple(_) | Type::Sequence(..) if subject.is_none() => {
                    (vec![json!("(1, 2)")], Fidelity::Guessed)
                }
                Type::String => (guesses().map(Value::from).collect(), Fidelity::Guessed),
                _ => (
                    guesses()
                        .map(|text| serde_json::from_str(text).unwrap_or_else(|_| text.into()))
                        .collect(),
                    Fidelity::Guessed,
                ),
            };
            if fidelity == Fidelity::Exact {
                for value in &examples {
                    let constant = logic.of_value(value);
                    spellings.push(exact(logic.test(term, Test::Equals(constant)), print(value)));
                }
                continue;
            }
            let null = if ty.is_nullable() { logic.test(term, Test::NULL) } else { Cond::FALSE };
            let when = variant
                .kind()
                .map(|kind| logic.test(term, Test::Is(kind)))
                .unwrap_or_else(|| logic.not(null));
            spellings.push(Spelling {
                when,
                examples: examples.iter().map(print).collect(),
                fidelity,
            });
        }
        spellings
    }

    /// The text when its values all come from constants in `set` steps and from inputs that are not given.
    pub(super) fn default_spelling(&mut self, form: &Form<'p>) -> Option<Spelling> {
        let parts = match form {
            Form::Text(_) => return None,
            &Form::One(term, location) => &[Part::Value(term, location)],
            Form::Mixed(parts) => &parts[..],
        };
        let (mut when, mut text) = (Cond::TRUE, String::new());
        for part in parts {
            let &Part::Value(term, _) = part else {
                text += part.text()?;
                continue;
            };
            let (holds, value) = self.usual_value(term, MOST_HOPS)?;
            when = self.facts.flow.logic.and(when, holds);
            text += &python::to_text(&value);
        }
        (!text.contains("${")).then(|| exact(when, text))
    }

    /// What `term` is unless an input is given, and when it is that.
    fn usual_value(&mut self, term: TermId, hops: u32) -> Option<(Cond, Value)> {
        let (input, hops) = (self.facts.input_of(term), hops.checked_sub(1)?);
        let Flow { logic, definitions, .. } = &mut self.facts.flow;
        if let Some(input) = input {
            let value = input.fallback().filter(|it| !it.is_array() && !it.is_object())?;
            let constant = logic.of_value(&value);
            return Some((logic.test(term, Test::Equals(constant)), value));
        }
        if let Some(&[(_, case)]) = definitions.get(&term).map(Vec::as_slice) {
            let Some(constant) = logic.constant(case).cloned() else {
                // Text would have been read again.
                return self.usual_value(case, hops).filter(|(_, value)| value.is_number());
            };
            // A route may test the setting, and keep this value from coming here.
            return Some((logic.test(term, Test::Equals(case)), constant));
        }
        let whole = |term: TermId| logic.constant(term)?.as_i64();
        let (base, factor, more) = match &logic[term].term {
            Term::Plus(base, more) if more.get().fract() == 0.0 => (*base, 1, more.get() as i64),
            Term::Applied("*", sides) => {
                (0..2).find_map(|at| Some((sides[at], whole(sides[1 - at])?, 0)))?
            }
            _ => return None,
        };
        let (when, value) = self.usual_value(base, hops)?;
        Some((when, value.as_i64()?.checked_mul(factor)?.checked_add(more)?.into()))
    }
}

fn exact(when: Cond, text: String) -> Spelling {
    Spelling { when, examples: vec![text], fidelity: Fidelity::Exact }
}

fn numbers(bounds: Bounds, accepted: &[String]) -> Vec<Value> {
    let named = accepted.iter().filter_map(|text| text.parse().ok());
    let all = [2.0, 1.0, 0.5, -1.0, bounds.min, bounds.min.floor() + 1.0, bounds.max]
        .into_iter()
        .chain(named);
    let mut numbers: Vec<f64> =
        all.filter(|number| number.is_finite() && bounds.holds(*number)).collect();
    numbers.dedup();
    let spelt = |number: f64| {
        if bounds.float || number.fract() != 0.0 { json!(number) } else { json!(number as i64) }
    };
    numbers.into_iter().map(spelt).collect()
}
