// A run as it stood after one of its events.

import type { ConductorEvent } from "./events";
import { edgeKey } from "./outline";
import { isOpen, lastUpTo, type Round, type Run, type Spend, type Status } from "./run";

export type Tally = Partial<Record<Status, number>>;

export class Moment {
  constructor(
    readonly run: Run,
    /** The index of the last event that has happened. */
    readonly at: number,
    /** On the run's clock. In a live run it goes on between events. */
    readonly time: number,
    /** What became of the rounds that the log leaves open, if the run is known to be over. */
    private readonly fate?: "killed" | "stopped",
  ) {}

  status(round: Round | undefined): Status {
    const status = (round && this.lastChange(round)?.status) ?? "pending";
    return this.fate && isOpen(status) ? this.fate : status;
  }

  start(round: Round): number {
    return this.run.clock[round.start] ?? 0;
  }

  elapsed(round: Round): number {
    const change = this.lastChange(round);
    const end = change && !isOpen(change.status) ? this.run.clock[change.at] : undefined;
    return (end ?? this.time) - this.start(round);
  }

  spend(round: Round): Spend {
    return round.spends[lastUpTo(round.spends, this.at, (it) => it.at)] ?? { tokens: 0, cost: null };
  }

  rounds(address: string): Round[] {
    return this.begun(this.run.rounds.get(address) ?? []);
  }

  children(round: Round): Round[] {
    return this.begun(round.children);
  }

  /** The last try of each member or item of a group, or of each step of a call. */
  parts(round: Round): Round[] {
    return [...round.carried, ...this.children(round).filter((it) => it.replacedAt > this.at)];
  }

  events(round: Round): ConductorEvent[] {
    return round.events.filter((at) => at <= this.at).flatMap((at) => this.run.events[at] ?? []);
  }

  timesTaken(scope: Round, from: string, to: string, onError: boolean): number {
    return lastUpTo(scope.routes?.get(edgeKey(from, to, onError)) ?? [], this.at, (at) => at) + 1;
  }

  /** How many of a group's members or items are in each state. */
  tally(group: Round): Tally {
    const tally: Tally = {};
    for (const child of this.parts(group)) {
      const status = this.status(child);
      tally[status] = (tally[status] ?? 0) + 1;
    }
    return tally;
  }

  private begun(rounds: Round[]): Round[] {
    return rounds.slice(0, lastUpTo(rounds, this.at, (it) => it.start) + 1);
  }

  private lastChange(round: Round) {
    return round.changes[lastUpTo(round.changes, this.at, (it) => it.at)];
  }
}
