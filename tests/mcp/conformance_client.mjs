// The suite's "client": writes a workflow for the scenario, and does with `conductor mcp` what a user would.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";

const url = process.argv[2];
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

// The suite does not say who issued the credentials that it hands out, as a real registration would.
async function issuer() {
  const metadata = await fetch(new URL("/.well-known/oauth-protected-resource/mcp", url));
  return (await metadata.json()).authorization_servers[0];
}

async function oauth() {
  if (scenario === "auth/basic-cimd") {
    return { client_metadata_url: "https://conformance-test.local/client-metadata.json" };
  }
  if (!context.client_id) return {};
  const { client_id, client_secret, private_key_pem: private_key } = context;
  const client = { issuer: await issuer(), client_id, client_secret, private_key };
  if (context.idp_id_token) {
    const identity_provider = {
      token_endpoint: context.idp_token_endpoint,
      client_id: context.idp_client_id,
      id_token: context.idp_id_token,
    };
    return { ...client, grant: "identity_assertion", identity_provider };
  }
  return scenario.includes("client-credentials") ? { ...client, grant: "client_credentials" } : client;
}

const server = { type: "http", url, oauth: await oauth() };
const workflow = { name: "conformance", entry_point: "a", runtime: { mcp_servers: { t: server } } };
writeFileSync("workflow.yaml", JSON.stringify({ workflow, agents: [{ name: "a", type: "set", value: "a" }] }));

function mcp(command, ...args) {
  const call = ["mcp", command, "workflow.yaml", ...args];
  const { status, stderr } = spawnSync(process.env.CONDUCTOR, call, { input: "2\n", encoding: "utf8" });
  process.stderr.write(stderr);
  return { status, wantsLogin: stderr.includes("conductor mcp login") };
}

const command = {
  initialize: ["list"],
  tools_call: ["call", "t__add_numbers", "a=2", "b=3"],
  "elicitation-sep1034-client-defaults": ["call", "t__test_client_elicitation_defaults"],
  "sse-retry": ["call", "t__test_reconnection"],
}[scenario] ?? ["call", "t__test-tool"];

// Logs in when told to: once at first, and once more for a wider scope.
let outcome = mcp(...command);
for (let logins = 0; outcome.wantsLogin && logins < 2; logins++) {
  outcome = mcp("login", "t");
  if (outcome.status === 0) outcome = mcp(...command);
}
process.exit(outcome.status ?? 1);
