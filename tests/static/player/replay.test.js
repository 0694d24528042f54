import assert from "node:assert/strict";
import test from "node:test";
import fc from "fast-check";
import { createReplay } from "../../../static/player/replay.js";

test("a step changes only the fields it names, and earlier states stay as they were", () => {
  const stateAt = createReplay([
    { objects: { 1: { type: "list", kind: "container", refcount: 1 }, 2: { type: "Node" } }, names: { a: "1" } },
    { appended: { 1: [{ to: "2", label: "[0]" }] }, counts: { 1: 2 } },
    { freed: ["1"], names: { a: null }, values: { a: "None" } },
  ]);
  const list = { type: "list", kind: "container", reachable: true };
  assert.deepEqual(stateAt(1).objects[1], { ...list, refcount: 2, refs: [{ to: "2", label: "[0]" }] });
  assert.deepEqual(stateAt(0).objects[1], { ...list, refcount: 1, refs: [] });
  assert.deepEqual(Object.keys(stateAt(2).objects), ["2"]);
  assert.deepEqual([{ ...stateAt(2).names }, { ...stateAt(2).values }], [{}, { a: "None" }]);
  assert.deepEqual(Object.keys(stateAt(-1).objects), []);
});

test("names that JavaScript gives a meaning are names like any other", () => {
  const stateAt = createReplay(JSON.parse('[{"names": {"__proto__": "1"}}, {"names": {"constructor": "2"}}]'));
  assert.equal(stateAt(0).names.constructor, undefined);
  assert.deepEqual(Object.entries(stateAt(1).names), [
    ["__proto__", "1"],
    ["constructor", "2"],
  ]);
});

test("the state is the same in whatever order steps are visited", () => {
  const steps = Array.from({ length: 300 }, (_, at) => ({
    objects: { [at]: { type: "Node" } },
    appended: at ? { 0: [{ to: String(at), label: "" }] } : {},
    freed: at > 5 ? [String(at - 5)] : [],
  }));
  const visits = fc.array(fc.integer({ min: 5, max: 299 }), { maxLength: 30 });
  const property = fc.property(visits, (indices) => {
    const stateAt = createReplay(steps);
    for (const index of indices.flatMap((at) => [at - 1, at]).filter((at) => at >= 5)) {
      const { objects } = stateAt(index);
      assert.deepEqual(Object.keys(objects).map(Number), [0, index - 4, index - 3, index - 2, index - 1, index]);
      assert.equal(objects[0].refs.length, index);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});
