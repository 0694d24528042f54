import assert from "node:assert/strict";
import test from "node:test";
import fc from "fast-check";
import { align } from "../../../static/player/alignment.js";
import { outputAt, stepOfLine, stepOver } from "../../../static/player/story.js";

const steps = [
  { line: 1 },
  { line: 5, kind: "operator" },
  { line: 2, depth: 1 },
  { line: 3, depth: 1 },
  { line: 5 },
  { line: 6, kind: "backward" },
  { line: 6, kind: "backward" },
  { line: 2, depth: 1 },
  { line: 7 },
];

test("stepping over passes calls, chains and backward nodes", () => {
  assert.deepEqual(
    [0, 2, 3, 4, 6, 8].map((from) => stepOver(steps, from)),
    [4, 3, 4, 6, 8, 8],
  );
});

test("a line leads to its next run, and round to its first", () => {
  assert.deepEqual([stepOfLine(steps, 2, 0), stepOfLine(steps, 2, 2), stepOfLine(steps, 2, 7)], [2, 7, 2]);
  assert.equal(stepOfLine(steps, 5, 0), 4);
  assert.equal(stepOfLine(steps, 4, 0), -1);
});

test("output that follows the last step shows with it", () => {
  const trace = { stdout: "a\nb\nc\n", steps: [{ output: "a\n" }, {}, { output: "b\n" }] };
  assert.deepEqual(outputAt(trace, 1), { earlier: "a\n", fresh: "" });
  assert.deepEqual(outputAt(trace, 2), { earlier: "a\n", fresh: "b\nc\n" });
});

const straight = (lines) => ({ code: lines.join("\n"), steps: lines.map((_, at) => ({ line: at + 1 })) });

test("a program waits while the other runs an extra line", () => {
  const positions = align([straight(["a", "old", "z"]), straight(["a", "new", "extra", "z"])]);
  assert.equal(JSON.stringify(positions), "[[0,0],[1,1],[1,2],[2,3]]");
});

test("aligning visits every step of both programs, in order", () => {
  const program = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1 }).map(straight);
  const property = fc.property(program, program, (...traces) => {
    const positions = align(traces);
    traces.forEach((trace, side) => {
      const visited = positions.map((pair) => pair[side]).filter((step, at, all) => step !== all[at - 1]);
      assert.deepEqual(visited, [...trace.steps.keys()]);
    });
  });
  fc.assert(property, { seed: 1 });
});
