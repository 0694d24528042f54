// The tables of names: the globals, and the calls under way.

import { t } from "../../player/text.js";
import { marksOf } from "../graph/picture.js";

/** @import { Frame, Step } from "../../player/trace.js" */
/** @import { Cast } from "../graph/cast.js" */
/** @import { NameTable, Row } from "../graph/picture.js" */

/** @typedef {{ row: string, to: string, gone: boolean, fresh: boolean }} Binding */
/** @typedef {Pick<Frame, "names" | "values">} Scope */

const MOST_CALLS = 3;
const MOST_GLOBALS = 14;
const MOST_LOCALS = 6;
const MOST_VALUES = 4;
const MOST_WHEN_ASKED = 40;
const MAIN_FUNCTION_SHARE = 0.75;

/**
 * @param {Cast} cast
 * @param {Set<string>} drawn
 * @param {boolean} everything
 * @returns {{ frames: NameTable[], bindings: Binding[] }}
 */
export function nameTables(cast, drawn, everything) {
  const { state, before, step } = cast;
  /** @type {Binding[]} */
  const bindings = [];

  /** @type {(id: string, title: string, now: Scope, then: Scope | undefined, most: number) => NameTable} */
  function table(id, title, now, then, most) {
    const [names, values, oldNames, oldValues] = [now.names, now.values, then?.names, then?.values].map(
      (entries) => new Map(Object.entries(entries ?? {})),
    );
    /** @type {(Row & { name: string })[]} */
    const rows = [];
    let plainValues = 0;
    for (const name of new Set([...names.keys(), ...values.keys(), ...oldNames.keys()])) {
      const [target, value, old] = [names.get(name), values.get(name), oldNames.get(name)];
      const changed = target !== old || value !== oldValues.get(name);
      const wasDrawn = old !== undefined && drawn.has(old);
      if (target ? !drawn.has(target) : !value && !wasDrawn) continue;
      if (value && value !== "None" && !wasDrawn && !everything && ++plainValues > MOST_VALUES) continue;
      const marks = marksOf({ changed, value, gone: !target && !value });
      rows.push({ id: `${id} ${name}`, name, text: value ? `${name} = ${value}` : name, marks, target });
    }
    // Of too many names, those bound last are the ones that the program is working with.
    const excess = rows.length - (everything ? MOST_WHEN_ASKED : most);
    const dropped = new Set(excess > 1 ? rows.filter((row) => !row.marks.includes("changed")).slice(0, excess) : []);
    const shown = rows.filter((row) => !dropped.has(row)).slice(-MOST_WHEN_ASKED);
    for (const { id: row, name, target } of shown) {
      const old = oldNames.get(name);
      if (target) bindings.push({ row, to: target, gone: false, fresh: target !== old });
      if (old && old !== target && cast.freed.has(old)) bindings.push({ row, to: old, gone: true, fresh: false });
    }
    const more = {
      id: `${id} …`,
      text: t("graphs.references.more_names", { count: rows.length - shown.length }),
      marks: ["value"],
    };
    return { id, title, rows: shown.length < rows.length ? [...shown, more] : shown };
  }

  const frames = [table("globals", t("graphs.references.globals"), state, before, MOST_GLOBALS)];
  const outermost = Math.max(0, (step.depth ?? 0) - state.frames.length);
  state.frames.forEach((frame, depth) => {
    if (depth < state.frames.length - MOST_CALLS) return;
    const then = before.frames[depth]?.function === frame.function ? before.frames[depth] : undefined;
    frames.push(table(`call ${outermost + depth}`, `${frame.function}()`, frame, then, MOST_LOCALS));
  });
  return { frames: frames.some((frame) => frame.rows.length) ? frames : [], bindings };
}

/**
 * Tells the steps inside calls from those of the program's main body, which may itself be a function.
 * @param {Step[]} steps
 * @returns {(index: number) => boolean}
 */
export function withinCall(steps) {
  let [run, longest] = [0, 0];
  for (const { depth } of steps) longest = Math.max(longest, (run = depth ? run + 1 : 0));
  const body = longest > MAIN_FUNCTION_SHARE * steps.length ? 1 : 0;
  return (index) => (steps[index].depth ?? 0) > body;
}
