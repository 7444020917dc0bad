workflow:
  name: release-notes
  entry_point: collect
  runtime:
    provider: {name: openai, base_url: "${MODEL_URL}", api_key: "${MODEL_API_KEY}"}
    default_model: gpt-4.1
    mcp_servers:
      tracker: {command: node, args: [tracker.mjs]}
  input:
    version: {type: string}
  limits: {max_iterations: 30}

agents:
  - name: collect
    type: script
    command: cat
    args: [changes.json]
    routes: [{to: summarise}]

  - name: write
    system_prompt: You write release notes in plain, short sentences.
    prompt: |
      Write the notes for **{{ workflow.input.version }}** from these changes:
      {% for change in summarise.outputs.values() %}
      - {{ change.summary }}
      {%- endfor %}
      {% if review is defined %}
      The reviewer says: {{ review.output.advice }}
      {% endif %}
    output:
      notes: {type: string}
    routes: [{to: review}]

  - name: review
    prompt: "Score these notes: {{ write.output.notes }}"
    tools: []
    output:
      score: {type: number, maximum: 10}
      advice: {type: string}
    routes:
      - {to: write, when: "{{ output.score < 8 }}"}
      - to: approve

  - name: approve
    type: human_gate
    prompt: |
      The notes scored **{{ review.output.score }} of 10**. Compare them with the [checklist](checklist.md).
    options:
      - {label: Publish, value: publish, route: $end}
      - {label: Ask for a change, value: revise, route: write, prompt_for: wish, multiline: true}

for_each:
  - name: summarise
    type: for_each
    source: collect.output.changes
    as: change
    key_by: change.area
    max_concurrent: 2
    agent:
      name: summary
      type: workflow
      workflow: summary.yaml
      input_mapping: {title: "{{ change.title }}"}
    routes: [{to: write}]

output:
  notes: "{{ write.output.notes }}"
