// Runs the real `conductor` in a copy of `workflows` with a home of its own, and opens its pages in Chromium.

import assert from "node:assert/strict";
import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { chromium, type Browser, type BrowserContextOptions, type Page } from "playwright-core";
import { startModel } from "./model";

export const SECRET = "sk-test-5f2a9c1e7b3d4a60";

function setting(name: string): string {
  return resolve(process.env[name] ?? assert.fail(`set ${name} to the program's path`));
}

export function launch(): Promise<Browser> {
  return chromium.launch({ executablePath: setting("CHROMIUM"), args: ["--disable-gpu", "--disable-quic"] });
}

/** Puts `dist` in the place of the binary's copy, so that a change can be tried without building the binary. */
async function serveFreshPage(page: Page): Promise<void> {
  const built = (name: string) => readFileSync(join(import.meta.dirname, "../dist", name), "utf8");
  const headers = { "content-security-policy": built("policy.txt").trim() };
  await page.route(
    (url) => url.pathname === "/",
    (route) => route.fulfill({ contentType: "text/html", headers, body: built("index.html") }),
  );
}

export class Command {
  stdout = "";
  stderr = "";
  readonly exited: Promise<number | null>;

  constructor(readonly child: ChildProcessWithoutNullStreams) {
    child.stdout.on("data", (text) => (this.stdout += String(text)));
    child.stderr.on("data", (text) => (this.stderr += String(text)));
    this.exited = once(child, "close").then(() => child.exitCode);
  }

  /** Waits for the pattern on a stream, and gives the text that it matches. */
  async prints(pattern: RegExp, stream: "stdout" | "stderr" = "stderr"): Promise<string> {
    for (;;) {
      const found = pattern.exec(this[stream]);
      if (found) return found[0];
      const hasExited = await Promise.race([
        once(this.child[stream], "data").then(() => false),
        this.exited.then(() => true),
      ]);
      assert(!hasExited || pattern.test(this[stream]), `it never printed ${String(pattern)}:\n${this.stderr}`);
    }
  }

  url(): Promise<string> {
    return this.prints(/http:\/\/127\.0\.0\.1:\d+\/\?token=\S+(?=\n)/);
  }
}

export class Project {
  /** Uncaught errors, breaches of the content security policy, and requests to other servers. */
  readonly faults: string[] = [];
  private readonly root = mkdtempSync(join(tmpdir(), "conductor-page-"));
  private readonly commands: Command[] = [];
  private readonly pages: Page[] = [];

  private constructor(
    private readonly browser: Browser,
    private readonly model: Server,
  ) {
    cpSync(join(import.meta.dirname, "workflows"), this.path("."), { recursive: true });
    mkdirSync(join(this.root, "tmp"));
  }

  static async create(browser: Browser, modelDelayMs = 0): Promise<Project> {
    const model = startModel(modelDelayMs);
    await once(model, "listening");
    return new Project(browser, model);
  }

  path(name: string): string {
    return join(this.root, "project", name);
  }

  write(name: string, text = ""): void {
    writeFileSync(this.path(name), text);
  }

  /** Its standard input stays open. */
  start(...args: string[]): Command {
    const env = {
      PATH: process.env.PATH,
      HOME: this.root,
      TMPDIR: join(this.root, "tmp"),
      MODEL_URL: `http://127.0.0.1:${(this.model.address() as AddressInfo).port}/v1`,
      MODEL_API_KEY: SECRET,
    };
    const command = new Command(spawn(setting("CONDUCTOR"), args, { cwd: this.path("."), env }));
    this.commands.push(command);
    return command;
  }

  /** Runs a command to its end, which must be with this exit code. */
  async run(code: number, args: string[], input = ""): Promise<Command> {
    const command = this.start(...args);
    command.child.stdin.end(input);
    assert.equal(await command.exited, code, command.stderr);
    return command;
  }

  async newestRun(): Promise<string> {
    const { runs } = JSON.parse((await this.run(0, ["runs", "--json"])).stdout) as { runs: { run_id: string }[] };
    return runs[0]?.run_id ?? assert.fail("there is no run");
  }

  async newPage(options: BrowserContextOptions = {}): Promise<Page> {
    const page = await this.browser.newPage({
      viewport: { width: 1440, height: 860 },
      reducedMotion: "reduce",
      ...options,
    });
    this.pages.push(page);
    if (process.env.FRESH_PAGE) await serveFreshPage(page);
    page.on("pageerror", (error) => this.faults.push(error.stack ?? error.message));
    page.on(
      "console",
      (message) => /Content Security|Trusted/.test(message.text()) && this.faults.push(message.text()),
    );
    page.on("request", (it) => /^(http:\/\/127\.0\.0\.1:|blob:|data:)/.test(it.url()) || this.faults.push(it.url()));
    return page;
  }

  async open(command: Command, options?: BrowserContextOptions): Promise<Page> {
    const page = await this.newPage(options);
    await page.goto(await command.url());
    return page;
  }

  async close(): Promise<void> {
    await Promise.all(this.pages.map((page) => page.close()));
    // This ends the runs that a page resumed in the background.
    await this.start("stop", "--all", "--yes").exited;
    for (const { child } of this.commands) child.kill();
    await Promise.all(this.commands.map(({ exited }) => exited));
    this.model.close();
    rmSync(this.root, { recursive: true, maxRetries: 3 });
  }
}
