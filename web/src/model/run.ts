// A run, folded from its events. Every change is kept with the index of its event, so that any moment can be shown
// without folding again.

import type { ConductorEvent } from "./events";
import { edgeKey } from "./outline";

type Events = { [E in ConductorEvent as E["type"]]: E };
export type EventOf<T extends keyof Events> = Events[T];
export type DataOf<T extends keyof Events> = Events[T]["data"];

/** `problem` is a bad result that failed nothing, such as a script's exit code. `retried` is a failure that a retry route took. */
export type Status =
  "pending" | "running" | "waiting" | "completed" | "problem" | "failed" | "retried" | "stopped" | "killed";

/** In seconds. */
const SHORTEST_PAUSE = 0.1;

export interface Spend {
  tokens: number;
  cost: number | null;
}

export function addSpend(total: Spend | undefined, more: Spend): Spend {
  const { tokens = 0, cost = null } = total ?? {};
  return { tokens: tokens + more.tokens, cost: more.cost === null ? cost : (cost ?? 0) + more.cost };
}

/** The index of the last entry that is `at` or before, or -1. */
export function lastUpTo<T>(entries: readonly T[], at: number, position: (entry: T) => number): number {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (position(entries[middle] as T) <= at) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** One execution of a step, a group, a member or an item. The whole run is one too, with no parent. */
export class Round {
  readonly children: Round[] = [];
  /** Indexes of its own events. */
  readonly events: number[] = [];
  readonly changes: { at: number; status: Status }[] = [];
  /** Running totals, with all that ran inside it. */
  readonly spends: (Spend & { at: number })[] = [];
  /** Questions that are open in it, at any depth. */
  questions = 0;
  /** Which retry of its round it is; 0 at first. */
  retry = 0;
  /** The index at which another try took its place. */
  replacedAt = Infinity;
  /** Of a group that is retried, the members or items that the earlier tries finished. */
  carried: Round[] = [];
  /** Of a for_each group. */
  itemCount?: number;
  /** The workflow that it runs, if it is the whole run or a call. */
  workflow?: DataOf<"workflow_started">;
  /** For each route of that workflow, the indexes at which it was taken. */
  routes?: Map<string, number[]>;

  constructor(
    readonly start: number,
    readonly address: string,
    /** The last part of the address. */
    readonly name: string,
    readonly type: string,
    readonly number: number,
    readonly parent?: Round,
    /** The start of an item's value. */
    readonly item?: string | null,
  ) {}

  get status(): Status {
    return this.changes.at(-1)?.status ?? "pending";
  }

  /** Its name under its parent: for an item, the key alone. */
  get label(): string {
    return this.parent?.type === "for_each" ? this.name.slice(this.parent.name.length) : this.name;
  }

  /** The whole run, or the call, in whose workflow it stands. */
  get scope(): Round {
    const { parent } = this;
    return parent?.type === "parallel" || parent?.type === "for_each" ? parent.scope : (parent ?? this);
  }
}

export const isOpen = (status: Status): boolean => status === "running" || status === "waiting";

/** The address of the step that an event is about. */
export function addressOf({ data }: ConductorEvent): string {
  const slot = data.item_key == null ? data.agent_name : `${data.group_name ?? ""}[${data.item_key}]`;
  return data.subworkflow_path?.length ? `${data.subworkflow_path.join("/")}/${slot}` : slot;
}

export class Run {
  readonly events: ConductorEvent[] = [];
  /** The time of each event, in seconds since the start, without the time in which no process worked on the run. */
  readonly clock: number[] = [];
  readonly root = new Round(0, "", "", "workflow", 1);
  readonly rounds = new Map<string, Round[]>();
  /** Large inputs by their digest. Each is in the log once. */
  readonly sharedInputs = new Map<string, unknown>();
  /** The indexes of the warnings. */
  readonly notes: number[] = [];
  /** The silences, on the clock, in which a question was open. */
  readonly pauses: { from: number; to: number }[] = [];
  /** The index of the last answer to a question. */
  lastAnswer?: number;

  add(event: ConductorEvent): void {
    const at = this.events.length;
    const isStart = event.type === "workflow_started" && !event.data.subworkflow_path?.length;
    const previous = this.events[at - 1];
    const gap = previous && !isStart ? Math.max(0, event.timestamp - previous.timestamp) : 0;
    const before = this.clock[at - 1] ?? 0;
    this.clock.push(before + gap);
    if (gap > SHORTEST_PAUSE && this.root.status === "waiting") this.pauses.push({ from: before, to: before + gap });
    this.events.push(event);

    if (event.type === "step_started") this.startStep(event, at);
    const round = this.subjectOf(event);
    round.events.push(at);
    switch (event.type) {
      case "workflow_started":
        round.workflow = event.data;
        for (const [name, digest] of Object.entries(event.data.shared_inputs ?? {})) {
          if (name in event.data.inputs) this.sharedInputs.set(digest, event.data.inputs[name]);
        }
        if (!isStart) break;
        if (isOpen(round.status)) end(round, at, "stopped");
        round.changes.push({ at, status: "running" });
        break;
      case "workflow_completed":
        if (round === this.root) end(round, at, "completed");
        break;
      case "workflow_failed":
        if (round === this.root) end(round, at, event.data.stopped_by_user ? "stopped" : "failed");
        break;
      case "workflow_suspended":
      case "step_suspended":
        round.changes.push({ at, status: "waiting" });
        break;
      case "step_completed":
        // The first release logged no `agent_usage`.
        if (!round.spends.length) spend(round, at, event.data);
        end(round, at, event.data.problem ? "problem" : "completed");
        break;
      case "step_failed":
        end(round, at, "failed");
        break;
      case "step_routed":
        this.route(event, at, event.data.to, event.data.error_kind != null);
        break;
      case "step_retrying":
        round.changes.push({ at, status: "retried" });
        if (round.parent === round.scope) this.route(event, at, round.name, true);
        break;
      case "agent_usage":
        spend(round, at, event.data);
        break;
      case "warning":
      case "budget_exceeded":
      case "checkpoint_save_failed":
        this.notes.push(at);
        break;
      case "for_each_started":
        round.itemCount = event.data.item_count;
        break;
      case "gate_presented":
      case "dialog_started":
      case "iteration_limit_reached":
        wait(round, at, 1);
        break;
      case "gate_resolved":
      case "iteration_limit_resolved":
        this.lastAnswer = at;
        wait(round, at, -1);
        break;
      case "dialog_completed":
        wait(round, at, -1);
        break;
    }
  }

  private latest(address: string): Round | undefined {
    const rounds = this.rounds.get(address);
    // A member that is listed twice runs twice at once.
    const [before, newest] = [rounds?.at(-2), rounds?.at(-1)];
    return before?.status === "running" && newest?.status !== "running" ? before : newest;
  }

  private scopeOf({ data }: ConductorEvent): Round {
    return (data.subworkflow_path?.length ? this.latest(data.subworkflow_path.join("/")) : undefined) ?? this.root;
  }

  private subjectOf(event: ConductorEvent): Round {
    const isAboutWorkflow = /^(workflow_|iteration_limit_|guidance_|budget_)/.test(event.type);
    return (isAboutWorkflow ? undefined : this.latest(addressOf(event))) ?? this.scopeOf(event);
  }

  private startStep(event: EventOf<"step_started">, at: number): void {
    const { agent_name, group_name, item_key, subworkflow_path = [], step_type, round: number, item } = event.data;
    const isInGroup = group_name != null && (item_key != null || group_name !== agent_name);
    const group = isInGroup ? this.latest([...subworkflow_path, group_name].join("/")) : undefined;
    const parent = group ?? this.scopeOf(event);
    const address = addressOf(event);
    const rounds = this.rounds.get(address) ?? [];
    const retry = event.data.retry ?? 0;
    const before = rounds.at(-1);
    const isUnfinished =
      before?.parent === parent && before.number === number && !/running|completed|problem/.test(before.status);
    const unfinished = isUnfinished ? before : undefined;
    // A resume takes up the round that it left, so that a group keeps its finished items.
    let round = unfinished?.retry === retry ? unfinished : undefined;
    if (!round) {
      const name = item_key == null ? agent_name : `${group_name ?? ""}[${item_key}]`;
      round = new Round(at, address, name, step_type, number, parent, item);
      round.retry = retry;
      if (unfinished) replace(unfinished, round);
      parent.children.push(round);
      rounds.push(round);
      this.rounds.set(address, rounds);
    }
    round.changes.push({ at, status: "running" });
  }

  private route(event: ConductorEvent, at: number, to: string, onError: boolean): void {
    const routes = (this.scopeOf(event).routes ??= new Map<string, number[]>());
    const key = edgeKey(event.data.agent_name, to, onError);
    const taken = routes.get(key) ?? [];
    taken.push(at);
    routes.set(key, taken);
  }
}

function replace(earlier: Round, next: Round): void {
  earlier.replacedAt = next.start;
  if (next.type !== "parallel" && next.type !== "for_each") return;
  next.carried = [...earlier.carried, ...earlier.children.filter((it) => /completed|problem/.test(it.status))];
}

/** Ends a round. What is still open inside it was cancelled, which has no event of its own. */
function end(round: Round, at: number, status: Status): void {
  for (const child of round.children) {
    if (isOpen(child.status)) end(child, at, "stopped");
  }
  if (round.questions) wait(round, at, -round.questions);
  round.changes.push({ at, status });
}

function wait(inner: Round, at: number, change: number): void {
  // A resumed dialog completes without having started in this process.
  if (inner.questions + change < 0) return;
  for (let round: Round | undefined = inner; round; round = round.parent) {
    round.questions += change;
    const status = round.questions > 0 ? "waiting" : "running";
    if (isOpen(round.status) && round.status !== status) round.changes.push({ at, status });
  }
}

function spend(inner: Round, at: number, usage: DataOf<"agent_usage" | "step_completed">): void {
  const used = { tokens: usage.input_tokens + usage.output_tokens, cost: usage.cost_usd };
  if (!used.tokens && used.cost === null) return;
  for (let round: Round | undefined = inner; round; round = round.parent) {
    round.spends.push({ at, ...addSpend(round.spends.at(-1), used) });
  }
}

/** The data of the last event of a type. */
export function last<T extends ConductorEvent["type"]>(events: ConductorEvent[], type: T): DataOf<T> | undefined {
  return events.findLast((event) => event.type === type)?.data;
}
