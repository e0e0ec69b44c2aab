// Bar charts. Their values are text too, for those who cannot see a bar.

import { html } from "../lib/html.js";

/** @typedef {{name: string, value: number, bad?: number}} Bar `bad` is the part of the value that failed */
/** @typedef {{title: string, bars: Bar[], format: (value: number) => string}} ChartProps */

const MAX_RANKED = 10;

/** @param {number} part @param {number} whole */
const share = (part, whole) => `${whole > 0 ? (100 * part) / whole : 0}%`;

/** @param {Bar} bar @param {ChartProps["format"]} format */
const described = ({ name, value, bad }, format) => `${name}: ${format(value)}${bad ? `, ${format(bad)} failed` : ""}`;

/** One column for each day. @param {ChartProps} props */
export function Columns({ title, bars, format }) {
  const most = Math.max(...bars.map((bar) => bar.value));
  const total = bars.reduce((sum, bar) => sum + bar.value, 0);
  const used = bars.filter((bar) => bar.value > 0).map((bar) => described(bar, format));
  const column = (/** @type {Bar} */ bar) => html`
    <div title=${described(bar, format)}>
      <span class="bar" style=${{ height: share(bar.value, most) }}>
        <span class="bar bad" style=${{ height: share(bar.bad ?? 0, bar.value) }} />
      </span>
    </div>`;
  return html`
    <figure class="chart whole">
      <figcaption>${title}<strong>${format(total)}</strong></figcaption>
      <div class="axis"><span>${format(most)}</span></div>
      <div class="columns" role="img" aria-label=${used.join("; ") || "None"}>${bars.map(column)}</div>
      <div class="axis"><span>${bars[0].name}</span><span>${bars.at(-1)?.name}</span></div>
    </figure>`;
}

/** The largest, each on a line. @param {ChartProps} props */
export function Ranking({ title, bars, format }) {
  const ranked = bars.toSorted((first, second) => second.value - first.value);
  const line = (/** @type {Bar} */ { name, value }) => html`
    <li>
      <span>${name}</span><span>${format(value)}</span>
      <span class="bar" style=${{ width: share(value, ranked[0].value) }} />
    </li>`;
  return html`
    <figure class="chart">
      <figcaption>${title}</figcaption>
      <ul class="ranking">${ranked.slice(0, MAX_RANKED).map(line)}</ul>
      ${ranked.length === 0 && html`<p class="muted">None in this time.</p>`}
      ${ranked.length > MAX_RANKED && html`<p class="muted">And ${ranked.length - MAX_RANKED} more.</p>`}
    </figure>`;
}
