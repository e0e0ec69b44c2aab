// Scrolling. Many apps scroll a panel and not the document, and an image shows only a part of such a panel.

import { boundsOf, boxesOf, isVisible, nodeAt, visiblePartsOf } from "./layout.js";
import { elementsIn, native, pathOf } from "./tree.js";

/** A panel this large holds main content. A sidebar or a code sample is smaller. */
const MAIN_SHARE = 1 / 3;
/** Scroll sizes are rounded to whole pixels. */
const ROUNDING = 1;

/** @returns {Element} */
export function documentScroller() {
  return document.scrollingElement ?? document.documentElement;
}

/** @param {Element} element @returns {boolean} Its `overflow` applies to the viewport, and not to itself. */
function scrollsViewport(element) {
  if (element === document.documentElement) return true;
  return element === document.body && getComputedStyle(document.documentElement).overflow === "visible";
}

/** @param {Element} element @returns {boolean} */
function scrollsDown(element) {
  if (!/auto|scroll/.test(getComputedStyle(element).overflowY) || scrollsViewport(element)) return false;
  return native(element).scrollHeight > native(element).clientHeight + ROUNDING;
}

/** @param {Element} element @returns {boolean} */
function scrollsAcross(element) {
  if (!/auto|scroll/.test(getComputedStyle(element).overflowX) || scrollsViewport(element)) return false;
  return native(element).scrollWidth > native(element).clientWidth + ROUNDING;
}

/** @param {Element} element @returns {boolean} Of another origin's frame, nothing can be told. */
function isPanel(element) {
  if (!(element instanceof HTMLIFrameElement)) return scrollsDown(element) || scrollsAcross(element);
  return (element.contentDocument?.scrollingElement?.scrollHeight ?? 0) > element.clientHeight + ROUNDING;
}

/** @returns {Element} What a wheel in the middle of the screen would scroll. */
export function mainScroller() {
  const whole = documentScroller();
  if (whole.scrollHeight > innerHeight) return whole;
  const middle = nodeAt({ x: innerWidth / 2, y: innerHeight / 2 });
  return (middle && pathOf(middle).find(scrollsDown)) ?? whole;
}

/** @param {Element} root @param {{ width: number, height: number }} whole @returns {boolean} */
export function hasMainPanel(root, whole) {
  return elementsIn(root).some((each) => {
    if (!isPanel(each) || !isVisible(each)) return false;
    const { width, height } = boundsOf(each);
    const isLarge = width * height >= whole.width * whole.height * MAIN_SHARE;
    return isLarge || native(each).matches("main, [role=main]");
  });
}

/** @param {Element} element @returns {boolean} A panel around it shows only a part of it. */
export function isCutByPanel(element) {
  const box = boundsOf(element);
  for (const each of pathOf(element)) {
    if (each !== element && isPanel(each) && !encloses(boundsOf(each), box)) return true;
    // No panel further out holds it.
    if (getComputedStyle(each).position === "fixed") return false;
  }
  return false;
}

/** @param {DOMRect} outer @param {DOMRect} inner @returns {boolean} */
function encloses(outer, inner) {
  const beyond = [
    outer.left - inner.left,
    outer.top - inner.top,
    inner.right - outer.right,
    inner.bottom - outer.bottom,
  ];
  return Math.max(...beyond) <= ROUNDING;
}

/** @param {Element} element @param {ScrollLogicalPosition} place */
export function reveal(element, place) {
  const [part = element] = visiblePartsOf(element);
  if (part instanceof Text) revealText(part);
  else native(part).scrollIntoView({ block: place, inline: place, behavior: "instant" });
}

/** @param {Text} text Only an element with a box has a working `scrollIntoView`. */
function revealText(text) {
  for (const panel of pathOf(text).filter(isPanel)) native(panel).scrollBy(stepToMiddle(text, boundsOf(panel)));
  scrollBy(stepToMiddle(text, new DOMRect(0, 0, innerWidth, innerHeight)));
}

/** @param {Text} text @param {DOMRect} view @returns {ScrollToOptions} */
function stepToMiddle(text, view) {
  const [line] = boxesOf(text);
  const left = line.x + line.width / 2 - (view.x + view.width / 2);
  const top = line.y + line.height / 2 - (view.y + view.height / 2);
  return { left, top, behavior: "instant" };
}
