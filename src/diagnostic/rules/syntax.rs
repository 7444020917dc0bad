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

    /// Nesting, aliases and included files are bounded, so that a small file cannot take all of a
    /// machine's memory. The bounds are far above real use.
    TOO_LARGE = "too-large", Error, fixed, "a file passes one of the limits on its size" {}
}
