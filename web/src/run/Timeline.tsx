// Every round in the order of its start, with a bar for its time.

import { useLayoutEffect, useState } from "preact/hooks";
import { classes, cost, duration } from "../format";
import type { Moment } from "../model/moment";
import { isOpen, type Round } from "../model/run";
import { timeScale } from "../model/scale";
import { Icon, StatusIcon } from "../parts/Icon";
import { List } from "../parts/List";
import { select } from "./select";

/** A group or a call with more inside it starts closed. */
const OPEN_UP_TO = 12;

interface Row {
  round: Round;
  depth: number;
  expanded?: boolean;
}

/** With a `filter`, the rounds at any depth whose address or status holds it. */
export function Timeline({ moment, selected, filter }: { moment: Moment; selected?: Round; filter: string }) {
  const [choices, setChoices] = useState<ReadonlyMap<Round, boolean>>(new Map());
  const toggle = ({ round, expanded }: Row) => setChoices(new Map(choices).set(round, !expanded));
  useLayoutEffect(() => {
    const opened = new Map(choices);
    for (let outer = selected?.parent; outer; outer = outer.parent) opened.set(outer, true);
    setChoices(opened);
  }, [selected]);
  const { root } = moment.run;
  const rows: Row[] = [];
  const addChildren = (parent: Round, depth: number) => {
    for (const round of moment.children(parent)) {
      if (filter) {
        if (`${round.address} ${moment.status(round)}`.toLowerCase().includes(filter)) rows.push({ round, depth: 0 });
        addChildren(round, 0);
        continue;
      }
      const size = round.itemCount ?? round.children.length;
      const expanded = size ? (choices.get(round) ?? (depth === 0 && size <= OPEN_UP_TO)) : undefined;
      rows.push({ round, depth, expanded });
      if (expanded) addChildren(round, depth + 1);
    }
  };
  addChildren(root, 0);
  const span = Math.max(moment.time, moment.run.clock.at(-1) ?? 0, 0.001);
  const scale = timeScale(moment, span);
  const bar = (round: Round) => {
    const [left, right] = [scale(moment.start(round)), scale(moment.start(round) + moment.elapsed(round))];
    return { left: `${100 * left}%`, width: `${100 * (right - left)}%` };
  };

  const render = ({ round, depth, expanded }: Row) => (
    <>
      <span class="cell name" style={{ paddingLeft: `${depth * 14}px` }} title={round.address}>
        <span
          class="twisty"
          onClick={(event) => {
            if (expanded === undefined) return;
            event.stopPropagation();
            toggle({ round, depth, expanded });
          }}
        >
          {expanded !== undefined && <Icon name={expanded ? "down" : "chevron"} />}
        </span>
        <StatusIcon status={moment.status(round)} />
        <span class="clip">{filter ? round.address : round.label}</span>
        {round.number > 1 && round.parent === round.scope && <small>#{round.number}</small>}
        {round.retry > 0 && <small class="figure">retry {round.retry}</small>}
      </span>
      <span class="cell track">
        <span
          class={classes("fill", moment.status(round), round.changes.some((it) => it.status === "waiting") && "asked")}
          style={bar(round)}
        />
      </span>
      <span class="cell figure">{duration(moment.elapsed(round))}</span>
      {hasCost && <span class="cell figure">{cost(moment.spend(round).cost)}</span>}
    </>
  );
  const hasCost = root.spends.at(-1)?.cost != null;

  return (
    <>
      <div class="row columns" aria-hidden="true">
        <span class="cell name">Step</span>
        <span class="cell track">
          <span>0</span>
          <span>{duration(span)}</span>
        </span>
        <span class="cell figure">Time</span>
        {hasCost && <span class="cell figure">Cost</span>}
      </div>
      <List
        label="Timeline"
        rows={rows}
        render={render}
        selection={{ value: selected, of: (row) => row.round }}
        onSelect={({ round }) => select(moment, round)}
        tree={{ describe: (row) => row, toggle }}
        follow={isOpen(moment.status(root))}
      />
    </>
  );
}
