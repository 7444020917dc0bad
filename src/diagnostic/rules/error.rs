//! Error routes.

use crate::diagnostic::rule::rules;

rules! {
    /// A step holds only its last execution. After a success it has `output` and no `error`. After a
    /// failure it has `error`, and no `output` unless it is a script, or an mcp step whose tool reported
    /// the error.
    WRONG_OUTCOME = "wrong-outcome", Error, allowable, "a step's `output` is read after it failed, or its `error` after it succeeded" {
        bad: "\
agents:
  - name: write
    prompt: Write a summary.
    routes: [{to: $end}, {on_error: true, to: report}]
  - name: report
    type: set
    value: 'No summary: {{ write.output.result }}'
",
        good: "\
agents:
  - name: write
    prompt: Write a summary.
    routes: [{to: $end}, {on_error: true, to: report}]
  - name: report
    type: set
    value: 'No summary: {{ write.error.message }}'
",
    }

    /// Runs come here both after the step's success and after its failure. `STEP is defined` is true
    /// in both cases, so the guards are `STEP.output is defined` and `STEP.error is defined`. A script
    /// that failed may lack the fields that it declares, and a group the outputs of its members.
    MAYBE_WRONG_OUTCOME = "maybe-wrong-outcome", Warning, allowable, "a step's `output` or `error` is there on only some paths" {
        bad: "\
agents:
  - name: write
    prompt: Write a summary.
    routes: [{to: $end}, {on_error: true, to: $end}]
output:
  summary: '{{ write.output.result }}'
",
        good: "\
agents:
  - name: write
    prompt: Write a summary.
    routes: [{to: $end}, {on_error: true, to: $end}]
output:
  summary: '{{ write.output.result if write.output is defined else none }}'
",
    }

    /// After a success only the routes without `on_error` are tried. With none of them the workflow
    /// would end there, which is seldom what a step with error routes is meant to do.
    NO_SUCCESS_ROUTE = "no-success-route", Error, allowable, "a step has error routes, but none for success" {
        bad: "\
agents:
  - name: push
    type: script
    command: ./push
    routes:
      - {on_error: true, retry: {max: 2}}
",
        good: "\
agents:
  - name: push
    type: script
    command: ./push
    routes:
      - to: $end
      - {on_error: true, retry: {max: 2}}
",
    }

    /// Error routes are tried in order. One with `on_error: true`, a `to` and no `when` takes every
    /// error, so no error route after it is ever tried. A retry may come first, since it runs out.
    DEAD_ERROR_ROUTE = "dead-error-route", Error, allowable, "an error route follows one that takes every error" {
        bad: "\
agents:
  - name: push
    type: script
    command: ./push
    routes:
      - to: $end
      - {on_error: true, to: $end}
      - {on_error: git.rejected, to: rebase}
  - name: rebase
    type: script
    command: ./rebase
",
        good: "\
agents:
  - name: push
    type: script
    command: ./push
    routes:
      - to: $end
      - {on_error: git.rejected, to: rebase}
      - {on_error: true, to: $end}
  - name: rebase
    type: script
    command: ./rebase
",
    }

    /// A script that has `raises` lists there all of its own kinds that its routes name. So a kind that
    /// is misspelt in one of the two places is found before the day on which it is raised.
    UNDECLARED_ERROR = "undeclared-error", Error, allowable, "a route names a kind that is not in the script's `raises`" {
        bad: "\
agents:
  - name: push
    type: script
    command: ./push
    raises: [git.rejected]
    routes:
      - to: $end
      - {on_error: git.rejcted, to: rebase}
  - name: rebase
    type: script
    command: ./rebase
",
        good: "\
agents:
  - name: push
    type: script
    command: ./push
    raises: [git.rejected]
    routes:
      - to: $end
      - {on_error: git.rejected, to: rebase}
  - name: rebase
    type: script
    command: ./rebase
",
    }

    /// Each kind of step has its own built-in errors, and some need a setting: a script without
    /// `timeout` never times out. A workflow step also raises what no route in the called workflow takes.
    IMPOSSIBLE_ERROR = "impossible-error", Warning, allowable, "a route names a kind that its step cannot raise" {
        bad: "\
agents:
  - name: push
    type: script
    command: ./push
    routes:
      - to: $end
      - {on_error: provider.exhausted, retry: {max: 2}}
",
        good: "\
agents:
  - name: push
    type: script
    command: ./push
    routes:
      - to: $end
      - {on_error: script.exit, retry: {max: 2}}
",
    }

    /// A kind in `raises` is a failure that the script's author expects. If neither the step nor any
    /// step that calls its workflow has a route for it, it ends the run. Built-in kinds need no route.
    UNHANDLED_ERROR = "unhandled-error", Warning, allowable, "no route takes a kind that a script declares" {
        bad: "\
agents:
  - name: push
    type: script
    command: ./push
    raises: [git.rejected]
    routes:
      - to: $end
",
        good: "\
agents:
  - name: push
    type: script
    command: ./push
    raises: [git.rejected]
    routes:
      - to: $end
      - {on_error: git.rejected, to: rebase}
  - name: rebase
    type: script
    command: ./rebase
",
    }
}
