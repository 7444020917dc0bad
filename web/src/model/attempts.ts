// The tries of a model step at an answer: the first, each request for a better one, and each retry.

import type { ConductorEvent } from "./events";
import type { DataOf } from "./run";

export interface ToolCall {
  kind: "tool";
  call: DataOf<"agent_tool_start">;
  reply?: DataOf<"agent_tool_complete">;
}

export interface Attempt {
  /** Only if it differs from the one before. */
  prompt?: string;
  turns: (ToolCall | { kind: "message" | "reasoning"; text: string })[];
  answer?: unknown;
  refused?: string;
  inputTokens: number;
  outputTokens: number;
  cost: number | null;
}

export function attemptsOf(events: ConductorEvent[]): Attempt[] {
  const attempts: Attempt[] = [];
  let lastPrompt: string | undefined;
  // What a validator or a dialog uses belongs to no attempt.
  let isAside = false;
  const begin = (prompt?: string) => {
    const attempt: Attempt = { prompt, turns: [], inputTokens: 0, outputTokens: 0, cost: null };
    attempts.push(attempt);
    return attempt;
  };
  const current = () => {
    const last = attempts.at(-1);
    return last && last.refused === undefined ? last : begin();
  };
  const refuse = (reason: string) => {
    const last = attempts.at(-1);
    if (last) last.refused ??= reason;
  };

  for (const { type, data } of events) {
    if (type === "agent_prompt_rendered") {
      begin(lastPrompt !== undefined && lastPrompt !== data.rendered_prompt ? data.rendered_prompt : undefined);
      [lastPrompt, isAside] = [data.rendered_prompt, false];
    } else if (type === "agent_validation_failed") {
      if (data.will_retry) refuse(`The validator objects: ${data.issues.join("; ")}`);
    } else if (type === "agent_validator_start" || type === "dialog_started") {
      isAside = true;
    } else if (isAside) {
      continue;
    } else if (type === "agent_answer") {
      Object.assign(current(), { answer: data.answer, refused: data.refused ?? undefined });
      isAside = data.refused == null;
    } else if (type === "agent_parse_recovery") {
      refuse(data.error);
    } else if (type === "agent_retry") {
      current().refused = data.error;
    } else if (type === "agent_message" || type === "agent_reasoning") {
      current().turns.push({ kind: type === "agent_message" ? "message" : "reasoning", text: data.content });
    } else if (type === "agent_tool_start") {
      current().turns.push({ kind: "tool", call: data });
    } else if (type === "agent_tool_complete") {
      const calls = current().turns.filter((turn) => turn.kind === "tool");
      const open = calls.find(
        (it) => !it.reply && it.call.tool_name === data.tool_name && it.call.call_id === data.call_id,
      );
      if (open) open.reply = data;
    } else if (type === "agent_usage") {
      const attempt = current();
      attempt.inputTokens += data.input_tokens;
      attempt.outputTokens += data.output_tokens;
      if (data.cost_usd != null) attempt.cost = (attempt.cost ?? 0) + data.cost_usd;
    }
  }
  return attempts;
}
