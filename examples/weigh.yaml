# Hears both sides of one option at once. `compare.yaml` calls it, and it also runs alone.

workflow:
  name: weigh
  description: Argues for and against one way to solve a problem.
  entry_point: debate
  runtime:
    provider: openai
    default_model: gpt-5.6-terra
  input:
    problem: {type: string}
    option: {type: string}

agents:
  - name: advocate
    prompt: |
      The problem: {{ workflow.input.problem }}
      Give the best reason to choose this: {{ workflow.input.option }}
    output:
      benefit: {type: string}

  - name: sceptic
    prompt: |
      The problem: {{ workflow.input.problem }}
      Give the best reason to avoid this: {{ workflow.input.option }}
    output:
      drawback: {type: string}
      risk: {type: string, enum: [low, high]}

parallel:
  - name: debate
    agents: [advocate, sceptic]
    routes:
      - to: $end

output:
  option: "{{ workflow.input.option }}"
  benefit: "{{ debate.outputs.advocate.benefit }}"
  drawback: "{{ debate.outputs.sceptic.drawback }}"
  risk: "{{ debate.outputs.sceptic.risk }}"
