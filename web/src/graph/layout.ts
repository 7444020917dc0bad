// Where a workflow's steps and routes are drawn.

import { Graph, layout, type EdgeLabel, type GraphLabel, type NodeLabel, type Point } from "@dagrejs/dagre";
import { clip, condition } from "../format";
import type { RouteInfo } from "../model/events";
import { edgeKey, END, START, type Outline, type Step } from "../model/outline";
import { jumpsAmong } from "./jumps";

export const NODE = { width: 216, height: 54, row: 28 };
const TERMINAL = { width: 64, height: 26 };
const LABEL = { characters: 26, characterWidth: 6.7, height: 20 };
/** Past this many steps the best ranking takes seconds. */
const LARGE = 100;

export interface Box {
  left: number;
  top: number;
  width: number;
  height: number;
}

export interface Edge {
  from: string;
  to: string;
  onError: boolean;
  path: string;
  /** The conditions in full, and as they are drawn. */
  title: string;
  label: string;
  middle: Point;
}

type Route = Omit<Edge, "path" | "middle">;

export interface Layout {
  width: number;
  height: number;
  /** Each is a step, or a sign: the start, an end, or the name of a step that is far away. */
  nodes: { name: string; step?: Step; sign?: string; box: Box }[];
  edges: Edge[];
}

/** `rows` gives the number of rows that an open group shows. */
export function layOut(outline: Outline, rows: ReadonlyMap<string, number>): Layout {
  const steps = drawnSteps(outline);
  const routes = drawnRoutes(outline, steps);
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  const ranker = steps.size > LARGE ? "tight-tree" : "network-simplex";
  graph.setGraph({ nodesep: 24, edgesep: 20, ranksep: 44, marginx: 20, marginy: 20, ranker });
  // Cycles are broken in the order of the nodes, so with the start first it is the routes back that point up.
  graph.setNode(nodeId(START), { ...TERMINAL });
  for (const name of steps.keys()) {
    const count = rows.get(name) ?? 0;
    graph.setNode(nodeId(name), { width: NODE.width, height: NODE.height + (count && count * NODE.row + 8) });
  }
  // A route to the end, or one that is too long, leads to a sign of its own, which spares many long lines.
  const jumps = jumpsAmong(routes.filter(({ to }) => to !== END));
  const signs = new Map([[START, "start"]]);
  const targetOf = (route: Route) =>
    route.to === END || jumps.has(route) ? edgeKey(route.from, route.to, route.onError) : route.to;
  for (const route of routes.filter((it) => targetOf(it) !== it.to)) {
    const sign = route.to === END ? "end" : `→ ${clip(route.to, LABEL.characters)}`;
    const width = Math.max(TERMINAL.width, sign.length * LABEL.characterWidth + 24);
    signs.set(targetOf(route), sign);
    graph.setNode(nodeId(targetOf(route)), { ...TERMINAL, width });
  }
  for (const route of routes) {
    const { from, label } = route;
    const width = label ? label.length * LABEL.characterWidth + 34 : 0;
    graph.setEdge(
      nodeId(from),
      nodeId(targetOf(route)),
      { width, height: label ? LABEL.height : 0, labelpos: "c" },
      edgeName(route),
    );
  }
  layout(graph);

  const boxOf = (name: string): Box => {
    const { x = 0, y = 0, width, height } = graph.node(nodeId(name));
    return { left: x - width / 2, top: y - height / 2, width, height };
  };
  const names = [...steps.keys(), ...signs.keys()];
  const nodes = names.map((name) => ({ name, step: steps.get(name), sign: signs.get(name), box: boxOf(name) }));
  const edges = routes.map((route) => {
    const { points = [], x, y } = graph.edge(nodeId(route.from), nodeId(targetOf(route)), edgeName(route));
    const middle = x === undefined || y === undefined ? (points[points.length >> 1] ?? { x: 0, y: 0 }) : { x, y };
    const [from, to] = [boxOf(route.from), boxOf(targetOf(route))];
    return {
      ...route,
      middle,
      path: route.from === route.to ? loop(from, middle) : curve(from, points.slice(1, -1), to),
    };
  });
  // The order of the nodes is the order of the Tab key.
  nodes.sort((a, b) => a.box.top - b.box.top || a.box.left - b.box.left);
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, nodes, edges };
}

/** The library keeps nodes in plain objects, where a step named `constructor` would already exist. */
const nodeId = (name: string) => `step ${name}`;

const edgeName = ({ onError }: Route) => (onError ? "error" : "success");

/** A member is drawn in its group, and on its own only if a route leads to it. */
function drawnSteps({ steps, routes, entry }: Outline): Map<string, Step> {
  const members = new Set(steps.flatMap((step) => step.members));
  const targets = new Set([entry, ...routes.filter((route) => !route.retry).map((route) => route.to)]);
  return new Map(steps.filter(({ name }) => targets.has(name) || !members.has(name)).map((step) => [step.name, step]));
}

/** One edge for the success routes between two steps, and one for their error routes, with all their conditions. */
function drawnRoutes({ routes, entry }: Outline, steps: Map<string, Step>): Route[] {
  const successes = routes.filter((route) => !route.on_error);
  const sources = new Set(successes.map((route) => route.from));
  const branching = new Set(successes.filter((route) => route.when).map((route) => route.from));
  const ends = [...steps.values()].filter(({ name, type }) => !sources.has(name) && type !== "terminate");
  const all: RouteInfo[] = [
    { from: START, to: entry ?? "", when: null },
    ...routes,
    ...ends.map(({ name }) => ({ from: name, to: END, when: null })),
  ];
  const edges = new Map<string, Route>();
  for (const route of all) {
    const { from, to } = route;
    if (!(from === START || steps.has(from)) || !(to === END || steps.has(to))) continue;
    const onError = Boolean(route.on_error);
    const key = edgeKey(from, to, onError);
    const text = describe(route) || (branching.has(from) ? "otherwise" : "");
    const title = [edges.get(key)?.title, text].filter(Boolean).join(" | ");
    edges.set(key, { from, to, onError, title, label: clip(title.replace(/\s+/g, " "), LABEL.characters) });
  }
  return [...edges.values()];
}

function describe({ when, on_error: kinds, retry }: RouteInfo): string {
  if (!kinds) return condition(when ?? "");
  const words = [retry && `retry ≤${retry}`, `on ${kinds.join(", ") || "any error"}`, when && `if ${condition(when)}`];
  return words.filter(Boolean).join(" ");
}

/** A smooth line through `bends` that leaves and meets its boxes at right angles. */
function curve(from: Box, bends: Point[], to: Box): string {
  const isDown = to.top > from.top;
  const port = (box: Box, toward: Point | undefined, atBottom: boolean): Point => {
    const centre = box.left + box.width / 2;
    const reach = box.width / 2 - 24;
    const offset = Math.max(-reach, Math.min(reach, (toward?.x ?? centre) - centre));
    return { x: centre + offset, y: box.top + (atBottom ? box.height : 0) };
  };
  let last = port(from, bends[0], isDown);
  let path = `M${last.x},${last.y}`;
  const target = port(to, bends.at(-1), !isDown);
  const shaft = { x: target.x, y: target.y + (isDown ? -7 : 7) };
  // A bend that is nearly level with the end would make a sharp corner.
  const clear = bends.filter(({ y }) => Math.abs(y - target.y) > 24 && Math.abs(y - last.y) > 24);
  for (const point of [...clear, shaft]) {
    const middle = (last.y + point.y) / 2;
    path += `C${last.x},${middle} ${point.x},${middle} ${point.x},${point.y}`;
    last = point;
  }
  return `${path}L${target.x},${target.y}`;
}

function loop({ left, top, width }: Box, middle: Point): string {
  const [x, y] = [left + width, top + NODE.height / 2];
  const far = Math.max(middle.x, x + 24) + 12;
  return `M${x},${y - 16}C${far},${y - 26} ${far},${y + 26} ${x},${y + 16}`;
}
