// Buttons that change something. Each says what came of it, and has the page read again.

import { announceChange } from "../lib/api.js";
import { capitalized } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { confirm, openDialog, toast } from "./dialogs.js";
import { Form } from "./form.js";
import { report } from "./problem.js";

/** Operations and many actions answer with a `message`. @param {Json} result */
function tellOf(result) {
  if (typeof result?.message === "string") toast(capitalized(result.message));
}

/**
 * With `asks`, it is destructive, and asks that first.
 * @param {{label: string, run: () => Promise<Json>, asks?: import("./dialogs.js").Question, look?: string}} props
 */
export function Button({ label, run, asks, look = "" }) {
  const [isBusy, setBusy] = useState(false);
  async function press() {
    if (isBusy || (asks && !(await confirm(asks, label)))) return;
    setBusy(true);
    await run().then(tellOf, report);
    setBusy(false);
    announceChange();
  }
  // Not `disabled`, which would take the keyboard's focus away.
  return html`<button type="button" class="${look} ${asks ? "danger" : ""}" aria-busy=${isBusy} onClick=${press}>
    ${label}</button>`;
}

/**
 * Opens a form in a dialog.
 * @param {{label: string, title?: string, text?: string, verb?: string, look?: string, fields: Field[],
 *   submit: (values: Record<string, Json>) => Promise<Json>}} props
 */
export function FormButton({ label, title = label, text, verb = "Save", look, fields, submit }) {
  // Long text outlasts a reload, or a stray Escape.
  const draft = fields.some((field) => field.multiline) ? `${location.pathname}/${title}` : undefined;
  const open = () =>
    openDialog(title, (close) => {
      const submitAndClose = async (/** @type {Record<string, Json>} */ values) => {
        tellOf(await submit(values));
        close();
      };
      return html`
        ${text && html`<p>${text}</p>`}
        <${Form} fields=${fields} verb=${verb} draft=${draft} submit=${submitAndClose} onCancel=${() => close()} />`;
    });
  return html`<button type="button" class=${look} onClick=${open}>${label}</button>`;
}
