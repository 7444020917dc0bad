import { useEffect, useMemo, useRef } from "preact/hooks";
import { Code } from "./Code";

/** A longer file is shown without line numbers. */
const MAX_LINES = 10_000;

/** A file with line numbers. The lines from `marked[0]` to `marked[1]` are lit and brought into view. */
export function Source({ text, marked: [from, to] = [0, 0] }: { text: string; marked?: [number, number] }) {
  const view = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const line = view.current?.querySelector<HTMLElement>(".marked");
    if (line) view.current?.scrollTo(0, line.offsetTop - 80);
  }, [from, text]);
  const content = useMemo(() => {
    const lines = text.trimEnd().split(/\r\n|\r|\n/);
    if (lines.length > MAX_LINES) return <Code text={text} />;
    return lines.map((line, index) => (
      <div class={index + 1 >= from && index + 1 <= to ? "line marked" : "line"}>
        <span class="line-number">{index + 1}</span>
        <span>{line}</span>
      </div>
    ));
  }, [text, from, to]);
  return (
    <div class="source" ref={view} tabIndex={0}>
      {content}
    </div>
  );
}
