//! Rules on what is legal but does not do what it seems to.

use crate::diagnostic::rule::rules;

rules! {
    /// Only what stands inside `{{ }}` is evaluated. A path with one pair of braces or none, or
    /// arithmetic after the closing braces, is passed on as text.
    MISSING_BRACES = "missing-braces", Warning, allowable, "an expression stands outside `{{ }}`" {
        bad: r#"agents:
  - name: draft
    prompt: Draft the note.
output:
  note: draft.output.result
"#,
        good: r#"agents:
  - name: draft
    prompt: Draft the note.
output:
  note: "{{ draft.output.result }}"
"#,
    }

    /// A name that is set inside `for` gets its old value back at the end of each round. The fields
    /// of a `namespace()` keep theirs.
    LOST_ASSIGNMENT = "lost-assignment", Warning, allowable, "a name is set in a loop and read after it" {
        bad: r#"agents:
  - name: count
    prompt: |
      {% set n = 0 %}{% for word in ['a', 'b'] %}{% set n = n + 1 %}{% endfor %}
      There are {{ n }}.
"#,
        good: r#"agents:
  - name: count
    prompt: |
      {% set seen = namespace(n=0) %}{% for word in ['a', 'b'] %}{% set seen.n = seen.n + 1 %}{% endfor %}
      There are {{ seen.n }}.
"#,
    }

    /// A condition in braces is rendered as text. Only `false`, `0`, `no` and nothing count as
    /// false, so `None`, `[]` and `{}` are true.
    CONDITION_AS_TEXT = "condition-as-text", Warning, allowable, "a condition is true for null or an empty list" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      issues: {type: array}
    routes:
      - {to: revise, when: "{{ output.issues }}"}
      - to: $end
  - name: revise
    prompt: Revise the change.
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      issues: {type: array}
    routes:
      - {to: revise, when: "{{ output.issues | length > 0 }}"}
      - to: $end
  - name: revise
    prompt: Revise the change.
"#,
    }

    /// Values print as Python does: `['a']`, `{'k': 1}`, `False`, `None`. That is not JSON, so a
    /// sub-workflow or a program gets a string, and the strings `False` and `None` count as true. The
    /// result reads only a lone boolean or `None`, and a `set` step all of these but `None`.
    PYTHON_TEXT = "python-text", Warning, allowable, "a list, mapping, boolean or null is passed on as Python text" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      tags: {type: array, items: {type: string}}
output:
  tags: "{{ review.output.tags }}"
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      tags: {type: array, items: {type: string}}
output:
  tags: "{{ review.output.tags | tojson }}"
"#,
    }

    /// Each entry of the result is read again from its text, so the string `true` becomes a boolean
    /// and `[1]` a list. `007` becomes 7 too, unless the entry is a lone read of a value that is
    /// declared `string`.
    RESULT_REREAD = "result-reread", Off, allowable, "a string in the result may turn into another type" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      version: {type: string}
output:
  version: "{{ review.output.version }}"
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      version: {type: string}
output:
  version: "{{ review.output.version | tojson }}"
"#,
    }

    /// Unless it has an `output_type`, a `set` step parses its text as YAML. A `: ` makes it a
    /// mapping, a ` #` cuts it short, and line breaks are lost.
    SET_REREADS_TEXT = "set-rereads-text", Warning, allowable, "a `set` step reads prose as YAML" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      notes: {type: string}
    routes: [{to: keep}]
  - name: keep
    type: set
    value: "{{ review.output.notes }}"
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      notes: {type: string}
    routes: [{to: keep}]
  - name: keep
    type: set
    output_type: string
    value: "{{ review.output.notes }}"
"#,
    }

    /// That output is a mapping, so the reply appears as `{'result': '…'}`, with its line breaks
    /// and quotes escaped.
    RAW_OUTPUT_PRINTED = "raw-output-printed", Warning, allowable, "the whole output of a step without a schema is printed" {
        bad: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output }}"
"#,
        good: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result }}"
"#,
    }

    /// Where a value has no field `items`, `keys`, `values` or `title`, that name gives the Python
    /// method, which counts as defined and prints as `<built-in method …>`. In a condition without
    /// braces, the method wins even over a field.
    METHOD_NOT_CALLED = "method-not-called", Warning, allowable, "a method is read as if it were a field" {
        bad: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result.strip }}"
"#,
        good: r#"agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result.strip() }}"
"#,
    }

    /// `map`, `select` and similar filters give a generator. It prints as `<generator object …>`, and is
    /// true even when it has no items. Its items can be read only once.
    LAZY_SEQUENCE = "lazy-sequence", Warning, allowable, "a lazy sequence is printed, tested or read twice" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      tags: {type: array}
output:
  tags: "{{ review.output.tags | unique }}"
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      tags: {type: array}
output:
  tags: "{{ review.output.tags | unique | join(', ') }}"
"#,
    }

    /// Both are legal, and neither is often meant.
    SUSPICIOUS_LOOP = "suspicious-loop", Warning, allowable, "a loop takes a string's characters, or unpacks a mapping's keys" {
        bad: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      tags: {type: string}
output:
  tags: "{% for tag in review.output.tags %}#{{ tag }} {% endfor %}"
"#,
        good: r#"agents:
  - name: review
    prompt: Review the change.
    output:
      tags: {type: array}
output:
  tags: "{% for tag in review.output.tags %}#{{ tag }} {% endfor %}"
"#,
    }

    /// The results are then silently keyed by position.
    UNKNOWN_KEY_BY = "unknown-key-by", Warning, allowable, "`key_by` names a field that the items do not have" {
        bad: r#"agents:
  - name: list
    prompt: List the open orders.
    output:
      orders:
        type: array
        items: {type: object, properties: {id: {type: string}}}
    routes: [{to: checks}]
for_each:
  - name: checks
    type: for_each
    source: list.output.orders
    as: order
    key_by: number
    agent: {name: check, prompt: "Check {{ order.id }}."}
"#,
        good: r#"agents:
  - name: list
    prompt: List the open orders.
    output:
      orders:
        type: array
        items: {type: object, properties: {id: {type: string}}}
    routes: [{to: checks}]
for_each:
  - name: checks
    type: for_each
    source: list.output.orders
    as: order
    key_by: id
    agent: {name: check, prompt: "Check {{ order.id }}."}
"#,
    }

    /// With `continue_on_error`, failed items are left out of `outputs`, so a position no longer
    /// matches that in the source.
    SHIFTED_POSITION = "shifted-position", Warning, allowable, "results are read by position although items may fail" {
        bad: r#"agents:
  - name: list
    prompt: List the open orders.
    output:
      orders:
        type: array
        items: {type: object, properties: {id: {type: string}}}
    routes: [{to: checks}]
for_each:
  - name: checks
    type: for_each
    source: list.output.orders
    as: order
    failure_mode: continue_on_error
    agent: {name: check, prompt: "Check {{ order.id }}."}
output:
  second: "{{ checks.outputs[1].result }}"
"#,
        good: r#"agents:
  - name: list
    prompt: List the open orders.
    output:
      orders:
        type: array
        items: {type: object, properties: {id: {type: string}}}
    routes: [{to: checks}]
for_each:
  - name: checks
    type: for_each
    source: list.output.orders
    as: order
    failure_mode: all_or_nothing
    agent: {name: check, prompt: "Check {{ order.id }}."}
output:
  second: "{{ checks.outputs[1].result }}"
"#,
    }

    /// Past `context.max_tokens`, the strategies `drop_oldest` and `summarize` delete stored
    /// outputs for good, whoever still needs them.
    TRIMMED_OUTPUT = "trimmed-output", Warning, allowable, "trimming may delete an output that the result reads" {
        bad: r#"workflow:
  name: example
  entry_point: draft
  context: {max_tokens: 2000}
agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result }}"
output:
  first: "{{ draft.output.result }}"
"#,
        good: r#"workflow:
  name: example
  entry_point: draft
  context: {max_tokens: 2000, trim_strategy: truncate}
agents:
  - name: draft
    prompt: Draft the note.
    routes: [{to: edit}]
  - name: edit
    prompt: "Edit this: {{ draft.output.result }}"
output:
  first: "{{ draft.output.result }}"
"#,
    }

    /// An optional input that is not given has its type's empty value, so `is defined` is always
    /// true and `default` never applies.
    UNUSED_FALLBACK = "unused-fallback", Off, allowable, "an optional input is guarded as if it could be missing" {
        bad: r#"workflow:
  name: example
  entry_point: draft
  input:
    tone: {type: string, required: false}
agents:
  - name: draft
    prompt: "Be {{ workflow.input.tone | default('brief') }}."
"#,
        good: r#"workflow:
  name: example
  entry_point: draft
  input:
    tone: {type: string, default: brief}
agents:
  - name: draft
    prompt: "Be {{ workflow.input.tone }}."
"#,
    }

    /// `command` is the name or the path of a program, and is not split at spaces. It is a warning where
    /// the text could be a path with a space in it.
    COMMAND_LINE = "command-line", Error, allowable, "`command` holds a whole command line" {
        bad: r#"agents:
  - {name: status, type: script, command: git status}
"#,
        good: r#"agents:
  - {name: status, type: script, command: git, args: [status]}
"#,
    }

    /// Scripts and servers are started without a shell, so pipes, redirections, `*`, `~` and `$NAME` reach
    /// the program as text. The only references to variables are `${NAME}` and `${NAME:-default}`.
    SHELL_SYNTAX = "shell-syntax", Warning, allowable, "an argument or a setting is written for a shell" {
        bad: r#"agents:
  - {name: newest, type: script, command: ls, args: [-t, "|", head]}
"#,
        good: r#"agents:
  - {name: newest, type: script, command: sh, args: [-c, ls -t | head]}
"#,
    }

    /// Nearly every program ends its output with a line break, and `stdout` keeps it.
    UNTRIMMED_STDOUT = "untrimmed-stdout", Warning, allowable, "a script's `stdout` is compared without being trimmed" {
        bad: r#"agents:
  - name: branch
    type: script
    command: git
    args: [branch, --show-current]
output:
  on_main: "{{ branch.output.stdout == 'main' }}"
"#,
        good: r#"agents:
  - name: branch
    type: script
    command: git
    args: [branch, --show-current]
output:
  on_main: "{{ branch.output.stdout.strip() == 'main' }}"
"#,
    }

    /// A step sees only what its templates print, so the person's words reach no model and no result.
    UNREAD_GATE_TEXT = "unread-gate-text", Warning, allowable, "a gate asks for text that nothing reads" {
        bad: r#"agents:
  - name: ask
    type: human_gate
    prompt: What should change?
    options:
      - {label: Say, value: say, route: revise, prompt_for: feedback}
  - name: revise
    prompt: "Revise the post."
"#,
        good: r#"agents:
  - name: ask
    type: human_gate
    prompt: What should change?
    options:
      - {label: Say, value: say, route: revise, prompt_for: feedback}
  - name: revise
    prompt: "Revise the post. {{ ask.output.additional_input.feedback }}"
"#,
    }

    /// A non-zero exit is not a failure of the step, so the run goes on, unless a route names
    /// `script.exit`.
    UNCHECKED_EXIT_CODE = "unchecked-exit-code", Off, allowable, "no route looks at whether a script failed" {
        bad: "\
agents:
  - name: build
    type: script
    command: make
",
        good: "\
agents:
  - name: build
    type: script
    command: make
    routes:
      - {to: $end, when: exit_code == 0}
      - to: stop
  - {name: stop, type: terminate, status: failed, reason: The build failed.}
",
    }

    /// The keys of a JSON object on stdout are merged over the step's own three fields.
    SHADOWED_SCRIPT_FIELD = "shadowed-script-field", Off, allowable, "a script's JSON replaces `exit_code`, `stdout` or `stderr`" {
        bad: "\
agents:
  - name: build
    type: script
    command: make
    output:
      exit_code: {type: number}
",
        good: "\
agents:
  - name: build
    type: script
    command: make
    output:
      status: {type: number}
",
    }

    /// It is relative to the directory of the process, whereas a model step's is relative to the
    /// workflow.
    RELATIVE_SCRIPT_DIR = "relative-script-dir", Off, allowable, "a script's `working_dir` depends on where the run is started" {
        bad: "\
agents:
  - name: build
    type: script
    command: make
    working_dir: app
",
        good: r#"agents:
  - name: build
    type: script
    command: make
    working_dir: "{{ workflow.dir }}/app"
"#,
    }

    /// `--skip-gates` always takes the first option, so an unattended run loops until its iteration
    /// limit.
    FIRST_OPTION_LOOPS = "first-option-loops", Off, allowable, "a gate's first option goes back" {
        bad: "\
agents:
  - name: ask
    type: human_gate
    prompt: Ready?
    options:
      - {label: Not yet, value: wait, route: ask}
      - {label: Ready, value: go, route: $end}
",
        good: "\
agents:
  - name: ask
    type: human_gate
    prompt: Ready?
    options:
      - {label: Ready, value: go, route: $end}
      - {label: Not yet, value: wait, route: ask}
",
    }

    /// A validator never fails its step. With `max_retries: 0` its verdict reaches only the event
    /// log.
    IDLE_VALIDATOR = "idle-validator", Off, allowable, "a validator can neither reject an answer nor ask for another" {
        bad: "\
agents:
  - name: draft
    prompt: Draft the note.
    validator: {criteria: It is polite., max_retries: 0}
",
        good: "\
agents:
  - name: draft
    prompt: Draft the note.
    validator: {criteria: It is polite.}
",
    }
}
