// The moments within a step at which one freed object after another lets go of what it held.

import { strongRefs } from "../graph/cast.js";

/** @import { Box } from "../graph/picture.js" */
/** @import { HeapPicture } from "./picture.js" */

/**
 * The picture while only the first few of the step's dead have gone.
 * @param {HeapPicture} picture
 * @param {number} gone how many of `cast.freed` have let go
 * @returns {HeapPicture}
 */
export function partlyFreed(picture, gone) {
  const { cast } = picture;
  const waiting = [...cast.freed.keys()].slice(gone);
  /** @type {Map<string, number>} */
  const stillHeld = new Map();
  for (const id of waiting) {
    for (const { to } of strongRefs(cast.objects.get(id))) stillHeld.set(to, (stillHeld.get(to) ?? 0) + 1);
  }
  const lingers = (/** @type {Box} */ box) => (cast.freed.get(box.members[0]) ?? -1) >= gone;
  const boxes = picture.boxes.map((box) => {
    const count = box.count === undefined ? undefined : box.count + (stillHeld.get(box.members[0]) ?? 0);
    if (!lingers(box)) return { ...box, count };
    const marks = box.marks.filter((mark) => mark !== "freed");
    return { ...box, count, tag: undefined, marks: box.members[0] === waiting[0] ? [...marks, "dying"] : marks };
  });
  const holding = new Set(picture.boxes.filter(lingers).map((box) => box.id));
  const links = picture.links.map((link) =>
    holding.has(link.from) && !link.marks.includes("cut")
      ? { ...link, marks: link.marks.filter((mark) => mark !== "gone") }
      : link,
  );
  return { ...picture, boxes, links };
}

/**
 * One picture for each box that dies, just before it does.
 * @param {HeapPicture} picture
 */
export function cascade(picture) {
  const turns = picture.boxes.flatMap((box) => picture.cast.freed.get(box.members[0]) ?? []).sort((a, b) => a - b);
  return turns.map((turn) => partlyFreed(picture, turn));
}
