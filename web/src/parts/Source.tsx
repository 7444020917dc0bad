import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { Code } from "./Code";
import { colouredYaml } from "./yaml";

/** A longer file is shown without line numbers. */
const MAX_LINES = 10_000;
/** The most columns by which the rest of a wrapped line is indented. */
const MAX_INDENT = 16;

interface Props {
  text: string;
  isYaml: boolean;
  /** The first and the last of the lines to light and bring into view. */
  marked?: [number, number];
}

/** A file with line numbers. */
export function Source({ text, isYaml, marked: [from, to] = [0, 0] }: Props) {
  const view = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const line = view.current?.querySelector<HTMLElement>(".marked");
    if (line) view.current?.scrollTo(0, line.offsetTop - 60);
  }, [from, text]);
  const content = useMemo(() => {
    const lines = text.trimEnd().split(/\r\n|\r|\n/);
    if (lines.length > MAX_LINES) return <Code text={text} />;
    const shown = isYaml ? colouredYaml(lines) : lines;
    return lines.map((line, index) => (
      <Line number={index + 1} text={line} marked={index + 1 >= from && index + 1 <= to}>
        {shown[index]}
      </Line>
    ));
  }, [text, from, to]);
  return (
    <div class="source" ref={view} tabIndex={0}>
      {content}
    </div>
  );
}

interface LineProps {
  number: number;
  text: string;
  marked?: boolean;
  children: ComponentChildren;
}

export function Line({ number, text, marked, children }: LineProps) {
  return (
    <div class={marked ? "line marked" : "line"}>
      <span class="line-number">{number}</span>
      <span class="line-text" style={{ "--indent": `${Math.min(text.search(/\S|$/) + 2, MAX_INDENT)}ch` }}>
        {children}
      </span>
    </div>
  );
}
