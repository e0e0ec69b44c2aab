// Numbers, times and text as people read them.

const UNITS = /** @type {const} */ ([
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
]);
const MONTH_MS = 30 * 86_400_000;

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

/** @param {number} at @param {string} [timeZone] */
export const dateAndTime = (at, timeZone) =>
  new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short", timeZone });

/** @param {number} at */
export function fromNow(at) {
  const distance = at - Date.now();
  if (Math.abs(distance) > MONTH_MS) return new Date(at).toLocaleDateString(undefined, { dateStyle: "medium" });
  const unit = UNITS.find(([, length]) => Math.abs(distance) >= length);
  return unit ? relative.format(Math.round(distance / unit[1]), unit[0]) : "now";
}

/** @param {number} value */
export const count = (value) => value.toLocaleString();

/** A cost is in the provider's currency, which nobody tells us. @param {number} value */
export const cost = (value) =>
  value.toLocaleString(undefined, { minimumFractionDigits: 2, maximumFractionDigits: value < 0.1 ? 4 : 2 });

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1000) return `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;
  if (milliseconds < 120_000) return `${Math.round(milliseconds / 1000)} s`;
  return `${Math.round(milliseconds / 60_000)} min`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** A name such as `job.list` stays as it is. @param {string} text */
export const capitalized = (text) => text.replace(/^\p{Ll}(?!\w*\.\w)/u, (first) => first.toUpperCase());

/** `goalTokenBudget` gives "Goal token budget". @param {string} name */
export const labelOf = (name) => capitalized(name.replace(/([a-z])([A-Z])|[-_]/g, "$1 $2").toLowerCase());

/**
 * Spells out the characters that would hide or reorder text, for what a person is to allow.
 * @param {string} text
 */
export function unmasked(text) {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
}
