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
}
