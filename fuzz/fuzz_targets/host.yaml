workflow:
  name: host
  entry_point: a
  input: {n: {type: number}, s: {type: string, required: false}, l: {type: array}}
agents:
  - name: a
    prompt: Start.
    output:
      ok: {type: boolean}
      n: {type: number, nullable: true}
      kind: {type: string, enum: [x, y]}
      rows: {type: array, items: {type: object, properties: {id: {type: string, required: false}}}}
    routes: [{to: b, when: CONDITION}, {to: c}]
  - {name: b, type: set, value: TEMPLATE, routes: [{to: a, when: TEMPLATE}, {to: c}]}
  - {name: c, type: script, command: sh, args: [-c, TEMPLATE]}
output: {result: TEMPLATE}
