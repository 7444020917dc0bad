// State that outlives a reload, and the state of requests.

import { useEffect, useState } from "preact/hooks";
import { explain } from "./api";

/** What is on show. It is kept in the address, so that a reload, a link and the Back button all work. */
export type Place = Partial<Record<"run" | "step" | "round" | "in" | "finding", string>>;

function currentPlace(): Place {
  // microsoft/conductor links to a step with `?agent=NAME&subworkflow=A/B`.
  const query = new URLSearchParams(location.search);
  const [agent, call] = [query.get("agent"), query.get("subworkflow")];
  if (agent && !location.hash) return call ? { step: `${call}/${agent}`, in: call } : { step: agent };
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function linkTo(place: Place): string {
  const entries = Object.entries(place).filter(([, value]) => value);
  return `#${new URLSearchParams(entries).toString() || "top"}`;
}

export function go(change: Place): void {
  const { run, step, round, in: scope, finding } = { ...currentPlace(), ...change };
  location.hash = linkTo({ run, in: scope, step, round, finding });
}

export function usePlace(): Place {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => {
    const update = () => setPlace(currentPlace());
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return place;
}

/** Text that this tab keeps over a reload. `key` must not change while the component lives. */
export function useDraft(key: string, initial = ""): [string, (text: string) => void] {
  const [text, setText] = useState(() => sessionStorage.getItem(key) ?? initial);
  const update = (next: string) => {
    setText(next);
    if (next) sessionStorage.setItem(key, next);
    else sessionStorage.removeItem(key);
  };
  return [text, update];
}

export interface Action {
  busy: boolean;
  error?: string;
  run: (work: () => Promise<void>) => void;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  const run = (work: () => Promise<void>) => {
    if (state.busy) return;
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error: unknown) => setState({ busy: false, error: explain(error) }),
    );
  };
  return { ...state, run };
}

/** Loads when `key` changes, and again every `everyMs` while the tab is visible. A failure keeps the last value. */
export function useLoaded<T>(load: () => Promise<T>, key: string, everyMs?: number): { value?: T; error?: string } {
  const [state, setState] = useState<{ value?: T; error?: string }>({});
  useEffect(() => {
    let [active, timer, last] = [true, 0, ""];
    const refresh = async () => {
      try {
        if (!last || !document.hidden) {
          const value = await load();
          const text = JSON.stringify(value);
          if (active && text !== last) setState({ value });
          last = text;
        }
      } catch (error) {
        last = "";
        if (active) setState(({ value }) => ({ value, error: explain(error) }));
      }
      if (active && everyMs) timer = window.setTimeout(() => void refresh(), everyMs);
    };
    void refresh();
    return () => {
      active = false;
      clearTimeout(timer);
    };
  }, [key]);
  return state;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · conductor`;
  }, [title]);
}

/** A set of keys, and the function that adds or removes one. */
export function useToggles<T>(): [ReadonlySet<T>, (key: T) => void] {
  const [keys, setKeys] = useState<ReadonlySet<T>>(new Set());
  const toggle = (key: T) => {
    const next = new Set(keys);
    if (!next.delete(key)) next.add(key);
    setKeys(next);
  };
  return [keys, toggle];
}
