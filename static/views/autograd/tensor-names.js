// Names tensors as the program would: by a name of their own, or by the path to them from one.

import { joinLabels, strongRefs } from "../graph/cast.js";

/** @import { Cast } from "../graph/cast.js" */

const OWNERS = new Set(["module", "instance", "container"]);

const DEEPEST = 8;

/**
 * @param {Cast} cast
 * @returns {Map<string, string>}
 */
export function pathsFromNames({ objects, state }) {
  /** @type {Map<string, { path: string, depth: number }>} */
  const found = new Map();
  // Globals first, and all that they lead to: `model.fc.weight` says more than a passing `self.weight` or `p`.
  for (const scope of [state, ...state.frames]) {
    const names = Object.entries(scope.names).filter(([, id]) => !found.has(id));
    for (const [path, id] of names) if (!found.has(id)) found.set(id, { path, depth: 0 });
    const queue = names.map(([, id]) => id);
    for (const id of queue) {
      const [object, from] = [objects.get(id), found.get(id)];
      if (!object || !from || !OWNERS.has(object.kind) || from.depth === DEEPEST) continue;
      for (const { to, label } of strongRefs(object)) {
        if (found.has(to)) continue;
        const path = joinLabels(from.path, /^\d+$/.test(label) ? `[${label}]` : label);
        found.set(to, { path, depth: from.depth + 1 });
        queue.push(to);
      }
    }
  }
  return new Map([...found].map(([id, { path }]) => [id, path]));
}
