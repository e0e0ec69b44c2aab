// Markdown as elements. Only its tokens are used, so HTML in it stays text, and no image is fetched for it.

import { lexer } from "marked";
import { html, useMemo } from "../lib/html.js";
import { CopyButton } from "./dialogs.js";

/** @typedef {import("marked").MarkedToken} Token */
/** @typedef {(source: string, text: string) => Children} ShowImage */

/** Longer text is shown plain, since some takes the lexer far more than linear time. */
const MAX_CHARACTERS = 60_000;
const LINK = /^(https?:\/\/|mailto:)/i;
/** @type {Record<string, string>} */
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&nbsp;": "\u00a0" };

/** @param {string} address @param {Children} children */
function link(address, children) {
  if (!LINK.test(address)) return children;
  return html`<a href=${address} title=${address} target="_blank" rel="noopener noreferrer">${children}</a>`;
}

/** @param {Token} token @param {ShowImage | undefined} showImage @returns {Children} */
function element(token, showImage) {
  const all = (/** @type {import("marked").Token[]} */ tokens = []) =>
    tokens.map((inner) => element(/** @type {Token} */ (inner), showImage));
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? all(token.tokens) : token.text.replace(/&#?\w+;/g, (name) => ENTITIES[name] ?? name);
    case "escape":
      return token.text;
    case "paragraph":
      return html`<p dir="auto">${all(token.tokens)}</p>`;
    case "heading":
      return html`<p class="heading" dir="auto">${all(token.tokens)}</p>`;
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return html`<${token.type}>${all(token.tokens)}<//>`;
    case "br":
    case "hr":
      return html`<${token.type} />`;
    case "codespan":
      return html`<code>${token.text}</code>`;
    case "code":
      return html`<div class="code"><pre><code>${token.text}</code></pre><${CopyButton} text=${token.text} /></div>`;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "list": {
      const items = token.items.map((item) => html`<li>${all(item.tokens)}</li>`);
      return token.ordered ? html`<ol start=${token.start}>${items}</ol>` : html`<ul>${items}</ul>`;
    }
    case "table": {
      const headings = token.header.map((cell) => html`<th scope="col">${all(cell.tokens)}</th>`);
      const rows = token.rows.map((row) => html`<tr>${row.map((cell) => html`<td>${all(cell.tokens)}</td>`)}</tr>`);
      return html`<table><thead><tr>${headings}</tr></thead><tbody>${rows}</tbody></table>`;
    }
    case "link":
      return link(token.href, token.text ? all(token.tokens) : token.href);
    case "image":
      return showImage?.(token.href, token.text) ?? link(token.href, `Image: ${token.text || token.href}`);
    default:
      return token.raw;
  }
}

/** @param {string} text @param {ShowImage | undefined} showImage */
function elements(text, showImage) {
  try {
    if (text.length <= MAX_CHARACTERS) {
      return lexer(text, { gfm: true, breaks: true }).map((token) => element(/** @type {Token} */ (token), showImage));
    }
  } catch {
    // It nests deeper than the stack.
  }
  return html`<p class="plain">${text}</p>`;
}

/** @param {{text: string, showImage?: ShowImage}} props */
export function Markdown({ text, showImage }) {
  return useMemo(() => html`<div class="markdown">${elements(text, showImage)}</div>`, [text]);
}
