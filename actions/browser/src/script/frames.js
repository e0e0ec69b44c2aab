// A document's frames. What is in one is another document, which the host runs this script in too.
import { isInert, isVisible, nodeAt } from "./layout.js";
import { find, Refusal, selectorOf } from "./selectors.js";
import { elementsIn, pathOf } from "./tree.js";

/** Smaller ones track or measure, and show nothing. */
const MIN_FRAME_SIDE = 10;

/** @param {Element} element @returns {boolean} */
function isFrame(element) {
  return ["iframe", "frame"].includes(element.localName);
}

/** @param {string} selector @returns {Element} */
export function findFrame(selector) {
  const element = find(selector);
  if (!isFrame(element)) throw new Refusal("invalid", `${selector} is no frame, so |> cannot follow it`);
  return element;
}

/** @param {Element} root @returns {string[]} The selectors of those that a person sees. */
export function framesIn(root) {
  const shown = elementsIn(root).filter((each) => isFrame(each) && isVisible(each) && !isInert(each));
  return shown.filter((each) => Math.min(each.clientWidth, each.clientHeight) >= MIN_FRAME_SIDE).map(selectorOf);
}

/**
 * @param {string} selector @param {import("./layout.js").Point} point In the frame's viewport.
 * @returns {import("./layout.js").Point} In this document's.
 */
export function outOfFrame(selector, point) {
  const frame = findFrame(selector);
  const box = frame.getBoundingClientRect();
  const style = getComputedStyle(frame);
  const scale = frame instanceof HTMLElement && frame.offsetWidth > 0 ? box.width / frame.offsetWidth : 1;
  const x = box.x + (frame.clientLeft + Number.parseFloat(style.paddingLeft) + point.x) * scale;
  const y = box.y + (frame.clientTop + Number.parseFloat(style.paddingTop) + point.y) * scale;

  const hit = nodeAt({ x, y });
  if (hit === frame) return { x, y };
  if (hit) throw new Refusal("unready", `the frame ${selector} is covered by ${selectorOf(pathOf(hit)[0])}`);
  scrollBy({ left: x - innerWidth / 2, top: y - innerHeight / 2, behavior: "instant" });
  throw new Refusal("unready", `the frame ${selector} is outside the page`);
}
