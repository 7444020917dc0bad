// The graph of a run: each step's state, and the routes taken.

import { useMemo } from "preact/hooks";
import { stepOf, type Question } from "../api";
import { cost, count, duration, joined, number, typeName } from "../format";
import { Graph, type EdgeLook } from "../graph/Graph";
import { Node, NodeRow } from "../graph/Node";
import { go, useToggles } from "../hooks";
import type { Moment, Tally } from "../model/moment";
import { outlineOf, START, type Step } from "../model/outline";
import { addSpend, type Round, type Spend, type Status } from "../model/run";
import { StatusIcon } from "../parts/Icon";
import { addressIn, select } from "./select";

/** The rows of an open group. Its panel lists the rest. */
const MAX_ROWS = 8;
const BY_URGENCY: Status[] = ["waiting", "failed", "running", "retried", "problem", "killed", "stopped", "completed"];

interface Props {
  moment: Moment;
  scope: Round;
  /** The selected address. */
  step?: string;
  questions: Question[];
}

export function RunGraph({ moment, scope, step: selected, questions }: Props) {
  const outline = useMemo(() => scope.workflow && outlineOf(scope.workflow), [scope.workflow]);
  const [toggled, toggle] = useToggles<string>();
  if (!outline) return <section class="pane graph" aria-label="Graph" />;

  const roundsOf = (name: string) => moment.rounds(addressIn(scope, name)).filter((it) => it.scope === scope);
  const show = (name: string) => go({ step: addressIn(scope, name), round: "" });
  const enter = (round?: Round) => (round?.workflow ? () => select(moment, round, round) : undefined);
  const sizeOf = ({ name, type, members }: Step) =>
    type === "for_each" ? (roundsOf(name).at(-1)?.itemCount ?? 0) : members.length;
  const isExpanded = ({ name, type }: Step) => (type === "parallel") !== toggled.has(name);
  const rows = new Map(outline.steps.filter(isExpanded).map((it) => [it.name, Math.min(sizeOf(it), MAX_ROWS)]));
  // The iteration limit is asked about before its step starts, and a server's question has no event.
  const asking = new Set(questions.map(stepOf));

  const row = (name: string, round?: Round) => (
    <NodeRow
      key={name}
      name={name}
      label={round?.label}
      caption={round && joined(round.retry > 0 && `retry ${round.retry}`, duration(moment.elapsed(round)))}
      mark={<StatusIcon status={moment.status(round)} />}
      selected={selected === addressIn(scope, name)}
      onSelect={() => show(name)}
      onOpen={enter(round)}
    />
  );

  const parts = (step: Step, round?: Round) => {
    const size = sizeOf(step);
    const room = size > MAX_ROWS ? MAX_ROWS - 1 : size;
    const children = round ? moment.parts(round) : [];
    const urgent = () =>
      BY_URGENCY.flatMap((status) => children.filter((it) => moment.status(it) === status).slice(0, room));
    return (
      <div class="node-rows">
        {step.type === "parallel"
          ? step.members.slice(0, room).map((name) =>
              row(
                name,
                children.findLast((it) => it.name === name),
              ),
            )
          : (size > room ? urgent() : children).slice(0, room).map((item) => row(item.name, item))}
        {size > room && <NodeRow name={`All ${number(size)}…`} selected={false} onSelect={() => show(step.name)} />}
      </div>
    );
  };

  const node = (step: Step) => {
    const rounds = roundsOf(step.name);
    const [round, size] = [rounds.at(-1), sizeOf(step)];
    const status = asking.has(addressIn(scope, step.name)) ? "waiting" : moment.status(round);
    const tally = round && size ? moment.tally(round) : undefined;
    const visits = rounds.filter((it) => it.replacedAt > moment.at).length;
    const spent = rounds.map((it) => moment.spend(it)).reduce<Spend | undefined>(addSpend, undefined);
    const caption = round
      ? joined(
          visits > 1 && `×${visits}`,
          tally && progress(tally, size, step.type === "for_each" ? "item" : "step"),
          !tally?.failed && duration(rounds.reduce((sum, it) => sum + moment.elapsed(it), 0)),
          !tally && cost(spent?.cost),
        )
      : joined(typeName(step.type), size ? count(size, "step") : step.detail);
    return (
      <Node
        step={step}
        tone={status}
        caption={caption}
        mark={status !== "pending" && <StatusIcon status={status} />}
        selected={selected === addressIn(scope, step.name)}
        onSelect={() => show(step.name)}
        onOpen={size ? () => toggle(step.name) : enter(round)}
        expanded={size ? isExpanded(step) : undefined}
      >
        {tally && (
          <div class="progress">
            {BY_URGENCY.toReversed().map((it) => (
              <span class={`fill ${it}`} style={{ width: `${(100 * (tally[it] ?? 0)) / size}%` }} />
            ))}
          </div>
        )}
        {size > 0 && isExpanded(step) && parts(step, round)}
      </Node>
    );
  };

  const edge = (from: string, to: string, onError: boolean): EdgeLook => {
    const times = from === START ? 1 : moment.timesTaken(scope, from, to, onError);
    return { tone: times ? "taken" : "faint", times };
  };

  const trail = [];
  for (let inner = scope; inner.parent; inner = inner.scope) {
    const call = inner;
    trail.unshift({
      label: call.scope.parent ? call.scope.name : (call.scope.workflow?.name ?? ""),
      open: () => select(moment, call),
    });
  }
  const steps = moment.children(scope);
  const focus = outline.steps.find(({ name }) => addressIn(scope, name) === selected) ?? steps.at(-1);
  const title = scope.parent ? `${scope.name}: ${outline.name}` : outline.name;
  return (
    <Graph title={title} outline={outline} rows={rows} node={node} edge={edge} focus={focus?.name} trail={trail} />
  );
}

function progress({ completed = 0, problem = 0, failed = 0 }: Tally, size: number, noun: string): string {
  const over = completed + problem + failed;
  return joined(
    over < size ? `${number(over)}/${number(size)}` : count(size, noun),
    failed > 0 && `${number(failed)} failed`,
  );
}
