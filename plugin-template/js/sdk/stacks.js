// Turns places in the bundle into places in the author's files.

/**
 * For each line of the bundle, its parts as `column,source,line,column`, joined by `;`. All count from 0.
 *
 * @typedef {{ sources: string[], lines: string[] }} Places
 */

const GLUE_FRAME = /^.*(initializer\.js:|@component\.js:|@sdk\/arguments\.js:|\/jco-std\/).*\n?/gm;

/**
 * @param {string} text A stack, or a message with one.
 * @param {Places} places
 */
export function mapPlaces(text, { sources, lines }) {
  return text.replace(/[^\s@(]*\bcomponent\.js:(\d+):(\d+)/g, (place, line, column) => {
    if (!lines[line - 1]) return place;
    const parts = lines[line - 1].split(";").map((part) => part.split(",").map(Number));
    const [, source, ownLine, ownColumn] = parts.findLast(([start]) => start < column) ?? parts[0];
    return `${sources[source]}:${ownLine + 1}:${ownColumn + 1}`;
  });
}

/**
 * Maps the `stack` of every error, and leaves out the frames of what joins the code to the host.
 *
 * @param {Places} places
 */
export function mapStacks(places) {
  const prototype = globalThis.Error.prototype;
  const stack = Object.getOwnPropertyDescriptor(prototype, "stack");
  Object.defineProperty(prototype, "stack", {
    ...stack,
    get() {
      return mapPlaces(stack?.get?.call(this) ?? "", places).replace(GLUE_FRAME, "");
    },
  });
}
