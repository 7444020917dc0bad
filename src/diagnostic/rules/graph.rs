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

    /// Every route in the loop leads back into it, so the run spends its iterations and fails. The
    /// same holds for a workflow that calls itself on every route.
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

    /// The conditions that would end the loop read only inputs, constants, or steps outside it. So they
    /// come out the same in every round, until `max_iterations` stops the run.
    STUCK_LOOP = "stuck-loop", Warning, allowable, "nothing in a loop changes the condition that ends it" {
        bad: r#"agents:
  - name: review
    prompt: Review the draft.
    output:
      approved: {type: boolean}
    routes: [{to: rework}]
  - name: rework
    prompt: Rework the draft.
    routes:
      - {to: $end, when: "{{ review.output.approved }}"}
      - to: rework
"#,
        good: r#"agents:
  - name: review
    prompt: Review the draft.
    output:
      approved: {type: boolean}
    routes: [{to: rework}]
  - name: rework
    prompt: Rework the draft.
    routes:
      - {to: $end, when: "{{ review.output.approved }}"}
      - to: review
"#,
    }

    /// Routes are tried in order and the first that holds wins. This one follows a route without
    /// `when`, or conditions that already cover its own; or the routes that lead to its step rule it out.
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

    /// A branch is longer than the limit even without repeating a step; a loop counts more rounds than
    /// fit, so that its cap is never reached; or a for_each is followed by another step, and its input's
    /// default has too many items or the limit is left at 10, which a list of that length uses up.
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

    /// The waits on the way, with those of sub-workflows, add up to `limits.timeout_seconds` or more. It is
    /// a warning where a loop would have to count that far, and can also end sooner, and where only an
    /// input's default makes the wait that long.
    TIME_LIMIT = "time-limit", Error, allowable, "a workflow waits longer than it may take" {
        bad: r#"workflow:
  name: example
  entry_point: settle
  limits: {timeout_seconds: 60}
agents:
  - {name: settle, type: wait, duration: 5m}
"#,
        good: r#"workflow:
  name: example
  entry_point: settle
  limits: {timeout_seconds: 600}
agents:
  - {name: settle, type: wait, duration: 5m}
"#,
    }

    /// A server's `timeout` is in milliseconds. A step's `timeout_seconds` covers all of its attempts, and
    /// the delays between them.
    SHORT_TIMEOUT = "short-timeout", Warning, allowable, "a timeout leaves no time for what it covers" {
        bad: r#"workflow:
  name: example
  entry_point: find
  runtime:
    mcp_servers:
      docs: {command: docs-server, timeout: 30}
agents:
  - {name: find, prompt: Find the page on tides.}
"#,
        good: r#"workflow:
  name: example
  entry_point: find
  runtime:
    mcp_servers:
      docs: {command: docs-server, timeout: 30000}
agents:
  - {name: find, prompt: Find the page on tides.}
"#,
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
