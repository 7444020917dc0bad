import { commands, type ExtensionContext, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

// A prompt file may have any name, so its language says little. The server ignores what no workflow uses.
const LANGUAGES = ["yaml", "json", "markdown", "plaintext"];
const PATTERN = "**/{conductor.toml,*.yaml,*.yml,*.md,*.j2,*.jinja,*.jinja2,*.prompt}";

let client: LanguageClient | undefined;

export async function activate(context: ExtensionContext): Promise<void> {
  // One at a time, so that two quick restarts cannot leave two servers running.
  let starting = start();
  const restart = (): Promise<void> => (starting = starting.then(deactivate).then(start));
  context.subscriptions.push(
    commands.registerCommand("conductor.restart", restart),
    workspace.onDidChangeConfiguration(async (change): Promise<void> => {
      if (change.affectsConfiguration("conductor.path")) {
        await restart();
      }
    }),
  );
  await starting;
}

export async function deactivate(): Promise<void> {
  const running = client;
  client = undefined;
  // Stopping a server that has died fails, and leaves nothing to do.
  await running?.dispose().catch((): undefined => undefined);
}

async function start(): Promise<void> {
  const command = workspace.getConfiguration("conductor").get("path", "conductor");
  const documentSelector = [
    ...LANGUAGES.map((language) => ({ scheme: "file", language })),
    { scheme: "file", pattern: PATTERN },
    { scheme: "untitled", language: "yaml" },
  ];
  client = new LanguageClient("conductor", "Conductor", { command, args: ["lsp"] }, { documentSelector });
  try {
    await client.start();
  } catch (error) {
    void window.showErrorMessage(
      `Cannot start "${command} lsp": ${String(error)}. Install conductor, or set "conductor.path".`,
    );
  }
}
