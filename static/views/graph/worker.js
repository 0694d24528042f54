// Runs dagre off the main thread: an outline comes in, and its grid goes back.

import { arrange } from "./grid.js";

self.onmessage = ({ data }) => self.postMessage(arrange(data));

// The first layouts are several times slower than later ones, so they are spent on a small tangle while nobody waits.
const NODES = 12;
/** @type {[number, number][]} */
const edges = Array.from({ length: 16 }, (_, edge) => [edge >> 1, ((5 * edge) % (NODES - 1)) + 1]);
const outline = { nodes: NODES, edges: edges.filter(([from, to]) => from !== to), descending: [] };

/** One round at a time, so that a real outline can come between. @param {number} rounds */
function rehearse(rounds) {
  arrange(outline);
  if (rounds > 1) setTimeout(rehearse, 0, rounds - 1);
}
rehearse(8);
