import assert from "node:assert/strict";
import { test } from "node:test";
import { trim } from "../../../../static/views/graph/trim.js";

const numbers = (count) => Array.from({ length: count }, (_, index) => String(index));
const chain = (length) => ({
  ids: numbers(length),
  roots: ["0"],
  targets: (id) => (Number(id) + 1 < length ? [String(Number(id) + 1)] : []),
  fate: () => "alive",
});

test("a small graph is left whole", () => {
  assert.equal(trim(chain(20), new Map()).size, 0);
});

test("the far end of a long chain becomes one pile, which gives up its nearest members when opened", () => {
  const [[key, members], ...others] = trim(chain(500), new Map());
  assert.deepEqual([members[0], members.length, others], ["6", 494, []]);
  assert.equal(trim(chain(500), new Map([[key, 1]])).get(key)[0], "14");
});

test("the living and the dead never share a pile", () => {
  const fate = (id) => (Number(id) % 2 ? "freed" : "alive");
  const list = { ids: numbers(100), roots: ["0"], targets: (id) => (id === "0" ? numbers(100).slice(1) : []), fate };
  const piles = [...trim(list, new Map()).values()];
  assert.deepEqual(
    piles.map((members) => new Set(members.map(fate)).size),
    [1, 1],
  );
});
