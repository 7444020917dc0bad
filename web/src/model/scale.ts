// The timeline's axis. A wait for a person can last days, and would leave no room for the work.

import type { Moment } from "./moment";
import { lastUpTo } from "./run";

/** The most of the axis that such waits take together. */
const WAITING_SHARE = 0.15;

/** Gives the place of a time on the axis, from 0 to 1. */
export function timeScale({ run, time }: Moment, span: number): (seconds: number) => number {
  const last = run.clock.at(-1) ?? 0;
  const pauses = run.root.status === "waiting" && time > last ? [...run.pauses, { from: last, to: time }] : run.pauses;
  let total = 0;
  const paused = pauses.map(({ from, to }) => ({ from, to, before: (total += to - from) - (to - from) }));
  const work = Math.max(span - total, 0.001);
  const shrink = Math.max(0, 1 - (work * WAITING_SHARE) / (1 - WAITING_SHARE) / total);
  return (seconds) => {
    const pause = paused[lastUpTo(paused, seconds, (it) => it.from)];
    const waited = pause ? pause.before + Math.min(seconds, pause.to) - pause.from : 0;
    return (seconds - waited * shrink) / (span - total * shrink);
  };
}
