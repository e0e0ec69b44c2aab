// A result in the views that its manifest declares, which the CLI prints too.

import { capitalized, dateAndTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Attached } from "./attachments.js";
import { Facts, table } from "./basics.js";

/**
 * A path leads through lists, so it can have many values.
 * @param {Json} value @param {string} path @returns {Json[]}
 */
function valuesAt(value, path) {
  let values = [value];
  for (const name of path.split(".").filter(Boolean)) {
    values = values.flatMap((within) => (within && Object.hasOwn(within, name) ? (within[name] ?? []) : []));
  }
  return values;
}

/** @param {Json} value */
const textOf = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));

/** @param {Json} row @param {Cell} cell */
function cellText(row, cell) {
  const zone = cell.zone && valuesAt(row, cell.zone)[0];
  const inZone = (/** @type {number} */ at) => (zone ? `${dateAndTime(at, zone)} ${zone}` : dateAndTime(at));
  const shown = valuesAt(row, cell.path).map((value) =>
    cell.time && typeof value === "number" ? inZone(value) : textOf(value),
  );
  return shown.join(", ");
}

/** @param {View} view @param {Json} result @returns {Children} */
function shownAs(view, result) {
  switch (view.view) {
    case "fields":
      return html`<${Facts} facts=${view.fields.map((cell) => [cell.label, cellText(result, cell)])} />`;
    case "text":
      return valuesAt(result, view.path).map((text) => html`<pre class="block">${textOf(text)}</pre>`);
    case "table": {
      const rows = valuesAt(result, view.rows);
      const filled = view.columns.filter((cell) => rows.some((row) => cellText(row, cell)));
      return table({
        rows,
        columns: filled.map((cell) => [
          capitalized(cell.label.toLowerCase()),
          (/** @type {Json} */ row) => cellText(row, cell),
        ]),
        empty: view.empty && html`<p class="muted">${view.empty}</p>`,
      });
    }
    case "sections":
      return valuesAt(result, view.rows).map(
        (row) => html`
          <h3>${view.heading.flatMap((cell) => cellText(row, cell) || []).join(" · ")}</h3>
          <pre class="block">${valuesAt(row, view.text).map(textOf).join("\n")}</pre>`,
      );
  }
}

/** @param {{action: Action, result: Json}} props */
export function Result({ action, result }) {
  /** @type {Attachment[]} */
  const attachments = (action.attaches && result.attachments) || [];
  const json = JSON.stringify(attachments.length > 0 ? { ...result, attachments: undefined } : result, null, 2);
  return html`
    <div class="stack">
      ${action.show.map((view) => shownAs(view, result))}
      ${attachments.map((attachment) => html`<${Attached} attachment=${attachment} />`)}
      <details open=${action.show.length === 0}><summary>As JSON</summary><pre class="block">${json}</pre></details>
    </div>`;
}
