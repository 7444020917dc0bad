# Lists the TODO lines in the files under the current folder. It needs Node, but no model and no key:
# each step calls one tool of the MCP filesystem server.
#
#   conductor run examples/find-todos.yaml -i 'files=src/**/*.rs' -i marker=SAFETY
#
# find-todos.lock.json records the server's tools, so `conductor check` knows their arguments and results.
workflow:
  name: find-todos
  description: List the lines that carry a marker, through MCP tools alone.
  entry_point: search
  input:
    files: {type: string, default: "**/*.md", description: Which files to read}
    marker: {type: string, default: TODO, description: The text to look for}
  runtime:
    mcp_servers:
      files:
        command: npx
        args: ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "."]
        tools: [search_files, read_text_file]

agents:
  - name: search
    type: mcp
    server: files
    tool: search_files
    arguments:
      path: "."
      pattern: "{{ workflow.input.files }}"
      excludePatterns: ["**/.git", "**/node_modules", "**/target"]
    routes:
      - to: give_up
        when: "{{ output.is_error }}"
      - to: matches

  - name: give_up
    type: terminate
    status: failed
    reason: "{{ search.output.content[0].text }}"
    output_template: {}

  - name: matches
    type: set
    values:
      paths: "{{ search.output.structured.content.splitlines() | reject('eq', 'No matches found') | list | tojson }}"
    routes:
      - to: read_all

for_each:
  - name: read_all
    type: for_each
    source: matches.output.paths
    as: path
    max_concurrent: 16
    agent:
      name: read
      type: mcp
      server: files
      tool: read_text_file
      arguments:
        path: "{{ path }}"
    routes:
      - to: $end

output:
  files_read: "{{ read_all.outputs | rejectattr('is_error') | list | length }}"
  found: |
    {% set comma = joiner(',') %}
    [{% for result in read_all.outputs %}
      {% set file = matches.output.paths[loop.index0] %}
      {% if not result.is_error %}
        {% for line in result.structured.content.splitlines() %}
          {% if workflow.input.marker in line %}
            {{ comma() }}{{ {'file': file, 'line': loop.index, 'text': line | trim} | tojson }}
          {% endif %}
        {% endfor %}
      {% endif %}
    {% endfor %}]
