//! Input that is small to write and costly to check.

use crate::support::Project;
use crate::{NOTHING, rules, rules_in, workflow};

fn with_prompt(prompt: &str) -> Project {
    Project::new(&workflow("", "").replace("Hello.", "!file ask.md ")).file("ask.md", prompt)
}

fn joined(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

/// Steps `s0` to `s{count}` in a row, with `keys` on all but the last.
fn chain(count: usize, keys: impl Fn(usize) -> String) -> String {
    let step = |n| format!("  - {{name: s{n}, {}, routes: [{{to: s{}}}]}}\n", keys(n), n + 1);
    format!(
        "workflow: {{name: chain, entry_point: s0, limits: {{max_iterations: 500}}}}\n\
         agents:\n{}  - {{name: s{count}, prompt: Done.}}\n",
        joined(count, step)
    )
}

#[test]
fn a_file_with_too_many_values_gets_one_message() {
    let values = format!("tools: [{}]\n", "*lost ,".repeat(1_000_000));
    assert_eq!(rules(&(workflow("", "") + &values)), ["error too-large"]);
}

#[test]
fn a_flood_of_warnings_fails_the_check() {
    let found = rules_in(&with_prompt(&"${A:-".repeat(101_000)));
    assert_eq!(found.iter().filter(|found| *found == "error too-large").count(), 1);
}

#[test]
fn steps_cannot_inherit_without_bound() {
    let tools = format!("tools: [{}]\n", joined(4000, |n| format!("t{n},")));
    let found = rules(&(chain(300, |_| "prompt: Go.".into()) + &tools));
    assert_eq!(found.iter().filter(|found| *found == "error too-large").count(), 1);
}

#[test]
fn a_type_that_doubles_at_each_step_becomes_unknown() {
    let twice = |n: usize| match n.checked_sub(1) {
        None => "type: set, value: '1'".into(),
        Some(n) => {
            format!("type: set, values: {{a: &v{n} '{{{{ s{n}.output | tojson }}}}', b: *v{n}}}")
        }
    };
    let reading =
        |step| chain(80, twice) + &format!("output: {{it: '{{{{ {step}.output.a.c }}}}'}}");
    assert_eq!(rules(&reading("s3")), ["error unknown-field"]);
    assert_eq!(rules(&reading("s13")), NOTHING);
}

#[test]
fn too_complex_is_reported_with_the_findings_so_far() {
    let prompt = format!(
        "{{{{ nobody }}}}{{% macro many() %}}{}{{% endmacro %}}{}",
        "{{ 1 }}".repeat(5000),
        "{{ many() }}".repeat(400)
    );
    assert_eq!(rules_in(&with_prompt(&prompt)), ["warning too-complex", "error unknown-name"]);
}

#[test]
fn a_template_with_too_many_tags_is_refused() {
    let project = with_prompt(&"{{1}}".repeat(500_001));
    project.run(&["check", "workflow.yaml"]).exits(1).says("more than 500000 parts");
}

#[test]
fn a_very_long_name_gets_no_suggestion() {
    let (name, target) = ("n".repeat(500_000), "m".repeat(500_000));
    let text = workflow("", &format!("routes: [{{to: {target}}}]")).replace("ask", &name);
    assert_eq!(rules(&text), ["error unknown-target"]);
}

#[test]
fn a_broken_pattern_is_found_after_any_number_of_good_ones() {
    let field = |n| format!("f{n}: {{type: string, pattern: 'a{n}'}}, ");
    let step = format!("output: {{{} last: {{type: string, pattern: '('}}}}", joined(150, field));
    assert_eq!(rules(&workflow("", &step)), ["error invalid-value"]);
}
