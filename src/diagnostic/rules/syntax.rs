//! Rules on files, YAML, keys and values.

use crate::diagnostic::rule::rules;

rules! {
    /// A workflow is one YAML document. The usual causes are a line that is indented differently
    /// from its neighbours, a quote that is not closed, and `: ` inside text that has no quotes.
    INVALID_YAML = "invalid-yaml", Error, fixed, "the file is not valid YAML" {
        bad: "\
agents:
  - name: greet
    prompt: Task: say hello
",
        good: "\
agents:
  - name: greet
    prompt: \"Task: say hello\"
",
    }

    /// A key can be given once in a mapping. To override a key on purpose, merge the others in
    /// with `<<`.
    DUPLICATE_KEY = "duplicate-key", Error, fixed, "a mapping has the same key twice" {
        bad: "\
agents:
  - name: greet
    prompt: Say hello.
    prompt: Say goodbye.
",
        good: "\
agents:
  - name: greet
    prompt: Say hello, then goodbye.
",
    }

    /// In YAML, `{` starts a mapping. A value that begins with `{{` or `{%` is text only between
    /// quotes or in a `|` block.
    UNQUOTED_TEMPLATE = "unquoted-template", Error, fixed, "a template needs quotes to be text" {
        bad: "\
agents:
  - name: greet
    prompt: Say hello.
output:
  greeting: {{ greet.output.result }}
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
output:
  greeting: \"{{ greet.output.result }}\"
",
    }

    /// Values, nesting, aliases, included files and what steps inherit are bounded, so that no file
    /// can take all of a machine's memory. The bounds are far above real use.
    TOO_LARGE = "too-large", Error, fixed, "a file passes one of the limits on its size" {}

    /// A workflow is a YAML mapping with the keys `workflow` and `agents`. This file is empty, or
    /// is YAML of some other kind.
    NOT_A_WORKFLOW = "not-a-workflow", Error, fixed, "the file is not a workflow" {
        bad: "\
agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
# file: child.yaml
retries: 3
",
        good: "\
agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
# file: child.yaml
workflow:
  name: example
  entry_point: greet
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// A `!file` path starts at the folder of the file that holds the tag, and a called workflow's
    /// at the folder of its caller. An `{% include %}` starts at the folder of the prompt, and
    /// cannot leave it.
    MISSING_FILE = "missing-file", Error, fixed, "a file that the workflow names does not exist" {
        bad: "\
agents:
  - name: greet
    prompt: !file great.md
# file: greet.md
Say hello.
",
        good: "\
agents:
  - name: greet
    prompt: !file greet.md
# file: greet.md
Say hello.
",
    }

    /// Workflows and prompts are regular files of UTF-8 text, or of UTF-16 with a byte order mark.
    /// This one is something else, is too large, or may not be read.
    UNREADABLE_FILE = "unreadable-file", Error, fixed, "a file cannot be read as text" {}

    /// A `!file` that stands for a list or a mapping is replaced by the data in that file, so a
    /// chain of them has to end.
    INCLUDE_CYCLE = "include-cycle", Error, fixed, "a `!file` or a `!yamlfile` leads back to itself" {
        bad: "\
agents:
  - name: greet
    prompt: Say hello.
output: !file result.yaml
# file: result.yaml
!file result.yaml
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
output: !file result.yaml
# file: result.yaml
greeting: \"{{ greet.output.result }}\"
",
    }

    /// The key is misspelt, or is indented so that it belongs to the wrong mapping. Data of your
    /// own, and YAML anchors, can go under `workflow.metadata`.
    UNKNOWN_KEY = "unknown-key", Error, fixed, "a mapping has a key that the language does not know" {
        bad: "\
agents:
  - name: greet
    promt: Say hello.
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// Each kind of step, type of field and provider has its own keys. For instance, a script is
    /// limited by `timeout`, and a model step by `timeout_seconds`.
    MISPLACED_KEY = "misplaced-key", Error, fixed, "a key belongs to another kind of step, field or provider" {
        bad: "\
agents:
  - name: build
    type: script
    command: make
    timeout_seconds: 60
",
        good: "\
agents:
  - name: build
    type: script
    command: make
    timeout: 60
",
    }

    /// Later versions of microsoft/conductor, and its forks, have keys that this one does not
    /// implement. If the rule is allowed, the workflow runs as if the key were not there.
    UNSUPPORTED_KEY = "unsupported-key", Error, allowable, "a key comes from another version of the language" {
        bad: "\
agents:
  - name: greet
    prompt: Say hello.
    interactive_input: true
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// In some mappings microsoft/conductor drops the keys that it has no use for, so workflows
    /// that have them do run. They do not do what their author wrote.
    IGNORED_KEY = "ignored-key", Warning, allowable, "a key is accepted, and then ignored" {
        bad: "\
agents:
  - name: build
    command: make
",
        good: "\
agents:
  - name: build
    type: script
    command: make
",
    }

    /// The key would be ignored, and the run would go on without the budget, the time limit or the
    /// tool filter that its author relies on.
    LOST_RESTRICTION = "lost-restriction", Error, allowable, "a limit is written where it does not apply" {
        bad: "\
workflow:
  name: example
  entry_point: greet
  limits:
    budget_used: 2.5
agents:
  - name: greet
    prompt: Say hello.
",
        good: "\
workflow:
  name: example
  entry_point: greet
  limits:
    budget_usd: 2.5
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// `output_mode`, `cost.show_per_agent`, and a step's `input` outside explicit mode are
    /// harmless, and can serve as notes for readers. Turn this rule on to find them.
    NO_EFFECT = "no-effect", Off, allowable, "a key changes nothing" {
        bad: "\
agents:
  - name: greet
    prompt: Say hello.
    output_mode: raw
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// The mapping cannot be used without it. Some keys are required only beside others, as `url`
    /// is with `type: http`.
    MISSING_KEY = "missing-key", Error, fixed, "a required key is missing" {
        bad: "\
agents:
  - name: build
    type: script
    args: [all]
",
        good: "\
agents:
  - name: build
    type: script
    command: make
    args: [all]
",
    }

    /// They are two ways to say one thing, or they are bounds that no value meets.
    CONFLICTING_KEYS = "conflicting-keys", Error, fixed, "two keys cannot both hold" {
        bad: "\
agents:
  - name: start
    type: set
    value: \"1\"
    values:
      count: \"1\"
",
        good: "\
agents:
  - name: start
    type: set
    values:
      count: \"1\"
",
    }

    /// YAML reads `1.0`, `true` and `2024-01-01` as a number, a boolean and a date, so where text
    /// is wanted they need quotes. A key with nothing after it is null, which is not an empty list.
    WRONG_TYPE = "wrong-type", Error, fixed, "a value is not of the type that its key takes" {
        bad: "\
agents:
  - name: pause
    type: script
    command: sleep
    args: [5]
",
        good: "\
agents:
  - name: pause
    type: script
    command: sleep
    args: [\"5\"]
",
    }

    /// It is out of range, is blank, or is not one of the words that the key takes.
    INVALID_VALUE = "invalid-value", Error, fixed, "a value is not one that its key allows" {
        bad: "\
agents:
  - name: greet
    prompt: Say hello.
    output:
      words: {type: integer}
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
    output:
      words: {type: number}
",
    }

    /// A script's `env`, a server's settings, a gate's options, `instructions`, `criteria`,
    /// `trigger_prompt`, `default_model` and a question's `default` are plain text. The braces
    /// would be passed on as they are.
    UNRENDERED_TEMPLATE = "unrendered-template", Warning, allowable, "a template stands where none is rendered" {
        bad: "\
agents:
  - name: build
    type: script
    command: make
    env:
      TARGET: \"{{ workflow.name }}\"
",
        good: "\
agents:
  - name: build
    type: script
    command: make
    args: [\"TARGET={{ workflow.name }}\"]
",
    }

    /// `include`, `import` and `extends` look beside the file that holds the prompt, so they work
    /// only in a `prompt` or a `system_prompt` that is loaded with `!file`.
    INLINE_INCLUDE = "inline-include", Error, fixed, "a template that is not a prompt file includes another" {
        bad: "\
agents:
  - name: greet
    prompt: 'Say hello. {% include \"style.md\" %}'
# file: style.md
Be brief.
",
        good: "\
agents:
  - name: greet
    prompt: !file greet.md
# file: greet.md
Say hello. {% include \"style.md\" %}
# file: style.md
Be brief.
",
    }

    /// A plan holds every file that its prompts use, so `compile` has to know their names. `run` on
    /// the workflow itself has no such limit.
    COMPUTED_INCLUDE = "computed-include", Error, fixed, "an include with a computed name cannot be compiled" {}

    /// Without the brace it is not a reference, and the text is passed on as it is.
    UNCLOSED_VARIABLE = "unclosed-variable", Warning, allowable, "a `${` has no closing brace" {
        bad: "\
agents:
  - name: greet
    prompt: Greet ${GUEST
",
        good: "\
agents:
  - name: greet
    prompt: Greet ${GUEST}
",
    }

    /// Every `${NAME}` in a workflow is replaced before the first step, inside scripts and prompts
    /// too, and a missing one stops the run. `$${NAME}` gives the text `${NAME}`.
    SHELL_VARIABLE = "shell-variable", Warning, allowable, "`${…}` is meant for a shell, and is taken from the environment first" {
        bad: "\
agents:
  - name: count
    type: script
    command: sh
    args: [-c, 'for file in *; do wc \"${file}\"; done']
",
        good: "\
agents:
  - name: count
    type: script
    command: sh
    args: [-c, 'for file in *; do wc \"$${file}\"; done']
",
    }

    /// A variable in a route's target, a provider, a number or a Jinja tag is fixed before the
    /// workflow is checked. `run` takes it from the environment, and `compile` from `--define`.
    /// `check` stays quiet about all that depends on it.
    UNFIXED_VARIABLE = "unfixed-variable", Error, fixed, "a variable that shapes the workflow has no value" {}
}
