// The playground's settings, and the program that they stand for.

import { formatTuple } from "../player/text.js";
import { range, reach } from "../views/layout/addresses.js";
import { OPERATORS } from "./operators.js";

/** @import { Snapshot } from "../player/trace.js" */

/** @typedef {{shape: number[], strides: number[], offset: number}} Layout */
/** @typedef {{name: string, chosen: string[]}} Call */
/** @typedef {Layout & {calls: Call[]}} Settings */

const NAMES = ["x", ..."abcdefgh"];
export const MOST_CALLS = NAMES.length - 1;
/** The storage grows by this many cells at a time, so that it mostly holds still under a drag. */
const STORAGE_STEP = 12;

/** @type {Record<string, Layout>} */
export const PRESETS = {
  rows: { shape: [2, 3], strides: [3, 1], offset: 0 },
  columns: { shape: [2, 3], strides: [1, 2], offset: 0 },
  gaps: { shape: [2, 3], strides: [6, 2], offset: 1 },
  repeated: { shape: [3, 4], strides: [0, 1], offset: 0 },
  windows: { shape: [4, 3], strides: [1, 1], offset: 0 },
};

/** The name of the tensor that there is after some calls. @param {Call[]} calls */
const nameAfter = (calls) => NAMES[calls.filter(({ name }) => !OPERATORS[name].inPlace).length];

/** @param {Settings} settings */
export function writeProgram({ shape, strides, offset, calls }) {
  const needed = offset + reach({ shape, strides, offset, itemsize: 1 }, range(shape.length));
  const cells = Math.max(1, Math.ceil(needed / STORAGE_STEP)) * STORAGE_STEP;
  const lines = calls.map(({ name, chosen }, at) => {
    const { write, inPlace } = OPERATORS[name];
    const call = nameAfter(calls.slice(0, at)) + write(chosen);
    return inPlace ? call : `${nameAfter(calls.slice(0, at + 1))} = ${call}`;
  });
  const strided = `x = torch.arange(${cells}).as_strided(${formatTuple(shape)}, ${formatTuple(strides)}, ${offset})`;
  return ["import torch", "", strided, ...lines, ""].join("\n");
}

/**
 * The shape that each call was given, and then that of the result, as the run found them. Null after a failure.
 * @param {Call[]} calls @param {Snapshot} final
 */
export function shapesIn(calls, final) {
  return range(calls.length + 1).map((at) => final.objects[final.names[nameAfter(calls.slice(0, at))]]?.shape ?? null);
}

/** A call with the first choice of every argument. @param {string} name @param {number[]} shape @returns {Call} */
export const firstCall = (name, shape) => ({
  name,
  chosen: OPERATORS[name].choices(shape).map(({ options }) => options[0]),
});
