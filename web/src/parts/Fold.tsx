import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./Icon";

interface Props {
  summary: ComponentChildren;
  /** Until the reader opens or closes it. */
  open?: boolean;
  class?: string;
  children: ComponentChildren;
}

/** A disclosure whose content is rendered only while it is open. */
export function Fold({ summary, open = false, class: name = "", children }: Props) {
  const [choice, setChoice] = useState<boolean>();
  const isOpen = choice ?? open;
  return (
    <div class={`fold ${name}`}>
      <button type="button" class="fold-head" aria-expanded={isOpen} onClick={() => setChoice(!isOpen)}>
        <Icon name={isOpen ? "down" : "chevron"} />
        {summary}
      </button>
      {isOpen && <div class="fold-body">{children}</div>}
    </div>
  );
}
