// Answers "Why is this alive?" with the shortest chain of strong links that explains it.

import { strongRefs } from "../graph/cast.js";
import { append } from "../graph/picture.js";
import { findCycles } from "./cycles.js";

/** @import { Snapshot } from "../../player/trace.js" */

/** @typedef {{ holder: string, label: string }} Hop */

/**
 * @typedef {object} Reason
 * @property {"name" | "cycle" | "garbage" | "interpreter"} kind what the chain ends at
 * @property {Hop[]} hops from the object to its holder, to the holder of that, and so on
 * @property {string} [name]
 * @property {string} [call] the function whose variable the name is
 */

/**
 * @param {Snapshot} state
 * @returns {Map<string, Hop[]>}
 */
export function referrersIn({ objects }) {
  const referrers = new Map();
  for (const [holder, object] of Object.entries(objects)) {
    for (const { to, label } of strongRefs(object)) append(referrers, to, { holder, label });
  }
  return referrers;
}

/**
 * @param {Snapshot} state
 * @param {string} id an object that is alive in it
 * @returns {Reason}
 */
export function whyAlive(state, id) {
  const referrers = referrersIn(state);

  /**
   * The shortest way back from an object to one that is wanted, which may be itself by way of at least one link.
   * @type {(start: string, wanted: (id: string) => boolean) => Hop[] | null}
   */
  function search(start, wanted) {
    /** @type {Map<string, { held: string, label: string } | null>} */
    const found = new Map([[start, null]]);
    for (const held of found.keys()) {
      for (const { holder, label } of referrers.get(held) ?? []) {
        if (wanted(holder)) {
          const hops = [{ holder, label }];
          for (let at = held, via = found.get(at); via; at = via.held, via = found.get(at))
            hops.push({ holder: at, label: via.label });
          return hops.reverse();
        }
        if (!found.has(holder)) found.set(holder, { held, label });
      }
    }
    return null;
  }
  /** @param {(id: string) => boolean} wanted */
  const nearest = (wanted) => (wanted(id) ? [] : search(id, wanted));
  /** @param {Hop[]} hops */
  const endOf = (hops) => hops.at(-1)?.holder ?? id;

  /** @type {Map<string, { name: string, call?: string }>} */
  const names = new Map();
  for (const { function: call, names: bound } of [{ function: undefined, names: state.names }, ...state.frames]) {
    for (const [name, target] of Object.entries(bound)) if (!names.has(target)) names.set(target, { name, call });
  }
  const named = nearest((other) => names.has(other));
  if (named) return { kind: "name", hops: named, ...names.get(endOf(named)) };

  if (state.objects[id].reachable) {
    const unexplained = (/** @type {string} */ other) =>
      state.objects[other].refcount > (referrers.get(other)?.length ?? 0);
    return { kind: "interpreter", hops: nearest(unexplained) ?? [] };
  }
  const cycles = findCycles(new Map(Object.entries(state.objects)));
  const toCycle = nearest((other) => cycles.has(other));
  if (!toCycle) return { kind: "garbage", hops: nearest((other) => !referrers.has(other)) ?? [] };
  const entry = endOf(toCycle);
  return { kind: "cycle", hops: [...toCycle, ...(search(entry, (other) => other === entry) ?? [])] };
}
