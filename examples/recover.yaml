# A script that can fail in three ways, and a route for each. It needs `sh`, and no key.
#
#   conductor run examples/recover.yaml                        # fails once, and is retried
#   conductor run examples/recover.yaml --input trouble=behind # raises an error of its own
#   conductor run examples/recover.yaml --input trouble=down   # runs out of retries

workflow:
  name: recover
  description: Pushes a branch, and recovers from what can go wrong.
  entry_point: push
  input:
    trouble:
      type: string
      default: flaky
      description: What the pretend remote does, which is `flaky`, `behind` or `down`.

agents:
  - name: push
    type: script
    command: sh
    args:
      - -c
      - |
        case "$1" in
          flaky) test "$CONDUCTOR_RETRY_ATTEMPT" -gt 0 || exit 1 ;;
          down) exit 1 ;;
          behind)
            echo '{"kind": "git.rejected", "message": "main has moved", "details": {"by": 3}}' \
              > "$CONDUCTOR_ERROR_OUT" ;;
        esac
      - push
      - "{{ 'none' if rebase is defined else workflow.input.trouble }}"
    timeout: 30
    raises: [git.rejected]
    routes:
      - to: $end
      - on_error: [script.exit, step.timeout]
        retry: {max: 2, initial_seconds: 0.5}
      - on_error: git.rejected
        when: "{{ rebase is not defined }}"
        to: rebase
      - on_error: true
        to: give_up

  - name: rebase
    type: set
    value: "rebased over {{ push.error.details.by }} commits"
    routes:
      - to: push

  - name: give_up
    type: terminate
    status: failed
    reason: "The push failed with {{ push.error.kind }}: {{ push.error.message }}"

output:
  pushed: "{{ push.error is not defined }}"
  note: "{{ rebase.output if rebase is defined else '' }}"
