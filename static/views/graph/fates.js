// How both graph views speak of what was freed, and of what waits for the collector.

import { formatBytes, t } from "../../player/text.js";

/** @import { Cast } from "./cast.js" */
/** @import { Box, Region } from "./picture.js" */

const ORDINALS = new Intl.PluralRules("en", { type: "ordinal" });

/** @param {number | null} turn from 0; null where there is no order to tell */
export function freedText(turn) {
  return turn === null ? t("graphs.freed") : t(`graphs.freed_in_turn.${ORDINALS.select(turn + 1)}`, { turn: turn + 1 });
}

/**
 * Ways to say how much garbage there is, the longest first; none if there is none.
 * @param {Cast} cast
 */
export function strandedTexts({ state }) {
  const garbage = Object.values(state.objects).filter((object) => !object.reachable);
  const size = garbage.reduce((sum, object) => sum + (object.kind === "storage" ? (object.bytes ?? 0) : 0), 0);
  if (!garbage.length) return [];
  if (!size) return [t("graphs.stranded.objects"), t("graphs.stranded.short")];
  return [t("graphs.stranded.bytes", { size }), t("graphs.stranded.short_bytes", { size }), formatBytes(size)];
}

/** @type {(cast: Cast, boxes: Box[]) => Region[]} */
export function strandedRegion(cast, boxes) {
  const stranded = boxes.filter((box) => box.marks.includes("stranded")).map((box) => box.id);
  return stranded.length ? [{ id: "stranded", kind: "stranded", labels: strandedTexts(cast), boxes: stranded }] : [];
}
