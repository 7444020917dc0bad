// What a model was sent, and each of its attempts at an answer.

import { cost, count, joined, number } from "../format";
import { attemptsOf, type Attempt, type ToolCall } from "../model/attempts";
import type { ConductorEvent } from "../model/events";
import { last, type Status } from "../model/run";
import { Message } from "../parts/Diagnostic";
import { Fold } from "../parts/Fold";
import { StatusIcon } from "../parts/Icon";
import { Markdown } from "../parts/Markdown";
import { Facts, Section, Value, ValueSection } from "../parts/Value";
import { Conversation } from "./Exchanges";

export function ModelDetails({ events, status }: { events: ConductorEvent[]; status: Status }) {
  const sent = events.find((event) => event.type === "agent_prompt_rendered")?.data;
  const attempts = attemptsOf(events);
  const [validator, verdict] = [last(events, "agent_validator_start"), last(events, "agent_validator_complete")];
  return (
    <>
      <ValueSection title="System prompt" value={sent?.system_prompt} />
      <ValueSection title="Prompt" value={sent?.rendered_prompt} />
      {attempts.length > 0 && (
        <Section title="Attempts">
          {attempts.map((attempt, index) => (
            <AttemptCard
              attempt={attempt}
              index={index}
              status={index === attempts.length - 1 ? status : "completed"}
            />
          ))}
        </Section>
      )}
      {validator && (
        <Section title="Validator">
          <Facts
            of={{
              Verdict: verdict && (verdict.errored ? "it failed to answer" : verdict.passed ? "passed" : "turned down"),
              Model: validator.model,
              Tokens: verdict && number(verdict.tokens),
              Cost: cost(verdict?.cost_usd),
              Criteria: validator.criteria_preview,
              Issues: verdict?.issues.join("; "),
            }}
          />
        </Section>
      )}
      {last(events, "dialog_message") && (
        <Section title="Dialog">
          <Conversation events={events} />
        </Section>
      )}
    </>
  );
}

function AttemptCard({ attempt, index, status }: { attempt: Attempt; index: number; status: Status }) {
  const { prompt, turns, answer, refused, inputTokens, outputTokens } = attempt;
  const calls = turns.filter((turn) => turn.kind === "tool").length;
  const summary = (
    <>
      <StatusIcon status={refused === undefined ? status : "failed"} />
      <b>Attempt {index + 1}</b>
      <small>
        {joined(
          calls > 0 && count(calls, "tool call"),
          inputTokens + outputTokens > 0 && `${number(inputTokens)} in, ${number(outputTokens)} out`,
          cost(attempt.cost),
        )}
      </small>
    </>
  );
  // The last message is the answer, before it was read.
  const shown = answer != null && turns.at(-1)?.kind === "message" ? turns.slice(0, -1) : turns;
  return (
    <Fold class="card" summary={summary} open={refused !== undefined || shown.length > 0}>
      {prompt !== undefined && (
        <Fold summary="Its own prompt">
          <Markdown text={prompt} />
        </Fold>
      )}
      {shown.map((turn) =>
        turn.kind === "tool" ? (
          <Tool {...turn} status={status} />
        ) : turn.kind === "reasoning" ? (
          <Fold summary="Reasoning">
            <Markdown text={turn.text} />
          </Fold>
        ) : (
          <Value value={turn.text} />
        ),
      )}
      <ValueSection title="Answer" value={answer} />
      {refused !== undefined && (
        <p class="note error">
          <b>Not taken:</b> <Message text={refused} />
        </p>
      )}
    </Fold>
  );
}

function Tool({ call, reply, status }: ToolCall & { status: Status }) {
  const summary = (
    <>
      <StatusIcon
        status={reply ? (reply.is_error ? "failed" : "completed") : status === "running" ? status : "stopped"}
      />
      <code>{call.tool_name}</code>
    </>
  );
  return (
    <Fold summary={summary}>
      <ValueSection title="Arguments" value={call.arguments} />
      <ValueSection title="Result" value={reply?.result} verbatim />
    </Fold>
  );
}
