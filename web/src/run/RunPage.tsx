// One run, live or finished: its graph, its timeline, and the details of a step.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Api, type View } from "../api";
import { cost, duration, number } from "../format";
import { useTitle, type Place } from "../hooks";
import { Moment } from "../model/moment";
import { isOpen, type Status } from "../model/run";
import { Alert, Boundary, Header } from "../parts/Frame";
import { STATUS_NAMES, StatusBadge } from "../parts/Icon";
import { OpenFile } from "../parts/Markdown";
import { Workspace } from "../parts/Workspace";
import { Activity } from "./Activity";
import { Controls } from "./Controls";
import { FileViewer } from "./FileViewer";
import { Overview } from "./Overview";
import { Player, type Cursor } from "./Player";
import { Questions } from "./Questions";
import { RunGraph } from "./RunGraph";
import { selectionAt } from "./select";
import { StepPanel } from "./StepPanel";
import { useRun, type Followed } from "./useRun";

const TICK_MS = 500;

export function RunPage({ view, place }: { view: View; place: Place }) {
  const api = useMemo(() => new Api(view === "runs" ? place.run : undefined), []);
  const followed = useRun(api);
  const { run, state, backlog, problem } = followed;
  const [cursor, setCursor] = useState<Cursor>();
  const [file, setFile] = useState<string>();
  const present = usePresent(followed);
  const moment = cursor ? new Moment(run, cursor.at, cursor.time) : present;
  const status: Status = (cursor ? undefined : state?.status) ?? moment.status(run.root);
  const name = run.root.workflow?.name ?? state?.name ?? "Run";
  const selection = selectionAt(place, moment);
  const { tokens, cost: dollars } = moment.spend(run.root);
  const questions = state?.questions ?? [];
  // On a narrow screen the details lie below the graph.
  const details = useRef<HTMLElement>(null);
  useEffect(() => {
    if (place.step) details.current?.firstElementChild?.scrollIntoView({ block: "center" });
  }, [place.step]);
  useTitle(`${STATUS_NAMES[status]}: ${name}`);

  return (
    <OpenFile.Provider value={state ? setFile : undefined}>
      <Header home={view === "runs"}>
        <h1>{name}</h1>
        <span role="status">{backlog === undefined ? "Loading…" : <StatusBadge status={status} />}</span>
        <dl class="totals">
          {Object.entries({
            Time: duration(moment.elapsed(run.root)),
            Tokens: tokens > 0 && number(tokens),
            Cost: cost(dollars),
          }).map(
            ([term, value]) =>
              value && (
                <div>
                  <dt>{term}</dt>
                  <dd>{value}</dd>
                </div>
              ),
          )}
        </dl>
        {backlog !== undefined && <Controls api={api} state={state} name={name} />}
      </Header>
      <Alert text={problem} />
      <Workspace busy={backlog === undefined}>
        <Questions api={api} view={view} followed={followed} moment={present} step={place.step} />
        <button class="skip" onClick={() => details.current?.focus()}>
          Skip to the details
        </button>
        <Boundary>
          <RunGraph moment={moment} scope={selection.scope} step={place.step} questions={cursor ? [] : questions} />
        </Boundary>
        <Boundary>
          <Activity moment={moment} selection={selection} />
        </Boundary>
        <section class="pane details" aria-label="Details" ref={details} tabIndex={-1}>
          <Boundary key={`${place.step ?? ""} ${selection.round?.start ?? ""}`}>
            {place.step ? (
              <StepPanel moment={moment} address={place.step} round={selection.round} />
            ) : (
              <Overview moment={moment} state={state} />
            )}
          </Boundary>
        </section>
      </Workspace>
      {backlog !== undefined && (view === "replay" || cursor || !isOpen(status)) && (
        <Player run={run} cursor={cursor} onMove={setCursor} />
      )}
      {file !== undefined && <FileViewer key={file} api={api} path={file} onClose={() => setFile(undefined)} />}
    </OpenFile.Provider>
  );
}

/** The run as it stands now. Its time goes on between events for as long as a process works on it. */
function usePresent({ run, state, backlog, problem }: Followed): Moment {
  const [, setTick] = useState(0);
  const isLoaded = backlog !== undefined;
  const isLive = isLoaded && !problem && state !== null && !state.ended_at && isOpen(state.status);
  useEffect(() => {
    const timer = isLive ? setInterval(() => setTick(Date.now()), TICK_MS) : undefined;
    return () => clearInterval(timer);
  }, [isLive]);
  const at = run.events.length - 1;
  const sinceLast = isLive ? Math.max(0, Date.now() / 1000 - (run.events[at]?.timestamp ?? Infinity)) : 0;
  const status = state?.status ?? (run.root.status === "running" ? "killed" : undefined);
  const fate = isLoaded && (status === "killed" || status === "stopped") ? status : undefined;
  return new Moment(run, at, (run.clock[at] ?? 0) + sinceLast, fate);
}
