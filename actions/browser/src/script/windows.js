// There is only this one page, so a link or a form that wants another window opens here.
// A window that a script opens is the host's to close and report.

import { closest, memory, native } from "./tree.js";

/** @param {string} target @returns {boolean} */
function opensWindow(target) {
  if (["", "_self", "_top", "_parent"].includes(target.toLowerCase())) return false;
  return !document.querySelector(`:is(iframe, frame, object)[name="${CSS.escape(target)}"]`);
}

/** @param {Element} element @param {string} attribute */
function retarget(element, attribute) {
  const inherited = document.querySelector("base[target]")?.getAttribute("target");
  const target = native(element).getAttribute(attribute) || inherited;
  if (target && opensWindow(target)) native(element).setAttribute(attribute, "_self");
}

/** @param {Element | Text} node It is about to take a click or a key. */
export function keepInPage(node) {
  const link = closest(node, "a, area");
  if (link) retarget(link, "target");

  const field = /** @type {HTMLInputElement | undefined} */ (closest(node, "button, input, select"));
  if (field?.hasAttribute("formtarget")) retarget(field, "formtarget");
  if (field?.form) retarget(field.form, "target");
}

/** Keys, labels and scripts work links and forms too, with no step that aims at them. */
export function keepEventsInPage() {
  if (memory().isListening) return;
  memory().isListening = true;
  for (const type of ["click", "keydown"]) addEventListener(type, keepTargetInPage, { capture: true });
}

/** @param {Event} event */
function keepTargetInPage(event) {
  const [target] = event.composedPath();
  if (target instanceof Element) keepInPage(target);
}
