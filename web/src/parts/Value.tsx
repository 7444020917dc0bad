// Data as a tree that opens, with its longer texts as Markdown.

import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { count, number } from "../format";
import { parseJson } from "../json";
import { Code } from "./Code";
import { Fold } from "./Fold";
import { Icon } from "./Icon";
import { Markdown } from "./Markdown";

const FIRST_ENTRIES = 50;

const isCollection = (value: unknown): value is object => typeof value === "object" && value !== null;

/** The data in a text that is a JSON object or array; else the value itself. */
function parsed(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  try {
    return parseJson(value);
  } catch {
    return value;
  }
}

export function Value({ value, verbatim = false }: { value: unknown; verbatim?: boolean }) {
  const data = useMemo(() => parsed(value), [value]);
  if (typeof data === "string") return verbatim ? <Code text={data} /> : <Markdown text={data} />;
  return <div class="tree">{isCollection(data) ? <Entries of={data} depth={0} /> : <Scalar value={data} />}</div>;
}

function Entries({ of, depth }: { of: object; depth: number }) {
  const [limit, setLimit] = useState(FIRST_ENTRIES);
  const entries: [string, unknown][] = useMemo(() => Object.entries(of), [of]);
  if (!entries.length) return <Scalar value={of} />;
  return (
    <>
      {entries.slice(0, limit).map(([key, value]) => (
        <Entry key={key} name={key} value={value} depth={depth} open={depth < 2 && entries.length <= 10} />
      ))}
      {entries.length > limit && (
        <button class="link more" onClick={() => setLimit(limit * 4)}>
          Show more ({number(entries.length - limit)} left)
        </button>
      )}
    </>
  );
}

function Entry({ name, value, depth, open }: { name: string; value: unknown; depth: number; open: boolean }) {
  const key = <span class="key">{name}</span>;
  const size = isCollection(value) ? Object.keys(value).length : 0;
  if (isCollection(value) && size) {
    const summary = (
      <>
        {key} <small>{count(size, Array.isArray(value) ? "item" : "field")}</small>
      </>
    );
    return (
      <Fold summary={summary} open={open && size <= FIRST_ENTRIES}>
        <Entries of={value} depth={depth + 1} />
      </Fold>
    );
  }
  const isProse = typeof value === "string" && (value.length > 200 || value.trim().includes("\n"));
  return (
    <div class={isProse ? "entry prose" : "entry"}>
      {key}
      {isProse ? <Markdown text={value} /> : <Scalar value={value} />}
    </div>
  );
}

function Scalar({ value }: { value: unknown }) {
  // Text that could be taken for another type keeps its quotes.
  const isPlainText = typeof value === "string" && !/^(|true|false|null|-?[\d.]+)$/.test(value.trim());
  return isPlainText ? <span>{value}</span> : <span class="literal">{JSON.stringify(value)}</span>;
}

export function Section({
  title,
  tools,
  children,
}: {
  title: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <div class="section">
      <div class="section-head">
        <h3>{title}</h3>
        {tools}
      </div>
      {children}
    </div>
  );
}

/** A value under a title, which can be copied or seen as it was written. Nothing if it is absent or empty. */
export function ValueSection({ title, value, verbatim }: { title: string; value: unknown; verbatim?: boolean }) {
  const [raw, setRaw] = useState(false);
  const [copied, setCopied] = useState(false);
  if (value == null || value === "" || (isCollection(value) && !Object.keys(value).length)) return null;
  const text = () => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const copy = () => void navigator.clipboard.writeText(text()).then(() => setCopied(true));
  const tools = (
    <>
      <button class="quiet" aria-pressed={raw} aria-label={`Raw ${title}`} onClick={() => setRaw(!raw)}>
        Raw
      </button>
      <button class="quiet" aria-label={`Copy ${title}`} title="Copy" onClick={copy} onBlur={() => setCopied(false)}>
        <Icon name={copied ? "check" : "copy"} />
      </button>
    </>
  );
  return (
    <Section title={title} tools={tools}>
      <div class="box">{raw ? <Code text={text()} /> : <Value value={value} verbatim={verbatim} />}</div>
    </Section>
  );
}

/** Short named facts. Those without a value are left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  const facts = Object.entries(of).filter(([, value]) => value || value === 0);
  return facts.length ? (
    <dl class="facts">
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  ) : null;
}
