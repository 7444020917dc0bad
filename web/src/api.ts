// The server's HTTP interface.

import { parseJson } from "./json";
import type { ConductorEvent, DiagnosticInfo, OpenQuestion } from "./model/events";
import type { Outline } from "./model/outline";

export type RunStatus = "running" | "waiting" | "completed" | "failed" | "stopped" | "killed";

/** Which command serves the page. */
export type View = "run" | "replay" | "runs" | "workflow";

export interface Question extends OpenQuestion {
  /** The same over reloads and resumes, and new for each round. */
  prompt_id: string;
}

/** The address of the step that asks. */
export const stepOf = ({ step, kind }: OpenQuestion): string =>
  /gate|review|elicitation/.test(kind) ? step : step.replace(/:[^:/\]]*$/, "");

export interface RunSummary {
  run_id: string;
  name: string;
  workflow: string | null;
  status: RunStatus;
  step: string | null;
  started_at: string;
  ended_at: string | null;
  tokens: number;
  cost_usd: number | null;
}

export interface RunState extends RunSummary {
  questions: Question[];
  can: Record<"answer" | "guide" | "stop" | "resume", boolean>;
}

export interface RunListing {
  runs: (RunSummary & { waiting: OpenQuestion[] })[];
  has_more: boolean;
}

export interface Finding {
  level: "error" | "warning";
  message: string;
  diagnostic: DiagnosticInfo;
  /** The index of the workflow that holds it. */
  workflow: number;
  route: string[];
}

export interface CheckedWorkflow {
  file: string;
  /** The root first. There is none if the file could not be read as a workflow. */
  workflows: Outline[];
  findings: Finding[];
}

export interface Batch {
  offset: number;
  events: ConductorEvent[];
  run?: RunState | null;
  caught_up: boolean;
}

/** The server answered, and said no. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const RECONNECT_MS = 500;
const token = new URLSearchParams(location.search).get("token") ?? "";

export class Api {
  /** `run` is needed only where one server has many runs. */
  constructor(private readonly run?: string) {}

  async get<T>(path: string, query: Record<string, string> = {}): Promise<T> {
    return (await (await this.send(path, query)).json()) as T;
  }

  async post(path: string, body: object = {}): Promise<void> {
    await this.send(path, {}, { method: "POST", body: JSON.stringify(body) });
  }

  async download(path: string, name: string): Promise<void> {
    const href = URL.createObjectURL(await (await this.send(path, {})).blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  }

  /** Reads the run's events until `signal` aborts. After a lost connection it goes on where it was. */
  async follow(onBatch: (batch: Batch) => void, onLoss: (error: unknown) => void, signal: AbortSignal): Promise<void> {
    let offset = 0;
    while (!signal.aborted) {
      try {
        for await (const line of lines(await this.send("events", { offset: String(offset) }, { signal }))) {
          const batch = parseJson(line) as Batch;
          offset = batch.offset;
          onBatch(batch);
        }
        onLoss(new TypeError("the stream ended"));
      } catch (error) {
        onLoss(error);
      }
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
    }
  }

  private async send(path: string, query: Record<string, string>, init: RequestInit = {}): Promise<Response> {
    const search = new URLSearchParams(this.run === undefined ? query : { ...query, run: this.run });
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    const response = await fetch(`/api/${path}?${search.toString()}`, { ...init, headers });
    if (response.ok) return response;
    const body = (await response.json().catch(() => ({}))) as { error?: string };
    throw new Refusal(response.status, body.error ?? response.statusText);
  }
}

async function* lines(response: Response): AsyncGenerator<string> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const parts = chunk.value.split("\n");
    parts[0] = partial + (parts[0] ?? "");
    partial = parts.pop() ?? "";
    yield* parts.filter(Boolean);
  }
}

export function explain(error: unknown): string {
  return error instanceof Refusal ? error.message : "The server cannot be reached.";
}
