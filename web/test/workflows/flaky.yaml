workflow:
  name: backup
  entry_point: copy

agents:
  - name: copy
    type: script
    command: sh
    args: [-c, 'test -e healthy && echo "{\"files\": 4}" || echo "no disk"']
    output:
      files: {type: number}

output:
  files: "{{ copy.output.files }}"
