# Claude answers a question about the files under the current folder, which it reads through the
# MCP filesystem server. It needs Node and ANTHROPIC_API_KEY.
#
#   conductor run examples/ask-the-repo.yaml -i 'question=Where are timeouts applied?'
workflow:
  name: ask-the-repo
  description: Answer a question from the files in a folder, with tools that can only read.
  entry_point: researcher
  input:
    question: {type: string, required: true}
  runtime:
    provider: claude
    default_model: claude-sonnet-4-6
    mcp_servers:
      files:
        command: npx
        args: ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "."]
        # The server's tools that write and move files are neither offered nor callable.
        tools: [list_directory, search_files, read_text_file]
    tool_output:
      max_chars: 20000
      # The server could not read a spill file, which lies outside its folder.
      spill_to_file: false

agents:
  - name: researcher
    max_agent_iterations: 25
    prompt: |
      Answer this question from the files under `.`, and read them rather than guess.

      {{ workflow.input.question }}
    output:
      answer: {type: string}
      sources:
        type: array
        items: {type: string}
        description: The files on which the answer rests
    routes:
      - to: $end

output:
  answer: "{{ researcher.output.answer | tojson }}"
  sources: "{{ researcher.output.sources | tojson }}"
