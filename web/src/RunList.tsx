// All stored runs, those that wait for an answer first.

import { useState } from "preact/hooks";
import { Api, type RunListing, type RunStatus } from "./api";
import { clip, cost, date, duration, number } from "./format";
import { linkTo, useLoaded, useTitle } from "./hooks";
import { Alert, Choices, Header, Search } from "./parts/Frame";
import { STATUS_NAMES, StatusBadge } from "./parts/Icon";
import { firstLine } from "./parts/Markdown";

const PAGE = 100;
const REFRESH_MS = 2000;
const STATUSES = [undefined, "waiting", "running", "failed", "stopped", "killed", "completed"] as const;

export function RunList() {
  const [status, setStatus] = useState<RunStatus>();
  const [search, setSearch] = useState("");
  const [limit, setLimit] = useState(PAGE);
  const query = { search, limit: String(limit), ...(status && { status }) };
  const { value, error } = useLoaded(() => new Api().get<RunListing>("runs", query), JSON.stringify(query), REFRESH_MS);
  useTitle("Runs");
  return (
    <>
      <Header>
        <h1 class="grow">Runs</h1>
      </Header>
      <Alert text={error} />
      <main class="runs">
        <div class="bar">
          <Choices
            label="Status"
            options={STATUSES}
            chosen={status}
            onChoose={setStatus}
            render={(it) => (it ? STATUS_NAMES[it] : "All")}
          />
          <Search label="Search by name or id" text={search} onInput={setSearch} />
        </div>
        {value?.runs.length === 0 && (
          <p class="empty">
            {status || search ? (
              "No run matches."
            ) : (
              <>
                There are no runs yet. Start one with <code>conductor run</code>.
              </>
            )}
          </p>
        )}
        {value && value.runs.length > 0 && (
          <table>
            <thead>
              <tr>
                <th>Workflow</th>
                <th>Status</th>
                <th class="wide-only">Step</th>
                <th class="wide-only">Started</th>
                <th class="figure wide-only">Time</th>
                <th class="figure wide-only">Tokens</th>
                <th class="figure">Cost</th>
              </tr>
            </thead>
            <tbody>
              {value.runs.map((run) => (
                <Row key={run.run_id} run={run} />
              ))}
            </tbody>
          </table>
        )}
        {value?.has_more && <button onClick={() => setLimit(limit + PAGE)}>Show more</button>}
      </main>
    </>
  );
}

function Row({ run }: { run: RunListing["runs"][number] }) {
  const { run_id, name, status, step, started_at, ended_at, tokens, cost_usd, waiting } = run;
  const question = status === "waiting" ? waiting[0] : undefined;
  return (
    <tr>
      <td>
        <a href={linkTo({ run: run_id })}>{name}</a> <small>{run_id}</small>
        {question && <small class="asks">{clip(firstLine(question.prompt), 90)}</small>}
      </td>
      <td>
        <StatusBadge status={status} />
      </td>
      <td class="wide-only">{status !== "completed" && (question?.step ?? step)}</td>
      <td class="wide-only">{date(started_at)}</td>
      <td class="figure wide-only">{ended_at && duration((Date.parse(ended_at) - Date.parse(started_at)) / 1000)}</td>
      <td class="figure wide-only">{tokens > 0 && number(tokens)}</td>
      <td class="figure">{cost(cost_usd)}</td>
    </tr>
  );
}
