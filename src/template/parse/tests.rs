use super::*;

/// Every expression in `expr`, as its text.
fn pieces<'a>(text: &'a str, expr: &Expr, found: &mut Vec<&'a str>) {
    found.push(&text[expr.at.range()]);
    expr.for_each_child(|child| pieces(text, child, found));
}

/// An error as `underlined text: message -> replacement`.
fn shown(text: &str, error: SyntaxError) -> String {
    let replacement = error.replacement.map(|text| format!(" -> {text}")).unwrap_or_default();
    format!("{}: {}{replacement}", &text[error.at.range()], error.message)
}

#[test]
fn extents_are_exact() {
    let text = "é {{ (a.b + 1) | f(k=c) or d is not none }}";
    let nodes = parse(text).unwrap();
    let [Node::Text("é ", _), Node::Print(expr)] = &nodes[..] else { panic!("{nodes:?}") };
    let mut found = Vec::new();
    pieces(text, expr, &mut found);
    assert_eq!(
        found.join("; "),
        "(a.b + 1) | f(k=c) or d is not none; (a.b + 1) | f(k=c); a.b + 1; a.b; a; 1; c; \
         d is not none; d is not none; d"
    );
}

#[test]
fn tags_are_found_in_broken_text() {
    let text = "${A:-{#} {{ '}}' ~ ${B}}} {# {{ a }} #}{% raw %}{{ b }}{% endraw %}{{ c. {% if";
    let found: Vec<_> = tags(text).iter().map(|tag| &text[tag.range()]).collect();
    assert_eq!(found, ["{{ '}}' ~ ${B}}}", "{{ c. ", "{% if"]);
    assert_eq!(tags("{{ $${{"), [Extent::new(0, 5), Extent::new(5, 7)]);
}

#[test]
fn template_mistakes_are_explained() {
    for (text, expected) in [
        ("a {{ b and then more", "{{: this `{{` is never closed"),
        ("{{ a } and {{ b }}", "{{: this `{{` is never closed"),
        ("{% if a %}x", "{% if a %}: this `{% if %}` is never closed"),
        ("{% for a in b %}{% endif %}", "endif: expected `endfor`, found `endif`"),
        ("{% endif %}", "endif: `endif` has no `{% if %}` before it"),
        ("{% if a %}{% end %}", "end: there is no `end` tag -> endif"),
        ("{% if a %}{% else if b %}{% endif %}", "else if: there is no `else if` tag -> elif"),
        ("{% if a }}", "}}: a tag that starts with `{%` ends with `%}` -> %}"),
        ("{% if {{ a }} %}", "{{: a tag cannot hold another tag"),
        ("{{ a&&b }}", "&&: there is no `&&` operator ->  and "),
        ("{{ (a || b) }}", "||: there is no `||` operator -> or"),
        ("{{ !a }}", "!: there is no `!` operator -> not "),
        ("{{ a === 1 }}", "===: there is no `===` operator -> =="),
        ("{% if a = 1 %}", "=: `=` does not compare -> =="),
        ("{{ f(a }}", "(: this `(` is never closed"),
        ("{{ a + }}", "+: expected a value after `+`"),
        ("{{ 'a }}", "': this quote is never closed"),
        ("{% do a() %}", "do: there is no `do` tag"),
        ("{% for a in b %}{% break %}{% endfor %}", "break: there is no `break` tag"),
        ("{# a", "{#: this comment is never closed"),
    ] {
        assert_eq!(shown(text, parse(text).unwrap_err()), expected);
    }
}

#[test]
fn bare_mistakes_are_explained() {
    for (text, expected) in [
        ("a in ['x']", "['x']: a bare condition cannot hold a list"),
        ("a && b", "&&: there is no `&&` operator -> and"),
        ("a | length > 1", "length: a bare condition cannot use the filter `length`"),
        ("len(a)", "len: a bare condition cannot call `len`"),
        ("a._b", "_b: a bare condition cannot read `._b`"),
        ("a == 1 and b = 2", "=: `=` does not compare -> =="),
        ("a\nand b", "and: a bare condition ends with its line"),
        ("", ": the condition is empty"),
    ] {
        assert_eq!(shown(text, parse_bare(text).unwrap_err()), expected);
    }
}

#[test]
fn bare_mistakes_are_left_out_of_the_tree() {
    let text = "a = 0; b";
    assert_eq!(&text[parse_bare(text).unwrap().at.range()], "0");
    let mistakes =
        [BareMistake::Assignment(Extent::new(2, 3)), BareMistake::IgnoredTail(Extent::new(7, 8))];
    assert_eq!(bare_mistakes(text), mistakes);
    assert_eq!(bare_mistakes("a == 0\n"), []);
}

#[test]
fn depth_is_bounded() {
    for (start, repeated) in [
        ("{{ a", ".b"),
        ("{{ a", " if b else c"),
        ("{{ ", "("),
        ("{{ ", "[a or b and c < d + "),
        ("{{ ", "not "),
        ("{{ ", "-"),
        ("", "{% if a %}"),
        ("{% if a %}", "{% elif a %}"),
    ] {
        for count in [1000, 100_000] {
            let error = parse(&format!("{start}{} }}}}", repeated.repeat(count))).unwrap_err();
            assert!(error.message.contains("more than"), "{repeated}: {error:?}");
        }
    }
}
