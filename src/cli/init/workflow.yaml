workflow:
  name: NAME
  description: Shortens a text if it is long.
  entry_point: measure
  input:
    text:
      type: string
      default: Routes lead from one step to the next until the workflow ends.
  # Steps with a `prompt` ask a model. This provider reads ANTHROPIC_API_KEY.
  runtime:
    provider: claude
    default_model: claude-sonnet-4-6

agents:
  - name: measure
    type: set
    values:
      words: "{{ workflow.input.text.split() | length }}"
    # The first route whose condition holds is taken.
    routes:
      - to: shorten
        when: "{{ output.words > 5 }}"
      - to: $end

  - name: shorten
    # To let a model do this, replace `type`, `value` and `output_type` with:
    #   prompt: "Say this in five words: {{ workflow.input.text }}"
    # Its reply is then `shorten.output.result`.
    type: set
    value: "{{ workflow.input.text.split()[:5] | join(' ') }}..."
    output_type: string
    routes:
      - to: $end

output:
  words: "{{ measure.output.words }}"
  text: "{{ shorten.output if shorten is defined else workflow.input.text }}"
