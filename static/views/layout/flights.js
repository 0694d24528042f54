// Flies cells to their places in turn, the first slowly.

import { set, svg } from "../../player/dom.js";
import { elementsOf } from "./cell.js";

/** @import { Motion } from "../../player/motion.js" */
/** @import { Box } from "../../player/stage.js" */
/** @import { DrawnCell } from "./cell.js" */

/** @typedef {{cell: DrawnCell, from: Box}} Flight */
/** @typedef {{at: number, run: (now: number | null) => void}} Cue `now` is null once the motion is over. */

export const FIRST_FLIGHT = 750;
const LATER_FLIGHT = 420;
/** The later cells all set out within this time, however many they are. */
const HURRY = 620;
/** Beyond this many, cells arrive without flying. */
export const MOST_FLIGHTS = 96;
/** In a crowd no value can be read, and laying out its text at every frame is most of the cost of a flight. */
const MOST_LETTERED = 24;
/** Making every flier at once would hold up the step's first frame, so the rest are made this long before they leave. */
const [MADE_AT_ONCE, NOTICE] = [8, 50];

/** The time between one cell and the next. @param {number} count */
export const spacingOf = (count) => Math.min(130, HURRY / count);

/** The transform that puts what is drawn at `box` over `at`. @param {Box} box @param {Box} at */
export function over(box, at) {
  const [scaleX, scaleY] = [at.width / box.width, at.height / box.height];
  return `translate(${at.x - box.x * scaleX}px, ${at.y - box.y * scaleY}px) scale(${scaleX}, ${scaleY})`;
}

/** Runs each cue at its time, on one clock. @param {Motion} motion @param {Cue[]} cues */
export function playCues(motion, cues) {
  const due = cues.toSorted((a, b) => b.at - a.at);
  if (due.length === 0) return;
  const duration = due[0].at + NOTICE;
  /** @param {number} progress */
  function runDue(progress) {
    const now = progress * duration;
    while (due.length > 0 && due[due.length - 1].at <= now) due.pop()?.run(progress < 1 ? now : null);
  }
  motion.tween(runDue, { duration, easing: "linear" });
}

/**
 * Returns when each lands.
 * @param {Motion} motion @param {Element} air the layer to fly in @param {Flight[]} flights
 * @param {number} start @param {number} lift how high they arc
 */
export function fly(motion, air, flights, start, lift) {
  /** @type {Cue[]} */
  const cues = [];
  const landings = flights.map(({ cell, from }, turn) => {
    const delay = start + (turn === 0 ? 0 : FIRST_FLIGHT * 0.8 + (turn - 1) * spacingOf(flights.length));
    const duration = turn === 0 ? FIRST_FLIGHT : LATER_FLIGHT;
    const { place } = cell;
    const elements = elementsOf(cell);
    const vacancy = svg("rect", { class: "layout-vacancy", ...place, rx: Math.min(5, place.width / 4) });
    for (const element of elements) element.setAttribute("visibility", "hidden");
    if (turn < MOST_FLIGHTS) elements[0].before(vacancy);

    function land() {
      vacancy.remove();
      for (const element of elements) element.removeAttribute("visibility");
    }

    /** @type {Cue["run"]} */
    function launch(now) {
      if (now === null) return land();
      const flier = air.appendChild(drawFlier(elements, turn < MOST_LETTERED));
      const timing = { delay: delay - now, duration, easing: "ease-in-out" };
      motion.animate(flier, arc(from, cell, lift), timing, () => (flier.remove(), land()));
    }

    if (turn < MADE_AT_ONCE) launch(0);
    else cues.push(turn < MOST_FLIGHTS ? { at: delay - NOTICE, run: launch } : { at: delay + duration, run: land });
    return delay + duration;
  });
  playCues(motion, cues);
  return landings;
}

/** @param {SVGElement[]} cell @param {boolean} isLettered */
function drawFlier(cell, isLettered) {
  const doubles = cell
    .filter(({ tagName }) => isLettered || tagName !== "text")
    .map((element) => set(/** @type {SVGElement} */ (element.cloneNode(true)), { visibility: null }));
  return svg("g", { class: "layout-flier" }, doubles);
}

/** @param {Box} from @param {DrawnCell} cell @param {number} lift @returns {Keyframe[]} */
function arc(from, { place, box: to }, lift) {
  return [0, 0.15, 0.3, 0.5, 0.7, 0.85, 1].map((offset) => {
    const mix = (/** @type {keyof Box} */ key) => from[key] + (to[key] - from[key]) * offset;
    // A cell keeps its proportions, or its value would be stretched.
    const width = (to.width * mix("height")) / to.height;
    const rise = lift * 4 * offset * (1 - offset);
    const at = { x: mix("x") + (mix("width") - width) / 2, y: mix("y") - rise, width, height: mix("height") };
    return { offset, transform: over(place, at), visibility: offset === 0 ? "hidden" : "visible" };
  });
}
