use serde_json::json;

use super::*;

/// Each diagnostic as `rule: underlined text`.
fn errors(text: &str) -> Vec<String> {
    let document = parse(FileId(0), text);
    let show = |found: &Diagnostic| format!("{}: {}", found.rule.name, &text[found.span.range()]);
    document.diagnostics.iter().map(show).collect()
}

#[test]
fn plain_scalars_follow_yaml_1_2() {
    let text =
        "[yes, True, ~, 010, 0o10, -0x1f, 0b11, 1_000, 1e3, .5, 1., 1:30, 1.2.3, -e, e, '7']";
    let expected = json!([
        "yes", true, null, 10, 8, -31, 3, 1000, 1000.0, 0.5, 1.0, "1:30", "1.2.3", "-e", "e", "7"
    ]);
    assert_eq!(to_json(text), Ok(expected));
    assert_eq!(to_json("%YAML 1.1\n---\n[yes, off, 010]"), Ok(json!([true, false, 8])));
}

#[test]
fn dates_become_iso_text() {
    assert_eq!(to_json("2024-02-29"), Ok(json!("2024-02-29")));
    assert_eq!(to_json("2024-1-2 3:04:05.5 -5"), Ok(json!("2024-01-02T03:04:05.500000-05:00")));
    assert_eq!(to_json("2024-1-2"), Ok(json!("2024-1-2")));
    assert!(matches!(to_json("2023-02-29"), Err(DataError::NotJson(_))));
}

#[test]
fn data_is_one_well_formed_document() {
    for text in ["# note", "a: b: c", "a\n---\n", "{a: 1, a: 2}", "!x y", "*a", "{{ a }}"] {
        assert_eq!(to_json(text), Err(DataError::NotYaml), "{text}");
    }
    assert!(matches!(to_json("1: a"), Err(DataError::NotJson(_))));
    assert_eq!(to_json("a\nb # note"), Ok(json!("a b")));
}

#[test]
fn written_keys_beat_merged_ones() {
    let data = to_json("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}").unwrap();
    assert_eq!(data["c"], json!({"x": 3, "y": 1, "z": 2}));
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    let clean = to_json("a: |\n  x\n  y\nb: [1, \"😀\"]\n").unwrap();
    for text in [
        "\u{feff}---\r\na: |\r\n  x\r\n  y\r\nb: [1, \"😀\"]\r\n...\r\n",
        "{\n\t\"a\":\"x\\ny\\n\",\n\t\"b\": [1, \"\\ud83d\\ude00\"]\n}",
    ] {
        assert_eq!(to_json(text).unwrap(), clean);
    }
    assert_eq!(errors("---\na: 1\n---\n"), [""; 0]);
    assert_eq!(errors("a: 1\n---\nb: 2"), ["invalid-yaml: b"]);
}

#[test]
fn spans_are_bytes() {
    let text = "é: 'ü' # one\r\nb: |\r\n  x\r\n\r\nc: !file p.md\r\nd: [1] # two";
    let document = parse(FileId(0), text);
    let root = document.root.unwrap();
    let values: Vec<_> =
        root.entries().iter().map(|entry| &text[entry.value.span.range()]).collect();
    assert_eq!(values, ["'ü'", "x", "!file p.md", "[1]"]);
    let comments: Vec<_> = document.comments.iter().map(|span| &text[span.range()]).collect();
    assert_eq!(comments, ["# one", "# two"]);
}

#[test]
fn repeated_keys_are_found_in_long_mappings_too() {
    let long: String = (0..40).map(|n| format!("k{n}: 1\n")).collect();
    assert_eq!(errors(&(long + "k3: 2\nk30: 2")), ["duplicate-key: k3", "duplicate-key: k30"]);
}

#[test]
fn every_value_that_lacks_quotes_is_reported_and_kept() {
    let text =
        "a: {{ x }}\nb: {{ y }} > 1 # note\nc: Task: go\nd:\n  - {% if z %}1{% endif %}\ne: 1";
    let mut found = errors(text);
    found.sort();
    let expected = [
        "invalid-yaml: Task: go",
        "unquoted-template: {% if z %}1{% endif %}",
        "unquoted-template: {{ x }}",
        "unquoted-template: {{ y }} > 1",
    ];
    assert_eq!(found, expected);
    let document = parse(FileId(0), text);
    assert!(document.complete);
    assert_eq!(document.root.unwrap().get("b").unwrap().text(), Some("{{ y }} > 1"));
}

#[test]
fn a_syntax_error_keeps_what_came_before() {
    let text = "a:\n  b: 1\n  pro\nc: 2\n";
    let document = parse(FileId(0), text);
    assert!(!document.complete);
    assert_eq!(document.root.unwrap().get("a").unwrap().get("b").unwrap().text(), Some("1"));
    assert_eq!(errors(text), ["invalid-yaml: pro"]);
}

#[test]
fn a_blank_that_is_not_a_space_is_reported() {
    for text in ["a:\n  b:\u{a0}1\n  c: 2\n", "a: 1\nb:\u{a0}1\nc: 2\n", "a:\n  - 1\n  -\u{a0}2\n"]
    {
        assert_eq!(errors(text), ["invalid-yaml: \u{a0}"], "{text}");
    }
}

#[test]
fn aliases_and_nesting_are_bounded() {
    let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(9));
    let laughs = format!("a0: &a0 x\n{}", (0..20).map(level).collect::<String>());
    let link = |n: usize| format!("a{}: &a{} [*a{n}]\n", n + 1, n + 1);
    let chain = format!("a0: &a0 x\n{}", (0..500).map(link).collect::<String>());
    for text in [laughs, chain, "[".repeat(10_000), "- ".repeat(10_000)] {
        let found = errors(&text);
        assert!(found.len() == 1 && found[0].starts_with("too-large"), "{found:?}");
    }
    assert_eq!(errors("a: &a [*a]\nb: *c"), ["invalid-yaml: *a", "invalid-yaml: *c"]);
}
