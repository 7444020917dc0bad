// A workflow that has not run, with the checker's findings on its graph. It follows edits of the files.

import { Api, type CheckedWorkflow, type Finding } from "./api";
import { classes, count, joined, typeName } from "./format";
import { Graph, type EdgeLook } from "./graph/Graph";
import { Node, NodeRow } from "./graph/Node";
import { go, useLoaded, useTitle, useToggles, type Place } from "./hooks";
import { edgeKey, START, type Outline, type Step } from "./model/outline";
import { Explanation, Message } from "./parts/Diagnostic";
import { Alert, Header } from "./parts/Frame";
import { StatusBadge, StatusIcon } from "./parts/Icon";
import { Source } from "./parts/Source";
import { Workspace } from "./parts/Workspace";

const REFRESH_MS = 1000;

const statusOf = (findings: Finding[]) => (findings.some((it) => it.level === "error") ? "failed" : "problem");

export function WorkflowPage({ place }: { place: Place }) {
  const { value, error } = useLoaded(() => new Api().get<CheckedWorkflow>("workflow"), "", REFRESH_MS);
  const { file = "", workflows = [], findings = [] } = value ?? {};
  const index = workflows[Number(place.in)] ? Number(place.in) : 0;
  const outline = workflows[index];
  const name = workflows[0]?.name || file || "Workflow";
  const step = outline?.steps.find((it) => it.name === place.step);
  const finding =
    findings[Number(place.finding) - 1] ??
    (step ? findings[step.findings?.[0] ?? -1] : findings.find((it) => it.workflow === index));
  const holder = (it: Finding) =>
    workflows[it.workflow]?.steps.find((step) => step.findings?.includes(findings.indexOf(it)));
  const errors = findings.filter((it) => it.level === "error").length;
  const warnings = findings.length - errors;
  const summary = joined(errors > 0 && count(errors, "error"), warnings > 0 && count(warnings, "warning"));
  const [fault] = finding?.diagnostic.places ?? [];
  useTitle(name);

  return (
    <>
      <Header>
        <h1>{name}</h1>
        <span role="status">
          {value && (
            <StatusBadge status={summary ? statusOf(findings) : "completed"} label={summary || "No findings"} />
          )}
        </span>
        <small class="grow clip">{file}</small>
      </Header>
      <Alert text={error} />
      <Workspace>
        {outline?.steps.length ? (
          <CheckedGraph
            workflows={workflows}
            outline={outline}
            findings={findings}
            route={finding?.workflow === index ? finding.route : []}
            selected={step}
            focus={step ?? (finding && holder(finding))}
          />
        ) : (
          <section class="pane graph" aria-label="Graph">
            {value && <p class="empty">There is no graph until the file can be read as a workflow.</p>}
          </section>
        )}
        <section class="pane activity" aria-label="Source">
          <div class="bar">
            <h2 title={outline?.file}>{(outline?.file ?? file).split(/[\\/]/).at(-1)}</h2>
          </div>
          <Source
            isYaml
            text={outline?.source ?? ""}
            marked={step?.lines ?? (fault && fault.file === outline?.file ? [fault.line, fault.end_line] : undefined)}
          />
        </section>
        <section class="pane details" aria-label="Findings">
          <div class="bar">
            <h2>Findings</h2>
          </div>
          <div class="content findings" tabIndex={0}>
            {value && !summary && <p class="empty">The checker finds nothing wrong.</p>}
            {findings.map((it, at) => (
              <div class={classes("finding", it.level, it === finding && "diagnostic")} key={at}>
                <button
                  aria-expanded={it === finding}
                  onClick={() => go({ finding: String(at + 1), in: String(it.workflow), step: "" })}
                >
                  <StatusIcon status={statusOf([it])} label={it.level} />
                  <span>
                    <Message text={it.message} />
                    <small>
                      {joined(
                        it.diagnostic.rule,
                        it.workflow > 0 && workflows[it.workflow]?.name,
                        holder(it)?.name,
                        `line ${it.diagnostic.places[0]?.line ?? 1}`,
                      )}
                    </small>
                  </span>
                </button>
                {it === finding && <Explanation {...it.diagnostic} />}
              </div>
            ))}
          </div>
        </section>
      </Workspace>
    </>
  );
}

interface GraphProps {
  workflows: Outline[];
  outline: Outline;
  findings: Finding[];
  /** The steps of the route to light. */
  route: string[];
  selected?: Step;
  focus?: Step;
}

function CheckedGraph({ workflows, outline, findings, route, selected, focus }: GraphProps) {
  const [closed, toggle] = useToggles<string>();
  const failing = new Set(route.map((to, at) => edgeKey(route[at - 1] ?? START, to)));
  const rows = new Map(outline.steps.filter((it) => !closed.has(it.name)).map((it) => [it.name, it.members.length]));
  const show = (step: string) => go({ step, finding: "" });
  const enter = (step?: Step) =>
    step?.callee == null ? undefined : () => go({ in: String(step.callee), step: "", finding: "" });
  const steps = new Map(outline.steps.map((step) => [step.name, step]));
  const findingsOf = (names: string[]) =>
    names.flatMap((name) => steps.get(name)?.findings ?? []).flatMap((at) => findings[at] ?? []);
  const mark = (found: Finding[]) =>
    found.length > 0 && <StatusIcon status={statusOf(found)} label={count(found.length, "finding")} />;

  const node = (step: Step) => {
    const { name, type, detail, members } = step;
    const found = findingsOf([name, ...members]);
    return (
      <Node
        step={step}
        tone={found.length ? statusOf(found) : route.includes(name) ? "on-route" : "plain"}
        caption={joined(typeName(type), detail)}
        mark={mark(found)}
        selected={step === selected}
        onSelect={() => show(name)}
        onOpen={members.length ? () => toggle(name) : enter(step)}
        expanded={members.length ? !closed.has(name) : undefined}
      >
        {members.length > 0 && !closed.has(name) && (
          <div class="node-rows">
            {members.map((member) => (
              <NodeRow
                name={member}
                mark={mark(findingsOf([member]))}
                selected={member === selected?.name}
                onSelect={() => show(member)}
                onOpen={enter(steps.get(member))}
              />
            ))}
          </div>
        )}
      </Node>
    );
  };
  // A route names only its steps, so it is an error route where no other joins them.
  const successes = new Set(outline.routes.filter((it) => !it.on_error).map((it) => edgeKey(it.from, it.to)));
  const edge = (from: string, to: string, onError: boolean): EdgeLook => {
    const key = edgeKey(from, to);
    return { tone: failing.has(key) && !(onError && successes.has(key)) ? "failing" : "plain" };
  };
  const root = workflows[0];
  const trail =
    root && root !== outline ? [{ label: root.name, open: () => go({ in: "", step: "", finding: "" }) }] : [];
  return (
    <Graph
      title={outline.name}
      outline={outline}
      rows={rows}
      node={node}
      edge={edge}
      focus={focus?.name}
      trail={trail}
    />
  );
}
