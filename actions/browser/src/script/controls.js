// Which elements a person can use, and what they are called.
// Chromium computes names and roles. The script's own guess serves only where Chromium gave none.

import { isInert, isVisible } from "./layout.js";
import { oneLine, textOf } from "./text.js";
import { native } from "./tree.js";

/** @typedef {{ role: string, name: string }} Accessible What Chromium's accessibility tree says of an element. */

const WIDGET_ROLES = [
  "button",
  "checkbox",
  "combobox",
  "link",
  "menuitem",
  "menuitemcheckbox",
  "menuitemradio",
  "option",
  "radio",
  "searchbox",
  "slider",
  "spinbutton",
  "switch",
  "tab",
  "textbox",
  "treeitem",
];
const INTERACTIVE = [
  "a[href], button, input:not([type=hidden]), select, textarea, summary, audio[controls], video[controls]",
  "[contenteditable]:not([contenteditable=false]), [onclick], [tabindex]:not([tabindex='-1'])",
  ...WIDGET_ROLES.map((role) => `[role~=${role}]`),
].join(", ");
/** Pages hide these inputs, and draw their labels in their place. */
const STYLED_TYPES = ["checkbox", "radio", "file"];
const BUTTON_TYPES = ["submit", "button", "reset"];

/** @type {Map<Element, Accessible>} */
export const accessible = new Map();

/** @param {Element} element @returns {boolean} */
export function isControl(element) {
  if (native(element).matches(INTERACTIVE)) return true;
  return isCustom(element) && WIDGET_ROLES.includes(accessible.get(element)?.role ?? "");
}

/** @param {Element} element @returns {boolean} It may have a role that no attribute shows. */
export function isCustom(element) {
  return native(element).localName.includes("-");
}

/** @param {Element} element @returns {Element[]} Where a click works it: on itself, or on a label that stands for it. */
export function surfacesOf(element) {
  const isStyled = element instanceof HTMLInputElement && STYLED_TYPES.includes(element.type);
  const labels = isStyled ? [...(element.labels ?? [])] : [];
  return [element, ...labels].filter(isVisible);
}

/** @param {Element} element @returns {boolean} */
export function isUsable(element) {
  return surfacesOf(element).length > 0 && !isInert(element);
}

/** @param {Element} element @returns {string} What a person would call it. */
export function nameOf(element) {
  return oneLine(accessible.get(element)?.name ?? "") || guessName(element);
}

/** @param {Element} element @returns {string} Its visible text first. */
export function guessName(element) {
  const own = native(element);
  const names = [
    captionOf(element),
    own.ariaLabelledByElements?.map(textOf).join(" "),
    ...["aria-label", "placeholder", "title", "name"].map((attribute) => own.getAttribute(attribute)),
    own.querySelector("img")?.alt,
  ];
  return oneLine(names.find((name) => name?.trim()) ?? "");
}

/** @param {Element} element @returns {string} */
function captionOf(element) {
  if (element instanceof HTMLInputElement && BUTTON_TYPES.includes(element.type)) return element.value;
  if (!isField(element)) return textOf(element);
  return [...(element.labels ?? [])].map(textOf).join(" ");
}

/** @param {Element} element @returns {element is HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} */
export function isField(element) {
  return (
    element instanceof HTMLInputElement ||
    element instanceof HTMLTextAreaElement ||
    element instanceof HTMLSelectElement
  );
}
