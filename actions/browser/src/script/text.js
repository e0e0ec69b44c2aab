// The text that a person sees, once and in order. `innerText` gives it, except across shadow roots and slots.

import { boxesOf, isRendered } from "./layout.js";
import { allElements, childrenOf, native, once, parentOf, shadowOf } from "./tree.js";

/** @typedef {string | number} Piece Text, or the number of line breaks that must stand here. */

/** @param {string} text @param {number} most @returns {string} Never half a surrogate pair, which is no JSON. */
export function cut(text, most) {
  return (text.length > most ? `${text.slice(0, most)}…` : text).toWellFormed();
}

/** @param {string} text @returns {string} */
export function oneLine(text) {
  return text.replace(/\s+/g, " ").trim();
}

/** The elements whose `innerText` is wrong: shadow hosts, slots, and all around them. */
const composedElements = once(() => {
  /** @type {Set<Element>} */
  const composed = new Set();
  for (const element of allElements()) {
    if (!shadowOf(element) && !(element instanceof HTMLSlotElement)) continue;
    for (let /** @type {Element | null} */ each = element; each && !composed.has(each); each = parentOf(each)) {
      composed.add(each);
    }
  }
  return composed;
});

/** @param {Element} element @returns {string} */
export function textOf(element) {
  return joinPieces(contentOf(element));
}

/** @param {Element} element @returns {Piece[]} */
function contentOf(element) {
  // biome-ignore lint/performance/useDomNodeTextContent: only the visible text is wanted.
  if (element instanceof HTMLElement && !composedElements().has(element)) return [native(element).innerText];
  return childrenOf(element).flatMap((child) => (child instanceof Text ? wordsOf(child, element) : piecesOf(child)));
}

/** @param {Element} element @returns {Piece[]} Its content, set off from its neighbours. */
function piecesOf(element) {
  if (element instanceof HTMLBRElement) return ["\n"];
  if (!isRendered(element)) return [];
  const { display } = getComputedStyle(element);
  if (/^(inline|contents|ruby|math)/.test(display)) return contentOf(element);
  if (display === "table-cell") return [...contentOf(element), "\t"];
  const breaks = element instanceof HTMLParagraphElement ? 2 : 1;
  return [breaks, ...contentOf(element), breaks];
}

/** @param {Text} text @param {Element} parent @returns {string} */
function wordsOf(text, parent) {
  const style = getComputedStyle(parent);
  const words = style.whiteSpaceCollapse === "collapse" ? text.data.replace(/[ \t\r\n]+/g, " ") : text.data;
  // A space at which a line wraps has no box.
  if (words.trim() === "") return words;
  if (style.visibility !== "visible" || !isRendered(text) || boxesOf(text).length === 0) return "";
  if (style.textTransform === "uppercase") return words.toUpperCase();
  return style.textTransform === "lowercase" ? words.toLowerCase() : words;
}

/** @param {Piece[]} pieces @returns {string} Breaks that meet become one, and take the spaces beside them. */
function joinPieces(pieces) {
  /** @type {string[]} */
  const written = [];
  let breaks = 0;
  for (const piece of pieces) {
    if (typeof piece === "number") {
      breaks = Math.max(breaks, piece);
      continue;
    }
    const followsSpace = breaks > 0 || written.at(-1)?.endsWith(" ");
    const words = followsSpace ? piece.replace(/^[ \t](?![ \t])/, "") : piece;
    if (words === "") continue;
    if (breaks > 0) written.push(written.pop()?.trimEnd() ?? "", "\n".repeat(breaks));
    written.push(words);
    breaks = 0;
  }
  return written.join("").trim();
}
