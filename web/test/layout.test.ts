import assert from "node:assert/strict";
import { test } from "node:test";
import { layOut } from "../src/graph/layout";

/** A chain in which every step also has an error route to the last. */
function signsInChain(length: number): string[] {
  const steps = Array.from({ length }, (_, index) => ({ name: `s${index}`, type: "set", members: [] }));
  const routes = steps.slice(0, -1).flatMap(({ name: from }, index) => [
    { from, to: `s${index + 1}`, when: null },
    { from, to: `s${length - 1}`, when: null, on_error: [] },
  ]);
  const { nodes, edges } = layOut({ name: "chain", entry: "s0", source: "", steps, routes }, new Map());
  assert.equal(edges.length, routes.length + 2);
  return nodes.flatMap(({ sign }) => sign ?? []);
}

test("a small graph draws every route as a line", () => {
  assert.deepEqual(signsInChain(20), ["start", "end"]);
});

test("in a large graph the longest routes end at a sign that names their target", () => {
  const signs = signsInChain(100);
  assert.deepEqual(new Set(signs), new Set(["start", "→ s99", "end"]));
  // The 45 shortest cross 0 + 1 + … + 44 = 990 rows.
  assert.equal(signs.length, 2 + 99 - 45);
});
