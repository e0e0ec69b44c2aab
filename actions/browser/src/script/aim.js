// Where to click. A point is given only if a click there reaches the element that was meant.

import { guessName, isControl, nameOf, surfacesOf } from "./controls.js";
import { boxesOf, isInert, isRendered, nodeAt, openModal, visiblePartsOf } from "./layout.js";
import { reveal } from "./panels.js";
import { Refusal, selectorOf } from "./selectors.js";
import { oneLine, textOf } from "./text.js";
import { allElements, childrenOf, closest, native, pathOf } from "./tree.js";

/** @typedef {import("./layout.js").Point} Point */

const DIALOG = "dialog, [role=dialog], [role=alertdialog], [aria-modal=true]";
/** Across and down a box. The middle may be covered, or be a link inside a label. */
const SPOTS = [
  [0.5, 0.5],
  [0.1, 0.5],
  [0.9, 0.5],
  [0.5, 0.1],
  [0.5, 0.9],
];
/** Each one costs a scroll or a hit test, and a page can have thousands. */
const MAX_TRIES = 20;

/** @param {Element} element @param {string} name @returns {Refusal | undefined} What no scrolling can mend. */
export function obstacleTo(element, name) {
  if (surfacesOf(element).length === 0) return new Refusal("unready", `${name} is hidden`);
  if (native(element).matches(":disabled")) return new Refusal("unready", `${name} is disabled`);
  if (!isInert(element)) return undefined;
  const modal = openModal();
  const isBehind = modal && !pathOf(element).includes(modal);
  return new Refusal("unready", isBehind ? `${name} is covered by ${selectorOf(modal)}` : `${name} is inert`);
}

/** @param {Element} element @param {string} name @returns {Point | Refusal} Scrolls to it. */
export function aimAt(element, name) {
  const obstacle = obstacleTo(element, name);
  if (obstacle) return obstacle;
  let cover;
  for (const surface of surfacesOf(element)) {
    reveal(surface, "center");
    const points = pointsOn(surface);
    const point = points.find((each) => reaches(each, surface, element));
    if (point) return point;
    cover = points[0] && nodeAt(points[0]);
  }
  if (!cover) return new Refusal("unready", `${name} is outside the page`);
  return new Refusal("unready", `${name} is covered by ${selectorOf(pathOf(cover)[0])}`);
}

/** @param {Element} element @returns {boolean} Without scrolling. */
export function takesClickNow(element) {
  return surfacesOf(element).some((surface) => pointsOn(surface).some((point) => reaches(point, surface, element)));
}

/** @param {Element} surface @returns {Point[]} Those on the screen, the best first. */
function pointsOn(surface) {
  // A link that wraps has a gap in the middle of its whole box, so each line counts by itself.
  const boxes = visiblePartsOf(surface).flatMap(boxesOf).map(partOnScreen);
  return boxes
    .filter(({ width, height }) => width > 0 && height > 0)
    .slice(0, MAX_TRIES)
    .flatMap(({ x, y, width, height }) =>
      SPOTS.map(([across, down]) => ({ x: x + width * across, y: y + height * down })),
    );
}

/** @param {DOMRect} box @returns {DOMRect} */
function partOnScreen(box) {
  const left = Math.max(box.left, 0);
  const top = Math.max(box.top, 0);
  return new DOMRect(left, top, Math.min(box.right, innerWidth) - left, Math.min(box.bottom, innerHeight) - top);
}

/** @param {Point} point @param {Element} surface @param {Element} element @returns {boolean} */
function reaches(point, surface, element) {
  const hit = nodeAt(point);
  if (!hit) return false;
  const path = pathOf(hit);
  if (path.includes(element)) return true;
  // A link or a button inside a label keeps the click for itself.
  const taker = closest(hit, "label, a[href], button, input, select, textarea");
  if (taker instanceof HTMLLabelElement && taker.control === element) return true;
  // Text or an icon with `pointer-events: none` leaves its clicks to what is around it.
  return !isControl(element) && pathOf(surface).includes(path[0]);
}

/** @param {string} text @returns {string} */
function comparable(text) {
  return oneLine(text).toLowerCase();
}

/** @param {Element} control @param {string} text @returns {boolean} As far as can be told without Chromium's names. */
export function seemsCalled(control, text) {
  return comparable(guessName(control)).includes(comparable(text));
}

/** @param {Element} element @param {string} wanted @returns {Element[]} The innermost elements that show the text. */
function showing(element, wanted) {
  if (!isRendered(element) || !comparable(textOf(element)).includes(wanted)) return [];
  const inner = childrenOf(element).flatMap((child) => (child instanceof Element ? showing(child, wanted) : []));
  return inner.length > 0 ? inner : [element];
}

/** @param {Element[]} elements @returns {Element[]} Those that hold none of the others. */
function innermost(elements) {
  const outer = new Set(elements.flatMap((each) => pathOf(each).slice(1)));
  return elements.filter((each) => !outer.has(each));
}

/** @param {Element} element @returns {string[]} What it is called, and what it shows. */
function namesOf(element) {
  return [nameOf(element), guessName(element)].map(comparable);
}

/** @param {Element[]} elements @param {string} wanted @returns {{ whole: Element[], part: Element[] }} */
function matching(elements, wanted) {
  const named = elements.filter((each) => namesOf(each).some((name) => name.includes(wanted)));
  const visible = named.filter((each) => surfacesOf(each).length > 0);
  const whole = visible.filter((each) => namesOf(each).includes(wanted));
  return { whole: innermost(whole), part: innermost(visible) };
}

/** @param {string} wanted @returns {Element[]} What may have the text, and is no control. */
function plainCandidates(wanted) {
  const labelled = allElements().filter((each) => native(each).matches("[aria-label], [aria-labelledby], [title]"));
  return [...showing(document.documentElement, wanted), ...labelled].filter((each) => !isControl(each));
}

/** @param {Element} element @returns {boolean} */
function isInOpenDialog(element) {
  return closest(element, DIALOG) !== undefined && !isInert(element);
}

/** @param {string} text @returns {Point | Refusal} A whole match before a part, and a control before plain text. */
export function aimAtText(text) {
  const name = JSON.stringify(text);
  const wanted = comparable(text);
  const controls = matching(allElements().filter(isControl), wanted);
  const plain = matching(plainCandidates(wanted), wanted);
  const best = [controls.whole, plain.whole, controls.part, plain.part].find((matches) => matches.length > 0);
  if (!best) return new Refusal("absent", `nothing visible has the text ${name}`);

  // While the best match is blocked, a worse one is likely something else, unless it is in the dialog that blocks it.
  const worse = best.some(isInOpenDialog) ? [] : [...controls.part, ...plain.whole].filter(isInOpenDialog);
  const ready = [...best, ...worse].filter((each) => !obstacleTo(each, name));
  const [first = best[0], ...rest] = ready;
  const onScreen = rest.find(takesClickNow);

  const aimed = aimAt(first, name);
  if (!(aimed instanceof Refusal)) return aimed;
  for (const other of onScreen ? [onScreen] : rest.slice(0, MAX_TRIES)) {
    const point = aimAt(other, name);
    if (!(point instanceof Refusal)) return point;
  }
  return aimed;
}
