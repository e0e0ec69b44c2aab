// Where things are on the screen: their boxes, what lies on top, and what a dialog shuts out.

import { allElements, childrenOf, closest, native, once, parentOf, pathOf, shadowOf } from "./tree.js";

/** @typedef {{ x: number, y: number }} Point */

/** @param {Element | Text} node @returns {DOMRect[]} One for each line, in the viewport's coordinates. */
export function boxesOf(node) {
  const boxes = node instanceof Text ? rangeOf(node).getClientRects() : native(node).getClientRects();
  return [...boxes].filter(({ width, height }) => width > 0 && height > 0);
}

/** @param {Text} text @returns {Range} */
function rangeOf(text) {
  const range = new Range();
  range.selectNodeContents(text);
  return range;
}

/** @param {Element | Text} node @returns {boolean} It is laid out, though maybe with no box of its own. */
export function isRendered(node) {
  if (node instanceof Element && getComputedStyle(node).display !== "contents") return native(node).checkVisibility();
  const parent = parentOf(node);
  if (!parent) return false;
  if (parent instanceof HTMLDetailsElement && !parent.open) return false;
  return getComputedStyle(parent).contentVisibility !== "hidden" && isRendered(parent);
}

/** @param {Element | Text} node @returns {(Element | Text)[]} Itself if it shows, else what shows of its content. */
export function visiblePartsOf(node) {
  const styled = node instanceof Text ? parentOf(node) : node;
  if (!styled || !isRendered(node)) return [];
  const style = getComputedStyle(styled);
  if (style.visibility === "visible" && boxesOf(node).length > 0) return [node];
  if (node instanceof Text) return [];
  const cutsContent = style.overflow !== "visible" && !["contents", "inline"].includes(style.display);
  return cutsContent ? [] : childrenOf(node).flatMap(visiblePartsOf);
}

/** @param {Element} element @returns {boolean} */
export function isVisible(element) {
  return visiblePartsOf(element).length > 0;
}

/** @param {Element} element @returns {DOMRect} Its box, or the box around its content if it has none. */
export function boundsOf(element) {
  const parts = visiblePartsOf(element);
  if (parts.length === 0 || parts[0] === element) return native(element).getBoundingClientRect();
  return parts.flatMap(boxesOf).reduce(union);
}

/** @param {DOMRect} one @param {DOMRect} other @returns {DOMRect} */
function union(one, other) {
  const left = Math.min(one.left, other.left);
  const top = Math.min(one.top, other.top);
  return new DOMRect(left, top, Math.max(one.right, other.right) - left, Math.max(one.bottom, other.bottom) - top);
}

/** @param {Point} point @returns {Element | Text | null} What a click there lands on. */
export function nodeAt({ x, y }) {
  let hit = document.elementFromPoint(x, y);
  while (hit) {
    const root = shadowOf(hit);
    if (!root) return hit;
    const inner = root.elementFromPoint(x, y);
    // Slotted text is reported as its host, which lies outside the control that shows the text.
    if (!inner || inner === hit) return textAt(hit, { x, y }) ?? hit;
    hit = inner;
  }
  return null;
}

/** @param {Element} parent @param {Point} point @returns {Element | Text | undefined} */
function textAt(parent, { x, y }) {
  const texts = [...parent.childNodes].filter((child) => child instanceof Text);
  // A line takes clicks over its whole height, which is more than that of its letters.
  const onLine = texts.filter((text) => boxesOf(text).some(({ left, right }) => left <= x && x <= right));
  const under = shadowOf(parent)
    ?.elementsFromPoint(x, y)
    .find((each) => each !== parent);
  return onLine.find((text) => under && pathOf(text).includes(under));
}

/** The modal dialog on top, if any is open. */
export const openModal = once(() => {
  const modals = allElements().filter((each) => each instanceof HTMLDialogElement && each.matches(":modal"));
  // Only the top one's backdrop takes clicks.
  const corner = modals.length > 1 ? nodeAt({ x: 0, y: 0 }) : null;
  return (corner && closest(corner, "dialog:modal")) ?? modals.at(-1);
});

/** @param {Element} element @returns {boolean} It takes neither clicks nor focus. */
export function isInert(element) {
  const modal = openModal();
  for (const each of pathOf(element)) {
    if (native(each).hasAttribute("inert")) return true;
    if (each === modal) return false;
  }
  return modal !== undefined || getComputedStyle(element).getPropertyValue("interactivity") === "inert";
}
