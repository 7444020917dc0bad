workflow:
  name: publish
  entry_point: upload
  input:
    body: {type: string}

agents:
  - name: upload
    prompt: "😀 Upload {{ workflow.input.body }}"
    routes:
      - to: $end

output:
  url: "😀 {{ upload.output.result }}"
