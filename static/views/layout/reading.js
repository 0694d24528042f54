// Reading a tensor in order: the jumps that it takes through the storage, and the cache lines that it touches.

import { byteAt, product, range, unravel } from "./addresses.js";

/** @import { Strided } from "./addresses.js" */

export const CACHE_LINE_BYTES = 64;
const MOST_READS = 1024;

/** The bytes at which `count` elements are read, from position `first` on. @param {Strided} tensor @param {number} first @param {number} count */
export function readingOrder(tensor, first, count) {
  const length = Math.max(0, Math.min(count, product(tensor.shape) - first));
  return range(length).map((step) => byteAt(tensor, unravel(first + step, tensor.shape)));
}

/** The distinct jumps in elements, innermost dim first. A contiguous tensor has only +1. @param {Strided} tensor */
export function jumpSizes({ shape, strides }) {
  if (product(shape) === 0) return [];
  /** @type {Set<number>} */
  const sizes = new Set();
  let rewound = 0;
  for (let dim = shape.length - 1; dim >= 0; dim--) {
    if (shape[dim] > 1) sizes.add(strides[dim] - rewound);
    rewound += (shape[dim] - 1) * strides[dim];
  }
  return [...sizes];
}

/**
 * What the first reads cost: the lines they touch, and how often one read is on another line than the last.
 * @param {Strided} tensor
 */
export function cacheUse(tensor) {
  const order = readingOrder(tensor, 0, MOST_READS).map((byte) => Math.floor(byte / CACHE_LINE_BYTES));
  return {
    reads: order.length,
    whole: order.length === product(tensor.shape),
    lines: new Set(order).size,
    switches: order.filter((line, position) => position > 0 && line !== order[position - 1]).length,
  };
}
