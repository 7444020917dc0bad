//! Runs every builtin on every kind of value, and holds the tables to what happens.

use serde_json::json;

use super::kinds::*;
use super::*;
use crate::data::Data;
use crate::template::{Engine, Includes};

/// Several values of each kind, since a builtin may refuse one for its content.
#[rustfmt::skip]
const SAMPLES: [(Kinds, &[&str]); 11] = [
    (NONE, &["none"]),
    (BOOL, &["true"]),
    (INT, &["1", "9"]),
    (FLOAT, &["1.5"]),
    (TEXT, &["'a'", "'aa'", "'1'", "'key'", "'ceil'", "'a:'", "''"]),
    (LIST, &["[1, 'a']", "[1, 2]", "['a']", "['a', 'a']", "[('a', 1)]", "[]"]),
    (TUPLE, &["('a',)", "('a', 'a')", "(1, 2)", "()"]),
    (RANGE, &["range(2)", "range(0)"]),
    (VIEW, &["{'a': 1}.keys()", "{}.keys()"]),
    (LAZY, &["([1] | select)", "(['a'] | select)", "([] | select)"]),
    (MAPPING, &["{'a': 1}", "{}", "{1: 1, 1.5: 1, none: 1, (): 1}"]),
];

/// Renders `{{ kind_of(EXPRESSION) }}` as an index into `SAMPLES`.
const KIND_OF: &str = "{% if v is undefined %}\
    {% elif v is none %}0{% elif v is boolean %}1{% elif v is integer %}2{% elif v is float %}3\
    {% elif v is string %}4{% elif v is mapping %}10{% elif v is not iterable %}\
    {% elif (v | string).startswith('[') %}5{% elif (v | string).startswith('(') %}6\
    {% elif v is sequence %}7{% elif (v | string).startswith('dict_') %}8\
    {% else %}{% set _ = v | list %}9{% endif %}";

/// Where the content decides: `truncate` needs room for its `end`, and `%` on text is formatting.
const EXCEPTIONS: [(&str, Kinds); 2] = [("truncate", BOOL), ("divisibleby", TEXT)];

/// The kind of the expression's value if `wants_kind`, or nothing if it fails.
fn run(engine: &Engine, expression: &str, wants_kind: bool) -> Option<Kinds> {
    let render = |then: &str| {
        engine
            .render(
                &format!("{{% set v = {expression} %}}{then}"),
                &Includes::new(),
                &Data::from(json!({})),
            )
            .ok()
    };
    // A lazy sequence fails only when it is read.
    render("{{ v | list if v is defined and v is iterable }}")?;
    let index = wants_kind.then(|| render(KIND_OF)?.parse().ok()).flatten();
    Some(index.map_or(ANY, |index: usize| SAMPLES[index].0))
}

fn samples(kinds: Kinds) -> Vec<&'static str> {
    let of_kinds = SAMPLES.iter().filter(|(kind, _)| kinds.overlaps(*kind));
    of_kinds.flat_map(|(_, samples)| samples.iter().copied()).collect()
}

/// Whether some call works with `value` in the place `varied`: the subject, or else a parameter.
fn works(
    engine: &Engine,
    (builtin, form, owners): (&Builtin, &str, Kinds),
    varied: Option<usize>,
    value: &str,
    problems: &mut Vec<String>,
) -> bool {
    let subjects = if varied.is_none() { vec![value] } else { samples(owners) };
    let fillers = if builtin.required > 0 || builtin.variadic {
        ["1", "'a'", "[1]", "'upper'"].as_slice()
    } else {
        &[""]
    };
    let mut calls =
        subjects.iter().flat_map(|subject| fillers.iter().map(move |filler| (subject, filler)));
    calls.any(|(subject, filler)| {
        let mut arguments: Vec<_> = (0..builtin.required)
            .map(|at| if varied == Some(at) { value } else { filler }.to_owned())
            .collect();
        if let Some(at) = varied.filter(|&at| at >= builtin.required) {
            arguments.push(format!("{}={value}", builtin.parameters[at].0));
        }
        if builtin.variadic && builtin.subject != ANY {
            arguments.push((*filler).to_owned());
        }
        let call = form
            .replace("NAME", builtin.name)
            .replace('@', subject)
            .replace('…', &arguments.join(", "));
        let Some(gives) = run(engine, &call, varied.is_none()) else { return false };
        // `int` and `float` give their `default` as it is.
        if varied.is_none() && !gives.overlaps(builtin.returns.kinds()) {
            problems.push(format!("{call} gives {gives}"));
        }
        true
    })
}

#[test]
fn a_builtin_fails_on_exactly_the_kinds_that_its_signature_leaves_out() {
    let (engine, mut problems) = (Engine::new(Default::default()), Vec::new());
    for (table, form, owners) in [
        (FILTERS, "@ | NAME(…)", ANY),
        (TESTS, "@ is NAME(…)", ANY),
        (FUNCTIONS, "NAME(…)", NONE),
        (TEXT_METHODS, "@.NAME(…)", TEXT),
        (LIST_METHODS, "@.NAME(…)", LIST),
        (TUPLE_METHODS, "@.NAME(…)", TUPLE),
        (MAP_METHODS, "@.NAME(…)", MAPPING),
        (NUMBER_METHODS, "(@).NAME(…)", NUMBER),
    ] {
        for builtin in table.iter().filter(|it| it.name.starts_with(char::is_alphabetic)) {
            let parameters = builtin.parameters.iter().enumerate();
            let places = parameters.map(|(at, &(name, kinds))| (Some(at), name, kinds));
            for (varied, name, takes) in places.chain([(None, "its subject", builtin.subject)]) {
                let tried =
                    SAMPLES.iter().filter(|(kind, _)| varied.is_some() || owners.overlaps(*kind));
                for &(kind, values) in tried.filter(|_| varied.is_none() || takes != ANY) {
                    let owners =
                        if varied.is_some() && owners == ANY { builtin.subject } else { owners };
                    // What is refused is refused whatever it holds, so its first sample stands for all.
                    let values = if takes.overlaps(kind) { values } else { &values[..1] };
                    let works = (values.iter()).any(|value| {
                        works(&engine, (builtin, form, owners), varied, value, &mut problems)
                    });
                    // Whether a comparison works depends on both sides.
                    let is_comparison = builtin.position("other").is_some();
                    let is_exempt = is_comparison
                        || builtin.name == "cycler"
                        || EXCEPTIONS.contains(&(builtin.name, kind));
                    if works != takes.overlaps(kind) && !is_exempt {
                        problems.push(format!(
                            "{form} {}: {kind} as {name}: works is {works}",
                            builtin.name
                        ));
                    }
                }
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
