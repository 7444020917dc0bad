import type { Status } from "../model/run";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";

const PATHS = {
  agent: "M7 2.5l1.3 3.7L12 7.5 8.3 8.8 7 12.5 5.7 8.8 2 7.5l3.7-1.3zM12.5 11v3M11 12.5h3",
  script: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  set: "M3.5 6h9M3.5 10h9",
  wait: `${RING}M8 4.5V8l2.3 1.5`,
  human_gate: "M8 2.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 0 0 0-5M3 13.5c.4-4.7 9.6-4.7 10 0",
  questions: "M2.5 3h11v8H7l-3 2.5V11H2.5zM5.5 6h5M5.5 8.3h3",
  workflow: "M2.5 2.5h5v4h-5zM8.5 9.5h5v4h-5zM5 6.5v5h3.5",
  mcp: "M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14",
  terminate: "M4 14V2.5h8L10.5 5.5 12 8.5H4",
  parallel: "M4 3v10M8 3v10M12 3v10",
  for_each: "M8 2.5l6 3-6 3-6-3zM2 8.3l6 3 6-3M2 11l6 3 6-3",
  pending: RING,
  running: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25",
  waiting: `${RING}M6.5 5.8v4.4M9.5 5.8v4.4`,
  completed: `${RING}M5.3 8.2l1.9 1.9 3.5-4`,
  problem: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  failed: `${RING}M5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4`,
  retried: "M13.5 8a5.5 5.5 0 1 1-1.9-4.2M12.3 1.5v3h-3",
  stopped: `${RING}M6.2 6.2h3.6v3.6H6.2z`,
  killed: `${RING}M3.7 12.3l8.6-8.6`,
  chevron: "M6 4l4 4-4 4",
  down: "M4 6l4 4 4-4",
  up: "M4 10l4-4 4 4",
  enter: "M3 8h10M9 4l4 4-4 4",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  close: "M4 4l8 8M12 4l-8 8",
  play: "M4.5 2.8v10.4L13 8z",
  pause: "M5.5 3v10M10.5 3v10",
  stop: "M4 4h8v8H4z",
  download: "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  check: "M3 8.5l3.3 3.3L13 4.5",
  theme: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7z",
  logo: "M8 5v2.5L4.7 11M8 7.5l3.3 3.5M8 2.2a1.4 1.4 0 1 0 .01 0M4 10.7a1.4 1.4 0 1 0 .01 0M12 10.7a1.4 1.4 0 1 0 .01 0",
};

type Name = keyof typeof PATHS;

export const typeIcon = (type: string): Name => (Object.hasOwn(PATHS, type) ? (type as Name) : "set");

export function Icon({ name }: { name: Name }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export const STATUS_NAMES: Record<Status, string> = {
  pending: "Not run",
  running: "Running",
  waiting: "Waiting",
  completed: "Completed",
  problem: "Had a problem",
  failed: "Failed",
  retried: "Retried",
  stopped: "Stopped",
  killed: "Killed",
};

export function StatusIcon({ status, label = STATUS_NAMES[status] }: { status: Status; label?: string }) {
  return (
    <span class={`status ${status}`} role="img" aria-label={label} title={label}>
      <Icon name={status} />
    </span>
  );
}

export function StatusBadge({ status, label = STATUS_NAMES[status] }: { status: Status; label?: string }) {
  return (
    <span class={`status badge ${status}`}>
      <Icon name={status} />
      {label}
    </span>
  );
}
