// The details of one round of a step.

import { useState } from "preact/hooks";
import { commandLine, condition, cost, duration, joined, number, typeName } from "../format";
import { go } from "../hooks";
import type { ConductorEvent } from "../model/events";
import type { Moment } from "../model/moment";
import { last, type Round, type Status } from "../model/run";
import { Diagnostic, Message } from "../parts/Diagnostic";
import { Choices } from "../parts/Frame";
import { Icon, STATUS_NAMES, StatusBadge, StatusIcon, typeIcon } from "../parts/Icon";
import { List } from "../parts/List";
import { Facts, Section, ValueSection } from "../parts/Value";
import { Exchanges } from "./Exchanges";
import { ModelDetails } from "./ModelDetails";
import { Notes } from "./Notes";
import { inputsOf } from "./Overview";
import { select } from "./select";

/** With more rounds than this, they are chosen from a menu. */
const ROUND_BUTTONS = 4;

export function StepPanel({ moment, address, round }: { moment: Moment; address: string; round?: Round }) {
  return (
    <>
      <div class="bar">
        {round && <Icon name={typeIcon(round.type)} />}
        <h2>{address}</h2>
        <StatusBadge status={moment.status(round)} />
        <button class="quiet" aria-label="Close the step" onClick={() => go({ step: "", round: "" })}>
          <Icon name="close" />
        </button>
      </div>
      {round ? <Details moment={moment} round={round} /> : <p class="empty">This step has not run.</p>}
    </>
  );
}

function Details({ moment, round }: { moment: Moment; round: Round }) {
  const [events, status] = [moment.events(round), moment.status(round)];
  // What an earlier try left behind is no result of this one.
  const current = events.slice(events.findLastIndex((it) => it.type === "step_started"));
  const [completed, routed] = [last(current, "step_completed"), last(current, "step_routed")];
  const [sent, script, tool] = [
    last(events, "agent_prompt_rendered"),
    last(events, "script_started"),
    last(events, "mcp_started"),
  ];
  const streams = last(current, "script_completed") ?? last(current, "script_failed");
  const [raised, retrying] = [last(current, "step_failed")?.error, last(current, "step_retrying")];
  const wait = last(events, "wait_started");
  const { tokens, cost: dollars } = moment.spend(round);
  const started =
    script ??
    last(events, "agent_started") ??
    last(events, "parallel_agent_started") ??
    last(events, "for_each_agent_started");
  return (
    <div class="content" tabIndex={0}>
      <Rounds moment={moment} round={round} />
      <Failures moment={moment} round={round} events={events} />
      {completed?.problem && (
        <p class="note warning">
          <Message text={completed.problem} />
        </p>
      )}
      <Facts
        of={{
          Type: typeName(round.type),
          Time: duration(moment.elapsed(round)),
          Tokens: tokens > 0 && number(tokens),
          Cost: cost(dollars),
          Model: joined(sent?.provider, sent?.model ?? last(events, "agent_usage")?.model),
          Tool: tool && `${tool.server} · ${tool.tool}`,
          Workflow: last(events, "subworkflow_started")?.workflow,
          Waits: wait && joined(duration(wait.duration_seconds), wait.reason),
          "Exit code": streams?.exit_code,
          Environment: script?.env.join(", "),
          Item: round.item,
          "Error kind": raised?.kind,
          Next: retrying && `retry ${retrying.number} of ${retrying.max}, after ${duration(retrying.delay)}`,
          [routed?.error_kind ? "Error route" : "Route"]: routed && (
            <>
              → {routed.to} {routed.condition && <code>{condition(routed.condition)}</code>}
            </>
          ),
        }}
      />
      {round.workflow && (
        <button class="link" onClick={() => select(moment, round, round)}>
          Show the graph of {round.workflow.name}
        </button>
      )}
      <Parts moment={moment} round={round} />
      <Exchanges events={events} />
      <ValueSection title="Details of the error" value={raised?.details} />
      <ValueSection title="Output" value={completed?.output} />
      <ValueSection title="Inputs" value={inputsOf(moment, round)} />
      <ValueSection title="Arguments" value={tool?.arguments} />
      <ValueSection title="Command" value={script?.command && commandLine([script.command, ...script.args])} verbatim />
      <ValueSection title="Standard input" value={script?.stdin} verbatim />
      <ValueSection title="Standard output" value={streams?.stdout} verbatim />
      <ValueSection title="Standard error" value={streams?.stderr} verbatim />
      <ModelDetails events={events} status={status} />
      <Notes events={events} />
      <Facts of={{ Folder: started?.working_dir }} />
    </div>
  );
}

function Rounds({ moment, round }: { moment: Moment; round: Round }) {
  const rounds = moment.rounds(round.address);
  const choose = (chosen?: Round) => chosen && select(moment, chosen);
  if (rounds.length < 2) return null;
  let visits = 0;
  const names = new Map(
    rounds.map((it) => [it, it.retry ? `Round ${visits}, retry ${it.retry}` : `Round ${++visits}`]),
  );
  if (rounds.length <= ROUND_BUTTONS) {
    return <Choices label="Rounds" options={rounds} chosen={round} onChoose={choose} render={(it) => names.get(it)} />;
  }
  return (
    <select aria-label="Round" onChange={(event) => choose(rounds[event.currentTarget.selectedIndex])}>
      {rounds.map((it) => (
        <option selected={it === round}>
          {names.get(it)}: {STATUS_NAMES[moment.status(it)]}
        </option>
      ))}
    </select>
  );
}

/** Each failure of the round, also one that a resume has got past. */
function Failures({ moment, round, events }: { moment: Moment; round: Round; events: ConductorEvent[] }) {
  // The diagnostic of a step outside a group comes with the end of its workflow.
  const ends = round.scope.events.flatMap((at) => {
    const event = moment.run.events[at];
    return event?.type === "workflow_failed" ? event.data : [];
  });
  const failures = events.flatMap((event) => (event.type === "step_failed" ? event.data : []));
  const isFailed = /failed|retried/.test(moment.status(round));
  return (
    <>
      {failures.map(({ message, diagnostic }, index) =>
        isFailed && index === failures.length - 1 ? (
          <Diagnostic
            level="error"
            message={message}
            diagnostic={diagnostic ?? ends.findLast((it) => it.message === message)?.diagnostic}
          />
        ) : (
          <p class="note warning">
            <b>Before a resume:</b> <Message text={message} />
          </p>
        ),
      )}
    </>
  );
}

/** The members or items of a group, or the steps of a call. */
function Parts({ moment, round }: { moment: Moment; round: Round }) {
  const [only, setOnly] = useState<Status>();
  const [parts, tally] = [moment.parts(round), moment.tally(round)];
  if (!parts.length) return null;
  const statuses = Object.keys(tally) as Status[];
  const label = (status?: Status) =>
    status ? `${STATUS_NAMES[status]} ${number(tally[status] ?? 0)}` : `All ${number(parts.length)}`;
  const title = round.type === "for_each" ? "Items" : "Steps";
  return (
    <Section title={title}>
      {(statuses.length > 1 || only) && (
        <Choices label="Status" options={[undefined, ...statuses]} chosen={only} onChoose={setOnly} render={label} />
      )}
      <div class="parts">
        <List
          label={title}
          rows={only ? parts.filter((it) => moment.status(it) === only) : parts}
          onSelect={(part) => select(moment, part)}
          render={(part) => (
            <>
              <StatusIcon status={moment.status(part)} />
              <span class="cell clip">
                {part.label} <small>{part.item}</small>
              </span>
              <span class="cell figure">{duration(moment.elapsed(part))}</span>
            </>
          )}
        />
      </div>
    </Section>
  );
}
