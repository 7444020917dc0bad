// The pane beside the graph: the timeline, the events, or the workflow's text.

import { useState } from "preact/hooks";
import type { Moment } from "../model/moment";
import { Choices, Search } from "../parts/Frame";
import { Source } from "../parts/Source";
import { EventLog } from "./EventLog";
import type { Selection } from "./select";
import { Timeline } from "./Timeline";

const TABS = ["Timeline", "Events", "Source"];

export function Activity({ moment, selection }: { moment: Moment; selection: Selection }) {
  const [tab, setTab] = useState("Timeline");
  const [filter, setFilter] = useState("");
  return (
    <section class="pane activity" aria-label="Activity">
      <div class="bar">
        <Choices label="View" options={TABS} chosen={tab} onChoose={setTab} render={(it) => it} />
        {tab !== "Source" && <Search label="Filter" text={filter} onInput={setFilter} />}
      </div>
      {tab === "Timeline" && <Timeline moment={moment} selected={selection.round} filter={filter.toLowerCase()} />}
      {tab === "Events" && <EventLog moment={moment} filter={filter.toLowerCase()} />}
      {tab === "Source" && <Source isYaml text={selection.scope.workflow?.yaml_source ?? ""} />}
    </section>
  );
}
