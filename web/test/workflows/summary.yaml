workflow:
  name: summary
  entry_point: both
  input:
    title: {type: string}

agents:
  - name: describe
    prompt: "Describe this change: {{ workflow.input.title }}"
    tools: []
  - name: assess
    prompt: "Assess the risk of: {{ workflow.input.title }}"
    tools: []

parallel:
  - name: both
    agents: [describe, assess]

output:
  summary: "{{ both.outputs.describe.result }}"
