// Warnings, and what else happened on the way.

import { cost, duration, number } from "../format";
import type { ConductorEvent } from "../model/events";
import { Message } from "../parts/Diagnostic";
import { Section } from "../parts/Value";

const MAX_NOTES = 100;

export function Notes({ events, subject }: { events: ConductorEvent[]; subject?: (event: ConductorEvent) => string }) {
  const notes = events.filter(noteOf);
  return notes.length ? (
    <Section title="Notes">
      {notes.slice(0, MAX_NOTES).map((event) => (
        <p class={event.type === "notice" ? "note" : "note warning"}>
          {subject && <b>{subject(event)} </b>}
          <Message text={noteOf(event) ?? ""} />
        </p>
      ))}
      {notes.length > MAX_NOTES && <small>The other {number(notes.length - MAX_NOTES)} are under Events.</small>}
    </Section>
  ) : null;
}

function noteOf({ type, data }: ConductorEvent): string | undefined {
  switch (type) {
    case "notice":
    case "warning":
      return data.message;
    case "budget_exceeded":
      return `${cost(data.spent_usd)} is spent, and the budget is ${cost(data.budget_usd)}`;
    case "checkpoint_save_failed":
      return `a checkpoint was not saved: ${data.message}`;
    case "agent_timeout":
      return `timed out after ${duration(data.timeout_seconds)}`;
    case "agent_tool_output_truncated":
      return `the result of \`${data.tool_name}\` was cut from ${number(data.original_chars)} to ${number(data.kept_chars)} characters`;
    case "agent_compaction_complete":
      return `the conversation was shortened from ${number(data.tokens_before)} to ${number(data.tokens_after)} tokens`;
    case "agent_compaction_skipped":
      return `the conversation could not be shortened: ${data.reason}`;
    case "questions_answer_rejected":
      return `an answer was refused: ${data.reason}`;
    default:
      return undefined;
  }
}
