import { useEffect, useState } from "preact/hooks";
import { Refusal, type Api, type Batch, type RunState } from "../api";
import { Run } from "../model/run";

/** While a long log loads, rendering after every batch would slow it down. */
const LOADING_RENDER_MS = 2000;

export interface Followed {
  run: Run;
  /** Null for a bare log. */
  state: RunState | null;
  /** The number of events at the time that the page first caught up. */
  backlog?: number;
  /** Why the stream is broken, if it is. */
  problem?: string;
}

/** Follows a run, and renders again as its events arrive. */
export function useRun(api: Api): Followed {
  const [followed, setFollowed] = useState<Followed>(() => ({ run: new Run(), state: null }));
  useEffect(() => {
    const stop = new AbortController();
    const latest = { ...followed };
    let rendered = performance.now();
    const onBatch = ({ events, run, caught_up }: Batch) => {
      for (const event of events) latest.run.add(event);
      if (run !== undefined) latest.state = run;
      if (caught_up) latest.backlog ??= latest.run.events.length;
      latest.problem = undefined;
      if (!caught_up && performance.now() - rendered < LOADING_RENDER_MS) return;
      rendered = performance.now();
      setFollowed({ ...latest });
    };
    const onLoss = (error: unknown) => {
      const problem = error instanceof Refusal ? error.message : "The connection is lost. Trying again…";
      if (problem !== latest.problem) setFollowed({ ...Object.assign(latest, { problem }) });
    };
    void api.follow(onBatch, onLoss, stop.signal);
    return () => stop.abort();
  }, [api]);
  return followed;
}
