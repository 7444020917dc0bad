# Greets someone. No step asks a model, so it needs no key:
#
#   conductor run examples/hello.yaml --input name=Ada --input hour=20

workflow:
  name: hello
  description: Greets someone in a way that suits the hour.
  entry_point: tidy
  input:
    name:
      type: string
      default: world
    hour:
      type: number
      default: 9
      description: From 0 to 23.

agents:
  - name: tidy
    type: set
    value: "{{ workflow.input.name | trim | capitalize }}"
    output_type: string
    routes:
      - to: refuse
        when: "{{ workflow.input.hour < 0 or workflow.input.hour > 23 }}"
      - to: greet

  - name: greet
    type: set
    value: "Good {{ 'day' if workflow.input.hour < 18 else 'evening' }}, {{ tidy.output }}!"
    output_type: string
    routes:
      - to: $end

  - name: refuse
    type: terminate
    status: failed
    reason: "There is no hour {{ workflow.input.hour }}."
    output_template:
      greeting: Hello?

output:
  greeting: "{{ greet.output }}"
