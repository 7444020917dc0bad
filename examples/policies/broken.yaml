# Breaks each policy in conductor.toml once. fixed.yaml is the same workflow, put right.
workflow:
  name: hotfix
  entry_point: triage
  limits: {max_iterations: 20}
  input:
    ticket: {type: string, description: The text of a customer's ticket}

agents:
  - name: triage
    builtin_tools: []
    prompt: "Which test suite shows the fault in this ticket? {{ workflow.input.ticket }}"
    output:
      suite: {type: string}
      urgent: {type: boolean}
    routes: [{to: patch}]

  - name: patch
    builtin_tools: [read, write]
    prompt: "Make the tests of the {{ triage.output.suite }} suite pass."
    routes: [{to: unit_tests}]

  - name: unit_tests
    type: script
    command: make
    args: [test]
    routes:
      - {to: patch, when: exit_code != 0}
      - {to: roll_out, when: "{{ triage.output.urgent }}"}
      - {to: review}

  - name: review
    prompt: Review the uncommitted change.
    routes: [{to: sign_off}]

  - name: sign_off
    type: human_gate
    prompt: "{{ review.output.result }}"
    options:
      - {label: Release it, value: release, route: roll_out}
      - {label: Patch it again, value: again, route: patch}

  - name: roll_out
    type: script
    command: make
    args: [release]
