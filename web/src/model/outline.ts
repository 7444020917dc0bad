// A workflow's steps and routes, whether they come from a run or from the checker.

import type { RouteInfo } from "./events";
import type { DataOf } from "./run";

export const START = "$start";
export const END = "$end";

export interface Step {
  name: string;
  type: string;
  /** The model, the tool, the called workflow or the source of the items. */
  detail?: string | null;
  /** Of a parallel group. */
  members: string[];
  /** From the checker only: the index of the workflow that it calls, its lines, and the indexes of its findings. */
  callee?: number | null;
  lines?: [number, number] | null;
  findings?: number[];
}

export interface Outline {
  name: string;
  entry: string | null;
  source: string;
  /** From the checker only. */
  file?: string;
  steps: Step[];
  routes: RouteInfo[];
}

export function outlineOf(started: DataOf<"workflow_started">): Outline {
  const steps: Step[] = [
    ...started.agents.map(({ name, type, model, subworkflow }) => ({
      name,
      type,
      detail: subworkflow?.name ?? model,
      members: [],
    })),
    ...started.parallel_groups.map(({ name, agents }) => ({ name, type: "parallel", members: [...new Set(agents)] })),
    ...started.for_each_groups.map(({ name, source }) => ({ name, type: "for_each", detail: source, members: [] })),
  ];
  const { name, entry_point: entry, yaml_source: source, routes } = started;
  return { name, entry, source: source ?? "", steps, routes };
}

/** An error route and a success route between the same steps are two edges. A retry leads to its own step. */
export const edgeKey = (from: string, to: string, onError = false): string => `${from}\n${to}${onError ? "\n!" : ""}`;
