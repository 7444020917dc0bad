// Takes the picture for the README and the manual, of a real run.
// Usage: CONDUCTOR=BINARY CHROMIUM=BROWSER npm run screenshot

import { launch, Project } from "../test/project";

const MODEL_DELAY_MS = 1200;

const browser = await launch();
const project = await Project.create(browser, MODEL_DELAY_MS);
try {
  const run = project.start("run", "release.yaml", "--web", "-i", "version=2.4");
  const page = await project.open(run, { viewport: { width: 1360, height: 800 }, deviceScaleFactor: 1.5 });
  await page.locator(".question").waitFor({ timeout: 120_000 });
  await page.locator("[data-step=write] .node-main").click();
  await page.getByText("Round 2").waitFor();
  await page.mouse.move(0, 0);
  await page.screenshot({ path: "../docs/page.png" });
} finally {
  await project.close();
  await browser.close();
}
