# One model writes and another scores, for three rounds at most. A person has the last word.
#
#   export ANTHROPIC_API_KEY=...
#   conductor run examples/review.yaml --input change="Exports now run in the background"

workflow:
  name: review
  description: Writes a release note, improves it against a review, and asks before publishing.
  entry_point: write
  runtime:
    provider: claude
    default_model: claude-sonnet-4-6
  input:
    change:
      type: string
      description: What changed, in the developer's words.
  limits:
    max_iterations: 20
    budget_usd: 1
    budget_mode: enforce

agents:
  - name: write
    system_prompt: You write release notes of two or three plain sentences.
    prompt: |
      Write a release note for this change: {{ workflow.input.change }}
      {% if review is defined %}
      Your last draft was: {{ write.output.note }}
      Fix these problems:
      {% for problem in review.output.problems %}
      - {{ problem }}
      {% endfor %}
      {% endif %}
      {% if approve is defined %}
      The editor asks: {{ approve.output.additional_input.get('wish', '') }}
      {% endif %}
    output:
      note: {type: string, maxLength: 600}
    routes:
      - to: review

  - name: review
    prompt: |
      Would a user know from this release note what is different for them?

      {{ write.output.note }}
    output:
      score:
        type: number
        minimum: 0
        maximum: 10
        description: 8 or more if it can be published as it is.
      problems:
        type: array
        items: {type: string}
    routes:
      - to: write
        when: "{{ output.score < 8 and context.history.count('review') < 3 }}"
      - to: approve

  - name: approve
    type: human_gate
    prompt: |
      This draft scored {{ review.output.score }} out of 10:

      {{ write.output.note }}
    options:
      - {label: Publish it, value: publish, route: $end}
      - {label: Ask for a change, value: revise, route: write, prompt_for: wish}
      - {label: Drop it, value: drop, route: dropped}

  - name: dropped
    type: terminate
    status: failed
    reason: The editor dropped the note.

output:
  note: "{{ write.output.note }}"
  score: "{{ review.output.score }}"
