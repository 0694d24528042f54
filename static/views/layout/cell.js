// One cell, in a grid or in a strip.

import { svg } from "../../player/dom.js";

/** @import { Box } from "../../player/stage.js" */
/** @import { Paint } from "./colours.js" */

const ADVANCE = 0.61;
const PLEASANT_FONT = 10;
const SMALLEST_FONT = 8;

/** @typedef {{box: Box, element: SVGGElement, byte: number}} DrawnCell `box` is in the picture's coordinates. */

/**
 * A value in at most `room` characters, giving up decimals but never digits that matter. Null if it cannot be done.
 * @param {string} value @param {number} room
 */
export function shortenValue(value, room) {
  if (value.length <= room) return value;
  if (value === "True" || value === "False") return room > 0 ? value[0] : null;
  if (!/^-?\d+\.\d*$/.test(value)) return null;
  const rounded = [3, 2, 1].map((decimals) => Number(value).toFixed(decimals));
  const exact = Number.isInteger(Number(value)) || Math.abs(Number(value)) >= 10 ? [Number(value).toFixed(0)] : [];
  const wordings = [...rounded.filter((text) => Number(text) !== 0), ...exact];
  return (
    wordings.flatMap((text) => [text, text.replace(/^(-?)0\./, "$1.")]).find((text) => text.length <= room) ?? null
  );
}

/** @param {string} value @param {number} width */
function fitValue(value, width) {
  const room = (/** @type {number} */ font) => Math.floor((width - 2) / (ADVANCE * font));
  return shortenValue(value, room(PLEASANT_FONT)) ?? shortenValue(value, room(SMALLEST_FONT));
}

/**
 * Values are shown in all cells or in none: where only the zeros fitted, it would look like a pattern in the data.
 * @param {(string | null | undefined)[]} values @param {number} width
 */
export const valuesFit = (values, width) => values.every((value) => !value || fitValue(value, width));

/** The space between neighbouring cells. @param {number} pitch */
export const cellGap = (pitch) => (pitch >= 24 ? 3 : pitch >= 14 ? 2 : 1);

/**
 * @param {Box} box @param {string | null | undefined} value @param {Paint | null} paint
 * @param {Record<string, boolean>} marks classes to set
 */
export function drawCell({ x, y, width, height }, value, paint, marks) {
  const classes = ["layout-cell", ...Object.keys(marks).filter((mark) => marks[mark])];
  const element = svg(
    "g",
    { class: classes.join(" "), "data-value": value },
    svg("rect", { x, y, width, height, rx: Math.min(5, width / 4), style: paint && `fill: ${paint.fill}` }),
  );
  const isTagged = paint?.tag !== undefined && width >= 9 && height >= 10;
  const text = value && fitValue(value, width);
  const showsValue = text && (!isTagged || height >= 24);
  if (showsValue) {
    const size = Math.min(marks.distance ? 10 : 12.5, height - 3, (width - 3) / (ADVANCE * text.length));
    const baseline = y + height / 2 + size * 0.36 + (isTagged ? 3 : 0);
    element.append(svg("text", { x: x + width / 2, y: baseline, "font-size": size.toFixed(1) }, text));
  }
  if (isTagged && String(paint.tag).length * 5 <= width - 2) {
    element.append(svg("text", { class: "layout-tag", x: x + 2.5, y: y + 8.5 }, paint.tag));
  }
  if (marks.written) {
    const corner = Math.min(9, width / 2);
    element.append(svg("path", { class: "layout-dog-ear", d: `M${x + width - corner} ${y}h${corner}v${corner}z` }));
  }
  return element;
}
