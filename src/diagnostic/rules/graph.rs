//! Rules on routes.

use crate::diagnostic::rule::rules;

rules! {
    /// Steps do not run in the order in which they are written. A run starts at `entry_point` and
    /// follows routes, and a step without routes ends it.
    UNREACHABLE_STEP = "unreachable-step", Warning, allowable, "no route leads to a step" {
        bad: "\
agents:
  - name: draft
    prompt: Draft the note.
  - name: send
    prompt: Send the note.
",
        good: "\
agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: send}]
  - name: send
    prompt: Send the note.
",
    }

    /// Every route in the loop leads back into it, so the run spends its iterations and fails.
    ENDLESS_LOOP = "endless-loop", Error, allowable, "a run can enter a loop that has no exit" {
        bad: "\
agents:
  - name: poll
    type: script
    command: ./is-ready
    routes:
      - to: poll
",
        good: "\
agents:
  - name: poll
    type: script
    command: ./is-ready
    routes:
      - {to: $end, when: exit_code == 0}
      - to: poll
",
    }

    /// Routes are tried in order and the first that holds wins. This one follows a route without
    /// `when`, or conditions that already cover its own.
    DEAD_ROUTE = "dead-route", Warning, allowable, "earlier routes leave nothing for this one" {
        bad: "\
agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number}
    routes:
      - {to: $end, when: score > 5}
      - {to: revise, when: score > 8}
      - to: $end
  - name: revise
    prompt: Revise the change.
",
        good: "\
agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number}
    routes:
      - {to: $end, when: score > 5}
      - {to: revise, when: score > 2}
      - to: $end
  - name: revise
    prompt: Revise the change.
",
    }

    /// It is never taken. Some authors keep one as a safety net, and it does no harm.
    SPARE_ROUTE = "spare-route", Off, allowable, "a second route without `when` follows the first" {
        bad: "\
agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number}
    routes:
      - to: revise
      - to: $end
  - name: revise
    prompt: Revise the change.
",
        good: "\
agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number}
    routes:
      - to: revise
  - name: revise
    prompt: Revise the change.
",
    }

    /// The types of its values decide it before the run. A frequent cause is a comparison outside
    /// the braces: the condition is then text such as `3 > 6`, and nearly all text counts as true.
    CONSTANT_CONDITION = "constant-condition", Warning, allowable, "a condition is always true or never true" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number}
    routes:
      - {to: $end, when: "{{ output.score }} > 6"}
      - to: revise
  - name: revise
    prompt: Revise the change.
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number}
    routes:
      - {to: $end, when: "{{ output.score > 6 }}"}
      - to: revise
  - name: revise
    prompt: Revise the change.
"#,
    }

    /// When no route holds, the run fails. The finding names a value for which that happens: a
    /// member of an `enum`, a boolean, null, or a range of numbers. For a script's undeclared
    /// field, several values named in the routes are taken to be all there are.
    UNCOVERED_CASE = "uncovered-case", Warning, allowable, "some value matches none of a step's routes" {
        bad: "\
agents:
  - name: review
    prompt: Review the change.
    output:
      verdict: {type: string, enum: [pass, fail, unsure]}
    routes:
      - {to: $end, when: verdict == 'pass'}
      - {to: revise, when: verdict == 'fail'}
  - name: revise
    prompt: Revise the change.
",
        good: "\
agents:
  - name: review
    prompt: Review the change.
    output:
      verdict: {type: string, enum: [pass, fail, unsure]}
    routes:
      - {to: $end, when: verdict == 'pass'}
      - to: revise
  - name: revise
    prompt: Revise the change.
",
    }

    /// Every step costs one iteration, and a group one for each member or item. The limit is 10
    /// unless it is set.
    ITERATION_LIMIT = "iteration-limit", Error, allowable, "no run can end within `max_iterations`" {
        bad: r#"workflow:
  name: example
  entry_point: draft
  limits: {max_iterations: 1}
agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result }}"
"#,
        good: r#"workflow:
  name: example
  entry_point: draft
  limits: {max_iterations: 2}
agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result }}"
"#,
    }

    /// Either a branch is longer than the limit even without repeating a step, or a for_each is
    /// followed by another step while the limit is left at its default of 10, which a list of that
    /// length uses up.
    TIGHT_ITERATION_LIMIT = "tight-iteration-limit", Warning, allowable, "some runs cannot end within `max_iterations`" {
        bad: "\
workflow:
  name: example
  entry_point: review
  limits: {max_iterations: 1}
agents:
  - name: review
    prompt: Review the change.
    output:
      ok: {type: boolean}
    routes:
      - {to: $end, when: ok}
      - to: revise
  - name: revise
    prompt: Revise the change.
",
        good: "\
workflow:
  name: example
  entry_point: review
  limits: {max_iterations: 2}
agents:
  - name: review
    prompt: Review the change.
    output:
      ok: {type: boolean}
    routes:
      - {to: $end, when: ok}
      - to: revise
  - name: revise
    prompt: Revise the change.
",
    }

    /// It is added to the result only if the route leads to `$end`. No later step can read it.
    IGNORED_ROUTE_OUTPUT = "ignored-route-output", Warning, allowable, "a route's `output` is thrown away" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      notes: {type: string}
    routes:
      - {to: revise, output: {notes: "{{ output.notes }}"}}
  - name: revise
    prompt: Revise the change.
"#,
        good: "\
agents:
  - name: review
    prompt: Review the change.
    output:
      notes: {type: string}
    routes:
      - {to: revise}
  - name: revise
    prompt: Revise the change.
",
    }
}
