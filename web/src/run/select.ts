import { go, type Place } from "../hooks";
import type { Moment } from "../model/moment";
import type { Round } from "../model/run";

export interface Selection {
  round?: Round;
  /** The whole run, or the call, whose workflow the graph shows. */
  scope: Round;
}

export function selectionAt(place: Place, moment: Moment): Selection {
  const rounds = moment.rounds(place.step ?? "");
  const round = rounds[Number(place.round) - 1] ?? rounds.at(-1);
  const calls = [round, round?.scope, moment.rounds(place.in ?? "").at(-1)];
  return { round, scope: calls.find((it) => it?.workflow && it.address === place.in) ?? moment.run.root };
}

/** Shows a round, and in the graph the workflow that holds it, or else that of `scope`. */
export function select(moment: Moment, round: Round, scope = round.scope): void {
  const rounds = moment.run.rounds.get(round.address) ?? [];
  go({ step: round.address, round: rounds.length > 1 ? String(rounds.indexOf(round) + 1) : "", in: scope.address });
}

export const addressIn = (scope: Round, name: string): string => (scope.parent ? `${scope.address}/${name}` : name);
