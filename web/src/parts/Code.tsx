import { useState } from "preact/hooks";
import { count } from "../format";

const FIRST_CHARACTERS = 10_000;
// eslint-disable-next-line no-control-regex -- a terminal's colour codes mean nothing here
const COLOURS = /\x1b\[[\d;]*m/g;

/** Text as it is. A long one is shown a part at a time. */
export function Code({ text }: { text: string }) {
  const [limit, setLimit] = useState(FIRST_CHARACTERS);
  return (
    <pre class="code">
      {text.slice(0, limit).replace(COLOURS, "")}
      {text.length > limit && (
        <button type="button" class="link more" onClick={() => setLimit(limit * 8)}>
          Show more ({count(text.length - limit, "character")} left)
        </button>
      )}
    </pre>
  );
}
