// Finds the objects that keep one another alive: the strongly connected components of the strong links.

import { strongRefs } from "../graph/cast.js";

/** @import { HeapObject } from "../../player/trace.js" */

/**
 * Tarjan's algorithm with a stack of its own, since a chain may be deeper than the call stack.
 * @param {Map<string, HeapObject>} objects
 * @returns {Map<string, string>} for each object on a cycle, a name for its component
 */
export function findCycles(objects) {
  /** @type {Map<string, { order: number, low: number, open: boolean }>} */
  const visits = new Map();
  /** @type {string[]} */
  const open = [];
  const components = new Map();

  /** @param {string} id */
  function enter(id) {
    const visit = { order: visits.size, low: visits.size, open: true };
    visits.set(id, visit);
    return { id, visit, refs: strongRefs(objects.get(id)), cursor: 0, height: open.push(id) - 1 };
  }

  for (const root of objects.keys()) {
    const path = visits.has(root) ? [] : [enter(root)];
    while (path.length) {
      const top = path[path.length - 1];
      const target = top.refs[top.cursor++]?.to;
      if (target !== undefined) {
        const seen = visits.get(target);
        if (!seen) path.push(enter(target));
        else if (seen.open) top.visit.low = Math.min(top.visit.low, seen.order);
        continue;
      }
      path.pop();
      const parent = path.at(-1)?.visit;
      if (parent) parent.low = Math.min(parent.low, top.visit.low);
      if (top.visit.low < top.visit.order) continue;
      const members = open.splice(top.height);
      const cyclic = members.length > 1 || top.refs.some((ref) => ref.to === top.id);
      for (const id of members) {
        Object.assign(visits.get(id) ?? {}, { open: false });
        if (cyclic) components.set(id, top.id);
      }
    }
  }
  return components;
}
