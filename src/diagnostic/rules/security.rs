//! Rules on secrets and untrusted text.

use crate::diagnostic::rule::rules;

rules! {
    /// A credential in a workflow ends up in version control, and in every plan made from it. Write
    /// `${NAME}`, which is read from the environment when the workflow runs. `conductor compile`
    /// refuses on this finding unless it is allowed. Placeholders such as `dummy` are not reported.
    LITERAL_SECRET = "literal-secret", Warning, allowable, "a credential is written in a file" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    mcp_servers:
      tracker:
        type: http
        url: https://tracker.example.com/mcp
        headers:
          Authorization: Bearer 4be19c07d3a85f62e0b7
agents:
  - name: sort
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    mcp_servers:
      tracker:
        type: http
        url: https://tracker.example.com/mcp
        headers:
          Authorization: Bearer ${TRACKER_TOKEN}
agents:
  - name: sort
    prompt: Sort the open tickets.
",
    }

    /// Whoever can influence that text can run commands. It is followed through `set` steps,
    /// scripts, groups and sub-workflows into the source text of `sh -c`, `python -c`, `node -e`,
    /// `pwsh -Command` and the like. Quotes around the expression do not help, since the text can
    /// close them. Numbers, booleans, members of an `enum` and strings with a strict `pattern` are
    /// safe.
    INJECTION = "injection", Warning, allowable, "text from a model or a tool becomes source code" {
        bad: r#"agents:
  - name: describe
    prompt: Write a commit message.
    routes: [{to: commit}]
  - name: commit
    type: script
    command: sh
    args: [-c, "git commit -m '{{ describe.output.result }}'"]
"#,
        good: r#"agents:
  - name: describe
    prompt: Write a commit message.
    routes: [{to: commit}]
  - name: commit
    type: script
    command: sh
    args: [-c, 'git commit -m "$1"', sh, "{{ describe.output.result }}"]
"#,
    }
}
