// A collection in the collector's own phases. Every number comes from what the real collector was seen to do.

import { t } from "../../player/text.js";
import { strongRefs } from "../graph/cast.js";
import { strandedRegion } from "../graph/fates.js";
import { marksOf } from "../graph/picture.js";
import { partlyFreed } from "./cascade.js";

/** @import { Collection } from "../../player/trace.js" */
/** @import { Cast } from "../graph/cast.js" */
/** @import { Box, Link } from "../graph/picture.js" */
/** @import { HeapPicture } from "./picture.js" */

export const PHASES = /** @type {const} */ (["copy", "subtract", "rescue", "clear", "free"]);

/** @typedef {(typeof PHASES)[number]} Phase */

/**
 * @param {Cast} cast
 * @param {Collection} collection
 */
export function examine({ before, objects }, { generation, generations, outside, unreachable }) {
  const generationOf = new Map(generations.flatMap((members, age) => members.map((id) => [id, age])));
  const examined = new Set(generations.slice(0, generation + 1).flat());
  const doomed = new Set(unreachable);
  /** @param {string} id */
  const linksOf = (id) => strongRefs(before.objects[id] ?? objects.get(id)).filter((ref) => examined.has(ref.to));
  const counts = new Map([...examined].map((id) => [id, outside[id] ?? 0]));
  for (const id of examined) for (const { to } of linksOf(id)) counts.set(to, (counts.get(to) ?? 0) + 1);

  /** How many links lie between each survivor and an object that is held from outside. */
  const distances = new Map([...examined].filter((id) => outside[id] && !doomed.has(id)).map((id) => [id, 0]));
  for (const [id, distance] of distances) {
    for (const { to } of linksOf(id)) if (!distances.has(to) && !doomed.has(to)) distances.set(to, distance + 1);
  }
  return { generationOf, examined, doomed, counts, distances };
}

/**
 * @param {HeapPicture} picture the step's own, which is how the last phase ends
 * @param {Collection} collection
 * @param {Phase} phase
 * @param {number} [frontier] how far the rescue has spread
 * @returns {HeapPicture}
 */
export function phasePicture(picture, collection, phase, frontier = Infinity) {
  const { generationOf, examined, doomed, counts, distances } = examine(picture.cast, collection);
  /** @param {Box} box */
  const age = (box) => (box.count === undefined ? undefined : generationOf.get(box.members[0]));
  if (phase === "free") {
    /** @param {Box} box */
    const promoted = (box) => {
      const from = age(box);
      if (from === undefined || box.marks.includes("freed")) return box;
      const to = from <= collection.generation ? Math.min(collection.generation + 1, 2) : from;
      const tag =
        to === from ? t("graphs.collection.generation", { age: from }) : t("graphs.collection.promoted", { from, to });
      return {
        ...box,
        tag: doomed.has(box.members[0]) && !box.marks.includes("stranded") ? t("graphs.collection.resurrected") : tag,
      };
    };
    return { ...picture, boxes: picture.boxes.map(promoted) };
  }

  const judged = phase === "clear" || (phase === "rescue" && frontier === Infinity);
  const intact = partlyFreed(picture, 0);
  const boxes = intact.boxes.map((box) => {
    const [id] = box.members;
    const generation = age(box);
    const seen = examined.has(id);
    const distance = distances.get(id) ?? Number.MAX_SAFE_INTEGER;
    const rescued = seen && !doomed.has(id) && (judged || (phase === "rescue" && distance <= frontier));
    const copy = phase === "copy" ? counts.get(id) : (collection.outside[id] ?? 0);
    const verdict = rescued ? t("graphs.collection.rescued") : judged && seen ? t("graphs.unreachable") : null;
    const label = generation === undefined ? undefined : t("graphs.collection.generation", { age: generation });
    const marks = marksOf({
      bystander: !seen,
      examined: seen,
      zero: seen && phase !== "copy" && !copy && !rescued,
      rescued,
      frontier: rescued && distance === frontier,
      stranded: judged && (doomed.has(id) || (!seen && picture.cast.freed.has(id))),
    });
    return { ...box, marks, count: seen && box.count !== undefined ? copy : box.count, tag: verdict ?? label };
  });

  const byId = new Map(boxes.map((box) => [box.id, box]));
  /** @type {(id: string, mark: string) => boolean} */
  const is = (id, mark) => byId.get(id)?.marks.includes(mark) ?? false;
  /** @type {(link: Link) => Link} */
  const relabel = (link) => {
    const weak = link.marks.includes("weak");
    const inner = !weak && is(link.from, "examined") && is(link.to, "examined");
    const clearing = phase === "clear" && weak && doomed.has(byId.get(link.to)?.members[0] ?? "");
    const marks = marksOf({
      weak,
      gone: !weak && link.marks.includes("gone"),
      inner: inner && phase === "subtract",
      rescue: phase === "rescue" && !weak && is(link.to, "rescued") && (inner ? is(link.from, "rescued") : true),
      cycle: judged && link.marks.includes("cycle") && is(link.from, "stranded"),
      shaded: !clearing && is(link.from, "stranded") && is(link.to, "stranded"),
      clearing,
    });
    const label = clearing ? t("graphs.collection.cleared") : marks.includes("inner") ? "−1" : link.label;
    return { ...link, marks, label };
  };
  const regions = strandedRegion({ ...picture.cast, state: picture.cast.before }, boxes).map((region) => ({
    ...region,
    labels: [t("graphs.collection.garbage")],
  }));
  return { ...intact, boxes, links: intact.links.map(relabel), regions };
}

/**
 * The rescue as it spreads, one link further in each picture.
 * @param {HeapPicture} picture
 * @param {Collection} collection
 */
export function rescueWaves(picture, collection) {
  const { distances } = examine(picture.cast, collection);
  const reached = new Set(picture.boxes.flatMap((box) => distances.get(box.members[0]) ?? []));
  return [...reached].sort((a, b) => a - b).map((frontier) => phasePicture(picture, collection, "rescue", frontier));
}
