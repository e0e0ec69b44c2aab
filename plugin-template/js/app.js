// The `myfamily` family.

import * as files from "chamberlain:component/files";
import { family, fields, update } from "./sdk.js";

const NEWLINE = 0x0a;

/** @param {{ path: string }} input */
function lines({ path }) {
  const contents = files.read(path);
  let count = contents.length > 0 && contents.at(-1) !== NEWLINE ? 1 : 0;
  for (let at = contents.indexOf(NEWLINE); at !== -1; at = contents.indexOf(NEWLINE, at + 1)) {
    count += 1;
  }
  // Each call has a fresh instance, so whatever must last goes into storage.
  const calls = update("calls", 0, (calls) => calls + 1);
  return { lines: count, calls };
}

export const { describe, invoke } = family({
  name: "myfamily",
  version: "0.1.0",
  description: "Count lines",
  // With it, a misspelt member is an error. Name each feature that is used; README.md lists them.
  requires: [],
  needs: ["files.read=**", "storage"],
  actions: [
    {
      name: "lines",
      title: "Count a file's lines",
      run: lines,
      scope: "directory",
      // Each is a CLI flag, a parameter of the agent's tool, and a member of the function's input.
      parameters: [
        { name: "path", type: "string", description: "A file, relative to the project's root", required: true },
      ],
      show: [fields({ Lines: "lines", Calls: "calls" })],
      quiet: ["lines"],
    },
  ],
});
