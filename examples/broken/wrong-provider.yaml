# The claude provider speaks only to stdio servers, so this step would run without its tools.
workflow:
  name: wrong-provider
  entry_point: sort
  runtime:
    provider: claude
    mcp_servers:
      tracker:
        type: http
        url: https://tracker.example.com/mcp

agents:
  - name: sort
    prompt: Label the open tickets by urgency.
