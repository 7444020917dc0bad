// Colours for a workflow's text: keys, comments and templates. It goes by lines, so a broken file has them too.

import type { ComponentChildren } from "preact";

const KEY = /^([\s-]*)([\w.$-]+)(?=:(?:\s|$))/;
const OPENS_BLOCK = /:\s+[|>][+\d-]*\s*$/;
const TEMPLATE = /(\{[{%][^{}]*[%}]\}|\$\{[^{}]*\})/;

export function colouredYaml(lines: string[]): ComponentChildren[] {
  // Lines that are indented further than this are the text of a block.
  let blockIndent = Infinity;
  return lines.map((line) => {
    const indent = line.search(/\S/);
    if (indent < 0 || indent > blockIndent) return templates(line);
    const [, lead = "", key = ""] = KEY.exec(line) ?? [];
    blockIndent = key && OPENS_BLOCK.test(line) ? lead.length : Infinity;
    if (line[indent] === "#") return <span class="comment">{line}</span>;
    return [lead, key && <span class="key">{key}</span>, templates(line.slice(lead.length + key.length))];
  });
}

function templates(text: string): ComponentChildren {
  return text.split(TEMPLATE).map((part, at) => (at % 2 ? <span class="template">{part}</span> : part));
}
