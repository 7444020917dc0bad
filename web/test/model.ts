// A stand-in for a model, which speaks OpenAI's Chat Completions and knows the prompts in `workflows`.

import { createServer, type Server } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

interface ChatRequest {
  messages: { role: string; content: unknown }[];
  tools?: { function: { name: string } }[];
}

const NOTES = `## What is new in 2.4

- **Exports** run in the background, so you can keep working.
- **Search** understands \`"quoted phrases"\`.
- **Invoices** show your tax number.`;

/** `delayMs` makes a run slow enough to look like a real one. */
export function startModel(delayMs: number): Server {
  const server = createServer((request, response) => {
    void json(request).then(async (body) => {
      const [delta, size] = [reply(body as ChatRequest), JSON.stringify(body).length];
      const choice = { delta, finish_reason: "tool_calls" in delta ? "tool_calls" : "stop" };
      const usage = { prompt_tokens: size, completion_tokens: JSON.stringify(delta).length };
      await sleep(delayMs * (1 + (size % 7) / 6));
      response.setHeader("Content-Type", "text/event-stream");
      response.end(`data: ${JSON.stringify({ choices: [choice], usage })}\n\ndata: [DONE]\n\n`);
    });
  });
  return server.listen(0, "127.0.0.1");
}

function reply({ messages, tools = [] }: ChatRequest): object {
  const text = JSON.stringify(messages);
  const isFirstTurn = messages.every(({ role }) => role !== "assistant");
  const call = (name: string, input: object) => ({
    tool_calls: [{ index: 0, id: `call-${messages.length}`, function: { name, arguments: JSON.stringify(input) } }],
  });
  const answer = (fields: object) =>
    tools.some((tool) => tool.function.name === "final_result")
      ? call("final_result", fields)
      : { content: JSON.stringify(fields) };

  if (text.includes("Write the notes")) {
    if (isFirstTurn)
      return { reasoning: "Known issues belong in the notes.", ...call("tracker__known_issues", { version: "2.4" }) };
    return answer({ notes: text.includes("The reviewer says") ? NOTES : "Several improvements." });
  }
  if (text.includes("Score these notes")) {
    if (!text.includes("What is new")) return answer({ score: 4, advice: "Name each change." });
    return answer({ score: isFirstTurn ? 90 : 9, advice: "Ready." });
  }
  if (text.includes("calls for a talk")) return answer({ trigger: true, question: "On which day?" });
  if (text.includes("talking it over")) return { content: "Tuesday it is." };
  return { content: /Describe this change: ([^"]*)/.exec(text)?.[1] ?? "It is low." };
}
