// Which routes are too long to draw. The layout's time, and its width, grow with the rows that lines cross.

/** The most rows that all lines together may cross. */
const MAX_CROSSED_ROWS = 1000;

interface Link {
  from: string;
  to: string;
}

/** The longest of `links`, as few as will do. The first link must leave the start. */
export function jumpsAmong<T extends Link>(links: T[]): Set<T> {
  const rows = rowsOf(links);
  const crossed = ({ from, to }: T) => Math.max(0, Math.abs((rows.get(to) ?? 0) - (rows.get(from) ?? 0)) - 1);
  let total = 0;
  const shortestFirst = links.toSorted((a, b) => crossed(a) - crossed(b));
  return new Set(shortestFirst.filter((link) => (total += crossed(link)) > MAX_CROSSED_ROWS));
}

/** For each step, the length of the longest way to it that never goes back. */
function rowsOf(links: Link[]): Map<string, number> {
  const targets = new Map<string, string[]>(links.map(({ from }) => [from, []]));
  for (const { from, to } of links) targets.get(from)?.push(to);
  const [seen, finished] = [new Set<string>(), new Array<string>()];
  const visit = (name: string) => {
    if (seen.has(name)) return;
    seen.add(name);
    targets.get(name)?.forEach(visit);
    finished.push(name);
  };
  for (const name of targets.keys()) visit(name);

  const rows = new Map<string, number>();
  for (const name of finished.reverse()) {
    seen.delete(name);
    const below = (rows.get(name) ?? 0) + 1;
    for (const to of targets.get(name) ?? []) if (seen.has(to)) rows.set(to, Math.max(rows.get(to) ?? 0, below));
  }
  return rows;
}
