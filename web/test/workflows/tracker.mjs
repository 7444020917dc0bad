// An MCP server with one tool.
import { createInterface } from "node:readline";

const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "tracker", version: "1" } },
  "tools/list": { tools: [{ name: "known_issues", inputSchema: { type: "object", properties: { version: { type: "string" } } } }] },
  "tools/call": { content: [{ type: "text", text: "Large exports may take up to ten minutes." }] },
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  const reply = method in results ? { result: results[method] } : { error: { code: -32601, message: "unknown" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}
