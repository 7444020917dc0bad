workflow:
  name: deploy
  entry_point: approve
  input:
    text: {type: string, default: Deploy to production?}

agents:
  - name: approve
    type: human_gate
    prompt: "{{ workflow.input.text }}"
    options:
      - {label: Deploy, value: deploy, route: measure}
      - {label: Hold, value: hold, route: $end, prompt_for: reason}
  - name: measure
    type: script
    command: sh
    args: [-c, 'test -e healthy && n=4 || n=0; echo "{\"hosts\": $n, \"key\": \"$KEY\", \"id\": 9007199254740993}"']
    env: {KEY: "${MODEL_API_KEY}"}
    routes: [{to: share}]
  - name: share
    type: set
    value: "{{ 100 / measure.output.hosts }}"

output:
  selected: "{{ approve.output.selected }}"
