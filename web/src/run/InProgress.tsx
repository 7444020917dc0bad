// The steps at work, each with the last thing that it did.

import { commandLine, duration, number } from "../format";
import type { ConductorEvent } from "../model/events";
import type { Moment } from "../model/moment";
import { isOpen, type Round } from "../model/run";
import { StatusIcon } from "../parts/Icon";
import { firstLine } from "../parts/Markdown";
import { Section } from "../parts/Value";
import { select } from "./select";

const MAX_SHOWN = 6;

export function InProgress({ moment }: { moment: Moment }) {
  const { root } = moment.run;
  const rounds = isOpen(moment.status(root)) ? innermostRunning(moment, root) : [];
  return rounds.length ? (
    <Section title="In progress">
      {rounds.slice(0, MAX_SHOWN).map((round) => (
        <button key={round.start} class="work" onClick={() => select(moment, round)}>
          <StatusIcon status={moment.status(round)} />
          <b class="clip">{round.address}</b>
          <small class="figure">{duration(moment.elapsed(round))}</small>
          <small class="clip doing">{moment.events(round).map(activityOf).findLast(Boolean)}</small>
        </button>
      ))}
      {rounds.length > MAX_SHOWN && <small>And {number(rounds.length - MAX_SHOWN)} more.</small>}
    </Section>
  ) : null;
}

function innermostRunning(moment: Moment, parent: Round): Round[] {
  return moment.parts(parent).flatMap((round) => {
    const status = moment.status(round);
    const inside = isOpen(status) ? innermostRunning(moment, round) : [];
    return (status === "running" || status === "retried") && !inside.length ? round : inside;
  });
}

function activityOf({ type, data }: ConductorEvent): string | undefined {
  switch (type) {
    case "agent_prompt_rendered":
      return `Asking ${data.model ?? "the model"}`;
    case "agent_message":
    case "agent_reasoning":
      return firstLine(data.content);
    case "agent_tool_start":
      return `Calling ${data.tool_name}`;
    case "agent_tool_complete":
      return `Reading the result of ${data.tool_name}`;
    case "agent_retry":
      return `Trying again after ${duration(data.delay)}: ${data.error}`;
    case "step_retrying":
      return `Failed with ${data.error_kind}; retry ${data.number} of ${data.max} begins after ${duration(data.delay)}`;
    case "agent_parse_recovery":
      return "Asking for a better answer";
    case "agent_validator_start":
      return "Asking the validator";
    case "script_started":
      return commandLine([data.command, ...data.args]);
    case "mcp_started":
      return `Calling ${data.tool} of ${data.server}`;
    case "wait_started":
      return data.reason ?? `Waiting for ${duration(data.duration_seconds)}`;
    default:
      return undefined;
  }
}
