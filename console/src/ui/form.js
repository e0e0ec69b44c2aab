// The one form, for a manifest's parameters and for the console's own. A failure leaves all that was typed in place.

import { recall, remember } from "../lib/account.js";
import { announceChange, Failure } from "../lib/api.js";
import { html, useState } from "../lib/html.js";
import { Input, typedIn, valueIn } from "./fields.js";
import { Problem } from "./problem.js";

/**
 * @typedef {object} FormProps
 * @property {Field[]} fields
 * @property {string} verb What its button says
 * @property {(values: Record<string, Json>) => Promise<unknown>} submit
 * @property {string} [draft] The name under which it outlasts a reload
 * @property {(typed: Record<string, Json>) => void} [onInput]
 * @property {() => void} [onCancel]
 * @property {Children} [children] They come before the button
 */

/** @param {FormProps} props */
export function Form({ fields, verb, submit, draft, onInput, onCancel, children }) {
  const [kept] = useState(() => (draft && recall(draft)) || {});
  const [isBusy, setBusy] = useState(false);
  const [failure, setFailure] = useState(/** @type {Failure | null} */ (null));

  /** @param {{currentTarget: HTMLFormElement, target: {name: string}}} event */
  function noteInput(event) {
    const form = new FormData(event.currentTarget);
    const plain = fields.filter((field) => !field.secret && field.type !== "file");
    const typed = Object.fromEntries(plain.map((field) => [field.name, typedIn(field, form)]));
    // Only what was touched, so that an old draft takes back no change that was made elsewhere.
    if (draft) remember(draft, { ...recall(draft), [event.target.name]: typed[event.target.name] });
    onInput?.(typed);
  }

  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  async function send(event) {
    event.preventDefault();
    if (isBusy) return;
    const form = new FormData(event.currentTarget);
    setBusy(true);
    setFailure(null);
    try {
      await submit(Object.fromEntries(fields.map((field) => [field.name, valueIn(field, form)])));
      if (draft) remember(draft, undefined);
      announceChange();
    } catch (error) {
      setFailure(Failure.of(error));
    }
    setBusy(false);
  }

  function discard() {
    if (draft) remember(draft, undefined);
    if (onCancel) onCancel();
    else location.reload();
  }

  const restored = html`
    <div class="notice">
      <p>This is your draft from earlier.</p><button type="button" class="small" onClick=${discard}>Discard it</button>
    </div>`;
  const input = (/** @type {Field} */ field) =>
    html`<${Input} key=${field.name} field=${{ ...field, value: kept[field.name] ?? field.value }} />`;
  const rare = fields.filter((field) => field.rare);
  const more = html`<details><summary>More options</summary><div class="form">${rare.map(input)}</div></details>`;
  return html`
    <form class="form" onSubmit=${send} onInput=${noteInput} onKeyDown=${submitOnControlEnter}>
      ${Object.values(kept).some((value) => value !== "") && restored}
      ${fields.filter((field) => !field.rare).map(input)}
      ${children}
      ${rare.length > 0 && more}
      ${failure && html`<${Problem} failure=${failure} />`}
      <div class="row ${onCancel ? "end" : ""}">
        ${onCancel && html`<button type="button" onClick=${discard}>Cancel</button>`}
        <button class="primary" aria-busy=${isBusy}>${verb}</button>
      </div>
    </form>`;
}

/** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
export function submitOnControlEnter(event) {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.currentTarget.requestSubmit();
}
