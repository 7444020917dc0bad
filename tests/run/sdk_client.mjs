// Drives `conductor mcp serve` with the official TypeScript client, which checks every result against
// its tool's output schema. Usage: node sdk_client.mjs SDK_FOLDER CONDUCTOR

import { pathToFileURL } from "node:url";

const [sdk, command] = process.argv.slice(2);
const load = (path) => import(pathToFileURL(`${sdk}/dist/esm/${path}`).href);
const { Client } = await load("client/index.js");
const { StdioClientTransport } = await load("client/stdio.js");
const { ElicitRequestSchema } = await load("types.js");

const seen = { forms: [] };
const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
const answers = [{ action: "decline" }, { action: "accept", content: { choice: "go" } }];
client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
  seen.forms.push(params.message);
  return answers.shift();
});
const args = ["mcp", "serve", "--workflow-dir", "."];
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const call = async (name, input) =>
  (await client.callTool({ name, arguments: input }, undefined, { onprogress() {} })).structuredContent;

seen.tools = (await client.listTools()).tools.map(({ name }) => name);
seen.greeted = await call("say_hello", { who: "you" });
seen.failed = await call("say_hello", { who: "nobody" });
seen.declined = await call("demo", { _wait_seconds: 60 });
seen.approved = await call("conductor_await_run", { run_id: seen.declined.run_id });
seen.listed = await call("conductor_list_runs", {});
await client.close();
console.log(JSON.stringify(seen));
