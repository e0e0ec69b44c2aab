// Writes the types of the host's interfaces to bindings/, as sdk/arguments.js lets them be called.

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { run } from "./run.js";
import { VERSION } from "./wit.js";

/** @type {[RegExp, string][]} */
const LOOSENED = [
  [/(function fetch\(request: )Request\)/, "$1RequestInit)"],
  [/(contents: )Uint8Array(, existing)/, "$1Uint8Array | string$2"],
  [
    /^ {2}export interface Request \{\n {4}method/m,
    `  export interface RequestInit {
    url: string,
    /** GET, if it is left out. */
    method?: string,
    headers?: Iterable<[string, string]> | Record<string, string>,
    body?: Uint8Array | string,
    secrets?: Array<[string, Placement]> | Record<string, Placement>,
  }
$&`,
  ],
];

export function writeTypes() {
  rmSync("bindings", { recursive: true, force: true });
  run("jco", "guest-types", "wit", "--world-name", "family", "--out-dir", "bindings", "--quiet");

  const withoutVersion = [];
  for (const file of readdirSync("bindings/interfaces")) {
    const path = `bindings/interfaces/${file}`;
    const generated = readFileSync(path, "utf8");
    writeFileSync(
      path,
      LOOSENED.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), generated),
    );
    const name = /declare module '(.*)@/.exec(generated)?.[1];
    withoutVersion.push(`declare module "${name}" { export * from "${name}@${VERSION}"; }\n`);
  }
  writeFileSync("bindings/without-version.d.ts", withoutVersion.join(""));
}
