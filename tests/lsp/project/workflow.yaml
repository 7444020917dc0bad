workflow:
  name: article
  entry_point: plan
  runtime:
    provider: claude
    mcp_servers:
      docs:
        command: docs-server
  input:
    topic: {description: "What to write about 😀", type: string}
  limits:
    max_iterations: 50

agents:
  - name: plan
    description: Splits the topic
    prompt: "😀 Plan {{ workflow.input.topic | upper }}."
    tools: [docs__search]
    output:
      sections:
        type: array
        items:
          type: object
          properties:
            title: {type: string}
    routes:
      - to: write

  - name: write
    prompt: !file prompts/write.md
    output:
      text: {type: string}
    routes:
      - to: review

  - name: review
    prompt: |
      😀 Review {{ write.output.text }}
    output:
      score: {type: number, description: From 0 to 10}
      verdict: {type: string, enum: [approve, revise]}
      notes: {type: string}
    routes:
      - {when: "{{ '😀' and output.verdict == 'approve' }}", to: publish}
      - to: publish
        when: score > 8 and review_output.score < 11
      - to: write

  - name: publish
    type: workflow
    workflow: publish.yaml
    input_mapping:
      body: "😀 {{ write.output.text }}"
    routes:
      - to: $end

output:
  address: "😀 {{ publish.output.url }}"
