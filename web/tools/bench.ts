// Measures the page on a real run of 200 steps with a for_each of 10,000 items, and 150,000 events in all.
// Usage: CONDUCTOR=BINARY CHROMIUM=BROWSER npm run bench [-- page | reader]

import { readFileSync } from "node:fs";
import { connect } from "node:net";
import type { Page } from "playwright-core";
import { launch, Project } from "../test/project";

const [STEPS, ITEMS, SAMPLES] = [200, 10_000, 5];

/** A chain of steps with a route back from every tenth, and in its middle a for_each of sub-workflows. */
function workflow(): object {
  const chain = Array.from({ length: STEPS - 3 }, (_, index) => ({
    name: `s${index}`,
    type: "set",
    ...(index === 99 ? { values: { all: `{{ range(${ITEMS}) | list | tojson }}` } } : { value: "1" }),
    routes: [
      ...(index % 10 === 5 ? [{ to: `s${index - 3}`, when: "{{ output == 2 }}" }] : []),
      { to: index === 99 ? "each" : index === STEPS - 4 ? "ask" : `s${index + 1}` },
    ],
  }));
  const options = [
    { label: "End", value: "end", route: "$end" },
    { label: "Again", value: "again", route: "pause" },
  ];
  const item = { name: "item", type: "workflow", workflow: "item.yaml", input_mapping: { n: "{{ n }}" } };
  return {
    workflow: { name: "large", entry_point: "s0", limits: { max_iterations: 500 } },
    agents: [
      ...chain,
      { name: "ask", type: "human_gate", prompt: "Again?", options },
      { name: "pause", type: "wait", duration: 0.3, routes: [{ to: "ask" }] },
    ],
    for_each: [
      { name: "each", type: "for_each", source: "s99.output.all", as: "n", agent: item, routes: [{ to: "s100" }] },
    ],
  };
}

const ITEM = {
  workflow: { name: "item", entry_point: "double", input: { n: { type: "number" } } },
  agents: [{ name: "double", type: "set", value: "{{ workflow.input.n * 2 }}" }],
};

/** In milliseconds. `cpu` is that of the page's process, with all its threads. */
interface Sample {
  wall: number;
  cpu?: number;
}

async function report(what: string, measure: (sample: number) => Promise<Sample>): Promise<void> {
  const samples: Sample[] = [];
  for (let sample = 0; sample < SAMPLES; sample++) samples.push(await measure(sample));
  print(what, samples);
}

function print(what: string, samples: Sample[]): void {
  const summary = (kind: keyof Sample) => {
    const times = samples
      .flatMap((it) => it[kind] ?? [])
      .toSorted((a, b) => a - b)
      .map(Math.round);
    return times.length ? `; ${kind} median ${String(times[SAMPLES >> 1])} ms, worst ${String(times.at(-1))} ms` : "";
  };
  console.log(what + summary("wall") + summary("cpu"));
}

/** All that the page's process has used since it began. */
async function cpuTime(page: Page): Promise<number> {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable");
  const { metrics } = await session.send("Performance.getMetrics");
  await session.detach();
  return 1000 * (metrics.find(({ name }) => name === "ProcessTime")?.value ?? NaN);
}

/** Runs `action` in the page, and gives the times since 1970 at which it began and at which `until` had been painted. */
function painted(page: Page, until: string, action = ""): Promise<[number, number]> {
  return page.evaluate(`(async () => {
    const [start, frame] = [Date.now(), () => new Promise(requestAnimationFrame)];
    ${action};
    while (!(${until})) {
      if (Date.now() - start > 120_000) throw new Error("the page never showed what was expected");
      await frame();
    }
    await frame();
    await new Promise((resolve) => setTimeout(resolve));
    return [start, Date.now()];
  })()`);
}

async function response(page: Page, action: string, until: string): Promise<Sample> {
  const before = await cpuTime(page);
  const [start, end] = await painted(page, until, action);
  return { wall: end - start, cpu: (await cpuTime(page)) - before };
}

const find = (selector: string) => `document.querySelector(${JSON.stringify(selector)})`;

async function measurePage(project: Project): Promise<void> {
  const url = await project.start("run", "large.yaml", "--allow=iteration-limit", "--web", "--silent").url();
  const page = await project.newPage();
  await page.goto(url);
  // Each item counts as an iteration.
  await page.getByLabel("More iterations").fill(String(2 * ITEMS), { timeout: 600_000 });
  await page.getByRole("button", { name: "Allow more" }).click();
  await page.getByRole("button", { name: "Again" }).waitFor();
  const log = project.path(`../.conductor/runs/${await project.newestRun()}/events.jsonl`);
  const events = () => readFileSync(log, "utf8").trimEnd().split("\n");
  console.log(`${events().length} events, ${(readFileSync(log).length / 1e6).toFixed(0)} MB`);

  await report("Opening", async () => {
    const fresh = await project.newPage();
    const start = Date.now();
    await fresh.goto(url, { waitUntil: "commit" });
    const [, end] = await painted(fresh, `${find("main[aria-busy=false]")} && ${find("[data-step=ask].waiting")}`);
    const cpu = await cpuTime(fresh);
    await fresh.close();
    return { wall: end - start, cpu };
  });
  await report("From an event's timestamp to its paint", async () => {
    await page.getByRole("button", { name: "Again" }).click();
    const [, end] = await painted(
      page,
      find("[data-step=ask].waiting"),
      `while (!${find("[data-step=pause].running")}) await frame()`,
    );
    const asked = events().findLast((line) => line.includes('"gate_presented"')) ?? "";
    return { wall: end - (JSON.parse(asked) as { timestamp: number }).timestamp * 1000 };
  });
  await report("Showing the group's items", async () => {
    await response(page, `${find("[data-step=s0] button")}.click()`, `!${find(".parts")}`);
    return response(page, `${find("[data-step=each] button")}.click()`, find(".parts"));
  });
  await report("Opening or closing the group in the graph", (sample) =>
    response(page, `${find("[data-step=each] .node-open")}.click()`, `${sample % 2 ? "!" : ""}${find(".node-rows")}`),
  );
  await response(page, `${find(".activity .choices button:nth-child(2)")}.click()`, find("[aria-label=Events]"));
  await report("A key in the events' filter", (sample) => {
    const type = `Object.assign(${find("[type=search]")}, {value: "each[${sample}"}).dispatchEvent(new Event("input"))`;
    return response(page, type, "true");
  });
  await response(page, `${find(".activity .choices button")}.click()`, "true");
  await page.getByRole("searchbox").clear();
  await page.getByRole("button", { name: "End", exact: true }).click();
  await page.getByRole("slider").waitFor();
  await report("Moving the slider", (sample) => {
    const move = `Object.assign(${find("[type=range]")}, {value: ${20_000 * (sample + 1)}}).dispatchEvent(new Event("input"))`;
    return response(page, move, "true");
  });
  await page.close();
}

/** The runs take turns, so that a change in the machine's load falls on both kinds. */
async function measureReader(project: Project): Promise<void> {
  const [alone, stalled]: [Sample[], Sample[]] = [[], []];
  for (let sample = 0; sample < 2 * SAMPLES; sample++) {
    const start = Date.now();
    const run = project.start("run", "large.yaml", "--allow=iteration-limit", "--web", "--silent");
    run.child.stdin.write(`${2 * ITEMS}\nend\n`);
    const { port, search } = new URL(await run.url());
    const reader = sample % 2 ? connect(Number(port), "127.0.0.1").pause() : undefined;
    reader?.write(`GET /api/events${search} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n`);
    await run.prints(/./, "stdout");
    (reader ? stalled : alone).push({ wall: Date.now() - start });
    reader?.destroy();
  }
  print("The run, with no reader", alone);
  print("The run, with a reader that never reads", stalled);
}

const browser = await launch();
const project = await Project.create(browser);
project.write("large.yaml", JSON.stringify(workflow()));
project.write("item.yaml", JSON.stringify(ITEM));
try {
  if (process.argv[2] !== "reader") await measurePage(project);
  if (process.argv[2] !== "page") await measureReader(project);
} finally {
  await project.close();
  await browser.close();
}
