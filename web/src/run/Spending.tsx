// What each step of the root workflow has used, over all its rounds.

import { cost, number } from "../format";
import { go } from "../hooks";
import type { Moment } from "../model/moment";
import { addSpend, type Spend } from "../model/run";
import { Section } from "../parts/Value";

const MAX_ROWS = 10;

export function Spending({ moment }: { moment: Moment }) {
  const steps = new Map<string, Spend>();
  for (const round of moment.children(moment.run.root)) {
    const spend = moment.spend(round);
    if (spend.tokens || spend.cost) steps.set(round.name, addSpend(steps.get(round.name), spend));
  }
  const rows = [...steps].sort(([, a], [, b]) => (b.cost ?? 0) - (a.cost ?? 0) || b.tokens - a.tokens);
  return rows.length ? (
    <Section title={rows.length > MAX_ROWS ? `The ${MAX_ROWS} most costly steps` : "Cost by step"}>
      <table class="spending">
        <tr>
          <th>Step</th>
          <th class="figure">Tokens</th>
          <th class="figure">Cost</th>
        </tr>
        {rows.slice(0, MAX_ROWS).map(([step, spend]) => (
          <tr key={step}>
            <td>
              <button class="link" onClick={() => go({ step, round: "", in: "" })}>
                {step}
              </button>
            </td>
            <td class="figure">{number(spend.tokens)}</td>
            <td class="figure">{cost(spend.cost) || "no price"}</td>
          </tr>
        ))}
      </table>
    </Section>
  ) : null;
}
