// The card of a step, and the rows of an open group.

import type { ComponentChildren } from "preact";
import { classes, typeName } from "../format";
import type { Step } from "../model/outline";
import { Icon, typeIcon } from "../parts/Icon";

interface Props {
  step: Step;
  /** A status or the level of a finding. */
  tone: string;
  caption: string;
  mark?: ComponentChildren;
  selected: boolean;
  onSelect: () => void;
  /** Opens or closes a group, or enters a sub-workflow. */
  onOpen?: () => void;
  expanded?: boolean;
  children?: ComponentChildren;
}

export function Node({ step, tone, caption, mark, selected, onSelect, onOpen, expanded, children }: Props) {
  return (
    <div class={classes("node", tone, selected && "selected")} data-step={step.name}>
      <div class="node-head">
        <button class="node-main" aria-current={selected} title={step.name} onClick={onSelect}>
          <span class="node-type" title={typeName(step.type)}>
            <Icon name={typeIcon(step.type)} />
          </span>
          <span class="node-text">
            <b>{step.name}</b>
            <small>{caption}</small>
          </span>
          {mark}
        </button>
        {onOpen && <OpenButton name={step.name} expanded={expanded} onOpen={onOpen} />}
      </div>
      {children}
    </div>
  );
}

interface RowProps extends Pick<Props, "mark" | "selected" | "onSelect" | "onOpen"> {
  name: string;
  label?: string;
  caption?: string;
}

export function NodeRow({ name, label = name, caption, mark, selected, onSelect, onOpen }: RowProps) {
  return (
    <div class={classes("node-row", selected && "selected")}>
      <button aria-current={selected} title={name} onClick={onSelect}>
        {mark}
        <span>{label}</span>
        <small>{caption}</small>
      </button>
      {onOpen && <OpenButton name={name} onOpen={onOpen} />}
    </div>
  );
}

function OpenButton({ name, expanded, onOpen }: { name: string; expanded?: boolean; onOpen: () => void }) {
  const label = `${expanded ? "Close" : "Open"} ${name}`;
  return (
    <button class="node-open" aria-label={label} title={label} aria-expanded={expanded} onClick={onOpen}>
      <Icon name={expanded === undefined ? "enter" : expanded ? "up" : "down"} />
    </button>
  );
}
