// Texts and totals that the autograd graph shares with its toolbar.

import { formatTuple, t } from "../../player/text.js";
import { briefly, bytesOf } from "../graph/cast.js";
import { isIteration, labelOf, PARAMETERS } from "./scopes.js";

/** @import { Gradient } from "../../player/trace.js" */
/** @import { Cast } from "../graph/cast.js" */
/** @import { Survey } from "./scopes.js" */

/** @param {Gradient} gradient */
export const gradientText = (gradient) => briefly(gradient.text) || formatTuple(gradient.shape);

/** @type {(scope: string, survey: Survey) => string} */
export function scopeTitle(scope, { turns }) {
  if (scope === PARAMETERS) return t("graphs.autograd.parameters");
  return isIteration(scope) ? `${labelOf(scope)} #${turns.get(scope)}` : labelOf(scope);
}

/**
 * The bytes that some nodes still keep, each storage once.
 * @type {(cast: Cast, nodes: Iterable<string>) => number}
 */
export function savedBytes(cast, nodes) {
  const kept = [...nodes].filter((id) => !cast.freed.has(id)).flatMap((id) => cast.objects.get(id)?.saved ?? []);
  return bytesOf(
    cast,
    kept.flatMap((saved) => (saved.released ? [] : (saved.storage ?? []))),
  );
}
