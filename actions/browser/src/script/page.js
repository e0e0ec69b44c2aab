// The steps that `page.rs` asks for. They run in the page, in a world apart from the page's own scripts.
// `page.rs` joins these files into one function without their `import` lines, so each import keeps to one line.

import { aimAt, aimAtText, obstacleTo, seemsCalled, takesClickNow } from "./aim.js";
import { accessible, isControl, isCustom, isField, isUsable, nameOf } from "./controls.js";
import { announceChange, chooseOptions, giveFiles } from "./fields.js";
import { findFrame, framesIn, outOfFrame } from "./frames.js";
import { boundsOf, isVisible, nodeAt, openModal } from "./layout.js";
import { documentScroller, hasMainPanel, isCutByPanel, mainScroller, reveal } from "./panels.js";
import { find, Refusal, selectorOf } from "./selectors.js";
import { cut, oneLine, textOf } from "./text.js";
import { allElements, closest, elementsIn, native, rememberRootsOf } from "./tree.js";
import { keepEventsInPage, keepInPage } from "./windows.js";

/**
 * @typedef {{
 *   selector?: string | null,
 *   text?: string | null,
 *   value?: string,
 *   values?: string[],
 *   direction?: string | null,
 *   point?: import("./layout.js").Point,
 *   files?: import("./fields.js").Upload[],
 * }} Arguments
 */
/** @typedef {{ step: string, arguments: Arguments }} Request */

const MAX_TEXT = 12000;
const MAX_ELEMENTS = 120;
/** Chromium takes about a millisecond to name one element. */
const MAX_NAMED = 200;
const STYLES = [
  "display",
  "position",
  "color",
  "background-color",
  "font",
  "margin",
  "padding",
  "border",
  "opacity",
  "z-index",
];
/** Inputs that take no typing. */
const SET_WHOLE = ["date", "time", "datetime-local", "month", "week", "color", "range"];

/** @returns {{ url: string, title: string, viewport: { width: number, height: number } }} */
function position() {
  const scale = visualViewport?.scale ?? 1;
  const view = visualViewport ?? { width: innerWidth, height: innerHeight };
  const viewport = { width: Math.round(view.width * scale), height: Math.round(view.height * scale) };
  return { url: cut(location.href, 2000), title: cut(document.title, 200), viewport };
}

/** @param {Element} element @returns {Record<string, unknown>} */
function describe(element) {
  const isToggle = element instanceof HTMLInputElement && ["checkbox", "radio"].includes(element.type);
  const hasValue = isField(element) && !isToggle && element.type !== "password";
  return {
    selector: selectorOf(element).toWellFormed(),
    role: cut(roleOf(element), 40),
    text: cut(nameOf(element), 80),
    value: (hasValue && cut(element.value, 80)) || undefined,
    href: element instanceof HTMLAnchorElement ? cut(element.href, 120) : undefined,
    checked: isToggle ? element.checked : undefined,
    disabled: native(element).matches(":disabled") || undefined,
  };
}

/** @param {Element} element @returns {string} */
function roleOf(element) {
  const kind = element instanceof HTMLInputElement ? `input ${element.type}` : native(element).localName;
  return native(element).getAttribute("role") ?? kind;
}

/** @param {Arguments} given @returns {Element} What a snapshot reads. */
function partToRead({ selector }) {
  if (selector) return find(selector);
  return openModal() ?? document.body ?? document.documentElement;
}

/** @param {Element} element @returns {boolean} */
function isListed(element) {
  if (!isUsable(element)) return false;
  // Pages mark so what lies behind a dialog of their own making.
  return !closest(element, "[aria-hidden=true]") || takesClickNow(element);
}

/** @param {Element[]} elements @returns {Element[]} One more than fit, if there are more. */
function listedControls(elements) {
  const controls = [];
  for (const element of elements) {
    if (isControl(element) && isListed(element)) controls.push(element);
    if (controls.length > MAX_ELEMENTS) break;
  }
  return controls;
}

/** @param {Arguments} given */
function snapshot(given) {
  const root = partToRead(given);
  const text = textOf(root).replace(/\n{3,}/g, "\n\n");
  const controls = listedControls(elementsIn(root));
  return {
    ...position(),
    text: cut(text, MAX_TEXT),
    elements: controls.slice(0, MAX_ELEMENTS).map(describe),
    truncated: text.length > MAX_TEXT || controls.length > MAX_ELEMENTS,
  };
}

/** @param {Arguments} given */
function inspect({ selector }) {
  const element = find(selector ?? "");
  const { x, y, width, height } = boundsOf(element);
  const style = getComputedStyle(element);
  const attributes = [...native(element).attributes].slice(0, 40);
  return {
    ...describe(element),
    visible: isVisible(element),
    box: { x, y, width, height },
    attributes: Object.fromEntries(attributes.map(({ name, value }) => [cut(name, 60), cut(value, 200)])),
    styles: Object.fromEntries(STYLES.map((name) => [name, cut(style.getPropertyValue(name), 200)])),
    html: cut(native(element).outerHTML, 2000),
  };
}

/** @param {Arguments} given @returns {{ x: number, y: number }} Where a click would reach the element. */
function aim({ selector, text }) {
  const point = selector ? aimAt(find(selector), selector) : aimAtText(text ?? "");
  if (point instanceof Refusal) throw point;
  const hit = nodeAt(point);
  if (hit) keepInPage(hit);
  return { x: point.x - (visualViewport?.offsetLeft ?? 0), y: point.y - (visualViewport?.offsetTop ?? 0) };
}

/**
 * Focuses a field and selects its text, so that typing replaces it.
 * @param {Arguments} given @returns {boolean} False if it takes no typing, and was set here.
 */
function focus({ selector, value = "" }) {
  const name = selector ?? "";
  const element = find(name);
  const obstacle = obstacleTo(element, name);
  if (obstacle) throw obstacle;
  reveal(element, "center");
  keepInPage(element);

  const takesWhole = element instanceof HTMLInputElement && SET_WHOLE.includes(element.type);
  if (takesWhole || element instanceof HTMLSelectElement) {
    setWhole(element, name, value);
    return false;
  }
  if (!(element instanceof HTMLElement) || !native(element).matches(":read-write")) {
    throw new Refusal("invalid", `${name} is no field that takes typing`);
  }
  native(element).focus();
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) element.select();
  else getSelection()?.selectAllChildren(element);
  return true;
}

/** @param {HTMLInputElement | HTMLSelectElement} field @param {string} name @param {string} value */
function setWhole(field, name, value) {
  const options = field instanceof HTMLSelectElement ? [...field.options] : [];
  const wanted = options.find(({ label }) => label === value)?.value ?? value;
  const before = field.value;
  field.focus();
  field.value = wanted;
  if (field.value !== wanted) {
    field.value = before;
    const labels = options.map(({ label }) => label).join(", ");
    throw new Refusal("invalid", cut(`${name} does not take that value. ${labels}`, 1000));
  }
  announceChange(field);
}

/** @param {Arguments} given */
function scroll({ selector, direction }) {
  const panel = native(mainScroller());
  const page = panel.clientHeight * 0.9;
  const tops = { up: panel.scrollTop - page, down: panel.scrollTop + page, top: 0, bottom: panel.scrollHeight };
  if (selector) reveal(find(selector), "center");
  else panel.scrollTo({ top: tops[/** @type {keyof typeof tops} */ (direction)], behavior: "instant" });
  return { ...position(), scrollY: Math.round(panel.scrollTop), maxScrollY: panel.scrollHeight - panel.clientHeight };
}

/**
 * The element's part of the document, else all of the document. It is `clipped` if a panel hides some of the content.
 * @param {Arguments} given
 */
function area({ selector }) {
  if (!selector) return wholeArea();
  const element = find(selector);
  if (!isVisible(element)) throw new Refusal("unready", `${selector} is hidden`);
  reveal(element, "nearest");
  const { x, y, width, height } = boundsOf(element);
  const clipped = hasMainPanel(element, { width, height }) || isCutByPanel(element);
  return { x: x + scrollX, y: y + scrollY, width, height, clipped };
}

function wholeArea() {
  const width = Math.max(documentScroller().scrollWidth, innerWidth);
  const height = Math.max(documentScroller().scrollHeight, innerHeight);
  const clipped = hasMainPanel(document.documentElement, { width: innerWidth, height: innerHeight });
  return { x: 0, y: 0, width, height, clipped };
}

/** @param {Arguments} given @returns {true} Else it refuses. */
function shows({ selector, text }) {
  if (selector && !isVisible(find(selector))) throw new Refusal("absent", `${selector} is hidden`);
  const shown = text ? oneLine(textOf(document.body ?? document.documentElement)).toLowerCase() : "";
  if (text && !shown.includes(oneLine(text).toLowerCase())) throw new Refusal("absent", "the text is not there");
  return true;
}

/** @type {Record<string, (given: Arguments) => unknown>} */
const STEPS = {
  position,
  snapshot,
  inspect,
  aim,
  focus,
  scroll,
  area,
  shows,
  select: ({ selector, values = [] }) => chooseOptions(selector ?? "", values),
  upload: ({ selector, files = [] }) => giveFiles(selector ?? "", files),
  frames: (given) => framesIn(partToRead(given)),
  checkFrame: ({ selector }) => Boolean(findFrame(selector ?? "")),
  throughFrame: ({ selector, point = { x: 0, y: 0 } }) => outOfFrame(selector ?? "", point),
};

/** @param {Request} request @returns {Element[]} Those whose names and roles the step needs, the likeliest first. */
function elementsToName({ step, arguments: given }) {
  if (step === "inspect") return [find(given.selector ?? "")];
  if (step === "snapshot") {
    const elements = elementsIn(partToRead(given));
    return [...listedControls(elements), ...elements.filter(isCustom)];
  }
  const { text } = given;
  if (!text) return [];
  const controls = allElements().filter((each) => isControl(each) && isUsable(each));
  return [...controls.filter((each) => seemsCalled(each, text)), ...controls, ...allElements().filter(isCustom)];
}

/**
 * A step that needs Chromium's names is called twice. With `controls` null and nodes from closed shadow roots, it
 * returns the elements to name. With those elements, and their names in `controls`, it replies.
 * @param {Request} request @param {import("./controls.js").Accessible[] | null} [controls] @param {...Node} nodes
 * @returns {object}
 */
export function perform(request, controls, ...nodes) {
  keepEventsInPage();
  nodes.forEach(rememberRootsOf);
  controls?.forEach((control, index) => {
    accessible.set(/** @type {Element} */ (nodes[index]), control);
  });
  try {
    if (controls === null) return [...new Set(elementsToName(request))].slice(0, MAX_NAMED);
    if (request.step === "frameElement") return findFrame(request.arguments.selector ?? "");
    return { done: STEPS[request.step]?.(request.arguments) ?? null };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return controls === null ? [] : error.reply;
  }
}
