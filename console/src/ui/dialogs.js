// Dialogs and toasts. The browser's own <dialog> keeps the focus in, closes on Escape, and gives the focus back.

import { randomKey } from "../lib/account.js";
import { html, render } from "../lib/html.js";

const TOAST_MS = 4000;

const toasts = document.createElement("div");
toasts.className = "toasts";
toasts.role = "status";
document.body.append(toasts);

/** @param {string} text */
export function toast(text) {
  const line = document.createElement("p");
  line.textContent = text;
  toasts.append(line);
  setTimeout(() => line.remove(), TOAST_MS);
}

/**
 * @param {string} title @param {(close: (answer?: string) => void) => Children} content
 * @returns {Promise<string>} What it was closed with
 */
export function openDialog(title, content) {
  const dialog = document.createElement("dialog");
  const titleId = `title-${randomKey()}`;
  const close = (answer = "") => dialog.close(answer);
  dialog.setAttribute("aria-labelledby", titleId);
  document.body.append(dialog);
  render(html`<h2 id=${titleId} dir="auto">${title}</h2>${content(close)}`, dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      render(null, dialog);
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}

/** Cancel has the focus, so that a stray Enter destroys nothing. @param {Question} question @param {string} verb */
export async function confirm({ title, text }, verb) {
  const answer = await openDialog(
    title,
    (close) => html`
      <p>${text}</p>
      <div class="row end">
        <button onClick=${() => close()}>Cancel</button>
        <button class="danger filled" onClick=${() => close("yes")}>${verb}</button>
      </div>`,
  );
  return answer === "yes";
}

/** @typedef {{title: string, text: string}} Question */

/** @param {{text: string}} props */
export function CopyButton({ text }) {
  // Browsers have no clipboard on plain http.
  if (!navigator.clipboard) return null;
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."));
  return html`<button type="button" class="small" onClick=${copy}>Copy</button>`;
}

/** For what the server gives only once. @param {string} title @param {Record<string, string>} values By label */
export function reveal(title, values) {
  const line = (/** @type {[string, string]} */ [label, text]) =>
    html`<div class="revealed"><span>${label}</span><code>${text}</code><${CopyButton} text=${text} /></div>`;
  openDialog(
    title,
    (close) => html`
      <p>Copy it now. It is not shown again.</p>
      ${Object.entries(values).map(line)}
      <div class="row end"><button class="primary" onClick=${() => close()}>Done</button></div>`,
  );
}
