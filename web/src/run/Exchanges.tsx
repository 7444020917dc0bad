// What a person was asked in a step, and what they answered.

import type { AnswerOrigin, ConductorEvent } from "../model/events";
import type { DataOf } from "../model/run";
import { Markdown } from "../parts/Markdown";
import { Section } from "../parts/Value";

export const ORIGINS: Record<AnswerOrigin, string> = {
  terminal: "in the terminal",
  page: "on the page",
  command: "by a command",
  skip_gates: "by --skip-gates",
};

export function Exchanges({ events }: { events: ConductorEvent[] }) {
  const exchanges: { asked: DataOf<"gate_presented">; answer?: DataOf<"gate_resolved"> }[] = [];
  for (const { type, data } of events) {
    const open = exchanges.at(-1)?.answer ? undefined : exchanges.at(-1);
    // A resume asks the open question again.
    if (type === "gate_presented" && open) open.asked = data;
    else if (type === "gate_presented") exchanges.push({ asked: data });
    else if (type === "gate_resolved" && open) open.answer = data;
  }
  return (
    <>
      {exchanges.map(({ asked, answer }) => (
        <Section title="Asked">
          <div class="box">
            <Markdown text={asked.prompt} />
            <p class="options">
              {asked.option_details.map(({ label, value }) => (
                <span class={value === answer?.selected_option ? "chip chosen" : "chip"}>{label}</span>
              ))}
            </p>
          </div>
          {answer && (
            <div class="bubble user">
              <small>Answered {answer.answered_from && ORIGINS[answer.answered_from]}</small>
              <b>{asked.option_details.find((it) => it.value === answer.selected_option)?.label}</b>
              <p class="verbatim">{Object.values(answer.additional_input).join("\n")}</p>
            </div>
          )}
        </Section>
      ))}
    </>
  );
}

export function Conversation({ events }: { events: ConductorEvent[] }) {
  return (
    <>
      {events.map(
        ({ type, data }) =>
          type === "dialog_message" && (
            <div class={data.role === "user" ? "bubble user" : "bubble"}>
              <small>{data.role === "user" ? "You" : "Model"}</small>
              <Markdown text={data.content} />
            </div>
          ),
      )}
    </>
  );
}
