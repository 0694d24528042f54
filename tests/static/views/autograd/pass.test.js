import assert from "node:assert/strict";
import { test } from "node:test";
import { passAt } from "../../../../static/views/autograd/pass.js";

const NEXT = { add: ["left", "right"], left: ["leaf"], right: ["leaf"], leaf: [] };
const pass = Object.keys(NEXT).map((node, index) => ({
  line: 5,
  backward: { node, position: index + 1, total: 4, incoming: [], outgoing: NEXT[node].map(() => ({ text: node })) },
}));
const at = (steps, index) => passAt(steps, index, (node) => NEXT[node]);

test("gradients gather at a node until it runs", () => {
  const { arrived, next } = at(pass, 2);
  assert.deepEqual([arrived.get("leaf").map(({ text }) => text), next], [["left", "right"], "leaf"]);
});

test("a second pass starts afresh", () => {
  assert.deepEqual([...at([...pass, ...pass], 5).ran.keys()], ["add", "left"]);
});

test("a pass lasts through a hook and up to its error, but not into the next statement", () => {
  assert.equal(at([pass[0], { line: 2, depth: 1 }, pass[1]], 2).ran.size, 2);
  assert.equal(at([pass[0], { line: 5, kind: "error" }], 1).ran.size, 1);
  assert.equal(at([...pass, { line: 6 }], 4), null);
  assert.equal(at([...pass, { line: 2, depth: 1 }], 4), null);
});
