// The events as they are in the log.

import { useEffect, useMemo, useState } from "preact/hooks";
import { clip, duration } from "../format";
import type { ConductorEvent } from "../model/events";
import type { Moment } from "../model/moment";
import { addressOf, lastUpTo } from "../model/run";
import { Modal } from "../parts/Frame";
import { List } from "../parts/List";
import { ValueSection } from "../parts/Value";

/** Between two paints, so that typing stays smooth in a long log. */
const SEARCHED_AT_ONCE = 20_000;

/** The first of these that an event has stands for it in its row. */
const HEADLINES = [
  "message",
  "error",
  "content",
  "text",
  "tool_name",
  "error_kind",
  "to",
  "selected_option",
  "prompt",
  "rendered_prompt",
  "command",
  "stdout",
  "problem",
  "model",
];

export function EventLog({ moment: { run, at }, filter }: { moment: Moment; filter: string }) {
  const [opened, setOpened] = useState<ConductorEvent>();
  // Each event is searched once, however often the run grows.
  const search = useMemo(() => ({ next: 0, found: new Array<number>() }), [filter]);
  const pattern = new RegExp(filter.replace(/[^\w ]/g, "\\$&"), "i");
  const until = filter ? Math.min(run.events.length, search.next + SEARCHED_AT_ONCE) : run.events.length;
  for (; search.next < until; search.next++) {
    const event = run.events[search.next];
    if (!filter || (event && (pattern.test(addressOf(event)) || holds(event, pattern)))) search.found.push(search.next);
  }
  const isSearching = search.next < run.events.length;
  const [, setSearched] = useState<object>();
  useEffect(() => {
    if (isSearching) setSearched({});
  });

  const render = (index: number) => {
    const event = run.events[index];
    return (
      event && (
        <>
          <span class="cell figure">{duration(run.clock[index] ?? 0)}</span>
          <span class="cell subject clip">{addressOf(event)}</span>
          <span class="cell clip">
            <code class={/failed|retry|warning/.test(event.type) ? "bad" : ""}>{event.type}</code>{" "}
            <small>{headline(event)}</small>
          </span>
        </>
      )
    );
  };
  return (
    <>
      <List
        label="Events"
        empty={isSearching ? "Searching…" : undefined}
        rows={search.found.slice(0, lastUpTo(search.found, at, (it) => it) + 1)}
        render={render}
        onSelect={(index) => setOpened(run.events[index])}
        follow
      />
      {opened && (
        <Modal title={opened.type} onClose={() => setOpened(undefined)}>
          <ValueSection title={new Date(opened.timestamp * 1000).toLocaleString()} value={opened.data} />
        </Modal>
      )}
    </>
  );
}

function holds(value: unknown, pattern: RegExp): boolean {
  if (typeof value === "string") return pattern.test(value);
  if (typeof value !== "object") return false;
  for (const key in value) if (holds((value as Record<string, unknown>)[key], pattern)) return true;
  return false;
}

function headline({ data }: ConductorEvent): string {
  const fields = new Map<string, unknown>(Object.entries(data));
  const texts = HEADLINES.map((name) => fields.get(name)).filter((value) => typeof value === "string");
  return clip(texts.find(Boolean) ?? "", 200);
}
