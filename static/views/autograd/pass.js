// How far the backward pass has come at a step.

import { append } from "../graph/picture.js";

/** @import { Backward, Gradient, Step } from "../../player/trace.js" */

/**
 * @typedef {object} Pass
 * @property {Backward | null} running null where the pass has just failed
 * @property {string | null} next
 * @property {Map<string, Backward>} ran by node, in order, the running one included
 * @property {Map<string, Gradient[]>} arrived the gradients that have been sent to each node
 */

/**
 * @param {Step[]} steps
 * @param {number} index
 * @param {(id: string) => (string | null)[]} nextOf
 * @returns {Pass | null} null outside a backward pass
 */
export function passAt(steps, index, nextOf) {
  const { line, depth = 0, backward: running = null, kind } = steps[index];
  /** @type {Backward[]} */
  const history = [];
  for (let at = index; at >= 0; at--) {
    const { backward } = steps[at];
    if (!backward) {
      // Hooks and a custom function's backward run within a pass, in calls of their own.
      const within = history.length ? (steps[at].depth ?? 0) > 0 : depth > 0 || (kind === "error" && at === index);
      if (within && index - at < 5000) continue;
      break;
    }
    const later = history.at(-1);
    if (later ? backward.position >= later.position : !running && backward.position === backward.total) break;
    if (!later && !running && !depth && steps[at].line !== line) break;
    history.push(backward);
    if (backward.position === 1) break;
  }
  if (!history.length) return null;

  const ran = new Map(history.reverse().map((backward) => [backward.node, backward]));
  /** @type {Pass["arrived"]} */
  const arrived = new Map();
  for (const { node, outgoing } of history) {
    nextOf(node).forEach((target, edge) => {
      const gradient = outgoing[edge];
      if (target && gradient) append(arrived, target, gradient);
    });
  }
  const following = steps[index + 1]?.backward;
  return {
    running,
    next: running && following?.position === running.position + 1 ? following.node : null,
    ran,
    arrived,
  };
}
