# The result reads a step that one route skips, so that run fails at its very last moment.
workflow:
  name: skipped-step
  entry_point: triage
  input:
    report: {type: string}

agents:
  - name: triage
    prompt: "Is this a real bug? {{ workflow.input.report }}"
    output:
      verdict: {type: string, enum: [bug, invalid]}
    routes:
      - to: repair
        when: "{{ output.verdict == 'bug' }}"
      - to: reject

  - name: repair
    prompt: "Write a patch for: {{ workflow.input.report }}"
    output:
      patch: {type: string}

  - name: reject
    prompt: Write a kind reply that closes the report.

output:
  patch: "{{ repair.output.patch }}"
