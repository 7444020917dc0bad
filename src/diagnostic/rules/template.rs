//! Rules on names and types in templates and conditions.

use crate::diagnostic::rule::rules;

rules! {
    /// A `when` without `{{ }}` is a Python expression, with `and`, `or` and `not`. Everything else
    /// is Jinja.
    TEMPLATE_SYNTAX = "template-syntax", Error, allowable, "a template or a condition does not parse" {
        bad: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result }"
"#,
        good: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result }}"
"#,
    }

    /// Templates have the filters and tests of Jinja2, and the filters `json` and `fromjson`.
    UNKNOWN_FILTER = "unknown-filter", Error, allowable, "there is no such filter or test" {
        bad: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result | to_json }}"
"#,
        good: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result | tojson }}"
"#,
    }

    /// It has no parameter of that name, needs more or fewer, or refuses the constant that it is given.
    /// The same holds for a function, a macro, and the values of a format string.
    WRONG_ARGUMENTS = "wrong-arguments", Error, allowable, "a filter, test or method is given the wrong arguments" {
        bad: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result | replace('-') }}"
"#,
        good: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result | replace('-', ' ') }}"
"#,
    }

    /// A template can name steps, groups, `workflow`, `context` and its own variables; a route also
    /// `output`; the step of a for_each also its item. A condition without braces names the fields
    /// of its step's output directly.
    UNKNOWN_NAME = "unknown-name", Error, allowable, "a template reads a name that does not exist" {
        bad: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ drafts.output.result }}"
"#,
        good: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result }}"
"#,
    }

    /// Once a workflow has an `input` block, that block is its contract.
    UNKNOWN_INPUT = "unknown-input", Error, allowable, "a template reads an input that is not declared" {
        bad: r#"workflow:
  name: example
  entry_point: draft
  input:
    topic: {type: string}
agents:
  - name: draft
    prompt: "Write about {{ workflow.input.subject }}."
"#,
        good: r#"workflow:
  name: example
  entry_point: draft
  input:
    topic: {type: string}
agents:
  - name: draft
    prompt: "Write about {{ workflow.input.topic }}."
"#,
    }

    /// A model step has the fields of its `output` schema, or else only `result`. A step's fields
    /// are under `.output`, a group's under `.outputs`, and a sub-workflow gives what its own
    /// `output` block names.
    UNKNOWN_FIELD = "unknown-field", Error, allowable, "a value has no such field" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number}
output:
  score: "{{ review.output.scor }}"
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number}
output:
  score: "{{ review.output.score }}"
"#,
    }

    /// It runs only later, only on other routes, or only as a member of a group. In a loop, the
    /// first pass cannot read a step further on without a guard.
    STEP_NOT_RUN = "step-not-run", Error, allowable, "a step is read before it has run" {
        bad: r#"agents:
  - name: write
    prompt: "Write it. {{ review.output.notes }}"
    routes: [{to: review}]
  - name: review
    prompt: Review it.
    output:
      notes: {type: string}
    routes:
      - {to: write, when: notes != ''}
      - to: $end
"#,
        good: r#"agents:
  - name: write
    prompt: "Write it. {{ review.output.notes if review is defined }}"
    routes: [{to: review}]
  - name: review
    prompt: Review it.
    output:
      notes: {type: string}
    routes:
      - {to: write, when: notes != ''}
      - to: $end
"#,
    }

    /// The run fails on the route that the finding shows. Only `STEP is defined` guards a step:
    /// `default` and `STEP.output is defined` fail themselves when the step has not run. Guards
    /// that imply the step ran are understood too, such as a test of a later step, of
    /// `context.history`, or of the value that decided the route.
    MAYBE_NOT_RUN = "maybe-not-run", Warning, allowable, "a step is read that some routes skip" {
        bad: r#"agents:
  - name: triage
    prompt: Is this a bug?
    output:
      bug: {type: boolean}
    routes:
      - {to: repair, when: bug}
      - to: $end
  - name: repair
    prompt: Repair it.
output:
  patch: "{{ repair.output.result }}"
"#,
        good: r#"agents:
  - name: triage
    prompt: Is this a bug?
    output:
      bug: {type: boolean}
    routes:
      - {to: repair, when: bug}
      - to: $end
  - name: repair
    prompt: Repair it.
output:
  patch: "{{ repair.output.result if repair is defined else '' }}"
"#,
    }

    /// In `explicit` mode a step sees only what its `input` lists, and in `last_only` mode only the
    /// step just before. Routes, gates and the workflow's `output` see everything.
    NOT_IN_CONTEXT = "not-in-context", Error, allowable, "the context mode hides what a template reads" {
        bad: r#"workflow:
  name: example
  entry_point: draft
  context: {mode: explicit}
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
  context: {mode: explicit}
agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    input: [draft.output]
    prompt: "Edit this: {{ draft.output.result }}"
"#,
    }

    /// It is declared with `required: false`, is the output of a member or an item that may have failed,
    /// is text that only some of a gate's options ask for, is the answer to a question that can be
    /// skipped, or is an entry that only some endings of a sub-workflow give.
    MAYBE_MISSING = "maybe-missing", Warning, allowable, "a field is read that is not always there" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      owner:
        type: object
        properties:
          email: {type: string, required: false}
output:
  email: "{{ review.output.owner.email }}"
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      owner:
        type: object
        properties:
          email: {type: string, required: false}
output:
  email: "{{ review.output.owner.email | default('') }}"
"#,
    }

    /// Null cannot be ordered, added, measured or looked into.
    MAYBE_NULL = "maybe-null", Warning, allowable, "a value that may be null is used where null fails" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      days: {type: number, nullable: true}
output:
  hours: "{{ review.output.days * 8 }}"
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      days: {type: number, nullable: true}
output:
  hours: "{{ review.output.days | default(0) * 8 }}"
"#,
    }

    /// Templates follow Python: a string is not ordered against a number or added to one, a list
    /// has no `items()`, and a for_each needs a list. Rendered text must spell what reads it, such as a
    /// duration. It is a warning where the value is a script's `stdout`, `stderr` or `exit_code`, which a
    /// key of the script's JSON may replace.
    TYPE_MISMATCH = "type-mismatch", Error, allowable, "a value is used in a way that its type does not allow" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: string}
output:
  passed: "{{ review.output.score > 7 }}"
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number}
output:
  passed: "{{ review.output.score > 7 }}"
"#,
    }

    /// The expression can have several types, and one of them does not allow what is done with it; or
    /// it fails for each item of a list, which may be empty.
    MAYBE_MISMATCH = "maybe-mismatch", Warning, allowable, "a value has a type that fails on some paths" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number, nullable: true}
output:
  passed: "{{ review.output.score | default('') > 7 }}"
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      score: {type: number, nullable: true}
output:
  passed: "{{ review.output.score | default(0) > 7 }}"
"#,
    }

    /// The constant is of another type, or is not among the values of the `enum` or the gate. The same
    /// holds for two values whose types have nothing in common, and for a value sought in a list.
    IMPOSSIBLE_COMPARISON = "impossible-comparison", Warning, allowable, "a value is compared with one that it can never equal" {
        bad: "\
agents:
  - name: review
    prompt: Review the change.
    output:
      verdict: {type: string, enum: [approved, rejected]}
    routes:
      - {to: $end, when: verdict == 'approve'}
      - to: revise
  - name: revise
    prompt: Revise the change.
",
        good: "\
agents:
  - name: review
    prompt: Review the change.
    output:
      verdict: {type: string, enum: [approved, rejected]}
    routes:
      - {to: $end, when: verdict == 'approved'}
      - to: revise
  - name: revise
    prompt: Revise the change.
",
    }

    /// The guard keeps the run from failing, and so hides that the value is silently dropped. A
    /// prompt file may still test for a step that only some of its workflows have.
    NEVER_DEFINED = "never-defined", Warning, allowable, "a guarded read can never find a value" {
        bad: r#"agents:
  - name: ask
    type: human_gate
    prompt: Any comments?
    options:
      - {label: Comment, value: comment, route: $end, prompt_for: notes}
output:
  notes: "{{ ask.output.notes | default('') }}"
"#,
        good: r#"agents:
  - name: ask
    type: human_gate
    prompt: Any comments?
    options:
      - {label: Comment, value: comment, route: $end, prompt_for: notes}
output:
  notes: "{{ ask.output.additional_input.notes | default('') }}"
"#,
    }

    /// A script may print any JSON, so the read can succeed. It is reported when the step has an
    /// `output` schema without the field, or the name is a typo for `stdout`, `stderr` or
    /// `exit_code`.
    UNDECLARED_SCRIPT_FIELD = "undeclared-script-field", Warning, allowable, "a script's field is read that its schema does not declare" {
        bad: r#"agents:
  - name: count
    type: script
    command: ./count-tests
    output:
      failed: {type: number}
output:
  failed: "{{ count.output.failures }}"
"#,
        good: r#"agents:
  - name: count
    type: script
    command: ./count-tests
    output:
      failed: {type: number}
output:
  failed: "{{ count.output.failed }}"
"#,
    }

    /// A sub-workflow gets what `input_mapping` names, or without one the inputs of its caller, and
    /// then its own defaults.
    MISSING_INPUT = "missing-input", Error, allowable, "a sub-workflow is not given an input that it is sure to read" {
        bad: r#"agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
    input_mapping: {}
# file: child.yaml
workflow:
  name: child
  entry_point: write
  input:
    topic: {type: string}
agents:
  - name: write
    prompt: "Write about {{ workflow.input.topic }}."
"#,
        good: r#"agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
    input_mapping: {topic: tides}
# file: child.yaml
workflow:
  name: child
  entry_point: write
  input:
    topic: {type: string}
agents:
  - name: write
    prompt: "Write about {{ workflow.input.topic }}."
"#,
    }

    /// The input has no default, so the sub-workflow fails when it comes to the read.
    MAYBE_MISSING_INPUT = "maybe-missing-input", Warning, allowable, "a sub-workflow is not given an input that it reads on some paths" {
        bad: r#"agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
    input_mapping: {}
# file: child.yaml
workflow:
  name: child
  entry_point: write
  input:
    topic: {type: string}
    plain: {type: boolean, required: false}
agents:
  - name: write
    prompt: "Write about {{ 'anything' if workflow.input.plain else workflow.input.topic }}."
"#,
        good: r#"agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
    input_mapping: {topic: tides}
# file: child.yaml
workflow:
  name: child
  entry_point: write
  input:
    topic: {type: string}
    plain: {type: boolean, required: false}
agents:
  - name: write
    prompt: "Write about {{ 'anything' if workflow.input.plain else workflow.input.topic }}."
"#,
    }

    /// The value is dropped, and if the name is a typo, the sub-workflow uses its default instead.
    UNUSED_MAPPING = "unused-mapping", Warning, allowable, "`input_mapping` names an input that the sub-workflow does not have" {
        bad: r#"agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
    input_mapping: {subject: tides}
# file: child.yaml
workflow:
  name: child
  entry_point: write
  input:
    topic: {type: string, default: bees}
agents:
  - name: write
    prompt: "Write about {{ workflow.input.topic }}."
"#,
        good: r#"agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
    input_mapping: {topic: tides}
# file: child.yaml
workflow:
  name: child
  entry_point: write
  input:
    topic: {type: string, default: bees}
agents:
  - name: write
    prompt: "Write about {{ workflow.input.topic }}."
"#,
    }

    /// The rendered text is read as JSON if it parses, and is otherwise passed as text. Only an
    /// input declared `string` changes that: text that spells a number stays text. The value is also
    /// held against what every run of the sub-workflow does with it, and with the fields and items inside it.
    MISMATCHED_INPUT = "mismatched-input", Warning, allowable, "`input_mapping` gives a value that does not suit the input" {
        bad: r#"agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
    input_mapping: {topic: tides}
# file: child.yaml
workflow:
  name: child
  entry_point: write
  input:
    topic: {type: array}
agents:
  - name: write
    prompt: "Write about {{ workflow.input.topic }}."
"#,
        good: r#"agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
    input_mapping: {topic: '["tides"]'}
# file: child.yaml
workflow:
  name: child
  entry_point: write
  input:
    topic: {type: array}
agents:
  - name: write
    prompt: "Write about {{ workflow.input.topic }}."
"#,
    }

    /// The tool's schema comes from the workflow's lock file, which `conductor mcp lock` writes.
    WRONG_TOOL_ARGUMENT = "wrong-tool-argument", Error, allowable, "an `mcp` step omits a required argument, or gives one of the wrong type" {
        bad: r#"workflow:
  name: example
  entry_point: find
  runtime:
    mcp_servers:
      docs: {command: docs-server}
agents:
  - name: find
    type: mcp
    server: docs
    tool: search
    arguments: {query: tides, limit: many}
# file: workflow.lock.json
{"version": 1, "servers": {"docs": {"tools": {"search": {"input_schema": {
  "type": "object",
  "properties": {"query": {"type": "string"}, "limit": {"type": "integer"}},
  "required": ["query"]}}}}}}
"#,
        good: r#"workflow:
  name: example
  entry_point: find
  runtime:
    mcp_servers:
      docs: {command: docs-server}
agents:
  - name: find
    type: mcp
    server: docs
    tool: search
    arguments: {query: tides, limit: 5}
# file: workflow.lock.json
{"version": 1, "servers": {"docs": {"tools": {"search": {"input_schema": {
  "type": "object",
  "properties": {"query": {"type": "string"}, "limit": {"type": "integer"}},
  "required": ["query"]}}}}}}
"#,
    }

    /// The server will ignore it or refuse the call. The tool's schema comes from the workflow's
    /// lock file.
    UNKNOWN_TOOL_ARGUMENT = "unknown-tool-argument", Warning, allowable, "an `mcp` step gives an argument that the tool does not declare" {
        bad: r#"workflow:
  name: example
  entry_point: find
  runtime:
    mcp_servers:
      docs: {command: docs-server}
agents:
  - name: find
    type: mcp
    server: docs
    tool: search
    arguments: {query: tides, limt: 5}
# file: workflow.lock.json
{"version": 1, "servers": {"docs": {"tools": {"search": {"input_schema": {
  "type": "object",
  "properties": {"query": {"type": "string"}, "limit": {"type": "integer"}},
  "required": ["query"]}}}}}}
"#,
        good: r#"workflow:
  name: example
  entry_point: find
  runtime:
    mcp_servers:
      docs: {command: docs-server}
agents:
  - name: find
    type: mcp
    server: docs
    tool: search
    arguments: {query: tides, limit: 5}
# file: workflow.lock.json
{"version": 1, "servers": {"docs": {"tools": {"search": {"input_schema": {
  "type": "object",
  "properties": {"query": {"type": "string"}, "limit": {"type": "integer"}},
  "required": ["query"]}}}}}}
"#,
    }

    /// The analysis of templates and routes has limits, far above what real workflows need. Past
    /// them, a condition is taken to go either way, and a read is judged by the route graph alone.
    /// Errors stay true, but a warning may name a route that the conditions rule out.
    TOO_COMPLEX = "too-complex", Warning, allowable, "a workflow has too many conditions or expressions to follow" {}
}
