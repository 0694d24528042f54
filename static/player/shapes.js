// Describes SVG as plain values, and changes the elements of the last drawing only where the description differs.

/** @import { Attributes } from "./dom.js" */

/**
 * @typedef {object} Shape
 * @property {keyof SVGElementTagNameMap} tag
 * @property {Attributes} attributes
 * @property {Part[]} children
 * @property {string} [key] tells it from its siblings when others come and go
 * @property {SVGElement} [element] given by `patch`, and passed on to a later drawing's shape by the next
 */

/** @typedef {{ [place: number]: Part, length: number } & unknown[]} Parts */
/** @typedef {Shape | string | false | null | undefined | Parts} Part A list, or a part left out, keeps its place. */
/** @typedef {{ part: Part, node: SVGElement | Text | null, inner: Mounted[] }} Mounted */

/** @type {(tag: Shape["tag"], attributes?: Attributes, ...children: Part[]) => Shape} */
export const draw = (tag, attributes = {}, ...children) => ({ tag, attributes, children });

/** @type {(key: string, unkeyed: Shape) => Shape} */
export const withKey = (key, unkeyed) => Object.assign(unkeyed, { key });

/** A `class` attribute of the names that are given. @param {(string | false | null | undefined)[]} names */
export const classList = (...names) => names.filter(Boolean).join(" ");

/** A `transform` attribute. @param {{x: number, y: number}} point */
export const translation = ({ x, y }) => `translate(${x} ${y})`;

/** @param {Shape} drawn */
export const elementOf = (drawn) => /** @type {SVGElement} */ (drawn.element);

/** @type {WeakMap<Element, Mounted[]>} */
const drawings = new WeakMap();

/**
 * Makes an element's children what some parts describe.
 * @param {Element} parent
 * @param {Part[]} parts
 */
export function patch(parent, ...parts) {
  drawings.set(parent, patchList(parent, drawings.get(parent) ?? [], parts, null));
}

/** @param {Part} part @returns {part is Shape} */
const isShape = (part) => typeof part === "object" && part !== null && "tag" in part;

/** @param {Part} part */
const keyOf = (part) => (isShape(part) ? part.key : undefined);

/** Only parts of one kind can take over from each other. @param {Part} part */
const kindOf = (part) => (isShape(part) ? part.tag : part ? typeof part : "");

/** @param {Mounted} mounted */
function unmount({ node, inner }) {
  if (node) node.remove();
  else inner.forEach(unmount);
}

/** @type {(mounted: Mounted) => Node | null} */
function firstNode({ node, inner }) {
  for (let at = 0; !node && at < inner.length; at++) node = /** @type {SVGElement | null} */ (firstNode(inner[at]));
  return node;
}

/**
 * What each part takes over: the one with its key, or else one in its place that no other part claims. Nothing is
 * moved, since a moved element is styled and laid out as a new one is.
 * @param {Mounted[]} old @param {Part[]} parts
 * @returns {(Mounted | undefined)[]}
 */
function inherit(old, parts) {
  if (!keyOf(parts[0])) {
    for (let at = parts.length; at < old.length; at++) unmount(old[at]);
    return old;
  }
  const claimed = new Set(parts.map(keyOf));
  let next = 0;
  const heirlooms = parts.map((part) => {
    const own = old.findIndex((each, at) => at >= next && keyOf(each.part) === keyOf(part));
    while (next < own) unmount(old[next++]);
    return own >= 0 || (next < old.length && !claimed.has(keyOf(old[next].part))) ? old[next++] : undefined;
  });
  old.slice(next).forEach(unmount);
  return heirlooms;
}

/** @type {(parent: Element, old: Mounted[], parts: Part[], before: Node | null) => Mounted[]} */
function patchList(parent, old, parts, before) {
  const inherited = inherit(old, parts);
  const mounted = new Array(parts.length);
  for (let at = parts.length - 1; at >= 0; at--) {
    mounted[at] = patchPart(parent, inherited[at], parts[at], before);
    before = firstNode(mounted[at]) ?? before;
  }
  return mounted;
}

/** @type {(parent: Element, old: Mounted | undefined, part: Part, before: Node | null) => Mounted} */
function patchPart(parent, old, part, before) {
  if (old && old.part === part) return old;
  if (old && kindOf(old.part) !== kindOf(part)) old = void unmount(old);
  if (!part) return { part, node: null, inner: [] };
  if (Array.isArray(part))
    return { part, node: null, inner: patchList(parent, old?.inner ?? [], /** @type {Part[]} */ (part), before) };
  if (typeof part === "string") {
    const node = /** @type {Text} */ (old?.node ?? parent.insertBefore(new Text(), before));
    node.data = part;
    return { part, node, inner: [] };
  }
  const node = /** @type {SVGElement} */ (
    old?.node ?? document.createElementNS("http://www.w3.org/2000/svg", part.tag)
  );
  patchAttributes(node, old && isShape(old.part) ? old.part.attributes : {}, part.attributes);
  const inner = patchList(node, old?.inner ?? [], part.children, null);
  if (!old) parent.insertBefore(node, before);
  part.element = node;
  return { part, node, inner };
}

/** @type {(element: Element, old: Attributes, attributes: Attributes) => void} */
function patchAttributes(element, old, attributes) {
  for (const name in old) if (!(name in attributes)) element.removeAttribute(name);
  for (const name in attributes) {
    const value = attributes[name];
    if (value === old[name]) continue;
    if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, String(value));
  }
}
