// The details of a whole run.

import type { RunState } from "../api";
import { date } from "../format";
import type { Moment } from "../model/moment";
import { addressOf, last, type Round } from "../model/run";
import { Diagnostic } from "../parts/Diagnostic";
import { Facts, ValueSection } from "../parts/Value";
import { InProgress } from "./InProgress";
import { Notes } from "./Notes";
import { select } from "./select";
import { Spending } from "./Spending";

export function Overview({ moment, state }: { moment: Moment; state: RunState | null }) {
  const { root, events: all, notes } = moment.run;
  const events = moment.events(root);
  const status = moment.status(root);
  const failure = status === "failed" ? last(events, "workflow_failed") : undefined;
  const result = status === "completed" ? last(events, "workflow_completed") : undefined;
  const culprit = failure && innermostFailure(moment, root);
  const shownNotes = notes.filter((at) => at <= moment.at).flatMap((at) => all[at] ?? []);
  const guidance = new Set(events.flatMap((it) => (it.type === "guidance_applied" ? it.data.text : [])));
  return (
    <>
      <div class="bar">
        <h2>Run</h2>
        <small>Choose a step to see its details</small>
      </div>
      <div class="content" tabIndex={0}>
        {failure && <Diagnostic level="error" message={failure.message} diagnostic={failure.diagnostic} />}
        {culprit && (
          <button class="link" onClick={() => select(moment, culprit)}>
            Show the step that failed: {culprit.address}
          </button>
        )}
        {status === "killed" && <p class="note warning">The events stop here, and no end was recorded.</p>}
        <InProgress moment={moment} />
        <ValueSection title="Result" value={(result ?? failure)?.output} />
        <ValueSection title="Inputs" value={inputsOf(moment, root)} />
        <ValueSection title="Guidance" value={[...guidance].join("\n\n")} />
        <Notes events={shownNotes} subject={addressOf} />
        <Spending moment={moment} />
        <Facts
          of={{
            Run: state?.run_id ?? root.workflow?.run_id,
            Started: all[0] && date(all[0].timestamp * 1000),
            Workflow: state?.workflow,
            "Ended by": (result ?? failure)?.terminated_by,
            Reason: result?.termination_reason,
          }}
        />
        <ValueSection title="Metadata" value={root.workflow?.metadata} />
      </div>
    </>
  );
}

function innermostFailure(moment: Moment, round: Round): Round | undefined {
  const children = moment.children(round);
  // Steps run in turn, so only the last can have ended its workflow.
  const failed = (round.workflow ? children.slice(-1) : children).find((it) => moment.status(it) === "failed");
  return failed && (innermostFailure(moment, failed) ?? failed);
}

export function inputsOf({ run }: Moment, { workflow }: Round): object | undefined {
  const shared = Object.entries(workflow?.shared_inputs ?? {}).map(
    ([name, digest]) => [name, run.sharedInputs.get(digest)] as const,
  );
  return workflow && { ...Object.fromEntries(shared), ...workflow.inputs };
}
