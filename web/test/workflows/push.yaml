workflow:
  name: publish
  entry_point: fetch
  input:
    mirrors: {type: array, default: [north, south]}
  limits: {max_iterations: 30}

agents:
  - name: sources
    type: set
    value: "{{ 1 / conductor.retry_attempt }}"
    routes: [{on_error: step.render_failed, retry: {max: 1, initial_seconds: 0}}]
  - name: assets
    type: set
    value: ready
  - name: push
    type: script
    command: sh
    args:
      - -c
      - |
        test $CONDUCTOR_RETRY_ATTEMPT = 2 || exit 1
        echo '{"kind": "git.rejected", "message": "the branch has moved", "details": {"by": 3}}' > "$CONDUCTOR_ERROR_OUT"
    raises: [git.rejected]
    routes:
      - to: $end
      - {on_error: script.exit, retry: {max: 2, initial_seconds: 0.1}}
      - {on_error: git.rejected, to: rebase}
      - {on_error: true, to: $end}
  - name: rebase
    type: set
    value: "{{ push.error.details.by }}"
    routes: [{to: notify}]

parallel:
  - name: fetch
    agents: [sources, assets]
    routes: [{to: push}]

for_each:
  - name: notify
    type: for_each
    source: workflow.input.mirrors
    as: mirror
    max_concurrent: 1
    agent:
      name: tell
      type: workflow
      workflow: mirror.yaml
      input_mapping: {name: "{{ mirror }}"}
    routes:
      - to: $end
      - {on_error: true, retry: {max: 1, initial_seconds: 0}}
