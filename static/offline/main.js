// Starts the player of an exported file, on the traces that the file carries.

import { html } from "../player/dom.js";
import { createPlayer } from "../player/player.js";

/**
 * @typedef {object} Contents
 * @property {import("../player/trace.js").Trace[]} traces
 * @property {(string | null)[]} [titles]
 * @property {number} [position]
 * @property {import("../player/trace.js").Tab} [tab]
 */

/** @type {Contents} */
const { traces, titles, position, tab } = JSON.parse(document.getElementById("contents")?.textContent ?? "");
const root = /** @type {HTMLElement} */ (document.getElementById("player"));
const player = createPlayer(root);
player.sides[0].tools.append(html("b", {}, "Stridescope"));
player.setComparing(traces.length > 1);
traces.forEach(({ code }, side) => {
  player.sides[side].open(code);
  player.nameSide(side, titles?.[side] ?? "");
});
player.show(traces, { position, tab });
root.dataset.started = "true";
