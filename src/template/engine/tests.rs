use serde_json::json;

use super::*;
use crate::template::builtins::*;

const FILES: [(&str, &str); 6] = [
    ("part.md", "${TONE} {{ n + ${STEP} }}{% set inner = 1 %}"),
    (
        "macros.md",
        "{% macro twice(x) %}{{ x * 2 }}{% endmacro %}{% macro n_() %}{{ n }}{% endmacro %}",
    ),
    ("base.md", "<{% block body %}base{% endblock %}>"),
    ("broken.md", "{{ 1 + }}"),
    ("missing.md", "é {{ d.z }}"),
    ("itself.md", "{% include 'itself.md' %}"),
];

fn engine() -> Engine {
    let variables = [("TONE", "dry"), ("STEP", "4"), ("CODE", "{{ n }} ${TONE} {")];
    Engine::new(variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into())
}

fn names() -> Data {
    Data::from(json!({
        "s": "Hello, wide World", "n": 7, "nil": null, "nums": [3, 1, 2],
        "d": {"b": 1, "a": [true, null]}, "bag": {"items": [1]},
        "rows": [{"k": "b", "x": 1}, {"k": "A"}, {"k": "B"}],
    }))
}

/// The rendered text, or `failing text: message`.
fn outcome(text: &str) -> String {
    let includes = Includes::from(FILES);
    engine().render(text, &includes, &names()).unwrap_or_else(|error| {
        let file = error.include.map_or(text, |name| includes[name.as_str()]);
        format!("{}: {}", error.at.map_or("", |at| &file[at.range()]), error.message)
    })
}

/// The lines of a table, each `source ⇒ expected`.
fn cases(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.lines().map(|line| line.split_once(" ⇒ ").expect(line))
}

#[test]
fn templates_render_as_in_jinja() {
    for (text, expected) in cases(include_str!("cases/rendered.txt")) {
        assert_eq!(outcome(text).replace('\n', "⏎"), expected, "{text}");
    }
}

#[test]
fn failures_name_the_place_and_the_cause() {
    for (text, expected) in cases(include_str!("cases/failures.txt")) {
        assert_eq!(outcome(text), expected, "{text}");
    }
}

#[test]
fn conditions_are_judged_as_in_python() {
    for (text, expected) in cases(include_str!("cases/conditions.txt")) {
        let judged = engine().holds(text, &names());
        assert_eq!(
            judged.map_or_else(|error| error.message, |it| it.to_string()),
            expected,
            "{text}"
        );
    }
}

#[test]
fn line_ends_become_newlines() {
    assert_eq!(outcome("a\r\nb\r"), "a\nb\n");
    assert_eq!(outcome("{{ 'a\r\nb' }}\r\n{{ '\\r' }}"), "a\nb\n\r");
}

#[test]
fn one_text_can_have_different_includes() {
    let engine = engine();
    for part in ["one", "one", "two", "one", "two"] {
        let rendered = engine.render("{% include 'p' %}", &[("p", part)].into(), &names());
        assert_eq!(rendered.as_deref(), Ok(part));
    }
}

#[test]
fn every_listed_builtin_exists() {
    for (table, pattern) in [
        (FILTERS, "s | NAME(…)"),
        (TESTS, "[1] | select('NAME', …) | list"),
        (FUNCTIONS, "NAME(…)"),
        (TEXT_METHODS, "s.NAME(…)"),
        (LIST_METHODS, "nums.NAME(…)"),
        (MAP_METHODS, "d.NAME(…)"),
        (NUMBER_METHODS, "n.NAME(…)"),
    ] {
        for builtin in table {
            let call =
                pattern.replace("NAME", builtin.name).replace('…', &"1,".repeat(builtin.required));
            let outcome = outcome(&format!("{{{{ {call} }}}}"));
            assert!(!outcome.contains(&format!("named `{}`", builtin.name)), "{outcome}");
            assert!(
                !outcome.contains("not defined") && !outcome.contains("has no field"),
                "{outcome}"
            );
        }
    }
    for builtin in BARE_FUNCTIONS {
        let call = format!("{}({})", builtin.name, "1".repeat(builtin.required));
        assert!(engine().holds(&call, &names()).is_ok(), "{call}");
    }
}

#[test]
fn the_deepest_templates_fit_a_small_stack() {
    let levels = crate::limits::TEMPLATE_NESTING - 1;
    let links = crate::limits::EXPRESSION_DEPTH - 2;
    let nest =
        |open: &str, close: &str| format!("{}n{}", open.repeat(levels), close.repeat(levels));
    for expression in [
        nest("(0 or 1 and ", ")"),
        nest("nil | default(", ")"),
        format!("n{}", " | abs".repeat(links)),
        format!("{}n", "0 if 0 else ".repeat(links)),
        format!("{}n", "1 and ".repeat(links)),
    ] {
        assert_eq!(outcome(&format!("{{{{ {expression} }}}}")), "7");
    }
    assert_eq!(outcome(&nest("{% filter lower %}", "{% endfilter %}")), "n");
    assert_eq!(
        outcome(&format!("{{% if 0 %}}{}{{% else %}}n{{% endif %}}", "{% elif 0 %}".repeat(links))),
        "n"
    );
}

#[test]
fn a_change_to_part_of_the_data_is_seen_by_later_reads() {
    let text = "{% set _ = rows[1].update(x=2) %}{{ rows[1].x }} {{ rows[1] is sameas rows[1] }} {{ rows }}";
    assert_eq!(outcome(text), "2 True [{'k': 'b', 'x': 1}, {'k': 'A', 'x': 2}, {'k': 'B'}]");
}

#[test]
fn huge_integers_keep_their_digits() {
    let [a, b] = ["1", "2"].map(|end| "9".repeat(45) + end);
    let data = Data::parse(&format!(r#"{{"a": {a}, "b": {b}, "c": -{a}}}"#)).unwrap();
    let render = |text| engine().render(text, &Includes::new(), &data).map_err(|it| it.message);
    assert_eq!(render("{{ a | int }} {{ [b] | tojson }}"), Ok(format!("{a} [{b}]")));
    assert_eq!(render("{{ [a == b, a < b, c < a, a > 1] }}").unwrap(), "[False, True, True, True]");
    assert!(render("{{ a + 1 }}").unwrap_err().contains("too large"));
}
