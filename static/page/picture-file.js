// Turns drawings on the page into an SVG or PNG file that needs none of the page's styles.

import { set, svg } from "../player/dom.js";

const MARGIN = 20;
const PIXEL_RATIO = 2;
// Browsers refuse larger canvases.
const MAX_SIDE = 16_000;
const MAX_PIXELS = 16_000_000;

const INHERITED = `color fill fill-opacity stroke stroke-width stroke-opacity stroke-dasharray stroke-linecap
  stroke-linejoin paint-order marker-start marker-end font-family font-size font-style font-weight text-anchor
  dominant-baseline visibility white-space`.split(/\s+/);
/** With the value that needs no mention. */
const OWN = { opacity: "1", display: "inline", "stop-color": "rgb(0, 0, 0)", "text-decoration-line": "none" };

/**
 * A copy that states, as attributes, what the stylesheets had given each element.
 * @param {Element} element
 * @param {CSSStyleDeclaration} [parent]
 */
function flatten(element, parent) {
  const style = getComputedStyle(element);
  const copy = /** @type {Element} */ (element.cloneNode(false));
  set(copy, { class: null, tabindex: null });
  copy.removeAttribute("style");
  for (const name of INHERITED) {
    const value = style.getPropertyValue(name);
    if (value !== parent?.getPropertyValue(name) || copy.hasAttribute(name)) set(copy, { [name]: value });
  }
  for (const [name, usual] of Object.entries(OWN)) {
    const value = style.getPropertyValue(name);
    set(copy, { [name]: value !== usual && value !== "block" && value });
  }
  if (style.transform !== "none") set(copy, { transform: style.transform });
  if (element instanceof SVGRectElement && style.rx !== "auto") set(copy, { rx: style.rx });
  for (const child of element.childNodes) {
    // XML cannot hold control characters, which a program's strings can.
    const text = () => (child.textContent ?? "").replace(/[^\P{Cc}\t\n\r]|[\p{Cs}\uFFFE\uFFFF]/gu, "\uFFFD");
    copy.append(child instanceof Element ? flatten(child, style) : text());
  }
  return copy;
}

/**
 * The whole of each drawing, whatever part the reader has in sight, side by side.
 * @param {SVGSVGElement[]} drawings
 */
function compose(drawings) {
  let [width, height] = [MARGIN, 0];
  const parts = drawings.flatMap((drawing) => {
    const camera = /** @type {SVGGElement} */ (drawing.querySelector(".stage-camera"));
    const box = camera.getBBox();
    const transform = `translate(${width - box.x} ${MARGIN - box.y})`;
    width += Math.ceil(box.width) + MARGIN;
    height = Math.max(height, Math.ceil(box.height) + 2 * MARGIN);
    return [...drawing.children].map((child) =>
      child === camera ? set(flatten(child), { transform }) : flatten(child),
    );
  });
  const ground = svg("rect", { width, height, fill: getComputedStyle(document.body).backgroundColor });
  return { width, height, picture: svg("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, ground, parts) };
}

/** @param {SVGSVGElement} picture */
const serialise = (picture) => new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" });

/** @param {SVGSVGElement[]} drawings */
export function svgFile(drawings) {
  return serialise(compose(drawings).picture);
}

/** @param {SVGSVGElement[]} drawings */
export async function pngFile(drawings) {
  const { width, height, picture } = compose(drawings);
  const image = new Image();
  image.src = URL.createObjectURL(serialise(picture));
  await image.decode();
  const scale = Math.min(PIXEL_RATIO, MAX_SIDE / Math.max(width, height), Math.sqrt(MAX_PIXELS / (width * height)));
  const canvas = new OffscreenCanvas(width * scale, height * scale);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}
