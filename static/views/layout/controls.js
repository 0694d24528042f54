// The pointer and the keyboard on the picture: pointing at cells, selecting, and moving windows.

import { clamp, product, ravel, unravel } from "./addresses.js";
import { cornerOf } from "./card.js";
import { probeCell, probeElement } from "./picture.js";

/** @import { Picture } from "./picture.js" */
/** @import { Card } from "./plan.js" */
/** @import { Probe } from "./scene.js" */

/** The dim that each key moves along, counted from the last, and which way. @type {Record<string, number[]>} */
const GRID_KEYS = {
  ArrowLeft: [1, -1],
  ArrowRight: [1, 1],
  ArrowUp: [2, -1],
  ArrowDown: [2, 1],
  PageUp: [3, -1],
  PageDown: [3, 1],
};
/** @type {Record<string, number>} */
const SLIDER_KEYS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, Home: -Infinity, End: Infinity };

/**
 * @typedef {object} Actions
 * @property {() => Picture | null} picture
 * @property {(probe: Probe | null) => void} point
 * @property {(probe: Probe) => void} speak
 * @property {(id: string | null) => void} select
 * @property {(card: Card, dim: number) => void} colourBy
 * @property {(card: Card, corner: number[]) => void} moveWindow
 * @property {(storage: string, start: number) => void} moveStrip
 */

/** The index that a key leads to. Past the end of a dim, reading order carries on. @param {number[]} index @param {number[]} shape @param {string} key */
export function indexAfterKey(index, shape, key) {
  const [fromLast, direction] = GRID_KEYS[key];
  if (fromLast > shape.length) return index;
  const position = ravel(index, shape) + direction * product(shape.slice(shape.length - fromLast + 1));
  return position >= 0 && position < product(shape) ? unravel(position, shape) : index;
}

/** @param {SVGSVGElement} surface @param {Actions} actions */
export function attachControls(surface, actions) {
  /** What lies under an event. @param {Event} event */
  function locate({ target }) {
    const picture = actions.picture();
    if (!picture || !(target instanceof Element)) return null;
    const attribute = (/** @type {string} */ name) => target.closest(`[${name}]`)?.getAttribute(name) ?? null;
    const drawn = picture.groups.find(({ group }) => group.home.id === attribute("data-group"));
    if (!drawn) return null;
    const tensor = drawn.cards.find(({ card }) => card.figure.id === attribute("data-tensor"));
    return { picture, target, group: drawn.group, tensor, attribute };
  }

  /** @param {Event} event */
  function probeUnder(event) {
    const hit = locate(event);
    if (!hit) return null;
    const [position, slot] = [hit.attribute("data-position"), hit.attribute("data-slot")];
    if (hit.tensor && position)
      return probeElement(hit.group, hit.tensor.card, hit.tensor.cells[Number(position)].index);
    return slot ? probeCell(hit.picture.scene, hit.group, Number(slot)) : null;
  }

  /** @param {Event} event */
  function sliderUnder(event) {
    const hit = locate(event);
    if (!hit?.target.matches("[role=slider]")) return null;
    const [value, most, span] = ["aria-valuenow", "aria-valuemax", "data-span"].map((name) =>
      Number(hit.attribute(name)),
    );
    const move = (/** @type {number} */ wanted) => {
      const to = clamp(Math.round(wanted), 0, most);
      if (!hit.tensor) return actions.moveStrip(hit.group.home.id, to);
      const corner = cornerOf(hit.picture.scene, hit.tensor.card);
      actions.moveWindow(hit.tensor.card, corner.with(Number(hit.attribute("data-block")), to));
    };
    return { element: hit.target, value, most, span, move };
  }

  surface.addEventListener("pointermove", (event) => {
    if (event.buttons) return;
    const probe = probeUnder(event);
    // The gaps between a grid's cells keep the last one lit, or crossing them would flicker.
    const isInGap = event.target instanceof Element && event.target.matches(".layout-line, .layout-ground");
    if (probe || !isInGap) actions.point(probe);
  });
  surface.addEventListener("pointerleave", ({ pointerType }) => pointerType !== "touch" && actions.point(null));

  surface.addEventListener("click", (event) => {
    const hit = locate(event);
    const dim = hit?.attribute("data-dim");
    const probe = probeUnder(event);
    if (hit?.tensor && dim) actions.colourBy(hit.tensor.card, Number(dim));
    else if (probe) actions.point(probe);
    else if (!hit?.target.matches("[role=slider]"))
      actions.select(hit?.tensor?.card.figure.id ?? hit?.group.home.id ?? null);
  });

  surface.addEventListener(
    "pointerdown",
    (event) => {
      const slider = sliderUnder(event);
      if (!slider) return;
      event.preventDefault();
      const { left, width } = slider.element.getBoundingClientRect();
      const follow = (/** @type {PointerEvent} */ { clientX }) =>
        slider.move(((clientX - left) / width) * (slider.most + slider.span) - slider.span / 2);
      // The slider is redrawn as it moves, so the drag is followed on the window.
      const drag = new AbortController();
      addEventListener("pointermove", follow, { signal: drag.signal });
      for (const type of ["pointerup", "pointercancel"])
        addEventListener(type, () => drag.abort(), { signal: drag.signal });
      follow(event);
    },
    true,
  );

  /** Points at an element of the focused grid, taking the window along. @param {Event} event @param {string} [key] */
  function pointByKeyboard(event, key) {
    const hit = locate(event);
    if (!hit?.tensor || hit.tensor.cells.length === 0) return;
    const { card } = hit.tensor;
    const last = hit.picture.probe();
    const corner = cornerOf(hit.picture.scene, card);
    const from = last?.card === card ? last.index : corner;
    const index = key ? indexAfterKey(from, card.tensor.shape, key) : from;
    const following = corner.map((at, dim) => clamp(at, index[dim] - card.size.grid.counts[dim] + 1, index[dim]));
    if (following.some((at, dim) => at !== corner[dim])) actions.moveWindow(card, following);
    const group = actions.picture()?.groups.find((drawn) => drawn.group.home === hit.group.home)?.group;
    const redrawn = group?.cards.find(({ figure }) => figure.id === card.figure.id);
    if (!group || !redrawn) return;
    const probe = probeElement(group, redrawn, index);
    actions.point(probe);
    if (key) actions.speak(probe);
  }

  const isGrid = (/** @type {Event} */ { target }) => target instanceof Element && target.matches(".layout-grid");
  surface.addEventListener("focusin", (event) => {
    if (event.target instanceof Element && event.target.matches(".layout-grid:focus-visible")) pointByKeyboard(event);
  });
  surface.addEventListener("focusout", (event) => isGrid(event) && event.relatedTarget && actions.point(null));

  surface.addEventListener("keydown", (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.shiftKey) return;
    const slider = sliderUnder(event);
    const page = { PageUp: 1, PageDown: -1 }[key];
    if (slider && key in SLIDER_KEYS) slider.move(slider.value + SLIDER_KEYS[key]);
    else if (slider && page) slider.move(slider.value + page * Math.max(slider.span, slider.most / 10));
    else if (isGrid(event) && key in GRID_KEYS) pointByKeyboard(event, key);
    else if (isGrid(event) && key === "Enter") actions.select(locate(event)?.tensor?.card.figure.id ?? null);
    else if (isGrid(event) && key === "Escape") surface.focus();
    else return;
    event.preventDefault();
  });
}
