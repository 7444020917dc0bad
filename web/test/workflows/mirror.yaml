workflow:
  name: mirror
  entry_point: call
  input:
    name: {type: string}

agents:
  # The south mirror fails once.
  - name: call
    type: script
    command: sh
    args: [-c, 'test "$0" = north || ! mkdir called && echo "{\"ok\": true}"', "{{ workflow.input.name }}"]
    output:
      ok: {type: boolean}
