// From a selector to an element and back. What `selectorOf` gives, `find` turns into the same element.

import { isUsable } from "./controls.js";
import { isVisible } from "./layout.js";
import { native, shadowOf } from "./tree.js";

/** Between the selector of a shadow host and one inside it. */
const INTO_SHADOW = " >>> ";

/** Why a step cannot be done. `page.rs` tries again while the element is absent or unready. */
export class Refusal {
  /** @param {"absent" | "unready" | "invalid"} kind @param {string} message */
  constructor(kind, message) {
    this.reply = { [kind]: message.toWellFormed() };
  }
}

/** @param {string} selector @returns {Element} The first usable match, else the first visible one, else the first. */
export function find(selector) {
  const matches = findAll(selector);
  const found = matches.find(isUsable) ?? matches.find(isVisible) ?? matches[0];
  if (!found) throw new Refusal("absent", `nothing matches ${selector}`);
  return found;
}

/** @param {string} selector @returns {Element[]} */
function findAll(selector) {
  const [outermost, ...inner] = selector.split(INTO_SHADOW);
  try {
    let matches = [...document.querySelectorAll(outermost)];
    for (const part of inner) matches = matches.flatMap((host) => [...(shadowOf(host)?.querySelectorAll(part) ?? [])]);
    return matches;
  } catch {
    throw new Refusal("invalid", `${selector} is not a valid CSS selector`);
  }
}

/** @param {Element} element @returns {string} A selector that matches it alone. */
export function selectorOf(element) {
  const root = native(element).getRootNode();
  if (!(root instanceof ShadowRoot)) return selectorWithin(document, element);
  return selectorOf(root.host) + INTO_SHADOW + selectorWithin(root, element);
}

/** @param {Document | ShadowRoot} root @param {Element} element @returns {string} */
function selectorWithin(root, element) {
  const own = native(element);
  const tag = CSS.escape(own.localName);
  const id = own.getAttribute("id");
  const name = own.getAttribute("name");
  const short = [id && `#${CSS.escape(id)}`, name && `${tag}[name=${CSS.escape(name)}]`, tag];
  const unique = short.find((selector) => selector && root.querySelectorAll(selector).length === 1);
  if (unique) return unique;
  if (element === document.documentElement) return ":root";

  const parent = own.parentElement;
  const place = [...native(parent ?? root).children].indexOf(element) + 1;
  return `${parent ? selectorWithin(root, parent) : ":host"} > ${tag}:nth-child(${place})`;
}
