// Draws a placed picture in layers, reusing elements, and animates what came, moved and went.

import { keyed, set, svg } from "../../player/dom.js";
import { draw, elementOf, patch, translation } from "../../player/shapes.js";
import { t } from "../../player/text.js";
import { outlineRegions } from "./regions.js";
import { LINE_HEIGHT, paddingOf } from "./ruler.js";

/** @import { Motion } from "../../player/motion.js" */
/** @import { Shape } from "../../player/shapes.js" */
/** @import { Box, Link, NameTable, Picture } from "./picture.js" */
/** @import { Placement } from "./place.js" */
/** @import { Outline } from "./regions.js" */
/** @import { Point, Route } from "./route.js" */
/** @import { TextRuler } from "./ruler.js" */
/** @import { Size } from "./scene.js" */

const NOWHERE = { x: 0, y: 0, width: 0, height: 0 };
const APPEAR = { opacity: [0, 1] };
const GLIDE_MS = 320;
/** A label this narrow fits between any two columns, whether or not room was kept for it. */
const SHORT_LABEL = 48;
/** A name's link that runs further than this is drawn faintly, since its box repeats the name. */
const FAR = 460;

/** @type {(base: string, marks: string[]) => string} */
const classes = (base, marks) => [base, ...marks.map((mark) => `is-${mark}`)].join(" ");

/**
 * @param {SVGGElement} content
 * @param {TextRuler} ruler
 * @param {Motion} motion
 */
export function createPainter(content, ruler, motion) {
  const [regions, frames, links, captions, labels, boxes] = Array.from({ length: 6 }, () => svg("g"));
  content.append(regions, frames, links, captions, labels, boxes);
  /** @type {WeakMap<Element, string>} what each element was last drawn from */
  const drawnFrom = new WeakMap();
  /** @type {WeakMap<Element, Point>} */
  const positions = new WeakMap();
  let animate = false;
  let glided = false;

  /**
   * Keeps one group for each item. It is refilled when the item changes, and only moved when just its place does.
   * @template {{ id: string, at?: Point }} T
   * @param {Element} layer
   * @param {T[]} items
   * @param {(group: SVGGElement, item: T, isNew: boolean) => void} refill
   */
  function sync(layer, items, refill) {
    /** @type {SVGGElement[]} After a jump, the groups of items that went serve those that came. */
    const spare = [];
    const groups = keyed(layer, items, {
      key: (item) => item.id,
      create: () => spare.shift() ?? svg("g"),
      update(group, item, isNew) {
        if (item.at) moveTo(group, item.at);
        const source = JSON.stringify({ ...item, at: null });
        if (drawnFrom.get(group) === source) return;
        drawnFrom.set(group, source);
        refill(group, item, isNew);
        if (isNew && animate) motion.animate(group, APPEAR, { delay: glided ? GLIDE_MS / 2 : 0 });
      },
      remove(group) {
        if (!animate) return void (group === document.activeElement ? group.remove() : spare.push(group));
        set(group, { "data-box": null, "data-link": null, "aria-hidden": true, tabindex: null });
        motion.fadeOut(group, { duration: 260 });
      },
    });
    for (const group of spare) group.remove();
    return groups;
  }

  /** @type {(group: SVGGElement, to: Point) => void} */
  function moveTo(group, to) {
    const from = positions.get(group);
    if (from?.x === to.x && from.y === to.y) return;
    positions.set(group, to);
    set(group, { transform: translation(to) });
    if (!animate || !from) return;
    glided = true;
    const transform = [from, to].map(({ x, y }) => `translate(${x}px, ${y}px)`);
    motion.animate(group, { transform }, { duration: GLIDE_MS });
  }

  /** @type {(group: SVGGElement, item: Size & { box: Box }) => void} */
  function drawBox(group, { box, width, height }) {
    const room = width - paddingOf(box);
    const top = (height - LINE_HEIGHT * box.lines.length) / 2 + 4;
    const description = [
      box.title,
      ...box.lines,
      box.tag,
      box.count !== undefined && t("graphs.count", { count: box.count }),
    ];
    const countBefore = animate && group.querySelector(".graph-count text")?.textContent;
    const count = box.count === undefined ? null : badge(box.count > 999 ? "999+" : String(box.count), width);
    const face = draw(
      "g",
      { "data-box": box.id },
      draw("rect", { class: "graph-outline", width, height, rx: box.shape === "node" ? 23 : 7 }),
      draw("text", { class: "graph-title", x: width / 2, y: top }, ruler.fit(box.title, "title", room)),
      box.lines.map((line, index) =>
        draw(
          "text",
          { class: "graph-line", x: width / 2, y: top + LINE_HEIGHT * (index + 1) },
          ruler.fit(line, "line", room),
        ),
      ),
    );
    patch(
      group,
      draw("title", {}, description.filter(Boolean).join("\n")),
      draw("rect", {
        class: "graph-ring",
        x: -4,
        y: -4,
        width: width + 8,
        height: height + 8,
        rx: box.shape === "node" ? 27 : 10,
      }),
      box.shape === "fold" &&
        [6, 3].map((shift) =>
          draw("rect", { class: "graph-pile", x: 1.5 * shift, y: shift, width: width - 3 * shift, height, rx: 7 }),
        ),
      face,
      box.tag && tag(box.tag, box.shape === "node" ? 14 : 6, width, height),
      count,
    );
    set(group, {
      class: classes(`graph-box graph-${box.shape}`, box.marks),
      role: "button",
      "data-id": box.id,
      "aria-expanded": box.opens ? false : null,
    });
    if (count && countBefore && countBefore !== elementOf(count).textContent) {
      motion.animate(elementOf(count), { transform: ["scale(1.6)", "scale(1)"] });
    }
  }

  /** @type {(text: string, x: number) => Shape} */
  function badge(text, x) {
    const width = Math.max(20, ruler.width(text, "line") + 10);
    const shape = draw("rect", { x: x - width / 2 - 2, y: -9, width, height: 20, rx: 10 });
    return draw("g", { class: "graph-count" }, shape, draw("text", { x: x - 2, y: 5 }, text));
  }

  /** @type {(text: string, x: number, boxWidth: number, y: number) => Shape} */
  function tag(text, x, boxWidth, y) {
    const fitted = ruler.fit(text, "line", boxWidth - x - 8);
    const width = ruler.width(fitted, "line") + 8;
    const shape = draw("rect", { x, y: y - 5, width, height: 16, rx: 5 });
    return draw("g", { class: "graph-tag" }, shape, draw("text", { x: x + width / 2, y: y + 7 }, fitted));
  }

  /** @type {(group: SVGGElement, item: Size & { frame: NameTable, tops: number[] }) => void} */
  function drawFrame(group, { frame, width, height, tops }) {
    const rows = frame.rows.map((row, index) =>
      draw(
        "g",
        { class: classes("graph-row", row.marks), "data-target": row.target },
        draw("rect", { x: 4, y: tops[index] + 1, width: width - 8, height: 24, rx: 5 }),
        draw("text", { x: 12, y: tops[index] + 17 }, ruler.fit(row.text, "row", width - 34)),
      ),
    );
    const title = draw(
      "text",
      { class: "graph-frame-title", x: 12, y: 20 },
      ruler.fit(frame.title, "line", width - 20),
    );
    patch(group, draw("rect", { class: "graph-outline", width, height, rx: 7 }), title, rows);
    set(group, { class: "graph-frame", "data-box": frame.id });
  }

  /** @type {(group: SVGGElement, item: { link: Link, route: Route, isFar: boolean }, isNew: boolean) => void} */
  function drawLink(group, { link, route, isFar }, isNew) {
    const moved = !isNew && group.firstElementChild?.getAttribute("d") !== route.path;
    patch(
      group,
      draw("path", { class: "graph-wire", d: route.path }),
      draw("path", { class: "graph-head", d: route.head }),
    );
    const marks = isFar ? [...link.marks, "far"] : link.marks;
    set(group, { class: classes("graph-link", marks), "data-link": link.id, "data-label": link.label });
    if (moved && animate && glided) motion.animate(group, APPEAR, { delay: GLIDE_MS / 2 });
  }

  /** @type {(group: SVGGElement, item: { link: Link, room: number }) => void} */
  function drawLabel(group, { link, room }) {
    const text = ruler.fit(link.label, "line", Math.max(room - 10, SHORT_LABEL), true);
    const width = ruler.width(text, "line") + 10;
    const shape = draw("rect", { x: -width / 2, y: -9, width, height: 17, rx: 5 });
    patch(group, shape, draw("text", { y: 4 }, text), text !== link.label && draw("title", {}, link.label));
    set(group, { class: classes("graph-label", link.marks) });
  }

  /** @type {(group: SVGGElement, outline: Outline) => void} */
  function drawRegion(group, { region, rect }) {
    patch(group, draw("rect", { ...rect, rx: 10 }));
    set(group, { class: `graph-region is-${region.kind}` });
  }

  /** A region's caption lies over the links that cross it. @type {(group: SVGGElement, outline: Outline) => void} */
  function drawCaption(group, { region, rect, label }) {
    patch(group, draw("text", { x: rect.x + 10, y: rect.y + rect.height - 9 }, label));
    set(group, { class: `graph-region is-${region.kind}`, "data-region": region.id });
  }

  /**
   * Carries a gradient along its edge.
   * @type {(group: SVGGElement, label: SVGGElement | undefined, target: SVGGElement | undefined) => void}
   */
  function send(group, label, target) {
    const wire = /** @type {SVGPathElement} */ (group.firstElementChild);
    const length = wire.getTotalLength();
    const bead = group.appendChild(svg("circle", { class: "graph-bead", r: 6 }));
    const travel = (/** @type {number} */ progress) => {
      const { x, y } = wire.getPointAtLength(length * progress);
      if (progress < 1) set(bead, { cx: x, cy: y });
      else bead.remove();
    };
    motion.tween(travel, { duration: 650, delay: glided ? GLIDE_MS : 0 });
    if (label) motion.animate(label, APPEAR, { duration: 500 });
    const ring = target?.querySelector(".graph-ring");
    if (ring)
      motion.animate(ring, { stroke: ["transparent", "var(--warn)", "transparent"] }, { delay: 450, duration: 400 });
  }

  /**
   * @param {Picture} picture
   * @param {Placement} placement
   * @param {boolean} withMotion
   */
  return function paint(picture, placement, withMotion) {
    [animate, glided] = [withMotion, false];
    /** @param {string} id */
    function placed(id) {
      const { x, y, width, height } = placement.rects.get(id) ?? NOWHERE;
      return { id, at: { x, y }, width, height };
    }
    const boxGroups = sync(
      boxes,
      picture.boxes.map((box) => ({ ...placed(box.id), box })),
      drawBox,
    );
    const tables = picture.frames.map((frame) => {
      const table = placed(frame.id);
      return { ...table, frame, tops: frame.rows.map((row) => placed(row.id).at.y - table.at.y) };
    });
    sync(frames, tables, drawFrame);
    const routed = picture.links.flatMap((link) => {
      const route = placement.routes.get(link.id);
      const isFar = link.marks.includes("name") && placed(link.to).at.x - placed(link.from).at.x > FAR;
      return route ? [{ id: link.id, link, route, isFar }] : [];
    });
    const linkGroups = sync(links, routed, drawLink);
    const labelGroups = sync(
      labels,
      routed.flatMap(({ id, link, route }) => (link.label ? [{ id, link, at: route.label, room: route.room }] : [])),
      drawLabel,
    );
    const outlines = outlineRegions(picture, placement, (text) => ruler.width(text, "line"));
    sync(regions, outlines, drawRegion);
    sync(
      captions,
      outlines.filter(({ label }) => label),
      drawCaption,
    );
    for (const { id, link } of animate ? routed : []) {
      const group = linkGroups.get(id);
      if (group && link.marks.includes("sending")) send(group, labelGroups.get(id), boxGroups.get(link.to));
    }
    return { boxes: boxGroups, links: linkGroups, outlines };
  };
}
