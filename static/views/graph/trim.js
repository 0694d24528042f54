// Brings a large graph down to what can be read: keeps what is near its roots, and gathers the rest into piles.

import { append, reach } from "./picture.js";

const SMALL_ENOUGH = 22;
const MOST_SHOWN = 30;
const DEEPEST = 5;
const MOST_CHILDREN = 4;
const ORPHANS_PER_FATE = 3;
const SMALLEST_PILE = 3;
const SHOWN_PER_OPENING = 8;

/**
 * @param {object} graph
 * @param {string[]} graph.ids oldest first
 * @param {string[]} graph.roots always shown
 * @param {(id: string) => string[]} graph.targets
 * @param {(id: string) => string} graph.fate only those of one fate share a pile
 * @param {Map<string, number>} opened how often each pile has been opened
 * @returns {Map<string, string[]>} the members of each pile, named after the shown object that leads to it
 */
export function trim({ ids, roots, targets, fate }, opened) {
  if (ids.length <= SMALL_ENOUGH) return new Map();
  /** @type {(id: string) => string[]} */
  const alike = (id) => targets(id).filter((to) => fate(to) === fate(id));
  const depths = new Map(roots.map((id) => [id, 0]));
  const covered = reach(roots, alike);
  const orphans = new Map();
  // What no root leads to is entered at an object that nothing holds, or else at the newest that holds any.
  const held = new Set(ids.flatMap(alike));
  const newest = [...ids].reverse();
  for (const id of [...newest.filter((each) => !held.has(each)), ...newest.filter((each) => alike(each).length)]) {
    if (covered.has(id) || orphans.get(fate(id)) === ORPHANS_PER_FATE) continue;
    orphans.set(fate(id), (orphans.get(fate(id)) ?? 0) + 1);
    depths.set(id, 0);
    for (const found of reach([id], alike)) covered.add(found);
  }
  const room = Math.max(MOST_SHOWN, depths.size + 8);
  for (const [id, depth] of depths) {
    if (depth >= DEEPEST) break;
    const unseen = targets(id).filter((to) => !depths.has(to));
    const earlier = targets(id).length - unseen.length;
    const quota = targets(id).length > MOST_CHILDREN + 2 ? Math.max(0, MOST_CHILDREN - earlier) : unseen.length;
    for (const to of unseen.slice(0, quota)) if (depths.size < room) depths.set(to, depth + 1);
  }

  const anchors = new Map([...depths.keys()].map((id) => [id, id]));
  for (const [id, anchor] of anchors) for (const to of targets(id)) if (!anchors.has(to)) anchors.set(to, anchor);
  /** @type {Map<string, string[]>} */
  const piles = new Map();
  for (const id of new Set([...anchors.keys(), ...ids])) {
    if (!depths.has(id)) append(piles, `more ${anchors.get(id) ?? ""} ${fate(id)}`, id);
  }
  for (const [key, members] of piles) {
    members.splice(0, SHOWN_PER_OPENING * (opened.get(key) ?? 0));
    if (members.length < SMALLEST_PILE) piles.delete(key);
  }
  return piles;
}
