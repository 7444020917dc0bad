# Five unrelated mistakes. One pass reports each of them once.
workflow:
  name: many-mistakes
  entry_point: review
  limits:
    budget_used: 2

agents:
  - name: review
    prompt: Review the staged change.
    output:
      score: {type: string}
      verdict: {type: string, enum: [approve, revise, reject]}
      summary: {type: string}
    routes:
      - to: commit
        when: "{{ output.verdict == 'approve' }}"
      - to: $end
        when: "{{ output.verdict == 'reject' }}"

  - name: commit
    type: script
    command: sh
    args: [-c, "git commit -m '{{ review.output.summary }}'"]

output:
  summary: "{{ review.output.sumary }}"
  good: "{{ review.output.score > 7 }}"
