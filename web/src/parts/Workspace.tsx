// The grid of panes, with dividers that can be dragged. `frame.css` says which dividers a layout has.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

/** No pane gets less than this percentage. */
const SMALLEST = 15;
const KEY_STEPS: Record<string, number> = { ArrowLeft: -3, ArrowUp: -3, ArrowRight: 3, ArrowDown: 3 };

export function Workspace({ busy, children }: { busy?: boolean; children: ComponentChildren }) {
  const [graphRight, setGraphRight] = useState(34);
  const [graphBottom, setGraphBottom] = useState(68);
  const [detailsLeft, setDetailsLeft] = useState(66);
  const right = Math.min(graphRight, detailsLeft - SMALLEST);
  const style = {
    "--graph-right": `${right}%`,
    "--graph-bottom": `${graphBottom}%`,
    "--details-left": `${detailsLeft}%`,
  };
  return (
    <main class="workspace" aria-busy={busy} style={style}>
      {children}
      <Divider name="graph-right" label="Width of the graph" at={right} onMove={setGraphRight} />
      <Divider name="graph-bottom" label="Height of the graph" at={graphBottom} onMove={setGraphBottom} horizontal />
      <Divider name="details-left" label="Width of the details" at={detailsLeft} onMove={setDetailsLeft} />
    </main>
  );
}

interface DividerProps {
  name: string;
  label: string;
  /** In percent of the workspace. */
  at: number;
  onMove: (at: number) => void;
  horizontal?: boolean;
}

function Divider({ name, label, at, onMove, horizontal }: DividerProps) {
  const move = (to: number) => onMove(Math.min(100 - SMALLEST, Math.max(SMALLEST, to)));
  return (
    <div
      class={`divider ${name}`}
      role="separator"
      tabIndex={0}
      aria-label={label}
      aria-orientation={horizontal ? "horizontal" : "vertical"}
      aria-valuenow={Math.round(at)}
      onKeyDown={({ key }) => move(at + (KEY_STEPS[key] ?? 0))}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={({ currentTarget: divider, pointerId, clientX, clientY }) => {
        const box = divider.parentElement?.getBoundingClientRect();
        if (!box || !divider.hasPointerCapture(pointerId)) return;
        move(100 * (horizontal ? (clientY - box.top) / box.height : (clientX - box.left) / box.width));
      }}
    />
  );
}
