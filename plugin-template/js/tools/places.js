// Decodes a source map during the build, so that a call which fails only looks places up.

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** @param {string} segment Signed numbers in base 64, with five bits to a digit and a sixth for "more follows". */
function decode(segment) {
  const numbers = [];
  let value = 0;
  let shift = 0;
  for (const character of segment) {
    const digit = DIGITS.indexOf(character);
    value += (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      numbers.push(value & 1 ? -(value >> 1) : value >> 1);
      value = 0;
      shift = 0;
    }
  }
  return numbers;
}

/**
 * @param {{ sources: (string | null)[], mappings: string }} map
 * @returns {import("../sdk/stacks.js").Places}
 */
export function placesOf({ sources, mappings }) {
  // Each number is relative to the segment before. Only the bundle's column starts anew on each line.
  const place = [0, 0, 0, 0];
  const lines = mappings.split(";").map((line) => {
    place[0] = 0;
    const parts = [];
    for (const segment of line.split(",").filter(Boolean)) {
      const steps = decode(segment);
      for (const at of place.keys()) place[at] += steps[at] ?? 0;
      // The line is enough for a package, and its columns would add megabytes to the component.
      const isWanted = parts.length === 0 || !sources[place[1]]?.includes("node_modules/");
      if (steps.length > 1 && isWanted) parts.push(place.join(","));
    }
    return parts.join(";");
  });
  return { sources: sources.map(String), lines };
}
