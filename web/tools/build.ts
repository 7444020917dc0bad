// Builds `dist`, which the binary embeds: one document with the licences of its libraries, and its content security
// policy. With `--check` it writes nothing, and fails if `dist` is stale.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const LIBRARIES = [
  "preact",
  "@dagrejs/dagre",
  "@dagrejs/graphlib",
  "markdown-it",
  "entities",
  "linkify-it",
  "mdurl",
  "punycode.js",
  "uc.micro",
];

async function bundle(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    write: false,
    target: ["chrome111", "firefox121", "safari16.4"],
    legalComments: "none",
    lineLimit: 200,
  });
  return outputFiles.map((file) => file.text).join("");
}

function emit(path: string, text: string): void {
  if (!process.argv.includes("--check")) writeFileSync(path, text);
  else if (readFileSync(path, "utf8") !== text) throw new Error(`web/${path} is stale: run \`npm run build\` in web`);
}

function licence(library: string): string {
  const folder = `node_modules/${library}`;
  const file = readdirSync(folder).find((name) => name.startsWith("LICENSE")) ?? "LICENSE";
  return `${library}\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
}

const hash = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const style = await bundle("src/style/index.css");
// After `<!--` an HTML parser may miss the end of a script.
const script = (await bundle("src/main.tsx")).replaceAll("<!--", "\\x3c!--");
const licences = LIBRARIES.map(licence);
const icon = encodeURIComponent(readFileSync("src/icon.svg", "utf8").trim());

emit(
  "dist/index.html",
  `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>conductor</title>
<link rel="icon" href="data:image/svg+xml,${icon}">
<style>${style}</style>
<body>
<noscript>This page needs JavaScript. <code>conductor inspect</code> shows a run in the terminal.</noscript>
<script>${script}</script>
<!-- Built from web/src by \`npm run build\`. It includes these libraries:

${licences.join("\n\n")}-->
</html>
`,
);
const policy = [
  "default-src 'none'",
  `script-src ${hash(script)}`,
  `style-src ${hash(style)}`,
  "img-src data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
];
emit("dist/policy.txt", policy.join("; ") + "\n");
