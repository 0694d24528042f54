// The shortcuts that large tensors need, checked against walking every element of small ones.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import {
  byteAt,
  indicesOn,
  isNested,
  product,
  range,
  repeats,
  stretches,
  unravel,
} from "../../../static/views/layout/addresses.js";
import { cacheUse, jumpSizes } from "../../../static/views/layout/reading.js";

const layouts = fc
  .tuple(
    fc.array(fc.tuple(fc.integer({ min: 0, max: 4 }), fc.integer({ min: -7, max: 13 })), { maxLength: 4 }),
    fc.constantFrom(1, 4, 8),
    fc.constantFrom(0, 3),
  )
  .map(([dims, itemsize, start]) => ({
    shape: dims.map(([size]) => size),
    strides: dims.map(([, stride]) => stride),
    offset: 100,
    itemsize,
    start,
  }));

const forAll = (property) => fc.assert(fc.property(layouts, property), { seed: 1, numRuns: 300 });
const walk = (tensor) =>
  range(product(tensor.shape)).map((position) => byteAt(tensor, unravel(position, tensor.shape)));

test("the elements on a byte are those that a walk finds there", () => {
  forAll((tensor) => {
    const bytes = walk(tensor);
    for (const byte of range(40).map((step) => 90 * tensor.itemsize + step * 3)) {
      const covers = (at) => at <= byte && byte < at + tensor.itemsize;
      const found = indicesOn(tensor, byte, 999);
      assert.ok(found.every((index) => covers(byteAt(tensor, index))));
      assert.equal(found.length * repeats(tensor), bytes.filter(covers).length);
    }
  });
});

test("a nested layout reads no address twice, but for stride 0", () => {
  forAll((tensor) => {
    if (isNested(tensor)) assert.equal(new Set(walk(tensor)).size * repeats(tensor), product(tensor.shape));
  });
  assert.equal(isNested({ shape: [4, 3], strides: [1, 1] }), false);
});

test("the jump sizes are those that a walk takes", () => {
  forAll((tensor) => {
    const bytes = walk(tensor);
    const taken = bytes.slice(1).map((byte, at) => (byte - bytes[at]) / tensor.itemsize);
    assert.deepEqual(new Set(jumpSizes(tensor)), new Set(taken));
  });
});

test("every element lies within a stretch", () => {
  forAll((tensor) => {
    for (const grain of [1, 32]) {
      const parts = stretches(tensor, grain);
      assert.ok(walk(tensor).every((byte) => parts.some(({ from, length }) => from <= byte && byte < from + length)));
    }
  });
});

test("a column of a huge matrix is one thin stretch", () => {
  const column = { shape: [50000], strides: [1000], offset: 7, itemsize: 4 };
  const [{ from, density }, ...others] = stretches(column, 1e6);
  assert.deepEqual([from, density.toFixed(3), others], [28, "0.001", []]);
});

test("reading a transpose changes cache line at every element", () => {
  const rows = { shape: [16, 16], strides: [16, 1], offset: 0, itemsize: 4 };
  assert.deepEqual(cacheUse(rows), { reads: 256, whole: true, lines: 16, switches: 15 });
  assert.deepEqual(cacheUse({ ...rows, strides: [1, 16] }), { reads: 256, whole: true, lines: 16, switches: 255 });
});
