workflow:
  name: fleet
  entry_point: plan
  limits: {max_iterations: 500}

agents:
  - name: plan
    type: set
    values:
      hosts: "{{ range(300) | list | tojson }}"
      regions: '[{"name": "eu:west"}, {"name": "asia"}, {"name": "us"}]'
    routes: [{to: probe}]
  - name: settle
    type: wait
    duration: 10m
    reason: Letting the caches warm up

for_each:
  - name: probe
    type: for_each
    source: plan.output.hosts
    as: host
    failure_mode: continue_on_error
    agent: {name: load, type: set, value: "{{ 100 / (host % 100) }}"}
    routes: [{to: roll_out}]
  - name: roll_out
    type: for_each
    source: plan.output.regions
    as: region
    key_by: region.name
    agent:
      name: deploy
      type: workflow
      workflow: gate.yaml
      input_mapping: {text: "Deploy to **{{ region.name }}**?"}
    routes: [{to: settle}]
