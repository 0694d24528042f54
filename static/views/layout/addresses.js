// Index arithmetic: from an element's index to its place in the storage, and back.

/**
 * The fields of a tensor or array that say where its elements lie.
 * @typedef {object} Strided
 * @property {number[]} shape
 * @property {number[]} strides
 * @property {number} offset
 * @property {number} itemsize
 * @property {number} [start]
 */

/** @param {number[]} sizes */
export const product = (sizes) => sizes.reduce((total, size) => total * size, 1);

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @param {number} count */
export const range = (count) => Array.from({ length: count }, (_, position) => position);

/** The index of the element that is read at `position`. @param {number} position @param {number[]} shape */
export function unravel(position, shape) {
  const index = shape.map(() => 0);
  for (let dim = shape.length - 1; dim >= 0; dim--) {
    index[dim] = position % shape[dim];
    position = Math.floor(position / shape[dim]);
  }
  return index;
}

/** @param {number[]} index @param {number[]} shape */
export const ravel = (index, shape) => index.reduce((position, at, dim) => position * shape[dim] + at, 0);

/** `offset + Σ index·stride`. @param {Strided} tensor @param {number[]} index */
export const elementAt = (tensor, index) =>
  index.reduce((sum, at, dim) => sum + at * tensor.strides[dim], tensor.offset);

/** Bytes are the one unit that aliases of any dtype share. @param {Strided} tensor @param {number[]} index */
export const byteAt = (tensor, index) => (tensor.start ?? 0) + elementAt(tensor, index) * tensor.itemsize;

/**
 * The storage cells under some bytes: one, unless a dtype view reads several as one element.
 * @param {number} byte @param {number} length @param {number} cellBytes
 */
export function slotsUnder(byte, length, cellBytes) {
  const first = Math.floor(byte / cellBytes);
  return range(Math.floor((byte + length - 1) / cellBytes) - first + 1).map((step) => first + step);
}

/** The dims along which the address moves, longest stride first. @param {Strided} tensor */
export function dimsByStride({ shape, strides }) {
  return range(shape.length)
    .filter((dim) => shape[dim] > 1 && strides[dim] !== 0)
    .sort((a, b) => Math.abs(strides[b]) - Math.abs(strides[a]));
}

/** Elements from the lowest address to the highest, moving only along `dims`. @param {Strided} tensor @param {number[]} dims */
export const reach = ({ shape, strides }, dims) =>
  dims.reduce((sum, dim) => sum + (shape[dim] - 1) * Math.abs(strides[dim]), 1);

/** The byte of the element that lies lowest, which is not the first where a stride is negative. @param {Strided} tensor */
export const lowestByte = (tensor) =>
  byteAt(
    tensor,
    tensor.shape.map((size, dim) => (tensor.strides[dim] < 0 ? size - 1 : 0)),
  );

const SEARCH_BUDGET = 2000;

/**
 * Indices of elements that lie on a byte. Dims of stride 0 stay at 0: any index along them would do.
 * @param {Strided} tensor @param {number} byte @param {number} limit
 * @returns {number[][]}
 */
export function indicesOn(tensor, byte, limit) {
  if (product(tensor.shape) === 0) return [];
  const dims = dimsByStride(tensor);
  const index = tensor.shape.map(() => 0);
  /** @type {number[][]} */
  const found = [];
  let budget = SEARCH_BUDGET;

  /** @param {number} level @param {number} left */
  function search(level, left) {
    if (level === dims.length) {
      if (left === 0) found.push([...index]);
      return;
    }
    const dim = dims[level];
    const [size, stride] = [tensor.shape[dim], Math.abs(tensor.strides[dim])];
    const fewest = Math.max(0, Math.ceil((left - reach(tensor, dims.slice(level + 1)) + 1) / stride));
    const most = Math.min(size - 1, Math.floor(left / stride));
    for (let steps = fewest; steps <= most && found.length < limit && budget-- > 0; steps++) {
      index[dim] = tensor.strides[dim] < 0 ? size - 1 - steps : steps;
      search(level + 1, left - steps * stride);
    }
  }

  search(0, Math.floor((byte - lowestByte(tensor)) / tensor.itemsize));
  return found;
}

/** How many elements each one stands for, through dims of stride 0. @param {Strided} tensor */
export const repeats = ({ shape, strides }) => product(shape.filter((_, dim) => strides[dim] === 0));

/** Whether no two steps along moving dims can meet, as they do in sliding windows. @param {Strided} tensor */
export function isNested(tensor) {
  const dims = dimsByStride(tensor);
  return dims.every((dim, level) => Math.abs(tensor.strides[dim]) >= reach(tensor, dims.slice(level + 1)));
}

/**
 * The stretches of bytes that a tensor uses. Detail finer than `grain` bytes becomes a density below 1.
 * @param {Strided} tensor @param {number} grain
 * @returns {{from: number, length: number, density: number}[]}
 */
export function stretches(tensor, grain) {
  if (product(tensor.shape) === 0) return [];
  const { shape, strides, itemsize } = tensor;
  const inner = dimsByStride(tensor);
  let starts = [lowestByte(tensor)];
  const density = () => Math.min(1, product(inner.map((dim) => shape[dim])) / reach(tensor, inner));
  while (inner.length > 0 && density() < 1) {
    const step = Math.abs(strides[inner[0]]) * itemsize;
    if (step < grain || starts.length * shape[inner[0]] > 256) break;
    starts = starts.flatMap((start) => range(shape[inner[0]]).map((at) => start + at * step));
    inner.shift();
  }
  return starts.map((from) => ({ from, length: reach(tensor, inner) * itemsize, density: density() }));
}
