// A unified diff, line by line.

import { unmasked } from "../lib/format.js";
import { html, useState } from "../lib/html.js";

/** A generated file can have a hundred thousand. */
const FIRST_LINES = 500;

/** @type {Record<string, string>} */
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };

/** @param {{patch: string}} props */
export function Diff({ patch }) {
  const [showsAll, setShowsAll] = useState(false);
  const all = patch.replaceAll("\r\n", "\n").trimEnd().split("\n");
  const firstHunk = all.findIndex((line) => line.startsWith("@@"));
  const lines = all.slice(Math.max(firstHunk, 0));
  const shown = showsAll ? lines : lines.slice(0, FIRST_LINES);
  return html`
    <pre class="diff">${shown.map((line) => html`<span class=${KINDS[line[0]]}>${unmasked(line)}${"\n"}</span>`)}</pre>
    ${
      shown.length < lines.length &&
      html`<button class="small" onClick=${() => setShowsAll(true)}>Show all ${lines.length} lines</button>`
    }`;
}
