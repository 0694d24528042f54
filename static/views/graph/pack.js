// Turns a grid into coordinates: packs lanes and columns tightly, and wraps a long graph as text is wrapped.

import { append } from "./picture.js";

/**
 * What occupies one cell of a grid: a unit, or a link on its way through.
 * @typedef {object} Slot
 * @property {number} column
 * @property {number} lane
 * @property {number} width
 * @property {number} up room needed above its line
 * @property {number} down
 * @property {boolean} solid a unit
 * @property {number} y set by `pack`, as are the rest
 * @property {number} left the edges of its column
 * @property {number} right
 * @property {number} band
 */

/** @typedef {{ left: number, right: number, bottom: number }} Band */

export const TRACK_GAP = 8;
const MOST_WRAPPED_LINKS = 5;

/**
 * @param {import("./grid.js").Cell} cell
 * @param {{ width: number, up: number, down: number, solid: boolean }} room
 * @returns {Slot}
 */
export const slotAt = (cell, room) => ({ ...cell, ...room, y: 0, left: 0, right: 0, band: 0 });

/**
 * Gives every slot its coordinates.
 * @param {Slot[]} slots
 * @param {Slot[][]} paths the slots along each link
 * @param {number} wrapAt the width at which to start a new band
 * @returns {{ bands: Band[], width: number, height: number }}
 */
export function pack(slots, paths, wrapAt) {
  /** @type {Map<number, Slot[]>} */
  const byColumn = new Map();
  for (const slot of slots) append(byColumn, slot.column, slot);
  const columns = [...byColumn].sort(([a], [b]) => a - b).map(([, column]) => column);
  stackLanes(slots, 0);
  const groups = wrap(columns, gutters(paths), wrapAt);

  let top = 0;
  const bottoms = groups.map((group, band) => {
    const members = group.flat();
    for (const slot of members) slot.band = band;
    const bottom = stackLanes(members, top);
    top = bottom + 34 + TRACK_GAP * group[group.length - 1].length;
    return bottom;
  });
  const gutterAfter = gutters(paths);
  const margin = groups.length > 1 ? 20 + TRACK_GAP * Math.max(...groups.slice(0, -1).map(linksLeaving)) : 0;
  const bands = groups.map((group, band) => {
    const left = band ? margin : 0;
    let x = left;
    for (const column of group) {
      const right = x + widthOf(column);
      for (const slot of column) Object.assign(slot, { left: x, right });
      x = right + gutterAfter(column[0].column);
    }
    return { left, right: group[group.length - 1][0].right, bottom: bottoms[band] };
  });
  return { bands, width: Math.max(0, ...bands.map((band) => band.right)) + margin, height: bottoms.at(-1) ?? 0 };
}

/** @param {Slot[]} column */
const widthOf = (column) => Math.max(...column.map((slot) => slot.width));

/** @param {Slot[][]} group */
const linksLeaving = (group) => group[group.length - 1].length;

/**
 * Lifts each lane as high as its neighbours above allow, and returns where the last one ends.
 * @param {Slot[]} slots
 * @param {number} top
 */
function stackLanes(slots, top) {
  /** @type {Map<number, Slot[]>} */
  const lanes = new Map();
  for (const slot of slots) append(lanes, slot.lane, slot);
  /** @type {Map<number, Slot>} */
  const lowest = new Map();
  let y = top;
  let bottom = top;
  for (const [, lane] of [...lanes].sort(([a], [b]) => a - b)) {
    for (const slot of lane) {
      const above = lowest.get(slot.column);
      const gap = above?.solid && slot.solid ? 26 : above?.solid || slot.solid ? 14 : 3;
      y = Math.max(y, (above ? above.y + above.down + gap : top) + slot.up);
    }
    for (const slot of lane) {
      slot.y = y;
      lowest.set(slot.column, slot);
      bottom = Math.max(bottom, y + slot.down);
    }
  }
  return bottom;
}

/**
 * The room after each column: more where links climb far.
 * @param {Slot[][]} paths
 * @returns {(column: number) => number}
 */
function gutters(paths) {
  const climbs = new Map();
  for (const path of paths) {
    for (let index = 1; index < path.length; index++) {
      const [a, b] = [path[index - 1], path[index]];
      const column = Math.min(a.column, b.column);
      if (a.band === b.band) climbs.set(column, Math.max(climbs.get(column) ?? 0, Math.abs(a.y - b.y)));
    }
  }
  return (column) => Math.min(14 + (climbs.get(column) ?? 0) / 4, 56);
}

/**
 * Breaks after a column that holds only a few links.
 * @param {Slot[][]} columns
 * @param {(column: number) => number} gutterAfter
 * @param {number} wrapAt
 */
function wrap(columns, gutterAfter, wrapAt) {
  /** @type {Slot[][][]} */
  const groups = [];
  let [start, lastBreak, x, xAtBreak] = [0, 0, 0, 0];
  columns.forEach((column, index) => {
    x += widthOf(column) + gutterAfter(column[0].column);
    if (x > wrapAt && lastBreak > start) {
      groups.push(columns.slice(start, lastBreak));
      start = lastBreak;
      x -= xAtBreak;
    }
    const onlyLinks = column.length <= MOST_WRAPPED_LINKS && !column.some((slot) => slot.solid);
    const unitsFollow = columns[index + 1]?.some((slot) => slot.solid);
    if (onlyLinks && unitsFollow && index > start + 1) [lastBreak, xAtBreak] = [index + 1, x];
  });
  return columns.length ? [...groups, columns.slice(start)] : [];
}
