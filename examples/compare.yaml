# Weighs the ways to solve a problem. Each way goes through the sub-workflow `weigh.yaml`.
#
#   export OPENAI_API_KEY=...
#   conductor run examples/compare.yaml --input problem="Our nightly job takes nine hours"

workflow:
  name: compare
  description: Lists some options, weighs them side by side, and recommends one.
  entry_point: brainstorm
  runtime:
    provider: openai
    default_model: gpt-5.6-terra
  input:
    problem:
      type: string
  limits:
    max_iterations: 20

agents:
  - name: brainstorm
    prompt: "Name up to five different ways to solve this: {{ workflow.input.problem }}"
    output:
      options:
        type: array
        items: {type: string}
    routes:
      - to: no_options
        when: "{{ output.options | length == 0 }}"
      - to: weigh_each

  - name: recommend
    prompt: !file prompts/recommend.md
    output:
      choice: {type: string}
      reason: {type: string}
    routes:
      - to: $end

  - name: no_options
    type: terminate
    status: success
    reason: Nothing came to mind.
    output_template:
      choice: "null"

for_each:
  - name: weigh_each
    type: for_each
    source: brainstorm.output.options
    as: option
    max_concurrent: 3
    failure_mode: continue_on_error
    agent:
      name: weigh
      type: workflow
      workflow: weigh.yaml
      input_mapping:
        problem: "{{ workflow.input.problem | tojson }}"
        option: "{{ option | tojson }}"
    routes:
      - to: recommend

output:
  choice: "{{ recommend.output.choice }}"
  reason: "{{ recommend.output.reason }}"
  weighed: "{{ weigh_each.outputs | length }}"
