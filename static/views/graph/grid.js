// Arranges a graph in columns and lanes with dagre. Sizes play no part, so one grid serves all graphs of one form.

import { graphlib, layout } from "../../vendor/dagre.js";

/**
 * @typedef {object} Outline
 * @property {number} nodes
 * @property {[number, number][]} edges
 * @property {number[]} descending edges from one node that had best leave it in this order, from the top
 */

const WORTH_REALIGNING = 16;

/** @typedef {{ column: number, lane: number }} Cell */

/**
 * @typedef {object} Grid
 * @property {Cell[]} nodes
 * @property {Cell[][]} edges the cells that each passes through, at least one; the first holds no node in its column
 */

/**
 * @param {Outline} outline
 * @returns {Grid}
 */
export function arrange(outline) {
  const grid = layOut(outline, "UL");
  const lanes = outline.descending.map((edge) => grid.edges[edge][0].lane);
  const agreement = lanes.reduce(
    (sum, lane, at) => sum + lanes.slice(at + 1).reduce((s, next) => s + Math.sign(next - lane), 0),
    0,
  );
  if (agreement >= 0) return grid;
  // One has no say in which way up a graph is drawn. Aligned to the other side, it can be turned over.
  const { nodes, edges } = outline.edges.length > WORTH_REALIGNING ? grid : layOut(outline, "UR");
  const mirror = (/** @type {Cell} */ { column, lane }) => ({ column, lane: -lane });
  return { nodes: nodes.map(mirror), edges: edges.map((cells) => cells.map(mirror)) };
}

/** @type {(outline: Outline, align: "UL" | "UR") => Grid} */
function layOut({ nodes, edges }, align) {
  const graph = new graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", align, nodesep: 10, edgesep: 10, ranksep: 20 });
  for (let node = 0; node < nodes; node++) graph.setNode(`n${node}`, { width: 2, height: 2 });
  edges.forEach(([from, to], index) => graph.setEdge(`n${from}`, `n${to}`, {}, `e${index}`));
  layout(graph);

  /** @type {{ x: number, y: number }[]} */
  const centres = Array.from({ length: nodes }, (_, node) => graph.node(`n${node}`));
  /** @type {{ x: number, y: number }[][]} */
  const bends = edges.map(([from, to], index) => graph.edge(`n${from}`, `n${to}`, `e${index}`).points.slice(1, -1));
  const points = [...centres, ...bends.flat()];
  const columns = ranking(points.map((point) => point.x));
  const lanes = ranking(points.map((point) => point.y));
  /** @param {{ x: number, y: number }} point */
  const cell = (point) => ({ column: columns(point.x), lane: lanes(point.y) });
  return { nodes: centres.map(cell), edges: bends.map((bend) => bend.map(cell)) };
}

/**
 * Numbers the distinct coordinates in order.
 * @param {number[]} coordinates
 * @returns {(coordinate: number) => number}
 */
function ranking(coordinates) {
  const sorted = [...new Set(coordinates.map(Math.round))].sort((a, b) => a - b);
  const ranks = new Map(sorted.map((coordinate, rank) => [coordinate, rank]));
  return (coordinate) => ranks.get(Math.round(coordinate)) ?? 0;
}
