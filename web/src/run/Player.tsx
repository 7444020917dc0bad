// The slider through a run's time.

import { useEffect, useState } from "preact/hooks";
import { duration, number } from "../format";
import { lastUpTo, type Run } from "../model/run";
import { Icon } from "../parts/Icon";

/** A moment before the end: an event's index, and a time from that event up to the next. */
export interface Cursor {
  at: number;
  time: number;
}

const SPEEDS = [0.25, 1, 2, 5, 20, 100];
const FRAME_MS = 50;
/** Playing cuts a longer silence, such as a wait for a person, to this. */
const LONGEST_PAUSE_SECONDS = 3;

export function Player({ run, cursor, onMove }: { run: Run; cursor?: Cursor; onMove: (cursor?: Cursor) => void }) {
  const [playing, setPlaying] = useState(false);
  const [speed, setSpeed] = useState(1);
  const last = run.events.length - 1;
  const timeOf = (at: number) => run.clock[at] ?? 0;
  const { at, time } = cursor ?? { at: last, time: timeOf(last) };
  const move = (next: number, nextTime = timeOf(next)) =>
    onMove(next < last ? { at: next, time: nextTime } : undefined);

  useEffect(() => {
    if (!cursor) setPlaying(false);
    if (!playing || !cursor) return;
    const timer = setTimeout(() => {
      const next = Math.max(time + (speed * FRAME_MS) / 1000, timeOf(at + 1) - LONGEST_PAUSE_SECONDS * speed);
      move(
        lastUpTo(run.clock, next, (it) => it),
        next,
      );
    }, FRAME_MS);
    return () => clearTimeout(timer);
  }, [playing, cursor, speed]);

  return (
    <footer class="player">
      <button
        class="quiet"
        aria-label={playing ? "Pause" : "Play"}
        onClick={() => {
          if (!cursor) move(0);
          setPlaying(!playing);
        }}
      >
        <Icon name={playing ? "pause" : "play"} />
      </button>
      <input
        type="range"
        aria-label="Time"
        aria-valuetext={`${duration(time)}, event ${at + 1} of ${last + 1}`}
        style={{ "--played": `${(100 * at) / Math.max(last, 1)}%` }}
        max={last}
        value={at}
        onInput={(event) => move(event.currentTarget.valueAsNumber)}
      />
      <small>
        {duration(time)} / {duration(timeOf(last))}
      </small>
      <small class="wide-only">
        event {number(at + 1)} of {number(last + 1)}
      </small>
      <select aria-label="Speed" value={speed} onChange={(event) => setSpeed(Number(event.currentTarget.value))}>
        {SPEEDS.map((it) => (
          <option value={it}>{it}×</option>
        ))}
      </select>
    </footer>
  );
}
