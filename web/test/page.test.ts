// The page in a browser, on real runs. With SCREENSHOTS set to a folder, each state that is audited is saved there.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { join } from "node:path";
import { after, test } from "node:test";
import axe from "axe-core";
import type { Locator, Page } from "playwright-core";
import { launch, Project, SECRET } from "./project";

const PHONE = { viewport: { width: 375, height: 720 }, hasTouch: true };
const browser = await launch();
after(() => browser.close());

function scenario(name: string, body: (project: Project) => Promise<void>): void {
  test(name, { timeout: 180_000 }, async (context) => {
    const project = await Project.create(browser);
    context.after(() => project.close());
    await body(project);
    assert.deepEqual(project.faults, []);
  });
}

const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
const pane = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const node = (page: Page, step: string, state = "node") => page.locator(`.${state}[data-step="${step}"]`);
const choose = (page: Page, step: string) => node(page, step).locator(".node-main").click();
const hasStatus = (page: Page, status: string) => sees(page.getByRole("banner").getByRole("status"), status);

async function sees(within: Locator, ...texts: string[]): Promise<void> {
  for (const hasText of texts) await within.filter({ hasText }).waitFor();
}

/** In both themes, axe-core finds nothing serious, and the page is no wider than its window. */
async function audit(page: Page, state: string): Promise<void> {
  await page.evaluate(axe.source);
  await page.locator("button:disabled").first().waitFor({ state: "detached" });
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${state}-${colorScheme}.png`), fullPage: true });
    const { violations } = await page.evaluate<axe.AxeResults>(
      'axe.run({ resultTypes: ["violations"], preload: false })',
    );
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(
      serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${state}, ${colorScheme}: ${id}: ${html}`)),
      [],
    );
  }
  assert(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${state} is too wide`);
}

scenario("a live run shows its routes, rounds, attempts and sub-workflows, and is answered", async (project) => {
  const run = project.start("run", "release.yaml", "--web", "-i", "version=2.4");
  const page = await project.open(run);
  const details = pane(page, "Details");
  await node(page, "approve", "waiting").waitFor();
  await page.locator('.edge.taken[data-route="review write"]').waitFor({ state: "attached" });
  await sees(pane(page, "Graph"), "×2", "3 items");

  await choose(page, "write");
  await button(details, "Completed tracker__known_issues").click();
  await sees(details, "You write release notes", "The reviewer says: Name each change.", "up to ten minutes");
  await details.locator("strong", { hasText: "Invoices" }).first().waitFor();
  await audit(page, "waiting");
  await button(details, "Round 1").click();
  await sees(details, "Several improvements.");
  await choose(page, "review");
  await sees(details, "Attempt 2", "Not taken:", "→ approve");
  await audit(page, "attempts");

  await button(page, "Open summarise").click();
  await button(page, "Open summarise[search]").click();
  await node(page, "both").getByTitle("describe").click();
  await sees(details, "summarise[search]/describe", "Search understands quoted phrases");
  await page.reload();
  await sees(details, "summarise[search]/describe");
  await sees(pane(page, "Graph"), "summarise[search]: summary");
  await audit(page, "sub-workflow");

  await button(pane(page, "Questions"), "checklist").click();
  await sees(page.getByRole("dialog"), "No ticket numbers.");
  await page.keyboard.press("Escape");
  await button(page, "Guide").click();
  await page.getByLabel("Text to add").fill("Mention the date.");
  await page.keyboard.press("Control+Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await button(page, "Close the step").click();
  await sees(details, "Mention the date.");

  await button(page, "Publish").click();
  await hasStatus(page, "Completed");
  await run.prints(/What is new in 2.4/, "stdout");
});

scenario("questions, a dialog and the iteration limit are answered at a phone's width", async (project) => {
  const run = project.start("run", "people.yaml", "--web");
  const page = await project.open(run, PHONE);
  await sees(pane(page, "Questions"), "Which region goes first?");
  await audit(page, "phone");
  await button(page, "Asia").click();
  await sees(pane(page, "Questions"), "Who is on call?");
  await page.getByLabel("Your own answer").fill("Mina");
  await button(page, "Send").click();
  await button(page, "Finish").click();

  await button(page, "Talk it over").click();
  await page.getByLabel("Your reply").fill("Tuesday");
  await page.keyboard.press("Enter");
  await sees(pane(page, "Questions"), "Tuesday it is.");
  await page.locator("textarea:focus").waitFor();
  await audit(page, "dialog");
  await button(page, "End the dialog").click();

  await page.getByLabel("More iterations").fill("5");
  await audit(page, "limit");
  await button(page, "Allow more").click();
  await run.prints(/Asia, Mina/, "stdout");
});

scenario("groups show their items, several questions wait at once, and a killed run says so", async (project) => {
  project.write("healthy");
  const run = project.start("run", "fleet.yaml", "--web");
  const page = await project.open(run);
  const [details, questions] = [pane(page, "Details"), pane(page, "Questions")];
  await sees(questions, "1 of 3", "Deploy to eu:west?");
  await sees(node(page, "probe"), "300 items · 3 failed");
  await button(page, "Open probe").click();
  await choose(page, "probe");
  await button(details, "Failed 3").click();
  await audit(page, "group");
  await details.getByRole("option", { name: "[200]" }).click();
  await sees(details, "cannot divide by zero", "100 / (host % 100)");
  await sees(page.getByRole("treeitem", { selected: true }), "[200]");
  assert((await page.getByRole("treeitem").count()) < 100);
  await audit(page, "item");

  // The terminal is asking the same question.
  await run.prints(/eu:west/);
  run.child.stdin.write("deploy\n");
  await sees(questions, "roll_out[eu:west]/approve was answered in the terminal: deploy", "1 of 2");
  await button(questions, "Next question").click();
  await sees(questions, "Deploy to us?");
  await button(questions, "Deploy").click();
  await sees(questions, "Deploy to asia?");
  await button(questions, "Deploy").click();
  await button(page, "Close the step").click();
  await sees(details, "In progress", "Letting the caches warm up");
  assert.equal(await questions.textContent(), "");
  await audit(page, "running");

  run.child.kill("SIGKILL");
  await run.exited;
  await page.goto(await project.start("ui").url());
  await page.getByRole("link", { name: "fleet" }).click();
  await hasStatus(page, "Killed");
  await node(page, "settle", "killed").waitFor();
  await button(page, "Resume").click();
  await node(page, "settle", "running").waitFor();
});

scenario("error routes are drawn apart from success routes, and each retry has its own details", async (project) => {
  await project.run(0, ["run", "push.yaml"]);
  const page = await project.open(project.start("replay", await project.newestRun()));
  const details = pane(page, "Details");
  await sees(page.locator(".edge-label.on-error.taken"), "retry ≤2 on script.exit×2", "on git.rejected");
  assert.equal(await page.locator('.edge.faint[data-route="push $end"]').count(), 2);
  assert.equal(await page.locator('.edge.on-error[data-route="push $end"]').count(), 1);
  await sees(node(page, "fetch"), "2 steps", "retry 1");
  assert.equal(await node(page, "sources").count(), 0);

  await choose(page, "push");
  await sees(details, "the branch has moved", "git.rejected", "Error route→ rebase", "Details of the error");
  await audit(page, "error-routes");
  await button(details, "Round 1, retry 1").click();
  await sees(details, "Retried", "script.exit", "retry 2 of 2");
  await page.getByRole("treeitem", { name: "Retried sources" }).click();
  await sees(details, "cannot divide by zero");
  // A group's retry repeats only what failed, and still counts the rest.
  await choose(page, "notify");
  await sees(node(page, "notify", "completed"), "2 items");
  assert.equal(await details.getByRole("option").count(), 2);
});

scenario("an option's field has the keyboard before the next key can arrive", async (project) => {
  const page = await project.open(project.start("run", "gate.yaml", "--web"));
  await button(page, "Hold…").click({ trial: true });
  const focused = await button(page, "Hold…").evaluate(async (hold: HTMLElement) => {
    hold.click();
    // This lets the page render, but not paint.
    await Promise.resolve();
    return document.activeElement?.tagName;
  });
  assert.equal(focused, "TEXTAREA");
});

scenario("half-typed text outlives a reload, a lost connection and another's answer", async (project) => {
  const url = new URL(await project.start("run", "gate.yaml", "--web").url());
  // A tunnel, as `ssh -L` makes, that can be cut.
  const sockets: Socket[] = [];
  const tunnel = createServer((near) => {
    const far = connect(Number(url.port), "127.0.0.1");
    for (const socket of [near, far]) sockets.push(socket.on("error", () => undefined).unref());
    near.pipe(far).pipe(near);
  });
  await once(tunnel.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = tunnel.address() as AddressInfo;
  const page = await project.newPage();
  await page.goto(`http://127.0.0.1:${port}/${url.search}`);

  await button(page, "Hold…").click();
  await page.keyboard.type("Not on a Fri");
  await page.reload();
  assert.equal(await page.getByLabel("reason").inputValue(), "Not on a Fri");

  tunnel.close();
  for (const socket of sockets) socket.destroy();
  await sees(page.getByRole("alert"), "The connection is lost");
  assert.equal(await page.getByLabel("reason").inputValue(), "Not on a Fri");
  project.write("healthy");
  await project.run(0, ["gate", "respond", "--port", url.port, "--choice", "deploy"]);
  // The run serves on only while a page is open.
  await (await project.newPage()).goto(url.href);
  tunnel.listen(port, "127.0.0.1");

  await hasStatus(page, "Completed");
  await sees(pane(page, "Questions"), "approve was answered by a command: deploy", "Not on a Fri");
  assert.equal(await page.getByRole("treeitem").count(), 3);
  tunnel.close();
});

scenario("a run's text stays text, and secrets and long numbers are shown right", async (project) => {
  const text = `<b id=raw>bold</b> <script>document.title = "ran"</script>

![picture](https://example.invalid/a.png) [script](javascript:document.title='ran') [site](https://example.invalid/)
[outside](../outside.txt)`;
  project.write("../outside.txt", "not the run's");
  const run = project.start("run", "gate.yaml", "--web", "-i", `text=${text}`);
  const page = await project.newPage();
  const policy = (await page.goto(await run.url()))?.headers()["content-security-policy"];
  assert.match(policy ?? "", /^default-src 'none'; script-src 'sha256-[^ ]+'; style-src 'sha256-[^ ]+';/);

  const questions = pane(page, "Questions");
  await sees(questions, "<b id=raw>bold</b> <script>", "[image: picture]");
  assert.equal(await page.locator(".app :is(img, script, #raw)").count(), 0);
  const links = await Promise.all((await questions.getByRole("link").all()).map((link) => link.getAttribute("href")));
  assert.deepEqual(links, ["https://example.invalid/a.png", "https://example.invalid/"]);
  await button(questions, "outside").click();
  await page.getByRole("dialog").getByRole("alert").waitFor();
  await page.keyboard.press("Escape");

  await button(page, "Deploy").click();
  await choose(page, "measure");
  await sees(pane(page, "Details"), "Standard output", "9007199254740993");
  assert(!(await page.content()).includes(SECRET));
});

scenario(
  "a long question can be enlarged, and Markdown that is hard to parse does not hang the page",
  async (project) => {
    const table = `${"|a ".repeat(2000)}\n${"|- ".repeat(2000)}\n${"a\n".repeat(2000)}`;
    const emphasis = `${"*a ".repeat(3000)}${"b* ".repeat(3000)}`;
    for (const text of [[`${"[a](".repeat(50)} `.repeat(100), "_a* ".repeat(7000), emphasis].join("\n\n"), table]) {
      const page = await project.open(project.start("run", "gate.yaml", "--web", "-i", `text=The plan\n\n${text}`));
      await button(page, "Enlarge").click();
      await sees(page.getByRole("dialog"), "The plan");
      assert.equal(await page.getByRole("alert").count(), 0);
    }
  },
);

scenario("the keyboard alone stops, resumes and answers a run, and reaches its failure", async (project) => {
  const page = await project.open(project.start("run", "gate.yaml", "--web"));
  const press = async (target: Locator, ...keys: string[]) => {
    await target.click({ trial: true });
    for (let tabs = 0; !(await target.evaluate((it) => it === document.activeElement)); tabs++) {
      assert(tabs < 60, `Tab never reaches ${String(target)}`);
      await page.keyboard.press("Tab");
    }
    for (const key of keys) await page.keyboard.press(key);
  };
  await hasStatus(page, "Waiting");
  await press(button(page, "Stop"), "Enter");
  await press(button(page, "Stop the run"), "Enter");
  await hasStatus(page, "Stopped");
  await press(button(page, "Resume"), "Enter");
  await press(button(page, "Deploy"), "Enter");
  await hasStatus(page, "Failed");

  const details = pane(page, "Details");
  await sees(details, "cannot divide by zero", "gate.yaml:", 'value: "{{ 100 / measure.output.hosts }}"');
  await audit(page, "failed");
  await press(page.getByRole("tree"), "End", "Enter");
  await sees(details.getByRole("heading", { level: 2 }), "share");
  await details.locator("mark").waitFor();
});

scenario("ui lists waiting runs first, and answers and resumes runs that have no process", async (project) => {
  await project.run(3, ["run", "gate.yaml"]);
  await project.run(1, ["run", "flaky.yaml"]);
  await project.run(0, ["run", "release.yaml", "-i", "version=2.4", "--skip-gates"]);
  const page = await project.open(project.start("ui"));
  const names = page.getByRole("table").getByRole("link");
  await names.first().waitFor();
  assert.deepEqual(await names.allTextContents(), ["deploy", "release-notes", "backup"]);
  await audit(page, "runs");
  await page.setViewportSize(PHONE.viewport);
  await audit(page, "runs-phone");

  project.write("healthy");
  await names.first().click();
  await button(page, "Deploy").click();
  await hasStatus(page, "Completed");
  await page.getByRole("link", { name: "Runs" }).click();
  await page.getByRole("searchbox").fill("back");
  await names.filter({ hasText: "deploy" }).waitFor({ state: "detached" });
  await names.click();
  await button(page, "Resume").click();
  await hasStatus(page, "Completed");
  await choose(page, "copy");
  await sees(pane(page, "Details"), "Before a resume:");
});

scenario("replay moves through a run's time, and opens the log that it downloads", async (project) => {
  await project.run(0, ["run", "release.yaml", "-i", "version=2.4", "--skip-gates"]);
  const page = await project.open(project.start("replay", await project.newestRun()));
  await node(page, "approve", "completed").waitFor();
  await page.getByRole("slider").fill("20");
  await node(page, "summarise", "running").waitFor();
  await node(page, "write", "pending").waitFor();
  await button(page, "Events").click();
  await audit(page, "replay");
  await page.getByRole("searchbox").fill("step_routed");
  await sees(page.getByRole("option", { name: "step_routed" }), "summarise");
  await button(page, "Play").click();
  await hasStatus(page, "Completed");

  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download the event log").click()]);
  await download.saveAs(project.path("saved.json"));
  await page.goto(await project.start("replay", "saved.json").url());
  await node(page, "approve", "completed").waitFor();
  assert.match((await project.run(1, ["replay", "checklist.md"])).stderr, /not the event log of a run/);
});

scenario("replay opens a log of the first release", async (project) => {
  const page = await project.open(
    project.start("replay", join(import.meta.dirname, "../../fixtures/events-v1/events.jsonl")),
  );
  await hasStatus(page, "Failed");
  for (const step of await page.locator(".node").all()) {
    await step.locator(".node-main").click();
    await sees(pane(page, "Details").getByRole("heading", { level: 2 }), (await step.getAttribute("data-step")) ?? "");
    assert.deepEqual(await page.getByRole("alert").allTextContents(), []);
  }
  await choose(page, "draft");
  await sees(pane(page, "Details"), "Draft it.", "$0.0220");
});

scenario("ui shows a workflow's findings, lights the failing route, and follows edits", async (project) => {
  const source = readFileSync(join(import.meta.dirname, "../../examples/broken/skipped-step.yaml"), "utf8");
  project.write("triage.yaml", source);
  const page = await project.open(project.start("ui", "triage.yaml"));
  await sees(pane(page, "Findings"), "repair may not have run");
  const lit = await Promise.all((await page.locator(".edge.failing").all()).map((it) => it.getAttribute("data-route")));
  assert.deepEqual(lit, ["$start triage", "triage reject", "reject $end"]);
  await audit(page, "workflow");
  const width = async () => (await pane(page, "Findings").boundingBox())?.width;
  await page.getByRole("separator", { name: "Width of the details" }).hover();
  await page.mouse.down();
  await page.mouse.move(720, 400);
  await page.mouse.up();
  assert.equal(await width(), 720);

  project.write(
    "triage.yaml",
    source.replace("Write a kind reply", `Use {{ triage.output.verdit }} and sk-ant-api03-${"x1Y2".repeat(20)}`),
  );
  await node(page, "reject", "failed").waitFor();
  assert(!(await page.content()).includes("x1Y2"));
  project.write("triage.yaml", "workflow: [");
  await sees(pane(page, "Graph"), "There is no graph");
  project.write("triage.yaml", readFileSync(project.path("release.yaml"), "utf8"));
  await button(page, "Open summarise").click();
  await sees(node(page, "both"), "describe", "assess");
});
