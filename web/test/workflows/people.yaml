workflow:
  name: people
  entry_point: interview
  runtime:
    provider: {name: openai, base_url: "${MODEL_URL}", api_key: "${MODEL_API_KEY}"}
    default_model: gpt-4.1
  limits: {max_iterations: 2}

agents:
  - name: interview
    type: questions
    questions:
      - {id: region, text: Which region goes first?, hint: The others follow a day later., choices: [Europe, Asia], required: true}
      - {id: owner, text: Who is on call?, required: true}
    routes: [{to: plan}]
  - name: plan
    prompt: Plan the rollout.
    dialog: {trigger_prompt: If the date is unclear.}
    routes: [{to: finish, when: "{{ output.result }}"}, {to: $end}]
  - name: finish
    type: set
    value: "{{ interview.output.answers.region }}, {{ interview.output.answers.owner }}"

output:
  rollout: "{{ finish.output if finish is defined else '' }}"
