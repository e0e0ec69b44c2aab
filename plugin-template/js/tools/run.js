// Runs the tools that npm has installed. One that fails ends the build.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { mapPlaces } from "../sdk/stacks.js";

/**
 * @param {string} name
 * @param {string[]} words
 */
export function run(name, ...words) {
  const tool = `node_modules/.bin/${name}`;
  if (!existsSync(tool)) {
    console.error(`${name} is not installed. Run \`npm install --include=dev\`.`);
    process.exit(1);
  }
  const { status, stderr } = spawnSync(process.execPath, [tool, ...words], {
    stdio: ["ignore", "inherit", "pipe"],
    encoding: "utf8",
  });
  // Frames within the tool say nothing to the author. Those of code that threw while it was loaded do.
  const report = stderr.replace(/^ +at .*\n|^ +errors: \[Getter.*\n\}\n/gm, "");
  const places = existsSync("build/places.json") && JSON.parse(readFileSync("build/places.json", "utf8"));
  process.stderr.write(places ? mapPlaces(report, places) : report);
  if (status !== 0) process.exit(1);
}
