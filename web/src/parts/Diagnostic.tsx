// A failure or a finding with its source lines, as the terminal shows it.

import type { DiagnosticInfo, SourcePlace } from "../model/events";
import { Line } from "./Source";

interface Props {
  level: "error" | "warning";
  message: string;
  diagnostic?: DiagnosticInfo | null;
}

export function Diagnostic({ level, message, diagnostic }: Props) {
  return (
    <div class={`diagnostic ${level}`}>
      <p>
        <b class="rule">{diagnostic ? `${level}[${diagnostic.rule}]` : level}</b> <Message text={message} />
      </p>
      {diagnostic && <Explanation {...diagnostic} />}
    </div>
  );
}

export function Explanation({ places, notes, help }: DiagnosticInfo) {
  return (
    <>
      {places.map((place) => (
        <Excerpt place={place} />
      ))}
      {notes.map((note) => (
        <p>
          <b>note</b> <Message text={note} />
        </p>
      ))}
      {help && (
        <p>
          <b>help</b> <Message text={help} />
        </p>
      )}
    </>
  );
}

/** One of our own messages, whose names are in backticks. */
export function Message({ text }: { text: string }) {
  return (
    <span class="verbatim">{text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? <code>{part}</code> : part))}</span>
  );
}

function Excerpt({ place }: { place: SourcePlace }) {
  const { file, line, column, end_line, end_column, label, excerpt } = place;
  return (
    <figure class="excerpt">
      <figcaption>
        {file}:{line}:{column}
      </figcaption>
      {excerpt?.lines.map((text, index) => {
        const number = excerpt.first_line + index;
        // Columns count code points.
        const characters = Array.from(text);
        const from = number < line ? characters.length : number === line ? column - 1 : 0;
        const to = number > end_line ? 0 : number === end_line ? end_column - 1 : characters.length;
        const part = (start: number, end?: number) => characters.slice(start, end).join("");
        return (
          <Line number={number} text={text}>
            {from < to ? [part(0, from), <mark>{part(from, to)}</mark>, part(to)] : text}
          </Line>
        );
      })}
      {label && (
        <p class="excerpt-label">
          <Message text={label} />
        </p>
      )}
    </figure>
  );
}
