// The small parts that every page is made of.

import { capitalized, dateAndTime, fromNow } from "../lib/format.js";
import { html, useEffect } from "../lib/html.js";
import { useLocation } from "../lib/router.js";

/** @type {Record<Exclude<Tone, "neutral">, string[]>} */
const TONES = {
  good: ["ok", "up", "success", "succeeded", "completed", "enabled", "active", "connected", "added", "unasked"],
  bad: [
    "error",
    "down",
    "failed",
    "failing",
    "timeout",
    "interrupted",
    "missed",
    "damaged",
    "denied",
    "denial",
    "deleted",
  ],
  warning: ["waiting", "retry", "needs-sign-in", "authentication", "expired", "draining", "stopping"],
  active: ["running", "starting", "connecting", "change"],
};

/** @param {string} status @returns {Tone} */
export function toneOf(status) {
  const found = Object.entries(TONES).find(([, statuses]) => statuses.includes(status));
  return /** @type {Tone} */ (found?.[0] ?? "neutral");
}

/** @param {{status: string, label?: string}} props */
export function Status({ status, label = status === "ok" ? "OK" : capitalized(status.replaceAll("-", " ")) }) {
  return html`<span class="status ${toneOf(status)}">${label}</span>`;
}

/** @param {{at?: number | null}} props */
export function Time({ at }) {
  if (!at) return null;
  return html`<time datetime=${new Date(at).toISOString()} title=${dateAndTime(at)}>${fromNow(at)}</time>`;
}

/**
 * @param {{title: string, parent?: [url: string, label: string], about?: Children, tools?: Children,
 *   children?: Children}} props
 */
export function Page({ title, parent, about, tools, children }) {
  useEffect(() => {
    document.title = `${title} · Chamberlain`;
  }, [title]);
  return html`
    <header class="page-header">
      <div>
        ${parent && html`<a class="parent" href=${parent[0]}>${parent[1]}</a>`}
        <h1 dir="auto">${title}</h1>
        ${about && html`<div class="about">${about}</div>`}
      </div>
      <div class="row">${tools}</div>
    </header>
    ${children}`;
}

/** @param {{title: string, tools?: Children, children?: Children}} props */
export function Section({ title, tools, children }) {
  return html`
    <section>
      <header class="section-header"><h2 dir="auto">${title}</h2><div class="row">${tools}</div></header>
      ${children}
    </section>`;
}

/** @param {{title: string, children?: Children}} props */
export function Empty({ title, children }) {
  return html`<div class="empty"><strong>${title}</strong>${children}</div>`;
}

/** @param {{tabs: [url: string, label: string][]}} props */
export function Tabs({ tabs }) {
  const { pathname } = useLocation();
  const tab = (/** @type {[string, string]} */ [url, label]) =>
    html`<a href=${url} aria-current=${url === pathname ? "page" : undefined}>${label}</a>`;
  return html`<nav class="tabs" aria-label="Parts of this page">${tabs.map(tab)}</nav>`;
}

/** Those without a value are left out. @param {{facts: [label: string, value: Children][]}} props */
export function Facts({ facts }) {
  const given = facts.filter(([, value]) => value || value === 0);
  if (given.length === 0) return null;
  return html`<dl class="facts">${given.map(([label, value]) => html`<dt>${label}</dt><dd>${value}</dd>`)}</dl>`;
}

/**
 * At phone width each row becomes a card. A column's third member is `wide`, `fixed`, `number` or `tools`.
 * @template T
 * @param {{rows: T[], columns: [label: string, cell: (row: T) => Children, kind?: string][], empty?: Children,
 *   keyOf?: (row: T) => unknown}} props
 */
export function table({ rows, columns, empty, keyOf }) {
  if (rows.length === 0) return empty;
  const heading = (/** @type {(typeof columns)[number]} */ [label, , kind]) =>
    html`<th scope="col" class=${kind}><span>${label}</span></th>`;
  const cells = (/** @type {T} */ row) =>
    columns.map(([label, cell, kind]) => html`<td class=${kind} data-label=${label}>${cell(row)}</td>`);
  return html`
    <table class="table">
      <thead><tr>${columns.map(heading)}</tr></thead>
      <tbody>${rows.map((row) => html`<tr key=${keyOf?.(row)}>${cells(row)}</tr>`)}</tbody>
    </table>`;
}

/** @param {{label: string, value: string, choices: [string, string][], onChoose: (value: string) => void}} props */
export function Select({ label, value, choices, onChoose }) {
  const choose = (/** @type {{currentTarget: HTMLSelectElement}} */ event) => onChoose(event.currentTarget.value);
  return html`
    <select aria-label=${label} value=${value} onChange=${choose}>
      ${choices.map(([choice, text]) => html`<option value=${choice} selected=${choice === value}>${text}</option>`)}
    </select>`;
}
